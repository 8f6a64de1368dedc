"""Steps that several readers share: alpha, palettes and orientation."""

from __future__ import annotations

from functools import reduce

import numpy as np

# EXIF and TIFF orientation: (swap rows with columns, then the row step, the column step).
_ORIENTATIONS = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


def upright(data: np.ndarray, orientation: int, row_axis: int = 0) -> np.ndarray:
    """Turn stored pixels to how a viewer shows them."""
    if orientation not in _ORIENTATIONS:
        return data
    swap, row_step, column_step = _ORIENTATIONS[orientation]
    if swap:
        data = data.swapaxes(row_axis, row_axis + 1)
    steps = [1] * row_axis + [row_step, column_step]
    return np.ascontiguousarray(data[tuple(slice(None, None, step) for step in steps)])


def both_valid(*masks: np.ndarray | None) -> np.ndarray | None:
    """The pixels that every mask keeps, or None if that is all of them."""
    partial = [mask for mask in masks if mask is not None and not mask.all()]
    return reduce(np.logical_and, partial) if partial else None


def split_alpha(data: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """The channels before the last, and where the last is not fully transparent."""
    return data[..., :-1], both_valid(data[..., -1] != 0)


def is_gray(pixels: np.ndarray, inside: np.ndarray | None = None) -> bool:
    """Whether the channels, which are last, agree at every pixel inside."""
    for step in (8, 1):  # a glance settles it for nearly all color images
        first, *others = np.moveaxis(pixels[..., ::step, ::step, :], -1, 0)
        where = True if inside is None else inside[..., ::step, ::step]
        if any(np.any(first != other, where=where) for other in others):
            return False
    return True


def squeeze_channel(data: np.ndarray) -> tuple[np.ndarray, int | None]:
    """`data` and its channel axis, which a single channel does not get."""
    return (data[..., 0], None) if data.shape[-1] == 1 else (data, -1)
