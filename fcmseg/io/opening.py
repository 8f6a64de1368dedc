"""Decides which inputs are segmented in chunks, and opens them."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fcmseg.errors import InputError
from fcmseg.image import AUTO, Auto, Image
from fcmseg.io.checks import MAX_VALUES, is_from
from fcmseg.io.formats import format_of, is_zarr, reader_of
from fcmseg.io.labels import read_labels
from fcmseg.io.npy import open_npy
from fcmseg.io.ome_zarr import open_zarr
from fcmseg.io.reading import read_path
from fcmseg.io.slices import open_slices
from fcmseg.io.store import Store, StoredImage, stored_array
from fcmseg.runtime.memory import bytes_per_pixel, usable_memory

_ALWAYS_FITS = 2**26  # bytes; so little is not worth asking the system about
_LARGEST_WHOLE_MASK = 2**26  # pixels
MOST_AUTOMATIC_CLASSES = 10


def open_chunked(
    source: Any, n_classes: Any, channel_axis: int | Auto | None = AUTO, force: bool = False
) -> StoredImage | None:
    """The unread image if it is to be segmented in chunks, else None.

    Dask and Zarr always are. NumPy arrays, .npy and TIFF are if the job would not fit in memory,
    or on `force`.
    """
    if isinstance(source, StoredImage):
        return source
    if is_from(source, "dask"):
        return stored_array(source, channel_axis)
    if is_from(source, "zarr"):
        return open_zarr(source, channel_axis)
    if isinstance(source, np.ndarray):
        if not _too_large(source.size, source.dtype, 1, n_classes):
            return None
        image = stored_array(source, channel_axis)
    elif not isinstance(source, str | os.PathLike):
        return None
    elif is_zarr(path := Path(source)):
        return open_zarr(path, channel_axis)
    elif (opened := _open_file(path, n_classes, channel_axis, force)) is None:
        return None
    else:
        image = opened
    return image if force or _exceeds_memory(image, n_classes) else None


def open_stack(paths: Sequence[Path], n_classes: Any, force: bool = False) -> StoredImage | None:
    """The same for slices."""
    if is_zarr(paths[0]) or format_of(paths[0]) not in ("picture", "tiff", "npy"):
        return None
    image = open_slices([partial(read_path, path.absolute()) for path in paths], paths[0].parent)
    return image if force or _exceeds_memory(image, n_classes) else None


def check_writable(image: Image, n_classes: Any, format: str | None) -> None:
    """Only Zarr is written in chunks."""
    if format not in (None, "zarr") and _exceeds_memory(image, n_classes):
        raise InputError(f"{image.name} is too large for memory, so its format can only be zarr")


def open_mask(mask: Any, image: StoredImage) -> Store:
    """The mask's numbers. A small file is read as in memory, with its palette and alpha."""
    if isinstance(mask, bool | np.bool_):
        raise InputError("mask must be an array, a path, None or False")
    if isinstance(mask, np.ndarray):
        opened: StoredImage | None = stored_array(mask, None, "the mask")
    else:
        opened = open_chunked(mask, 0, None, math.prod(image.shape) > _LARGEST_WHOLE_MASK)
    opened = opened or stored_array(read_labels(mask, image), None, "the mask")
    if opened.shape != image.shape:
        raise InputError(
            f"{image.name}: the mask has shape {opened.shape}, the image {image.shape}"
        )
    return replace(opened.store, alpha=None)


def _open_file(
    path: Path, n_classes: Any, channel_axis: int | Auto | None, force: bool
) -> StoredImage | None:
    if not path.is_file() or format_of(path) not in ("npy", "tiff"):
        return None
    reader = reader_of(path).__name__
    if reader.endswith("npy"):
        small = not force and not _too_large(path.stat().st_size, np.dtype("u1"), 1, n_classes)
        return None if small else open_npy(path, channel_axis)
    if not reader.endswith("tiff"):
        return None
    from fcmseg.io.tiff_store import header_size, open_tiff

    # Most kinds of TIFF that cannot be read in chunks are small, and never get this far.
    return open_tiff(path) if force or _too_large(*header_size(path), 1, n_classes) else None


def _exceeds_memory(image: Image, n_classes: Any) -> bool:
    too_many = image.data.size > MAX_VALUES and image.path is not None
    return too_many or _too_large(
        math.prod(image.shape), image.data.dtype, image.n_channels, n_classes, limit=math.inf
    )


def _too_large(
    n_pixels: int, dtype: np.dtype, n_channels: int, n_classes: Any, limit: float = MAX_VALUES
) -> bool:
    count = n_classes if isinstance(n_classes, int | np.integer) else MOST_AUTOMATIC_CLASSES
    needed = n_pixels * bytes_per_pixel(dtype, n_channels, int(count))
    return n_pixels > limit or (needed > _ALWAYS_FITS and needed > usable_memory())
