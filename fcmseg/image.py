"""Pixels together with what their source says about them."""

import math
from dataclasses import dataclass
from enum import Enum
from functools import reduce
from pathlib import Path
from typing import Any, Final, Literal

import numpy as np

Family = Literal["array", "picture", "tiff", "medical", "zarr"]

Box = tuple[slice, ...]

LUMA = (0.2126, 0.7152, 0.0722)  # the share of red, green and blue in brightness

# Each usual white level, and how far noise or resampling may overshoot it in floats. A photo of
# the next level is never that dark.
_WHITE_LEVELS = {1: 4, 255: 400, 4095: 6400, 65535: 1e5}
_STRAY_ROWS = 3  # Bright pixels in this many rows do not raise the white level.


class Auto(Enum):
    """The type of `AUTO`: the default of an option for which None has a meaning of its own."""

    AUTO = "auto"

    def __repr__(self) -> str:
        return "AUTO"


AUTO: Final = Auto.AUTO


@dataclass(frozen=True, eq=False)
class Image:
    """A 2-D or 3-D image.

    Attributes
    ----------
    data : ndarray
        The pixels, in the source's own units. Channels, if any, are the last axis.
    channel_axis : int or None
        -1 if `data` has channels.
    color : bool
        The channels are sRGB red, green and blue.
    valid : ndarray of bool or None
        False at nodata and fully transparent pixels. None if there are none.
    spacing : tuple of float or None
        The pixel size along each spatial axis of `data`.
    unit : str or None
        The unit of `spacing`.
    affine : ndarray or None
        4x4, from the indices of `data` to RAS world coordinates, for medical images.
    modality : str or None
        The DICOM modality, such as "MR" or "CT", if the source states it.
    family : str
        The kind of source. It decides the format of the outputs.
    header : object
        What the family's writer needs to put outputs on the input's grid. Never patient details.
    path : Path or None
        The file or folder that was read.
    parts : tuple of Path
        The files, if several were joined.
    frame : int or None
        The time point, from 0, if the file is a time series.
    notes : tuple of str
        What the reader decided. They reach `result.notes`.
    """

    data: np.ndarray
    channel_axis: int | None = None
    color: bool = False
    valid: np.ndarray | None = None
    spacing: tuple[float, ...] | None = None
    unit: str | None = None
    affine: np.ndarray | None = None
    modality: str | None = None
    family: Family = "array"
    header: Any = None
    path: Path | None = None
    parts: tuple[Path, ...] = ()
    frame: int | None = None
    notes: tuple[str, ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        """The spatial shape, without channels."""
        return self.data.shape if self.channel_axis is None else self.data.shape[:-1]

    @property
    def n_channels(self) -> int:
        return 1 if self.channel_axis is None else self.data.shape[-1]

    @property
    def name(self) -> str:
        """What messages call this image."""
        name = "the image" if self.path is None else str(self.path)
        return name if self.frame is None else f"{name}, frame {self.frame}"

    def channels_last(self) -> np.ndarray:
        """`data` with a channel axis, also when there is one channel."""
        return self.data[..., None] if self.channel_axis is None else self.data


def both_valid(*masks: np.ndarray | None) -> np.ndarray | None:
    """The pixels that every mask keeps, or None if that is all of them."""
    partial = [mask for mask in masks if mask is not None and not mask.all()]
    return reduce(np.logical_and, partial) if partial else None


def is_gray(pixels: np.ndarray, inside: np.ndarray | None = None) -> bool:
    """Whether the channels, which are last, agree at every pixel inside."""
    for step in (8, 1):  # a few pixels settle it for nearly all color images
        first, *others = np.moveaxis(pixels[..., ::step, ::step, :], -1, 0)
        where = True if inside is None else inside[..., ::step, ::step]
        if any(np.any(first != other, where=where) for other in others):
            return False
    return True


def usual_top(row_maxima: np.ndarray) -> float:
    """Return an image's highest value without a few stray pixels, from the maximum of each row."""
    ranked = np.sort(row_maxima[np.isfinite(row_maxima) & (row_maxima > 0)])
    strays = min(_STRAY_ROWS, len(ranked) // 16)
    return float(ranked[-1 - strays]) if len(ranked) else 0.0


def white_level(rgb: np.ndarray, top: float | None = None) -> float:
    """The least usual level that fits the finite data, whose `usual_top` may be given."""
    if rgb.dtype == np.uint8:
        return 255.0
    if top is None:
        rows = rgb.reshape(-1, math.prod(rgb.shape[-2:]))
        top = usual_top(rows.max(axis=1, initial=0, where=np.isfinite(rows)))
    limits = _WHITE_LEVELS if rgb.dtype.kind == "f" else {level: level for level in _WHITE_LEVELS}
    return float(next((level for level, limit in limits.items() if top <= limit), top))
