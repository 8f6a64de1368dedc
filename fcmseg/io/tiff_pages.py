"""A TIFF's pixels as an array that can be sliced without reading the rest."""

import math
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from fcmseg.image import Box
from fcmseg.io.store import RawFile, box_shape


@dataclass(frozen=True)
class _Pages:
    """Pages of strips or tiles. Those that a sparse file leaves out are masked.

    `places` has the axes that lead a page's own, and then the index in `paths` and the offset.
    """

    paths: tuple[str, ...]
    places: np.ndarray
    shape: tuple[int, ...]
    dtype: np.dtype
    chunks: tuple[int, ...]

    def __getitem__(self, box: Box) -> np.ndarray:
        out, n_leading = np.zeros(box_shape(self.shape, box), self.dtype), self.places.ndim - 1
        places, missing = self.places[box[:n_leading]], np.zeros(out.shape, bool)
        for number in np.unique(places[..., 0]):
            with tifffile.TiffFile(self.paths[number]) as file:
                for at in map(tuple, np.argwhere(places[..., 0] == number)):
                    file.filehandle.seek(int(places[at][1]))
                    page = tifffile.TiffPage(file, 0)
                    _decode(page, self.chunks[n_leading:], box[n_leading:], out[at], missing[at])
        return np.ma.array(out, mask=missing) if missing.any() else out


def _decode(
    page: Any, piece: tuple[int, ...], box: Box, out: np.ndarray, missing: np.ndarray
) -> None:
    """Only the strips or tiles in the box. tifffile's Zarr view breaks with each new Zarr."""
    low, high = np.array([s.indices(n)[:2] for s, n in zip(box, page.shape, strict=True)]).T
    counts = -(-np.array(page.shape) // piece)
    for at in product(*map(range, low // piece, -(-high // piece))):
        index, file = int(np.ravel_multi_index(at, counts)), page.parent.filehandle
        corner = np.multiply(at, piece)
        first, end = np.maximum(low, corner), np.minimum(high, corner + piece)
        target = tuple(map(slice, first - low, end - low))
        if not (page.databytecounts[index] and page.dataoffsets[index]):
            missing[target] = True
            continue
        file.seek(page.dataoffsets[index])
        data = file.read(page.databytecounts[index])
        values = page.decode(data, index, jpegtables=page.jpegtables, jpegheader=page.jpegheader)[0]
        values = values.reshape([values.shape["ZYXS".index(axis)] for axis in page.axes])
        out[target] = values[*map(slice, first - corner, end - corner)]


def sliceable(file: Any, series: Any) -> tuple[RawFile | _Pages, str]:
    """The series as an array that can be sliced, and the letters of its axes."""
    if series.dataoffset is not None and not series.is_multifile:
        dtype, path = series.dtype.newbyteorder(file.byteorder), Path(file.filehandle.path)
        return RawFile(path, series.dataoffset, series.shape, dtype), series.axes
    page = series.keyframe
    n_leading = next(n for n in range(series.ndim) if math.prod(series.shape[:n]) == len(series))
    paths: dict[str, int] = {}
    pairs = [(paths.setdefault(p.parent.filehandle.path, len(paths)), p.offset) for p in series]
    places = np.reshape(pairs, (*series.shape[:n_leading], 2))
    piece = (1,) * (n_leading + page.ndim - len(page.chunks)) + page.chunks
    array = _Pages(tuple(paths), places, places.shape[:-1] + page.shape, page.dtype, piece)
    return array, series.axes[:n_leading] + page.axes


def is_sparse(series: Any) -> bool:
    """Whether the file leaves out some tiles or strips."""
    pages = series.pages if series.dataoffset is None else ()
    return any(0 in page.databytecounts or 0 in page.dataoffsets for page in pages)
