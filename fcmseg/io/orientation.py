"""Turns a picture upright by its EXIF or TIFF orientation."""

from __future__ import annotations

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
