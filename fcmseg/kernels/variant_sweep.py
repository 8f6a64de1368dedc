"""The pass for every other cost or weight that needs no neighbors. `tiles` defines the symbols."""

import numpy as np
from numpy import float32 as f32

from fcmseg.kernels.jit import inner, kernel
from fcmseg.kernels.layout import BLOCK, TILE, Variant
from fcmseg.kernels.tiles import (
    ROW,
    Floats,
    Labels,
    accumulate,
    begin,
    find_nearest,
    lower,
    power_of,
    raise_row,
    ratios,
    squared_distances,
    store,
    weigh,
)


@inner
def _differences(x: Floats, start: int, n: int, center: Floats, gain: Floats, e: Floats) -> None:
    """e = x - center, or 0 for an excluded sample, whose square could overflow."""
    for f in range(len(center)):
        xf, vf, ef = x[f, start:], center[f], e[f]
        for k in range(n):
            ef[k] = xf[k] - vf if gain[k] else f32(0)


@inner
def _own_distances(kind: int, own: Floats, e: Floats, n: int, d: Floats) -> None:
    """sum |e|, or own[0] + |A e|^2 with A triangular in own[1:]. The last row of e is spare."""
    p, along = len(e) - 1, e[-1]
    for k in range(n):
        d[k] = own[0]
    for j in range(p):
        ej = e[j]
        if kind == Variant.MANHATTAN:
            for k in range(n):
                d[k] += abs(ej[k])
        elif kind != Variant.CONSTANT:
            for f in range(j, p):
                ef, factor = e[f], own[1 + j * p + f]
                for k in range(n):
                    along[k] = (along[k] if f > j else f32(0)) + factor * ef[k]
            for k in range(n):
                d[k] += along[k] * along[k]


@inner
def _scatter(e: Floats, n: int, a: Floats, sums: np.ndarray) -> None:
    """Add the upper triangle of sum(a e e^T), flattened."""
    p = len(e) - 1
    for j in range(p):
        for f in range(j, p):
            ej, ef, total = e[j], e[f], f32(0)
            for k in range(n):
                total += a[k] * ej[k] * ef[k]
            sums[j * p + f] += total


@inner
def _saturate(d: Floats, n: int, width: f32, similarity: Floats) -> None:
    """similarity = exp(-d / width), and width (1 - similarity) in place of d."""
    for k in range(n):
        similarity[k] = power_of(f32(2), d[k] * (f32(-1.44269504) / width))
    for k in range(n):
        y = d[k] / width  # for a small y the difference cancels, so use its series
        series = d[k] * (f32(1) - y * (f32(1 / 2) - y * (f32(1 / 6) - y * f32(1 / 24))))
        d[k] = series if y < f32(0.1) else width * (f32(1) - similarity[k])


@inner
def _typicalities(d: Floats, n: int, eta: f32, power: f32, t: Floats) -> None:
    """t = 1 / (1 + (d / eta)^(1/(power-1))), by way of a ratio under 1 that cannot overflow."""
    for k in range(n):
        t[k] = (d[k] if d[k] < eta else eta) / (eta if d[k] < eta else d[k])
    raise_row(t, n, 1 / (np.float64(power) - 1))
    for k in range(n):
        t[k] = (f32(1) if d[k] < eta else t[k]) / (f32(1) + t[k])


@inner
def _variant_costs(
    kind: int,
    own: Floats,
    x: Floats,
    start: int,
    n: int,
    center: Floats,
    gain: Floats,
    e: Floats,
    d: Floats,
    t: Floats,
) -> None:
    if kind > Variant.POSSIBILISTIC:
        _differences(x, start, n, center, gain, e)
        _own_distances(kind, own, e, n, d)
        return
    squared_distances(x, start, n, center, d)
    if kind == Variant.POSSIBILISTIC:
        _typicalities(d, n, own[0], own[2], t)
        for k in range(n):
            d[k] *= own[4]


