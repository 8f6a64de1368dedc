"""The steps that all sweeps take on one tile of n samples.

Symbols: x (p, n) samples, w weights, v (c, p) centers, d squared distances, m the fuzzifier.
Tiles stay in the cache and the sample index is innermost, so every loop is vectorized.
"""

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from fcmseg.kernels.jit import inner
from fcmseg.kernels.layout import LIMIT, TILE

ROW = TILE + 16  # Work rows have room for a window's overhang, and are not a power of two apart.

Floats = NDArray[np.float32]
Labels = NDArray[np.uint8]


@inner
def power_of(base: f32, exponent: f32) -> f32:
    """base ** exponent to about 2e-6, as polynomials, since libm's `pow` does not vectorize."""
    bits = f32(base).view(np.int32)
    whole = np.int32(np.int32(bits - np.int32(0x3F3504F3)) >> np.int32(23))
    t = np.int32(bits - np.int32(whole << np.int32(23))).view(f32) - f32(1)
    log2 = f32(-0.20530098) * t + f32(0.32208916)
    log2 = ((log2 * t + f32(-0.36770443)) * t + f32(0.47932403)) * t + f32(-0.72112250)
    y = ((log2 * t + f32(1.44271578)) * t + f32(whole)) * exponent
    nearest = np.rint(y)
    t = y - nearest
    exp2 = (f32(0.00134004) * t + f32(0.00967218)) * t + f32(0.05550327)
    exp2 = ((exp2 * t + f32(0.24022228)) * t + f32(0.69314721)) * t + f32(1)
    scale = np.int32(np.int32(np.int32(nearest) + np.int32(127)) << np.int32(23)).view(f32)
    # Flushing early keeps slow subnormal numbers out of the sums.
    return exp2 * scale if (y > f32(-60)) & (base > f32(0)) else f32(0)


@inner
def raise_row(row: Floats, n: int, exponent: float) -> None:
    """row^exponent in place, for values from 0 to 1."""
    if exponent == 0 or exponent == 2:
        for k in range(n):
            row[k] = row[k] * row[k] if exponent else f32(1)
    elif exponent != 1:
        for k in range(n):
            row[k] = power_of(row[k], f32(exponent))


@inner
def begin(x0: Floats, w: Floats, n: int, least: Floats, gain: Floats) -> None:
    """`gain` becomes the samples' weights, and 0 for excluded ones. No weights means 1."""
    for k in range(n):
        gain[k] = f32(1) if x0[k] <= LIMIT else f32(0)
        least[k] = np.inf
    for k in range(min(n, len(w))):
        gain[k] *= w[k]


@inner
def squared_distances(x: Floats, start: int, n: int, center: Floats, d: Floats) -> None:
    """Three features a pass: a color pixel takes one, and wide tables reread d a third as often."""
    p = len(center)
    for f in range(0, p - 2, 3):
        x0, x1, x2 = x[f, start:], x[f + 1, start:], x[f + 2, start:]
        v0, v1, v2 = center[f], center[f + 1], center[f + 2]
        for k in range(n):
            e0, e1, e2 = x0[k] - v0, x1[k] - v1, x2[k] - v2
            d[k] = (d[k] if f else f32(0)) + e0 * e0 + e1 * e1 + e2 * e2
    for f in range(p - p % 3, p):
        x0, v0 = x[f, start:], center[f]
        for k in range(n):
            d[k] = (d[k] if f else f32(0)) + (x0[k] - v0) * (x0[k] - v0)


@inner
def lower(least: Floats, d: Floats, n: int) -> None:
    # Written with a condition, this compiles to masked stores, which are 5 times slower on AMD.
    for k in range(n):
        least[k] = np.fmin(least[k], d[k])


@inner
def find_nearest(d: Floats, n: int, least: Floats, nearest: Floats) -> None:
    """The label of the first class whose cost is the least."""
    for k in range(n):
        nearest[k] = len(d)
    for i in range(len(d) - 1):
        di, label = d[i], f32(i + 1)
        for k in range(n):
            nearest[k] = np.fmin(nearest[k], label + f32(255) * f32(di[k] > least[k]))


@inner
def ratios(d: Floats, n: int, m: float, least: Floats, r: Floats, total: Floats) -> None:
    """r = (least / d)^(1/(m-1)), its total over the classes, and r^m in place of d.

    Dividing by the least distance keeps m near 1 from overflowing, and makes centers at distance
    0 share the membership.
    """
    exponent = f32(1 / (m - 1))
    for k in range(n):
        total[k] = 0
    for i in range(len(d)):
        di, ri = d[i], r[i]
        if m == 2:
            for k in range(n):
                q = least[k] / di[k] if di[k] > least[k] else f32(1)
                ri[k] = q
                di[k] = q * q
                total[k] += q
        else:
            for k in range(n):
                di[k] = least[k] / di[k] if di[k] > least[k] else f32(1)
            for k in range(n):
                ratio = power_of(di[k], exponent)
                ri[k] = ratio
                di[k] *= ratio
                total[k] += ratio


@inner
def weigh(n: int, m: float, least: Floats, total: Floats, gain: Floats) -> f32:
    """Turn the weights in `gain` into w / total^m, so that w u^m = gain r^m. Returns J."""
    if m == 2:
        for k in range(n):
            gain[k] /= total[k] * total[k]
    else:
        for k in range(n):
            gain[k] *= power_of(total[k], f32(-m))
    objective = f32(0)
    for k in range(n):
        objective += gain[k] * total[k] * least[k]
    return objective


@inner
def accumulate(x: Floats, start: int, n: int, a: Floats, gain: Floats, sums: np.ndarray) -> None:
    """Add sum(a gain x) for each feature, then sum(a gain), to one class's row."""
    p = len(x)
    mass = f32(0)
    for k in range(n):
        a[k] *= gain[k]
        mass += a[k]
    sums[p] += mass
    for f in range(0, p - 2, 3):
        x0, x1, x2 = x[f, start:], x[f + 1, start:], x[f + 2, start:]
        s0 = s1 = s2 = f32(0)
        for k in range(n):
            s0 += a[k] * x0[k]
            s1 += a[k] * x1[k]
            s2 += a[k] * x2[k]
        sums[f] += s0
        sums[f + 1] += s1
        sums[f + 2] += s2
    for f in range(p - p % 3, p):
        x0 = x[f, start:]
        s0 = f32(0)
        for k in range(n):
            s0 += a[k] * x0[k]
        sums[f] += s0


@inner
def store(r: Floats, tile: Floats, start: int, n: int, memberships: Floats, labels: Labels) -> None:
    total, gain, nearest, tile_labels = tile[1], tile[2], tile[3], labels[start:]
    for k in range(n):
        tile_labels[k] = np.uint8(np.int32(nearest[k] * gain[k]))
        total[k] = gain[k] / total[k]
    for i in range(len(r)):
        ri, ui = r[i], memberships[i, start:]
        for k in range(n):
            ui[k] = ri[k] * total[k]
