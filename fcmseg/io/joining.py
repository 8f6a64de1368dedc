"""`read_image`: one image, or several as its channels or slices."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from fcmseg.errors import InputError
from fcmseg.image import AUTO, Image, both_valid
from fcmseg.io.arrays import as_image
from fcmseg.io.checks import check_size
from fcmseg.io.formats import format_of, is_zarr
from fcmseg.io.grids import onto_grid
from fcmseg.io.pixels import squeeze_channel
from fcmseg.io.reading import images_in, read_dicom_series, read_path
from fcmseg.io.slices import open_slices

Combine = Literal["channels", "slices"]


def read_image(path: Any, combine: Combine | None = None) -> Image:
    """Read an image as its file describes it: upright, rescaled, with spacing and nodata.

    Parameters
    ----------
    path : path or list
        A file, a Zarr store, a folder that holds one DICOM series, or what `combine` joins.
        A list may also hold arrays and images that were read already.
    combine : {"channels", "slices"}, optional
        "channels" joins aligned images, such as T1 and T2, or the volumes of one 4-D NIfTI file.
        "slices" stacks 2-D images along a new first axis: a list in its own order, a folder in
        natural order, DICOM files by position.

    Returns
    -------
    Image
        Channels are the last axis of `.data`.

    Examples
    --------
    >>> read_image([np.zeros((4, 5)), np.ones((4, 5))], combine="slices").shape
    (2, 4, 5)
    """
    if combine not in (None, "channels", "slices"):
        raise InputError(f'combine must be "channels" or "slices"; got {combine!r}')
    sources = [Path(one) if isinstance(one, str | os.PathLike) else one for one in listed(path)]
    if not sources:
        raise InputError("the list of images is empty")
    if combine == "channels":
        return _of(sources, _join_channels(list(map(_with_volumes_as_channels, sources))))
    if combine == "slices":
        folder = len(sources) == 1 and isinstance(sources[0], Path) and sources[0].is_dir()
        sources = images_in(sources[0]) if folder else sources
        return _of(sources, _stack(sources))
    if len(sources) > 1:
        raise InputError('a list of images needs combine="channels" or combine="slices"')
    return as_image(sources[0])


def listed(images: Any) -> list[Any]:
    """One image or many as a list."""
    single = isinstance(images, str) or hasattr(images, "shape") or not isinstance(images, Iterable)
    return [images] if single else list(images)


def _of(sources: list[Any], image: Image) -> Image:
    return replace(image, parts=tuple(source for source in sources if isinstance(source, Path)))


def _with_volumes_as_channels(source: Any) -> Image:
    if isinstance(source, Path) and not is_zarr(source):
        return read_path(source, volumes_as_channels=True)
    return as_image(source, channel_axis=-1 if len(getattr(source, "shape", ())) == 4 else AUTO)


def _stack(sources: Sequence[Any]) -> Image:
    if all(isinstance(source, Path) and format_of(source) == "dicom" for source in sources):
        return read_dicom_series(list(sources))
    folder = sources[0].parent if isinstance(sources[0], Path) else None
    return open_slices([partial(as_image, source) for source in sources], folder).load()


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