@inner
def _crisp_ratios(kind: int, d: Floats, n: int, tile: Floats, r: Floats) -> None:
    """`ratios` for m = 1: all to the nearest class, or a Gaussian mixture's posterior."""
    least, total, nearest = tile[0], tile[1], tile[3]
    for i in range(len(d)):
        di, ri = d[i], r[i]
        if kind == Variant.MIXTURE:
            for k in range(n):
                ri[k] = power_of(f32(2), (least[k] - di[k]) * f32(0.72134752))
        else:
            for k in range(n):
                ri[k] = f32(1) if nearest[k] == f32(i + 1) else f32(0)
        for k in range(n):
            di[k] = ri[k]
            total[k] = (total[k] if i else f32(0)) + ri[k]


@inner
def _add_typical(
    x: Floats, start: int, n: int, own: Floats, t: Floats, spare: Floats, w: Floats, sums: Floats
) -> None:
    """Add the sums for a = w B t^e, and the objective's share, which is w eta (1 - t)^(e-1)."""
    eta, weight, power = own[0], own[1], np.float64(own[2])
    for k in range(n):
        spare[k] = f32(1) - t[k]
    raise_row(spare, n, power - 1)
    raise_row(t, n, power)
    objective = f32(0)
    for k in range(n):
        objective += w[k] * spare[k]
        t[k] *= weight
    sums[-1] += eta * weight * objective
    accumulate(x, start, n, t, w, sums)


@inner
def _add_class(
    kind: int,
    x: Floats,
    start: int,
    n: int,
    center: Floats,
    gain: Floats,
    e: Floats,
    a: Floats,
    similarity: Floats,
    sums: np.ndarray,
) -> None:
    if kind == Variant.KERNEL:
        for k in range(n):
            a[k] *= similarity[k]
    accumulate(x, start, n, a, gain, sums)
    if kind == Variant.MAHALANOBIS:
        _differences(x, start, n, center, gain, e)
        _scatter(e, n, a, sums[len(x) + 1 :])


@kernel
def variant_sweep(
    kinds: np.ndarray,
    table: Floats,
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
    """`sweep` with a `Variant` and a row of its parameters for each class. m may be 1."""
    (c, p), kind = v.shape, kinds[0]
    work = np.empty((3 * c + p + 6, ROW), f32)
    d, r, t, tile, e = work[:c], work[c:], work[2 * c :], work[3 * c :], work[3 * c + 5 :]
    least, total, gain, nearest, weights = tile[0], tile[1], tile[2], tile[3], tile[4]
    for start in range(first_block * BLOCK, min(end_block * BLOCK, x.shape[1]), TILE):
        n = min(TILE, x.shape[1] - start)
        begin(x[0, start:], w[start:], n, least, gain)
        begin(x[0, start:], w[start:], n, least, weights)
        for i in range(c):
            _variant_costs(kinds[i], table[i], x, start, n, v[i], gain, e, d[i], t[i])
            lower(least, d[i], n)
        if len(labels) or m == 1:
            find_nearest(d, n, least, nearest)
        if kind == Variant.KERNEL:  # only now, since far samples saturate to a tie
            for i in range(c):
                _saturate(d[i], n, table[0, 0], t[i])
            _saturate(least, n, table[0, 0], total)
        if m == 1:
            _crisp_ratios(kind, d, n, tile, r)
        else:
            ratios(d, n, m, least, r, total)
        if len(labels):
            store(r[:c], tile, start, n, memberships, labels)
            for i in range(len(memberships) - c):
                ti, out = t[i], memberships[c + i, start:]
                for k in range(n):
                    out[k] = ti[k] * gain[k]
            continue
        row = sums[start // BLOCK]
        if kind == Variant.POSSIBILISTIC:
            for i in range(c):
                _add_typical(x, start, n, table[i], t[i], e[0], weights, row[i])
            if not table[0, 3]:
                continue
        row[0, -1] += weigh(n, m, least, total, gain)
        for i in range(c):
            _add_class(kind, x, start, n, v[i], gain, e, d[i], t[i], row[i])
