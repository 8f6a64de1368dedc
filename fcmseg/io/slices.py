"""Pictures of one size as the slices of a volume."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fcmseg.errors import InputError
from fcmseg.image import Box, Image
from fcmseg.io.checks import shape_text
from fcmseg.io.store import Store, StoredImage, box_shape


@dataclass(frozen=True)
class _Slices:
    readers: Sequence[Callable[[], Image]]
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def chunks(self) -> tuple[int, ...]:
        return (1, *self.shape[1:])

    def __getitem__(self, box: Box) -> np.ndarray:
        out = np.ma.empty(box_shape(self.shape, box), self.dtype)
        for index, read in enumerate(self.readers[box[0]]):
            image = read()
            if (image.data.shape, image.data.dtype) != (self.shape[1:], self.dtype):
                raise InputError(
                    f"{image.name}: {shape_text(image.data.shape)} {image.data.dtype} does not "
                    f"match the first slice, which is {shape_text(self.shape[1:])} {self.dtype}"
                )
            out[index] = image.data[box[1:]]
            if image.valid is not None:
                out[index, ~image.valid[box[1:3]]] = np.ma.masked
        return out


def open_slices(readers: Sequence[Callable[[], Image]], paths: Sequence[Path]) -> StoredImage:
    """Only the first is read. The distance between slices is unknown, so there is no spacing.

    `paths` are the files that the readers read, or empty if they are not all files.
    """
    notes = _check_numbering(paths)
    first = readers[0]()
    if len(first.shape) != 2:
        raise InputError(f"{first.name}: already a volume, so it cannot be a slice of one")
    array = _Slices(readers, (len(readers), *first.data.shape), first.data.dtype)
    folder = paths[0].parent if paths else None
    store = Store(array, (0, 1, 2), str(folder or "the image"))
    return StoredImage.of(store, color=first.color, family="tiff", path=folder, notes=notes)


def _check_numbering(paths: Sequence[Path]) -> tuple[str, ...]:
    """Refuse a run of numbered files with holes. Numbers that form no run only get a note.

    Those may be depths or times, and so say nothing about missing files.
    """
    steps = np.diff(_slice_numbers(paths))
    if len(set(steps)) < 2 or not ((steps > 0).all() or (steps < 0).all()):
        return ()
    steps = np.abs(steps)
    step = steps.min()
    at = int(np.argmax(steps > step))
    gap = f"between {paths[at].name} and {paths[at + 1].name}"
    n_missing = int((steps // step - 1).sum())
    is_run = n_missing < len(paths) or np.mean(steps == step) > 0.5
    if (steps % step).any() or not is_run:
        return (f"the slices are numbered unevenly; check that none is missing {gap}",)
    raise InputError(
        f"{paths[0].parent}: slices are missing {gap} ({n_missing} in all); restore them, or "
        "renumber the files if the volume is whole"
    )


def _slice_numbers(paths: Sequence[Path]) -> list[int]:
    """The first number in the names that differs from file to file."""
    fields = [re.findall(r"\d+", path.name) for path in paths]
    for column in zip(*fields, strict=False):
        if len(numbers := [int(text) for text in column]) == len(set(numbers)):
            return numbers
    return []
