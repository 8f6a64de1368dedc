"""Opens a TIFF or BigTIFF without reading its pixels."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from fcmseg.errors import InputError
from fcmseg.image import Box
from fcmseg.io import tiff
from fcmseg.io.checks import decoding
from fcmseg.io.store import RawFile, StoredImage, box_shape


@dataclass(frozen=True)
class _Pages:
    """Pages of compressed strips or tiles. `offsets` has the axes that lead a page's own."""

    path: Path
    offsets: np.ndarray
    shape: tuple[int, ...]
    dtype: np.dtype
    chunks: tuple[int, ...]

    def __getitem__(self, box: Box) -> np.ndarray:
        out, n_leading = np.zeros(box_shape(self.shape, box), self.dtype), self.offsets.ndim
        with tifffile.TiffFile(self.path) as file:
            for at, offset in np.ndenumerate(self.offsets[box[:n_leading]]):
                file.filehandle.seek(int(offset))
                page = tifffile.TiffPage(file, 0)
                _decode(page, self.chunks[n_leading:], box[n_leading:], out[at])
        return out


def _decode(page: Any, piece: tuple[int, ...], box: Box, out: np.ndarray) -> None:
    """Only the strips or tiles in the box. tifffile's Zarr view breaks with each new Zarr."""
    low, high = np.array([s.indices(n)[:2] for s, n in zip(box, page.shape, strict=True)]).T
    counts = -(-np.array(page.shape) // piece)
    for at in product(*map(range, low // piece, -(-high // piece))):
        index, file = int(np.ravel_multi_index(at, counts)), page.parent.filehandle
        if not page.databytecounts[index]:  # a sparse file leaves out blank tiles
            continue
        file.seek(page.dataoffsets[index])
        data = file.read(page.databytecounts[index])
        values = page.decode(data, index, jpegtables=page.jpegtables, jpegheader=page.jpegheader)[0]
        values = values.reshape([values.shape["ZYXS".index(axis)] for axis in page.axes])
        corner = np.multiply(at, piece)
        first, end = np.maximum(low, corner), np.minimum(high, corner + values.shape)
        out[*map(slice, first - low, end - low)] = values[*map(slice, first - corner, end - corner)]


def header_size(path: Path) -> tuple[int, np.dtype]:
    """The number of values in the file's largest image, and their type."""
    with decoding(path), tifffile.TiffFile(path) as file:
        # Pages appended one at a time are each a series.
        sizes = [series.size for series in file.series]
        return sum(sizes) if file.is_shaped else max(sizes, default=0), np.dtype(
            file.pages.first.dtype
        )


def open_tiff(path: Path) -> StoredImage:
    with decoding(path), tiff.opened(path) as (file, series):
        page = series.keyframe
        plain = tiff.is_rgb(page) or file.is_imagej or page.photometric == PHOTOMETRIC.MINISBLACK
        obstacles = {
            "spans several files": series.is_multifile,
            "holds a mask": any(other.keyframe.is_mask for other in file.series),
            "is stored rotated": tiff.orientation(page) != 1,
            "is neither plain gray nor RGB": not plain,
        }
        for obstacle in filter(obstacles.get, obstacles):
            raise InputError(
                f"{path}: {obstacle}, so it cannot be read in chunks; convert it to Zarr"
            )
        store = tiff.store_of(path, *_array(path, file, series), page)
        color = tiff.is_rgb(page) and store.n_channels == 3
        return StoredImage.of(store, color=color, **tiff.attributes(path, file, series))


def _array(path: Path, file: Any, series: Any) -> tuple[RawFile | _Pages, str]:
    """The series as an array that can be sliced, and the letters of its axes."""
    if series.dataoffset is not None:
        dtype = series.dtype.newbyteorder(file.byteorder)
        return RawFile(path.absolute(), series.dataoffset, series.shape, dtype), series.axes
    page = series.keyframe
    n_leading = next(n for n in range(series.ndim) if math.prod(series.shape[:n]) == len(series))
    offsets = np.reshape([each.offset for each in series.pages], series.shape[:n_leading])
    piece = (1,) * (n_leading + page.ndim - len(page.chunks)) + page.chunks
    array = _Pages(path.absolute(), offsets, offsets.shape + page.shape, page.dtype, piece)
    return array, series.axes[:n_leading] + page.axes
