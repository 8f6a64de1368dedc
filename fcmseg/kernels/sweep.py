"""Plain FCM in one pass: distances, memberships and sums. `tiles` defines the symbols."""

import numpy as np
from numpy import float32 as f32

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
    squared_distances,
    store,
    weigh,
)


@inner
def _wide_ratios(d: Floats, n: int, m: float, least: Floats, r: Floats, total: Floats) -> None:
    """Wide tables need a small m. At 1 + 2^-j, j squarings replace `power_of`."""
    squarings = round(-np.log2(m - 1))
    if not (1 <= squarings <= 6 and m == 1 + 0.5**squarings):
        ratios(d, n, m, least, r, total)
        return
    floor = f32(2.0 ** (-60 / 2**squarings))
    for k in range(n):
        total[k] = 0
    for i in range(len(d)):
        di, ri = d[i], r[i]
        for k in range(n):
            q = least[k] / di[k] if di[k] > least[k] else f32(1)
            ratio = q if q > floor else f32(0)
            for step in range(6):  # a fixed count unrolls, so that the loop over k vectorizes
                ratio = ratio * ratio if step < squarings else ratio
            ri[k] = ratio
            di[k] = q * ratio
            total[k] += ratio


@inner
def _add_distances_to_four(x: Floats, start: int, n: int, v: Floats, d: Floats) -> None:
    """Three features and four classes a pass. A wide tile exceeds L1, so rereading it is slow."""
    da, db, dc, dd = d[0], d[1], d[2], d[3]
    for f in range(0, len(x), 3):
        x0, x1, x2 = x[f, start:], x[f + 1, start:], x[f + 2, start:]
        a0, a1, a2 = v[0, f], v[0, f + 1], v[0, f + 2]
        b0, b1, b2 = v[1, f], v[1, f + 1], v[1, f + 2]
        c0, c1, c2 = v[2, f], v[2, f + 1], v[2, f + 2]
        d0, d1, d2 = v[3, f], v[3, f + 1], v[3, f + 2]
        for k in range(n):
            r, s, t = x0[k], x1[k], x2[k]
            da[k] += (r - a0) * (r - a0) + (s - a1) * (s - a1) + (t - a2) * (t - a2)
            db[k] += (r - b0) * (r - b0) + (s - b1) * (s - b1) + (t - b2) * (t - b2)
            dc[k] += (r - c0) * (r - c0) + (s - c1) * (s - c1) + (t - c2) * (t - c2)
            dd[k] += (r - d0) * (r - d0) + (s - d1) * (s - d1) + (t - d2) * (t - d2)


@inner
def _add_sums_of_four(x: Floats, start: int, n: int, a: Floats, sums: np.ndarray) -> None:
    aa, ab, ac, ad = a[0], a[1], a[2], a[3]
    for f in range(0, len(x), 3):
        x0, x1, x2 = x[f, start:], x[f + 1, start:], x[f + 2, start:]
        a0 = a1 = a2 = b0 = b1 = b2 = c0 = c1 = c2 = d0 = d1 = d2 = f32(0)
        for k in range(n):
            r, s, t = x0[k], x1[k], x2[k]
            a0, a1, a2 = a0 + aa[k] * r, a1 + aa[k] * s, a2 + aa[k] * t
            b0, b1, b2 = b0 + ab[k] * r, b1 + ab[k] * s, b2 + ab[k] * t
            c0, c1, c2 = c0 + ac[k] * r, c1 + ac[k] * s, c2 + ac[k] * t
            d0, d1, d2 = d0 + ad[k] * r, d1 + ad[k] * s, d2 + ad[k] * t
        for j, total in enumerate((a0, a1, a2, b0, b1, b2, c0, c1, c2, d0, d1, d2)):
            sums[j // 3, f + j % 3] += total


@kernel
def sweep(
    blocked: int | None,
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
    """Fill sums (blocks, c, p + 2) or, given `labels` and no weights, memberships and labels.

    A class's row holds sum(a x) and sum(a), with a = w u^m. The last column adds up to the
    objective. The first `blocked` features, a multiple of 3 under p, serve four classes at a time;
    with None that code is not even compiled.
    """
    c, p = v.shape
    fours, skip = (0, 0) if blocked is None else (c // 4 * 4, blocked)
    work = np.empty((2 * c + 4, ROW), f32)
    d, r, tile = work[:c], work[c : 2 * c], work[2 * c :]
    least, total, gain, nearest = tile[0], tile[1], tile[2], tile[3]
    for start in range(first_block * BLOCK, min(end_block * BLOCK, x.shape[1]), TILE):
        n = min(TILE, x.shape[1] - start)
        begin(x[0, start:], w[start:], n, least, gain)
        for i in range(c):
            first = skip if i < fours else 0
            squared_distances(x[first:], start, n, v[i, first:], d[i])
        if blocked is not None:
            for i in range(0, fours, 4):
                _add_distances_to_four(x[:blocked], start, n, v[i:], d[i:])
        for i in range(c):
            lower(least, d[i], n)
        if len(labels):
            find_nearest(d, n, least, nearest)
        if blocked is None:
            ratios(d, n, m, least, r, total)
        else:
            _wide_ratios(d, n, m, least, r, total)
        if len(labels):
            store(r, tile, start, n, memberships, labels)
            continue
        row = sums[start // BLOCK]
        row[0, p + 1] += weigh(n, m, least, total, gain)
        for i in range(c):
            first = skip if i < fours else 0
            accumulate(x[first:], start, n, d[i], gain, row[i, first:])
        if blocked is not None:
            for i in range(0, fours, 4):
                _add_sums_of_four(x[:blocked], start, n, d[i:], row[i:])
