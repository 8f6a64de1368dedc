"""Reads one file, a DICOM series, or several files as one image."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from fcmseg.errors import InputError
from fcmseg.image import Image
from fcmseg.io.checks import check_size, decoding, shape_text
from fcmseg.io.formats import format_of, is_zarr, natural_key, reader_of
from fcmseg.io.grids import onto_grid
from fcmseg.io.layout import checked
from fcmseg.io.pixels import both_valid, squeeze_channel

PathLike = str | os.PathLike[str]
Combine = Literal["channels", "slices"]


def read_image(path: PathLike | Sequence[PathLike], combine: Combine | None = None) -> Image:
    """Read an image as its file describes it: upright, rescaled, with spacing and nodata.

    Parameters
    ----------
    path : path or list of paths
        A file, a folder that holds one DICOM series, or what `combine` joins.
    combine : {"channels", "slices"}, optional
        "channels" joins aligned images, such as T1 and T2, or the volumes of one 4-D NIfTI file.
        "slices" stacks 2-D images along a new first axis: a list in its own order, a folder in
        natural order, DICOM files by position.

    Returns
    -------
    Image
        Channels are the last axis of `.data`.
    """
    if combine not in (None, "channels", "slices"):
        raise InputError(f'combine must be "channels" or "slices"; got {combine!r}')
    single = isinstance(path, str | os.PathLike)
    paths = [Path(path)] if isinstance(path, str | os.PathLike) else [Path(p) for p in path]
    if not paths:
        raise InputError("the list of images is empty")
    if combine == "channels":
        return _join_channels([_read_one(p, volumes_as_channels=True) for p in paths])
    if combine == "slices":
        return _stack(_images_in(paths[0]) if single and paths[0].is_dir() else paths)
    if len(paths) > 1:
        raise InputError('a list of images needs combine="channels" or combine="slices"')
    return _read_one(paths[0])


def _read_one(path: Path, volumes_as_channels: bool = False) -> Image:
    if is_zarr(path):
        raise InputError(
            f"{path}: a Zarr store, which only segment and fit read; "
            "for other calls, pass a part of it as an array"
        )
    if path.is_dir():
        files = [file for file in _images_in(path) if format_of(file) == "dicom"]
        if not files:
            raise InputError(
                f'{path}: a folder, and not of DICOM files; give combine="slices" to stack it'
            )
        return _stack(files)
    reader = reader_of(path)
    options = {"volumes_as_channels": volumes_as_channels} if format_of(path) == "nifti" else {}
    with decoding(path):
        image = reader.read(path, **options)
    return checked(image)


def _images_in(folder: Path) -> list[Path]:
    visible = (path for path in folder.iterdir() if path.is_file() and path.name[0] != ".")
    files = sorted(filter(format_of, visible), key=natural_key)
    if not files:
        raise InputError(f"{folder}: the folder holds no images")
    return files


def _stack(paths: list[Path]) -> Image:
    folder = paths[0].parent
    if all(format_of(path) == "dicom" for path in paths):
        from fcmseg.io import dicom

        with decoding(folder):
            return checked(dicom.read_series(paths))
    first = _read_one(paths[0])
    if len(first.shape) != 2:
        raise InputError(f"{first.name}: already a volume, so it cannot be a slice of one")
    check_size(folder, (len(paths), *first.data.shape))
    data, valid = np.empty((len(paths), *first.data.shape), first.data.dtype), None
    for index, path in enumerate(paths):
        image = _read_one(path) if index else first
        if (image.data.shape, image.data.dtype) != (first.data.shape, first.data.dtype):
            raise InputError(
                f"{path}: {shape_text(image.data.shape)} {image.data.dtype} does not match the "
                f"first slice, {first.name}, which is {shape_text(data.shape[1:])} {data.dtype}"
            )
        data[index] = image.data
        if image.valid is not None:
            valid = np.ones((len(paths), *first.shape), bool) if valid is None else valid
            valid[index] = image.valid
    # The distance between slices is unknown, so the stack has no spacing.
    return Image(data, first.channel_axis, first.color, valid, family="tiff", path=folder)


def _join_channels(images: list[Image]) -> Image:
    first = images[0]
    if len(images) == 1:
        return first
    check_size(first.name, (*first.shape, sum(image.n_channels for image in images)))
    channels = [onto_grid(image.channels_last(), image, first) for image in images]
    valid = [onto_grid(image.valid, image, first) for image in images if image.valid is not None]
    data, channel_axis = squeeze_channel(np.concatenate(channels, axis=-1))
    return replace(
        first, data=data, channel_axis=channel_axis, color=False, valid=both_valid(*valid)
    )
