"""Reads masks, markers and ground truth: numbers, however a program chose to store them."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from fcmseg.errors import InputError
from fcmseg.image import AUTO, LUMA, Auto, Image, is_gray
from fcmseg.io.arrays import as_image
from fcmseg.io.checks import decoding, is_from
from fcmseg.io.formats import reader_of, split_name
from fcmseg.io.frames import Time
from fcmseg.io.grids import onto_grid
from fcmseg.io.masks import as_booleans
from fcmseg.io.reading import frames_in

_JPEG = (".jpg", ".jpeg", ".jfif")


def read_labels(source: Any, like: Image | None = None, what: str = "mask") -> np.ndarray:
    """The numbers in a label image, on the grid of `like` if that is given.

    `source` is anything that `as_image` takes. NaN, nodata and transparent pixels become 0.
    `what` names it in messages. A "mask" comes as booleans, so any colors will do. Elsewhere,
    colors are numbered from 1 by rising brightness, and black is 0.
    """
    return read_mask(source, like)[0] if what == "mask" else _read(source, like, what)


def read_mask(source: Any, like: Image | None = None) -> tuple[np.ndarray, tuple[str, ...]]:
    """Where a mask is inside, and a note if it held fractions and was cut at half."""
    return as_booleans(_read(source, like, "mask"))


def _read(source: Any, like: Image | None, what: str) -> np.ndarray:
    if isinstance(source, list | tuple):
        source = np.asarray(source)
    time = time_of_labels(source, like)
    axis = _channel_axis(source, like)
    image = as_image(source, channel_axis=axis, name=f"the {what}", time=time)
    name = f"the {what}" if image.path is None else f"the {what} {image.path}"
    suffix = split_name(image.path)[1] if image.path else ""
    values = _numbers(image, _stored(source, image, time), suffix, name, what == "mask")
    if image.valid is not None:
        # A mask painted in black on a clear layer is all in its alpha.
        painted = what == "mask" and image.family != "tiff" and not np.ma.isMaskedArray(source)
        values = image.valid if painted and not values.any() else values * image.valid
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, nan=0, posinf=0, neginf=0)
    return values if like is None else onto_grid(values, image, like, name)


def time_of_labels(source: Any, like: Image | None) -> Time:
    """A series of labels is read as its image was. One label image serves every frame."""
    if like is None or like.frame is None:
        return "volume"
    is_series = isinstance(source, str | os.PathLike) and frames_in(Path(source)) > 1
    return like.frame if is_series else None


def _channel_axis(source: Any, like: Image | None) -> Auto | None:
    """An array is RGB only where it cannot be a volume."""
    flat = like is not None and len(like.shape) == 2
    return AUTO if flat and not is_from(source, "nibabel") else None


def _stored(source: Any, image: Image, time: Time) -> np.ndarray | None:
    """The stored numbers, where they differ from the pixels that a viewer shows."""
    if is_from(source, "PIL"):
        from fcmseg.io.picture import palette_indices

        return palette_indices(source)
    if isinstance(source, str | os.PathLike) and image.path and image.family in ("picture", "tiff"):
        with decoding(image.path):
            return reader_of(image.path).read_stored(image.path, time)
    return None


def _numbers(
    image: Image, stored: np.ndarray | None, suffix: str, name: str, is_mask: bool
) -> np.ndarray:
    shown = image.channels_last()
    if suffix in _JPEG:
        if not is_mask:
            raise InputError(f"{name} is a JPEG, which alters numbers; save it as PNG or TIFF")
        return shown.max(axis=-1) > shown.max() // 2  # Compression leaves ripples around edges.
    if stored is not None and not _renumbered(stored, shown, image, suffix):
        return stored
    if is_gray(shown) or image.channel_axis is None:
        return shown[..., 0]
    if not image.color:
        raise InputError(f"{name} has {image.n_channels} channels, but one is needed")
    return np.asarray(shown.any(axis=-1)) if is_mask else _number_colors(shown, name)


def _renumbered(stored: np.ndarray, shown: np.ndarray, image: Image, suffix: str) -> bool:
    """Whether an encoder chose the palette's order, so that the indices mean nothing."""
    if image.family == "tiff" and not image.color:
        return False  # An inverted gray scale, as on ImageJ's masks.
    black = ~shown.any(axis=-1)
    zero_is_not_black = bool(black.any() and stored[black].min() > 0)
    return zero_is_not_black or (suffix == ".gif" and not image.color)


def _number_colors(rgb: np.ndarray, name: str) -> np.ndarray:
    colors, which = np.unique(rgb.reshape(-1, 3), axis=0, return_inverse=True)
    if len(colors) > 256:
        raise InputError(f"{name} has {len(colors)} colors, so it is not a label image")
    rank = np.argsort(np.argsort(colors @ LUMA, kind="stable"))
    return (rank + bool(colors[0].any()))[which].reshape(rgb.shape[:-1])
