"""`read_image`: one image, or several as its channels or slices."""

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
from fcmseg.io.frames import Time, choose_frame
from fcmseg.io.grids import onto_grid
from fcmseg.io.layout import squeeze_channel
from fcmseg.io.reading import frames_in, images_in, read_dicom_series, read_path
from fcmseg.io.slices import open_slices

Combine = Literal["channels", "slices"]


def read_image(path: Any, combine: Combine | None = None, time: Time = None) -> Image:
    """Do all that `fcmseg.read_image` does, except to register scans."""
    sources = _sources(path, combine)
    if combine == "channels":
        return _of(sources, _join_channels([_channels_of(source, time) for source in sources]))
    if combine == "slices":
        return _of(sources, _stack(sources, time))
    return as_image(sources[0], time=time)


def count_frames(path: Any, combine: Combine | None = None) -> int:
    """Count the frames of a time series, by its headers alone.

    Parameters
    ----------
    path, combine
        As in `read_image`.

    Returns
    -------
    int
        The number of time points. It is 1 for an image that is not a time series.

    Examples
    --------
    >>> count_frames("sample_images/coffee.png")
    1
    """
    sources = _sources(path, combine)
    if combine == "slices":
        return frames_in(*sources) if _are_dicom(sources) else 1
    paths = [source for source in sources if isinstance(source, Path)]
    if combine == "channels":  # The volumes of a NIfTI file are then channels.
        paths = [path for path in paths if path.is_dir() or format_of(path) != "nifti"]
    return max(map(frames_in, paths), default=1)


def _sources(path: Any, combine: Combine | None) -> list[Any]:
    if combine not in (None, "channels", "slices"):
        raise InputError(f'combine must be "channels" or "slices"; got {combine!r}')
    sources = [Path(one) if isinstance(one, str | os.PathLike) else one for one in listed(path)]
    if not sources:
        raise InputError("the list of images is empty")
    if len(sources) > 1 and combine is None:
        raise InputError('a list of images needs combine="channels" or combine="slices"')
    folder = len(sources) == 1 and isinstance(sources[0], Path) and sources[0].is_dir()
    return images_in(sources[0]) if folder and combine == "slices" else sources


def listed(images: Any) -> list[Any]:
    """One image or many as a list."""
    single = isinstance(images, str) or hasattr(images, "shape") or not isinstance(images, Iterable)
    return [images] if single else list(images)


def _of(sources: list[Any], image: Image) -> Image:
    return replace(image, parts=tuple(source for source in sources if isinstance(source, Path)))


def _channels_of(source: Any, time: Time) -> Image:
    if isinstance(source, Path) and not is_zarr(source):
        return read_path(source, time, volumes_as_channels=True)
    channel_axis = -1 if len(getattr(source, "shape", ())) == 4 else AUTO
    return as_image(source, channel_axis=channel_axis, time=time)


def _are_dicom(sources: Sequence[Any]) -> bool:
    return all(isinstance(source, Path) and format_of(source) == "dicom" for source in sources)


def _stack(sources: Sequence[Any], time: Time) -> Image:
    if _are_dicom(sources):
        return read_dicom_series(list(sources), time)
    choose_frame("the stack", 1, time)
    readers = [partial(as_image, source) for source in sources]
    paths = sources if all(isinstance(source, Path) for source in sources) else ()
    return open_slices(readers, paths).load()


def _join_channels(images: list[Image]) -> Image:
    first = images[0]
    if len(images) == 1:
        return first
    check_size(first.name, (*first.shape, sum(image.n_channels for image in images)))
    channels = [onto_grid(image.channels_last(), image, first) for image in images]
    valid = [onto_grid(image.valid, image, first) for image in images if image.valid is not None]
    data, channel_axis = squeeze_channel(np.concatenate(channels, axis=-1))
    notes = tuple(dict.fromkeys(note for image in images for note in image.notes))
    joined = replace(first, data=data, channel_axis=channel_axis, color=False, notes=notes)
    return replace(joined, valid=both_valid(*valid))
