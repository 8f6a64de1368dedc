"""The fused pass over the samples: distances, memberships and sums, one tile at a time.

Symbols: x (p, n) samples, w weights, v (c, p) centers, d squared distances, m the fuzzifier.
Tiles stay in the L1 cache and the sample index is innermost, so every loop is vectorized.
The Lab conversion lives here because it shares `_power`.
"""

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from fcmseg.kernels.jit import inner, kernel
from fcmseg.kernels.layout import LIMIT

TILE = 512
# One row of sums a chunk, whichever thread computes it: results do not depend on thread count.
CHUNK = 16 * TILE

Floats = NDArray[np.float32]


@inner
def _power(base: f32, exponent: f32) -> f32:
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
def _squared_distances(x: Floats, start: int, n: int, center: Floats, d: Floats) -> None:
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
def _ratios(d: Floats, n: int, m: float, least: Floats, r: Floats, total: Floats) -> None:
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
                ratio = _power(di[k], exponent)
                ri[k] = ratio
                di[k] *= ratio
                total[k] += ratio


@inner
def _accumulate(x: Floats, start: int, n: int, a: Floats, gain: Floats, sums: np.ndarray) -> None:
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
def _objective(n: int, m: float, least: Floats, total: Floats, gain: Floats) -> f32:
    """Turn the weights in `gain` into w / total^m, so that w u^m = gain r^m. Returns J."""
    if m == 2:
        for k in range(n):
            gain[k] /= total[k] * total[k]
    else:
        for k in range(n):
            gain[k] *= _power(total[k], f32(-m))
    objective = f32(0)
    for k in range(n):
        objective += gain[k] * total[k] * least[k]
    return objective


@kernel
def sweep(
    x: Floats,
    w: Floats,
    v: Floats,
    m: float,
    sums: np.ndarray,
    memberships: Floats,
    labels: NDArray[np.uint8],
    first_chunk: int,
    end_chunk: int,
) -> None:
    """Fill sums (chunks, c, p + 2) or, if `labels` is not empty, memberships and labels.

    A class's row holds sum(a x) and sum(a), with a = w u^m. The last column adds up to the
    objective. An empty w means weights of 1.
    """
    c, p = v.shape
    work = np.empty((2 * c + 4, TILE), f32)
    d, r = work[:c], work[c : 2 * c]
    least, total, gain, nearest = work[2 * c], work[2 * c + 1], work[2 * c + 2], work[2 * c + 3]
    for start in range(first_chunk * CHUNK, min(end_chunk * CHUNK, x.shape[1]), TILE):
        n = min(TILE, x.shape[1] - start)
        x0 = x[0, start:]
        for k in range(n):
            gain[k] = f32(1) if x0[k] <= LIMIT else f32(0)
            least[k] = np.inf
        for i in range(c):
            di = d[i]
            _squared_distances(x, start, n, v[i], di)
            for k in range(n):
                least[k] = di[k] if di[k] < least[k] else least[k]
        if len(labels):
            for i in range(c - 1, -1, -1):
                di = d[i]
                for k in range(n):
                    nearest[k] = nearest[k] if di[k] > least[k] else f32(i + 1)
        _ratios(d, n, m, least, r, total)
        if len(labels):
            tile_labels = labels[start:]
            for k in range(n):
                tile_labels[k] = np.uint8(np.int32(nearest[k] * gain[k]))
                gain[k] /= total[k]
            for i in range(c):
                ri, ui = r[i], memberships[i, start:]
                for k in range(n):
                    ui[k] = ri[k] * gain[k]
            continue
        if len(w):
            weights = w[start:]
            for k in range(n):
                gain[k] *= weights[k]
        row = sums[start // CHUNK]
        row[0, p + 1] += _objective(n, m, least, total, gain)
        for i in range(c):
            _accumulate(x, start, n, d[i], gain, row[i])


@inner
def _linear(value: f32) -> f32:
    curved = _power((value + f32(0.055)) * f32(1 / 1.055), f32(2.4))
    return curved if value > f32(0.04045) else value * f32(1 / 12.92)


@inner
def _lightness(value: f32) -> f32:
    root = _power(value, f32(1 / 3))
    return root if value > f32(0.008856) else f32(7.787) * value + f32(16 / 116)


@kernel
def rgb_to_lab(red: Floats, green: Floats, blue: Floats) -> None:
    """sRGB in 0..1 to CIE Lab (D65) over 100, in place."""
    for plane in (red, green, blue):
        for k in range(len(plane)):
            plane[k] = _linear(plane[k])
    for k in range(len(red)):
        r, g, b = red[k], green[k], blue[k]
        red[k] = (f32(0.412453) * r + f32(0.357580) * g + f32(0.180423) * b) * f32(1 / 0.95047)
        green[k] = f32(0.212671) * r + f32(0.715160) * g + f32(0.072169) * b
        blue[k] = (f32(0.019334) * r + f32(0.119193) * g + f32(0.950227) * b) * f32(1 / 1.08883)
    for plane in (red, green, blue):
        for k in range(len(plane)):
            plane[k] = _lightness(plane[k])
    for k in range(len(red)):
        fx, fy, fz = red[k], green[k], blue[k]
        red[k] = f32(1.16) * fy - f32(0.16)
        green[k] = f32(5) * (fx - fy)
        blue[k] = f32(2) * (fy - fz)
