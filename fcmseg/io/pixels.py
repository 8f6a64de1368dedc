"""Steps that several readers share: alpha, palettes and orientation."""

from __future__ import annotations

import numpy as np

from fcmseg.image import both_valid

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


def split_alpha(data: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """The channels before the last, and where the last is not fully transparent."""
    return data[..., :-1], both_valid(data[..., -1] != 0)


def squeeze_channel(data: np.ndarray) -> tuple[np.ndarray, int | None]:
    """`data` and its channel axis, which a single channel does not get."""
    return (data[..., 0], None) if data.shape[-1] == 1 else (data, -1)
