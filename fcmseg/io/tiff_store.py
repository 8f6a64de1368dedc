"""Opens a TIFF or BigTIFF without reading its pixels."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from fcmseg.errors import InputError
from fcmseg.io import tiff
from fcmseg.io.checks import decoding
from fcmseg.io.frames import Time
from fcmseg.io.store import StoredImage
from fcmseg.io.tiff_pages import sliceable


def header_size(path: Path) -> tuple[int, np.dtype]:
    """The number of values in the file's largest image, and their type."""
    with decoding(path), tifffile.TiffFile(path) as file:
        # Pages appended one at a time are each a series.
        sizes = [series.size for series in file.series]
        return sum(sizes) if file.is_shaped else max(sizes, default=0), np.dtype(
            file.pages.first.dtype
        )


def open_tiff(path: Path, time: Time = None) -> StoredImage:
    with decoding(path), tiff.opened(path) as (file, series):
        page = series.keyframe
        plain = tiff.is_rgb(page) or file.is_imagej or page.photometric == PHOTOMETRIC.MINISBLACK
        obstacles = {
            "holds a mask": any(other.keyframe.is_mask for other in file.series),
            "is stored rotated": tiff.orientation(page) != 1,
            "is neither plain gray nor RGB": not plain,
        }
        for obstacle in filter(obstacles.get, obstacles):
            raise InputError(
                f"{path}: {obstacle}, so it cannot be read in chunks; convert it to Zarr"
            )
        store = tiff.store_of(path, file, series, *sliceable(file, series), time)
        color = tiff.is_rgb(page) and store.n_channels == 3
        return StoredImage.of(store, color=color, **tiff.attributes(path, file, series, store))
