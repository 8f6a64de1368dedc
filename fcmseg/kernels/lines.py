"""Filters along one axis of an array that is viewed as (before, axis, after)."""

import numpy as np
from numpy import float32 as f32

from fcmseg.kernels.jit import kernel


@kernel
def correlate_axis(
    source: np.ndarray, taps: np.ndarray, index: np.ndarray, out: np.ndarray, first: int, end: int
) -> None:
    """out[i, j] = sum of taps[t] * source[i, index[j + t]]. `index` continues the axis at its ends.

    `first` and `end` count the pairs (i, j), or i for the last axis, which is vectorized along j.
    """
    n, after = source.shape[1:]
    padded, sums = np.empty(len(index), f32), np.empty(n if after == 1 else after, f32)
    for line in range(first, end):
        i, j = (line, 0) if after == 1 else divmod(line, n)
        for k in range(len(index) if after == 1 else 0):
            padded[k] = source[i, np.uint64(index[k]), 0]
        for t in range(len(taps)):
            row, tap = padded[t:] if after == 1 else source[i, index[j + t]], taps[t]
            for k in range(len(sums)):
                sums[k] = (sums[k] if t else f32(0)) + tap * row[k]
        target = out[i].reshape(n) if after == 1 else out[i, j]
        for k in range(len(sums)):
            target[k] = sums[k]


@kernel
def spread_distances(squares: np.ndarray, step: float, first: int, end: int) -> None:
    """Replace each value by the least of value[p] + (step * distance to p)^2 along the axis.

    This is the lower envelope of parabolas of Felzenszwalb and Huttenlocher (2012). It works on
    each run of nonzero values, with the zeros at its ends. `first` and `end` count the lines.
    """
    n, after = squares.shape[1:]
    values, apexes, begins = np.empty(n), np.empty(n, np.int64), np.empty(n)
    for number in range(first, end):
        line, stop = squares[number // after, :, number % after], 0
        while stop < n:
            start = stop
            while stop < n and line[stop] > 0:
                stop += 1
            top = -1
            for p in range(max(start - 1, 0), min(stop + 1, n) if stop > start else 0):
                value, begin = np.float64(line[p]) + (step * p) ** 2, -np.inf
                if value == np.inf:
                    continue
                while top >= 0:
                    begin = (value - values[top]) / (2 * step * step * (p - apexes[top]))
                    if begin > begins[top]:
                        break
                    top -= 1
                top += 1
                values[top], apexes[top], begins[top] = value, p, begin if top else -np.inf
            for p in range(stop - 1, start - 1 if top >= 0 else stop, -1):
                while begins[top] > p:
                    top -= 1
                line[p] = values[top] + step * step * p * (p - 2 * apexes[top])
            stop += 1
