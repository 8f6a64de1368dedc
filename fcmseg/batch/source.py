"""One image to segment, which may be several files."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fcmseg.api.reading import read_image
from fcmseg.errors import InputError
from fcmseg.image import Image
from fcmseg.io.formats import is_zarr, split_name
from fcmseg.io.frames import Time
from fcmseg.io.joining import Combine
from fcmseg.io.store import StoredImage
from fcmseg.outputs.bids import entities_of
from fcmseg.outputs.names import frame_ending
from fcmseg.pipeline.sources import open_chunked, open_stack

_FIELD = re.compile(r"\{(name|entities|subject|session|subfolder|frame)\}")


def frame_label(frame: int | None) -> str:
    return "" if frame is None else f" (frame {frame})"


def is_pattern(text: str) -> bool:
    """Whether this names another file for each input."""
    return bool(_FIELD.search(text))


@dataclass(frozen=True)
class Source:
    """An input of a run.

    Attributes
    ----------
    paths, combine, time, register
        What `read_image` takes.
    name, suffix : str
        The file's name in two parts, or the folder's name for a series.
    subfolder : Path
        Where it lies below the folder that the user gave. Its outputs mirror that.
    """

    paths: tuple[Path, ...]
    name: str
    suffix: str = ""
    subfolder: Path = Path()
    combine: Combine | None = None
    time: Time = None
    register: bool = False

    @classmethod
    def of_file(cls, path: Path, subfolder: Path = Path()) -> Source:
        name = split_name(path)[0]
        return cls((path,), name or "image", path.name[len(name) :], subfolder)

    @property
    def label(self) -> str:
        """What tables call it."""
        return (self.subfolder / (self.name + self.suffix)).as_posix() + frame_label(self.frame)

    @property
    def frame(self) -> int | None:
        return self.time if isinstance(self.time, int) else None

    @property
    def stem(self) -> str:
        """What the names of its outputs start with, unless another input has that name."""
        return self.name + frame_ending(self.frame)

    def read(self) -> Image:
        return read_image(self.paths, self.combine, time=self.time, register=self.register)

    def open(self, n_classes: Any, force: bool) -> StoredImage | None:
        """The unread image, if it is to be segmented in chunks."""
        if self.combine == "slices":
            return open_stack(self.paths, n_classes, force)
        if len(self.paths) == 1:
            return open_chunked(self.paths[0], n_classes, force=force, time=self.time)
        if any(map(is_zarr, self.paths)):
            raise InputError("Zarr inputs cannot be joined; store the channels in one OME-Zarr")
        return None

    def fill(self, pattern: str) -> Path:
        """The file that a mask pattern names for this input: beside it, or else from here."""
        if not is_pattern(pattern):
            return Path(pattern)
        known = entities_of(self.name)
        values = {"name": self.name, "subfolder": str(self.subfolder)}
        values["frame"] = frame_ending(self.frame).removeprefix("_")
        for field, key in ("subject", "sub"), ("session", "ses"):
            values[field] = f"{key}-{known[key]}" if key in known else ""
        # fMRIPrep's sub-01_desc-preproc_T1w has the mask sub-01_desc-brain_mask.
        entities = re.sub(r"(-[A-Za-z0-9+]+)_[A-Za-z0-9]+$", r"\1", self.name)
        filled = [
            _filled(pattern, values | {"entities": text})
            for text in (entities, re.sub(r"_desc-[A-Za-z0-9+]+", "", entities))
        ]
        choices = (path for one in filled for path in (self.paths[0].parent / one, one))
        return next(filter(os.path.exists, choices), filled[-1])


def _filled(pattern: str, values: dict[str, str]) -> Path:
    return Path(_FIELD.sub(lambda match: values[match[1]], pattern))
