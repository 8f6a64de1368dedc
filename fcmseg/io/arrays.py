"""Turns whatever a caller passes as an image into an `Image`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fcmseg.errors import InputError
from fcmseg.image import AUTO, Auto, Image
from fcmseg.io import npy
from fcmseg.io.checks import decoding, is_from
from fcmseg.io.formats import is_zarr, split_name
from fcmseg.io.frames import Time
from fcmseg.io.layout import checked, checked_spacing, from_array
from fcmseg.io.ome_zarr import open_zarr
from fcmseg.io.reading import read_path


def as_image(
    source: Any,
    *,
    channel_axis: int | Auto | None = AUTO,
    spacing: Any = None,
    unit: str | None = None,
    name: str = "the image",
    time: Time = None,
) -> Image:
    """Check and wrap a path, an array, an `Image`, or a nibabel or PIL image.

    A function that returns one of those is called, which lets `fit` read images on demand.
    Arrays are not copied. `spacing` (one number, or one an axis) and `unit` override the file's.
    `channel_axis` is for arrays and .npy files; other sources state their own. `name` is what
    messages call a source that has no path. `time` chooses from a time series, as in `read_image`.
    """
    image = checked(_wrap(source, channel_axis, name, time), name)
    if spacing is not None:
        image = replace(image, spacing=checked_spacing(spacing, len(image.shape), image.name))
    return image if unit is None else replace(image, unit=str(unit))


def _wrap(source: Any, channel_axis: int | Auto | None, name: str, time: Time) -> Image:
    if isinstance(source, Image):
        return source
    if isinstance(source, np.ndarray):
        return from_array(source, channel_axis, name)
    if callable(source):
        return _wrap(source(), channel_axis, name, time)
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if is_zarr(path):
            return open_zarr(path, channel_axis, time).load()
        if channel_axis is AUTO or split_name(path)[1] != ".npy":
            return read_path(path, time)
        with decoding(path):
            return replace(from_array(npy.load(path), channel_axis, str(path)), path=path)
    if isinstance(source, list | tuple):
        raise InputError(
            'a list of images is ambiguous: use read_image(images, combine="channels") or '
            'combine="slices" to make one image of them, or fit(images) for one set of classes'
        )
    if is_from(source, "pandas"):
        raise InputError("a table is not an image; cluster its rows with fcmseg.FuzzyCMeans")
    if is_from(source, "zarr"):
        return open_zarr(source, channel_axis, time).load()
    if is_from(source, "nibabel") and hasattr(source, "affine"):
        from fcmseg.io.nifti import from_nibabel

        file = source.get_filename()
        with decoding(file or name):
            image = from_nibabel(source, file or name, time, channel_axis in (3, -1))
        return replace(image, path=Path(file) if file else None)
    if is_from(source, "PIL"):
        from fcmseg.io.picture import from_pillow

        with decoding(getattr(source, "filename", "") or name):
            return from_pillow(source)
    return from_array(np.asanyarray(source), channel_axis, name)
