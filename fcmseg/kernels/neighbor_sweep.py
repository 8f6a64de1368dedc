"""The pass for methods that consult neighbors in the loop. `tiles` defines the symbols."""

import numpy as np
from numpy import float32 as f32

from fcmseg.kernels.jit import inner, kernel
from fcmseg.kernels.layout import BLOCK, LIMIT, TILE
from fcmseg.kernels.tiles import (
    ROW,
    Floats,
    Labels,
    accumulate,
    begin,
    find_nearest,
    lower,
    raise_row,
    ratios,
    squared_distances,
    store,
    weigh,
)


@inner
def _window_sum(
    field: Floats, start: int, n: int, offsets: np.ndarray, taps: Floats, out: Floats
) -> None:
    """Four neighbors a pass, then the rest one by one."""
    for k in range(n):
        out[k] = 0
    whole = len(offsets) // 4 * 4
    for j in range(0, whole, 4):
        f0, f1 = field[start + offsets[j] :], field[start + offsets[j + 1] :]
        f2, f3 = field[start + offsets[j + 2] :], field[start + offsets[j + 3] :]
        t0, t1, t2, t3 = taps[j], taps[j + 1], taps[j + 2], taps[j + 3]
        for k in range(n):
            out[k] += t0 * f0[k] + t1 * f1[k] + t2 * f2[k] + t3 * f3[k]
    for j in range(whole, len(offsets)):
        f0, t0 = field[start + offsets[j] :], taps[j]
        for k in range(n):
            out[k] += t0 * f0[k]


@inner
def _dot(a: Floats, b: Floats, n: int) -> f32:
    total = f32(0)
    for k in range(n):
        total += a[k] * b[k]
    return total


@inner
def _reweight(own: Floats, h: Floats, n: int, powers: np.ndarray, r: Floats, total: Floats) -> None:
    """Chuang's r = own^p h^q, which is added to `total`."""
    for k in range(n):
        r[k] = own[k]
    raise_row(r, n, powers[0])
    raise_row(h, n, powers[1])
    for k in range(n):
        r[k] *= h[k]
        total[k] += r[k]


@inner
def _add_reweighted(
    x: Floats, start: int, n: int, m: float, d: Floats, r: Floats, tile: Floats, sums: np.ndarray
) -> None:
    """Add the sums for u = r / total, and leave -r in d, as the cost that picks the label."""
    least, total, a, weights = tile[0], tile[1], tile[4], tile[5]
    for i in range(len(d)):
        di, ri = d[i], r[i]
        for k in range(n):
            a[k] = ri[k] / total[k]
        raise_row(a, n, m)
        accumulate(x, start, n, a, weights, sums[i])
        sums[i, -1] += _dot(a, di, n)
        for k in range(n):
            di[k] = -ri[k]
        lower(least, di, n)


@kernel
def neighbor_sweep(
    field: Floats,
    window: tuple[np.ndarray, Floats, np.ndarray, Floats],
    powers: np.ndarray,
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
    """`sweep` on a lattice, with h the sum of `field` (c, n) over each pixel's window.

    With two `powers`, u is in proportion to field^p h^q (Chuang). With none, the cost is d + h
    (FLICM). The window is offsets and taps, then steps along the row and their taps. Sums and
    labels may be asked for together. Tiles with no pixel inside are left as they are.
    """
    c = len(v)
    work = np.empty((2 * c + 6, ROW), f32)
    d, r, tile = work[:c], work[c : 2 * c], work[2 * c :]
    least, total, gain, nearest, h, wide = tile[0], tile[1], tile[2], tile[3], tile[4], tile[5]
    offsets, taps, steps, step_taps = window
    for start in range(first_block * BLOCK, min(end_block * BLOCK, x.shape[1]), TILE):
        n = min(TILE, x.shape[1] - start)
        begin(x[0, start:], w[:0], n, least, gain)
        if not _dot(gain, gain, n):
            continue
        for k in range(n):
            total[k] = 1e-30
        for i in range(c):
            di = d[i]
            squared_distances(x, start, n, v[i], di)
            _window_sum(field[i], start - len(steps) // 2, n + len(steps) - 1, offsets, taps, wide)
            _window_sum(wide, np.int64(0), n, steps, step_taps, h)
            if len(powers):
                _reweight(field[i, start:], h, n, powers, r[i], total)
            else:
                for k in range(n):
                    di[k] += h[k]
                lower(least, di, n)
        row = sums[start // BLOCK]
        begin(x[0, start:], w[start:], n, h, wide)
        if len(powers):
            _add_reweighted(x, start, n, m, d, r, tile, row)
        if len(labels):
            find_nearest(d, n, least, nearest)
        if not len(powers):
            ratios(d, n, m, least, r, total)
            row[0, -1] += weigh(n, m, least, total, wide)
            for i in range(c):
                accumulate(x, start, n, d[i], wide, row[i])
        if len(labels):
            store(r, tile, start, n, memberships, labels)


@kernel
def fuzzy_factor(
    x: Floats, v: Floats, m: float, u: Floats, field: Floats, first_block: int, end_block: int
) -> None:
    """FLICM's field (1 - u)^m d, which is 0 for excluded pixels."""
    d = np.empty(TILE, f32)
    for start in range(first_block * BLOCK, min(end_block * BLOCK, x.shape[1]), TILE):
        n, x0 = min(TILE, x.shape[1] - start), x[0, start:]
        for i in range(len(v)):
            ui, out = u[i, start:], field[i, start:]
            squared_distances(x, start, n, v[i], d)
            for k in range(n):
                out[k] = f32(1) - ui[k]
            raise_row(out, n, m)
            for k in range(n):
                out[k] *= d[k] if x0[k] <= LIMIT else f32(0)
