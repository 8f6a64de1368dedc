"""Opens files without reading their pixels, so that they can be read in chunks."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fcmseg.errors import InputError
from fcmseg.image import Auto
from fcmseg.io.checks import is_from
from fcmseg.io.formats import format_of, is_zarr, reader_of
from fcmseg.io.frames import Time
from fcmseg.io.labels import read_mask, time_of_labels
from fcmseg.io.masks import boolean_mask
from fcmseg.io.npy import open_npy
from fcmseg.io.ome_zarr import open_zarr
from fcmseg.io.reading import read_path
from fcmseg.io.slices import open_slices
from fcmseg.io.store import Store, StoredImage, stored_array

_LARGEST_WHOLE_MASK = 2**26  # pixels


def open_file(
    path: Path,
    channel_axis: int | Auto | None,
    wanted: Callable[[int, np.dtype], bool] | None,
    time: Time = None,
) -> StoredImage | None:
    """Open a .npy or TIFF file, if `wanted(n_values, dtype)` says so or is None."""
    if not path.is_file() or format_of(path) not in ("npy", "tiff"):
        return None
    reader = reader_of(path).__name__
    if reader.endswith("npy"):
        small = wanted and not wanted(path.stat().st_size, np.dtype("u1"))
        return None if small else open_npy(path, channel_axis)
    if not reader.endswith("tiff"):
        return None
    from fcmseg.io.tiff import header_size, open_tiff

    # Most kinds of TIFF that cannot be read in chunks are small, and never get this far.
    return open_tiff(path, time) if wanted is None or wanted(*header_size(path)) else None


def open_slice_files(paths: Sequence[Path]) -> StoredImage | None:
    """Open pictures, TIFFs or .npy files as the slices of one volume."""
    if is_zarr(paths[0]) or format_of(paths[0]) not in ("picture", "tiff", "npy"):
        return None
    return open_slices([partial(read_path, path.absolute()) for path in paths], paths)


def check_writable(image: StoredImage, format: str | None) -> None:
    """Refuse another format than Zarr for a result that would not fit in memory."""
    if format not in (None, "zarr") and not image.fits_in_memory:
        raise InputError(f"{image.name} is too large for memory, so its format can only be zarr")


def open_mask(mask: Any, image: StoredImage) -> tuple[Store, tuple[str, ...]]:
    """Open a mask as booleans, with a note if it was cut at half.

    A small file is read as in memory, with its palette and alpha.
    """
    opened: StoredImage | None = mask if isinstance(mask, StoredImage) else None
    is_path = isinstance(mask, str | os.PathLike)
    if isinstance(mask, np.ndarray) or is_from(mask, "dask"):
        opened = stored_array(mask, None, "the mask")
    elif is_from(mask, "zarr") or (is_path and is_zarr(Path(mask))):
        opened = open_zarr(Path(mask) if is_path else mask, None, time_of_labels(mask, image))
    elif is_path and math.prod(image.shape) > _LARGEST_WHOLE_MASK:
        opened = open_file(Path(mask), None, None, time_of_labels(mask, image))
    if opened is None:
        inside, notes = read_mask(mask, image)
        return stored_array(inside, None, "the mask").store, notes
    if opened.shape != image.shape:
        raise InputError(
            f"{image.name}: the mask has shape {opened.shape}, the image {image.shape}"
        )
    return boolean_mask(replace(opened.store, alpha=None))
