"""Recognizes masks and label maps that lie among the images, such as x_mask.png beside x.png."""

import re
from pathlib import Path

import numpy as np

from fcmseg.io import as_image
from fcmseg.io.formats import split_name
from fcmseg.pipeline.sources import open_chunked

_WORDS = re.compile(
    r"(?:label(?:s|l?ed)?|masks?|truth|(?<![a-z])(?:a?segs?|segmentations?|segmented|gt|markers?"
    r"|marks|scribbles?|annotations?|instances|objects|rois?))(?![a-z])"
)
_BIDS_NAME = re.compile(r"sub-.*_(mask|dseg|probseg)")

# A label map has few values, or wide flat areas if it numbers many objects. In a picture, even a
# dim or compressed one, far fewer neighbors are equal.
_FEW_VALUES = 16
_FLAT_SHARE = 0.8


def label_images(files: dict[Path, Path]) -> set[Path]:
    """Return the files that are named like label maps and look like them.

    `files` gives each file's subfolder, whose name counts too. A word that all the files share
    says nothing, so a folder that holds only masks is segmented.
    """
    words = {
        path: frozenset(_WORDS.findall((subfolder / split_name(path)[0]).as_posix().lower()))
        for path, subfolder in files.items()
    }
    shared = frozenset.intersection(*words.values()) if words else frozenset()
    found = {
        path
        for path in files
        if _BIDS_NAME.fullmatch(split_name(path)[0]) or (words[path] - shared and _looks_so(path))
    }
    return found if len(found) < len(files) else set()


def _looks_so(path: Path) -> bool:
    try:
        # The name alone decides for a file that is too large to read.
        return bool(open_chunked(path, 2)) or _is_piecewise_constant(as_image(path).channels_last())
    except (ValueError, OSError):
        return False  # It fails later, as any unreadable image does.


def _is_piecewise_constant(values: np.ndarray) -> bool:
    """Only pixels other than the ground count, since a scan on a zero ground is mostly flat too."""
    rows = values.reshape(-1, *values.shape[-2:])
    rows = np.nan_to_num(rows[:: 1 + len(rows) // 4096]).sum(axis=-1, dtype=float)
    levels, counts = np.unique(rows, return_counts=True)
    if len(levels) <= _FEW_VALUES:
        return True
    inside = rows[:, 1:] != levels[counts.argmax()]
    equal = rows[:, 1:] == rows[:, :-1]
    return bool((equal & inside).sum() > _FLAT_SHARE * inside.sum())
