"""Opens a TIFF or BigTIFF without reading its pixels."""

from __future__ import annotations

import logging
import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from fcmseg.chunked.store import RawFile, Store, StoredImage, box_shape
from fcmseg.errors import InputError
from fcmseg.io import tiff
from fcmseg.io.checks import decoding
from fcmseg.io.tiff_geometry import read_spacing
from fcmseg.scene import Box


@dataclass(frozen=True)
class _Pages:
    """Pages of compressed strips or tiles. `offsets` has the axes that lead a page's own."""

    path: Path
    offsets: np.ndarray
    shape: tuple[int, ...]
    dtype: np.dtype
    chunks: tuple[int, ...]

    def __getitem__(self, box: Box) -> np.ndarray:
        import zarr

        out, n_leading = np.empty(box_shape(self.shape, box), self.dtype), self.offsets.ndim
        with tifffile.TiffFile(self.path) as file:
            for at, offset in np.ndenumerate(self.offsets[box[:n_leading]]):
                file.filehandle.seek(int(offset))
                with tifffile.TiffPage(file, 0).aszarr() as page:
                    out[at] = zarr.open_array(page, mode="r")[box[n_leading:]]
        return out


def header_size(path: Path) -> tuple[int, np.dtype]:
    """The number of values in the file's largest image, and their type."""
    with decoding(path), tifffile.TiffFile(path) as file:
        # Pages appended one at a time are each a series.
        sizes = [series.size for series in file.series]
        return sum(sizes) if file.is_shaped else max(sizes, default=0), np.dtype(
            file.pages.first.dtype
        )


def open_tiff(path: Path) -> StoredImage:
    damage, logger = tiff._Damage(), logging.getLogger("tifffile")
    logger.addHandler(damage)
    try:
        with decoding(path):
            with tifffile.TiffFile(path) as file:
                appended = file.is_shaped and len(file.series) > 1
            with tifffile.TiffFile(path, is_shaped=False if appended else None) as file:
                image = _opened(path, file)
            if damage.messages:
                raise OSError(damage.messages[0])
    finally:
        logger.removeHandler(damage)
    return image


def _opened(path: Path, file: Any) -> StoredImage:
    series, *others = sorted(file.series, key=lambda series: -series.size)
    page = series.keyframe
    color = page.photometric == PHOTOMETRIC.RGB or (
        page.photometric == PHOTOMETRIC.YCBCR and page.compression in tiff._JPEG
    )
    obstacles = {
        "holds several images or a mask": series.is_multifile
        or any(s.keyframe.is_mask or 4 * s.size > series.size for s in others),
        "is stored rotated": page.tags.valueof("Orientation", 1) != 1,
        "is neither plain gray nor RGB": not (
            color or file.is_imagej or page.photometric == PHOTOMETRIC.MINISBLACK
        ),
    }
    for obstacle in filter(obstacles.get, obstacles):
        raise InputError(f"{path}: {obstacle}, so it cannot be read in chunks; convert it to Zarr")
    array, axes = _array(path, file, series)
    depth = [i for i, axis in enumerate(axes) if axis not in "YXCS" and array.shape[i] > 1]
    if len(depth) > 1:
        raise InputError(f"{path}: a series of volumes; save each time point to its own file")
    first_extra = page.samplesperpixel - len(page.extrasamples)
    alphas = (first_extra + i for i, kind in enumerate(page.extrasamples) if kind in tiff._ALPHA)
    nodata = {tiff._NODATA_TAG: page.tags.valueof(tiff._NODATA_TAG)}
    tags = SimpleNamespace(tags=SimpleNamespace(valueof=nodata.get), photometric=page.photometric)
    spatial = (*depth, axes.index("Y"), axes.index("X"))
    store = Store(array, spatial, str(path), next(alphas, None), partial(tiff._has_data, page=tags))
    spacing, unit = read_spacing(file, page, "".join(axes[i] for i in depth))
    color &= store.n_channels == 3
    return StoredImage.of(store, color=color, spacing=spacing, unit=unit, family="tiff", path=path)


def _array(path: Path, file: Any, series: Any) -> tuple[RawFile | _Pages, str]:
    """The series as an array that can be sliced, and the letters of its axes."""
    if series.dataoffset is not None:
        dtype = series.dtype.newbyteorder(file.byteorder)
        return RawFile(path.absolute(), series.dataoffset, series.shape, dtype), series.axes
    page, last = series.keyframe, series.pages[-1]
    if max(np.add(last.dataoffsets, last.databytecounts)) > file.filehandle.size:
        raise OSError("the file ends inside its pixels")
    n_leading = next(n for n in range(series.ndim) if math.prod(series.shape[:n]) == len(series))
    offsets = np.reshape([each.offset for each in series.pages], series.shape[:n_leading])
    piece = (1,) * (n_leading + page.ndim - len(page.chunks)) + page.chunks
    array = _Pages(path.absolute(), offsets, offsets.shape + page.shape, page.dtype, piece)
    return array, series.axes[:n_leading] + page.axes
