"""The pass of fuzzy k-prototypes. `tiles` defines the symbols."""

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from fcmseg.kernels.jit import inner, kernel
from fcmseg.kernels.layout import BLOCK, TILE
from fcmseg.kernels.tiles import (
    ROW,
    Floats,
    Labels,
    accumulate,
    begin,
    find_nearest,
    lower,
    ratios,
    store,
    weigh,
)


@inner
def _add_costs(
    x: Floats, n: int, v: f32, categorical: bool, weight: f32, step: f32, d: Floats
) -> None:
    """Add one feature's squared difference or, if it is categorical, `weight` for a mismatch."""
    if categorical:
        for k in range(n):
            d[k] += weight * f32(abs(x[k] - v) > f32(0.5) * step)
    else:
        for k in range(n):
            d[k] += (x[k] - v) * (x[k] - v)


@inner
def _count_categories(x: Floats, n: int, a: Floats, step: f32, counts: np.ndarray) -> None:
    """Add each sample's a to its category's count. An unknown category has none."""
    for k in range(n):
        code = x[k] / step + f32(0.5)
        if a[k] and 0 <= code < len(counts):
            counts[np.uint32(code)] += a[k]


@kernel
def prototype_sweep(
    bounds: NDArray[np.int64],
    weight: float,
    step: float,
    x: Floats,
    w: Floats,
    v: Floats,
    m: float,
    sums: np.ndarray,
    memberships: Floats,
    labels: Labels,
    first_block: int,
    end_block: int,
) -> None:
    """`sweep` with d = the squared distance in the numeric features + weight * the mismatches.

    Feature f is categorical if it has counts, which lie at bounds[f]:bounds[f + 1] in a row of
    sums. Its values are the categories' numbers times `step`. m may be 1.
    """
    c, p = v.shape
    work = np.empty((2 * c + 4, ROW), f32)
    d, r, tile = work[:c], work[c : 2 * c], work[2 * c :]
    least, total, gain, nearest = tile[0], tile[1], tile[2], tile[3]
    for start in range(first_block * BLOCK, min(end_block * BLOCK, x.shape[1]), TILE):
        n = min(TILE, x.shape[1] - start)
        begin(x[0, start:], w[start:], n, least, gain)
        d[:] = 0
        for i in range(c):
            for f in range(p):
                categorical = bounds[f] < bounds[f + 1]
                _add_costs(x[f, start:], n, v[i, f], categorical, f32(weight), f32(step), d[i])
            lower(least, d[i], n)
        find_nearest(d, n, least, nearest)
        if m == 1:
            for i in range(c):
                for k in range(n):
                    r[i, k] = d[i, k] = nearest[k] == i + 1
            total[:] = 1
        else:
            ratios(d, n, m, least, r, total)
        if len(labels):
            store(r, tile, start, n, memberships, labels)
            continue
        row = sums[start // BLOCK]
        row[0, -1] += weigh(n, m, least, total, gain)
        for i in range(c):
            accumulate(x, start, n, d[i], gain, row[i])
            for f in range(p):
                if bounds[f] < bounds[f + 1]:
                    counts = row[i, bounds[f] : bounds[f + 1]]
                    _count_categories(x[f, start:], n, d[i], f32(step), counts)
