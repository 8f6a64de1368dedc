"""Pictures of one size as the slices of a volume."""

from __future__ import annotations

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


def open_slices(readers: Sequence[Callable[[], Image]], folder: Path | None) -> StoredImage:
    """Only the first is read. The distance between slices is unknown, so there is no spacing."""
    first = readers[0]()
    if len(first.shape) != 2:
        raise InputError(f"{first.name}: already a volume, so it cannot be a slice of one")
    array = _Slices(readers, (len(readers), *first.data.shape), first.data.dtype)
    store = Store(array, (0, 1, 2), str(folder or "the image"))
    return StoredImage.of(store, color=first.color, family="tiff", path=folder)
