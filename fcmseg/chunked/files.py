"""Opens .npy files and folders of slices without reading their pixels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fcmseg.chunked.store import RawFile, Store, StoredImage, box_shape, stored_array
from fcmseg.errors import InputError
from fcmseg.image import Auto
from fcmseg.io.checks import decoding, shape_text
from fcmseg.io.reading import read_image
from fcmseg.scene import Box


def open_npy(path: Path, channel_axis: int | Auto | None) -> StoredImage:
    from numpy.lib import format as npy

    with decoding(path), path.open("rb") as file:
        first = npy.read_magic(file) == (1, 0)
        header = npy.read_array_header_1_0 if first else npy.read_array_header_2_0
        shape, fortran, dtype = header(file)
        array = RawFile(path.absolute(), file.tell(), shape, dtype, fortran)
    return stored_array(array, channel_axis, str(path), path=path)


@dataclass(frozen=True)
class _Slices:
    paths: tuple[Path, ...]
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def chunks(self) -> tuple[int, ...]:
        return (1, *self.shape[1:])

    def __getitem__(self, box: Box) -> np.ndarray:
        out = np.ma.empty(box_shape(self.shape, box), self.dtype)
        for index, path in enumerate(self.paths[box[0]]):
            image = read_image(path)
            if (image.data.shape, image.data.dtype) != (self.shape[1:], self.dtype):
                raise InputError(
                    f"{path}: {shape_text(image.data.shape)} {image.data.dtype} does not match "
                    f"the first slice, which is {shape_text(self.shape[1:])} {self.dtype}"
                )
            out[index] = image.data[box[1:]]
            if image.valid is not None:
                out[index, ~image.valid[box[1:3]]] = np.ma.masked
        return out


def open_slices(paths: Sequence[Path]) -> StoredImage:
    first, folder = read_image(paths[0]), paths[0].parent
    if len(first.shape) != 2:
        raise InputError(f"{first.name}: already a volume, so it cannot be a slice of one")
    files = tuple(path.absolute() for path in paths)
    array = _Slices(files, (len(paths), *first.data.shape), first.data.dtype)
    store = Store(array, (0, 1, 2), str(folder))
    return StoredImage.of(store, color=first.color, family="tiff", path=folder)
