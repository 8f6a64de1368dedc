"""A histogram that needs no range in advance, so that those of several parts add up."""

import numpy as np
from numpy import float32 as f32

from fcmseg.kernels.jit import kernel
from fcmseg.kernels.layout import LIMIT

# A bin is the leading bits of |x| + _FLOOR: 1024 bins an octave, finest near 0, where the
# data are centered.
_FLOOR = f32(2.0**-4)
_SHIFT = 13
_FIRST = int(_FLOOR.view(np.int32)) >> _SHIFT
_HALF = (int((LIMIT + _FLOOR).view(np.int32)) >> _SHIFT) - _FIRST + 1
N_BINS = 2 * _HALF


@kernel
def add_to_histogram(x: np.ndarray, w: np.ndarray, bins: np.ndarray) -> None:
    """Add each value's weight and weighted value to its row of bins (N_BINS, 2), in order."""
    for k in range(len(x)):
        value = x[k]
        if value <= LIMIT:
            offset = (f32(abs(value) + _FLOOR).view(np.int32) >> _SHIFT) - _FIRST
            index = np.uint32(_HALF + offset if value >= 0 else _HALF - 1 - offset)
            weight = np.float64(w[k]) if len(w) else 1.0
            bins[index, 0] += weight
            bins[index, 1] += weight * value
