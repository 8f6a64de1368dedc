"""The fused pass over the samples: distances, memberships and sums, one tile at a time.

Symbols: x (p, n) samples, w weights, v (c, p) centers, d squared distances, m the fuzzifier.
Tiles stay in the cache and the sample index is innermost, so every loop is vectorized.
`sweep` is plain FCM. The variants' kernels and the Lab conversion live here because they share its
pieces; each is compiled only when it is first called.
"""

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from fcmseg.kernels.jit import inner, kernel
from fcmseg.kernels.layout import LIMIT
from fcmseg.kernels.variant import Variant

TILE = 1024
# One row of sums a chunk, whichever thread computes it: results do not depend on thread count.
CHUNK = 8 * TILE
# Work rows have room for a window's overhang, and are not a power of two apart.
_ROW = TILE + 16

Floats = NDArray[np.float32]
Labels = NDArray[np.uint8]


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
def _wide_ratios(d: Floats, n: int, m: float, least: Floats, r: Floats, total: Floats) -> None:
    """Wide tables need a small m. At 1 + 2^-j, j squarings replace `_power`."""
    squarings = round(-np.log2(m - 1))
    if not (1 <= squarings <= 6 and m == 1 + 0.5**squarings):
        _ratios(d, n, m, least, r, total)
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


@inner
def _nearest(d: Floats, n: int, least: Floats, nearest: Floats) -> None:
    """The label of the first class whose cost is the least."""
    for k in range(n):
        nearest[k] = len(d)
    for i in range(len(d) - 1):
        di, label = d[i], f32(i + 1)
        for k in range(n):
            nearest[k] = np.fmin(nearest[k], label + f32(255) * f32(di[k] > least[k]))


@inner
def _store(
    r: Floats, tile: Floats, start: int, n: int, memberships: Floats, labels: Labels
) -> None:
    total, gain, nearest, tile_labels = tile[1], tile[2], tile[3], labels[start:]
    for k in range(n):
        tile_labels[k] = np.uint8(np.int32(nearest[k] * gain[k]))
        total[k] = gain[k] / total[k]
    for i in range(len(r)):
        ri, ui = r[i], memberships[i, start:]
        for k in range(n):
            ui[k] = ri[k] * total[k]


@inner
def _begin(x0: Floats, w: Floats, n: int, least: Floats, gain: Floats) -> None:
    """`gain` becomes the samples' weights, and 0 for excluded ones. No weights means 1."""
    for k in range(n):
        gain[k] = f32(1) if x0[k] <= LIMIT else f32(0)
        least[k] = np.inf
    for k in range(min(n, len(w))):
        gain[k] *= w[k]


@inner
def _lower(least: Floats, d: Floats, n: int) -> None:
    # Written with a condition, this compiles to masked stores, which are 5 times slower on AMD.
    for k in range(n):
        least[k] = np.fmin(least[k], d[k])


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
    first_chunk: int,
    end_chunk: int,
) -> None:
    """Fill sums (chunks, c, p + 2) or, given `labels` and no weights, memberships and labels.

    A class's row holds sum(a x) and sum(a), with a = w u^m. The last column adds up to the
    objective. The first `blocked` features, a multiple of 3 under p, serve four classes at a time;
    with None that code is not even compiled.
    """
    c, p = v.shape
    fours, skip = (0, 0) if blocked is None else (c // 4 * 4, blocked)
    work = np.empty((2 * c + 4, _ROW), f32)
    d, r, tile = work[:c], work[c : 2 * c], work[2 * c :]
    least, total, gain, nearest = tile[0], tile[1], tile[2], tile[3]
    for start in range(first_chunk * CHUNK, min(end_chunk * CHUNK, x.shape[1]), TILE):
        n = min(TILE, x.shape[1] - start)
        _begin(x[0, start:], w[start:], n, least, gain)
        for i in range(c):
            first = skip if i < fours else 0
            _squared_distances(x[first:], start, n, v[i, first:], d[i])
        if blocked is not None:
            for i in range(0, fours, 4):
                _add_distances_to_four(x[:blocked], start, n, v[i:], d[i:])
        for i in range(c):
            _lower(least, d[i], n)
        if len(labels):
            _nearest(d, n, least, nearest)
        if blocked is None:
            _ratios(d, n, m, least, r, total)
        else:
            _wide_ratios(d, n, m, least, r, total)
        if len(labels):
            _store(r, tile, start, n, memberships, labels)
            continue
        row = sums[start // CHUNK]
        row[0, p + 1] += _objective(n, m, least, total, gain)
        for i in range(c):
            first = skip if i < fours else 0
            _accumulate(x[first:], start, n, d[i], gain, row[i, first:])
        if blocked is not None:
            for i in range(0, fours, 4):
                _add_sums_of_four(x[:blocked], start, n, d[i:], row[i:])


@inner
def _raise(row: Floats, n: int, exponent: float) -> None:
    """row^exponent in place, for values from 0 to 1."""
    if exponent == 0 or exponent == 2:
        for k in range(n):
            row[k] = row[k] * row[k] if exponent else f32(1)
    elif exponent != 1:
        for k in range(n):
            row[k] = _power(row[k], f32(exponent))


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
        similarity[k] = _power(f32(2), d[k] * (f32(-1.44269504) / width))
    for k in range(n):
        y = d[k] / width  # for a small y the difference cancels, so use its series
        series = d[k] * (f32(1) - y * (f32(1 / 2) - y * (f32(1 / 6) - y * f32(1 / 24))))
        d[k] = series if y < f32(0.1) else width * (f32(1) - similarity[k])


@inner
def _typicalities(d: Floats, n: int, eta: f32, power: f32, t: Floats) -> None:
    """t = 1 / (1 + (d / eta)^(1/(power-1))), by way of a ratio under 1 that cannot overflow."""
    for k in range(n):
        t[k] = (d[k] if d[k] < eta else eta) / (eta if d[k] < eta else d[k])
    _raise(t, n, 1 / (np.float64(power) - 1))
    for k in range(n):
        t[k] = (f32(1) if d[k] < eta else t[k]) / (f32(1) + t[k])


@inner
def _crisp_ratios(kind: int, d: Floats, n: int, tile: Floats, r: Floats) -> None:
    """`_ratios` for m = 1: all to the nearest class, or a Gaussian mixture's posterior."""
    least, total, nearest = tile[0], tile[1], tile[3]
    for i in range(len(d)):
        di, ri = d[i], r[i]
        if kind == Variant.MIXTURE:
            for k in range(n):
                ri[k] = _power(f32(2), (least[k] - di[k]) * f32(0.72134752))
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
    _raise(spare, n, power - 1)
    _raise(t, n, power)
    objective = f32(0)
    for k in range(n):
        objective += w[k] * spare[k]
        t[k] *= weight
    sums[-1] += eta * weight * objective
    _accumulate(x, start, n, t, w, sums)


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
    first_chunk: int,
    end_chunk: int,
) -> None:
    """`sweep` with a `Variant` and a row of its parameters for each class. m may be 1."""
    (c, p), kind = v.shape, kinds[0]
    work = np.empty((3 * c + p + 6, _ROW), f32)
    d, r, t, tile, e = work[:c], work[c:], work[2 * c :], work[3 * c :], work[3 * c + 5 :]
    least, total, gain, nearest, weights = tile[0], tile[1], tile[2], tile[3], tile[4]
    for start in range(first_chunk * CHUNK, min(end_chunk * CHUNK, x.shape[1]), TILE):
        n = min(TILE, x.shape[1] - start)
        _begin(x[0, start:], w[start:], n, least, gain)
        _begin(x[0, start:], w[start:], n, least, weights)
        for i in range(c):
            _variant_costs(kinds[i], table[i], x, start, n, v[i], gain, e, d[i], t[i])
            _lower(least, d[i], n)
        if len(labels) or m == 1:
            _nearest(d, n, least, nearest)
        if kind == Variant.KERNEL:  # only now, since far samples saturate to a tie
            for i in range(c):
                _saturate(d[i], n, table[0, 0], t[i])
            _saturate(least, n, table[0, 0], total)
        if m == 1:
            _crisp_ratios(kind, d, n, tile, r)
        else:
            _ratios(d, n, m, least, r, total)
        if len(labels):
            _store(r[:c], tile, start, n, memberships, labels)
            for i in range(len(memberships) - c):
                ti, out = t[i], memberships[c + i, start:]
                for k in range(n):
                    out[k] = ti[k] * gain[k]
            continue
        row = sums[start // CHUNK]
        if kind == Variant.POSSIBILISTIC:
            for i in range(c):
                _add_typical(x, start, n, table[i], t[i], e[0], weights, row[i])
            if not table[0, 3]:
                continue
        row[0, -1] += _objective(n, m, least, total, gain)
        for i in range(c):
            di, ti = d[i], t[i]
            if kind == Variant.KERNEL:
                for k in range(n):
                    di[k] *= ti[k]
            _accumulate(x, start, n, di, gain, row[i])
            if kind == Variant.MAHALANOBIS:
                _differences(x, start, n, v[i], gain, e)
                _scatter(e, n, di, row[i, p + 1 :])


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
    _squared_distances(x, start, n, center, d)
    if kind == Variant.POSSIBILISTIC:
        _typicalities(d, n, own[0], own[2], t)
        for k in range(n):
            d[k] *= own[4]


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
    first_chunk: int,
    end_chunk: int,
) -> None:
    """`sweep` on a lattice, with h the sum of `field` (c, n) over each pixel's window.

    With two `powers`, u is in proportion to field^p h^q (Chuang). With none, the cost is d + h
    (FLICM). The window is offsets and taps, then steps along the row and their taps. Sums and
    labels may be asked for together. Tiles with no pixel inside are left as they are.
    """
    c = len(v)
    work = np.empty((2 * c + 6, _ROW), f32)
    d, r, tile = work[:c], work[c : 2 * c], work[2 * c :]
    least, total, gain, nearest, h, wide = tile[0], tile[1], tile[2], tile[3], tile[4], tile[5]
    offsets, taps, steps, step_taps = window
    for start in range(first_chunk * CHUNK, min(end_chunk * CHUNK, x.shape[1]), TILE):
        n = min(TILE, x.shape[1] - start)
        _begin(x[0, start:], w[:0], n, least, gain)
        if not _dot(gain, gain, n):
            continue
        for i in range(c):
            di, ri = d[i], r[i]
            _squared_distances(x, start, n, v[i], di)
            _window_sum(field[i], start - len(steps) // 2, n + len(steps) - 1, offsets, taps, wide)
            _window_sum(wide, np.int64(0), n, steps, step_taps, h)
            if len(powers):
                own = field[i, start:]
                for k in range(n):
                    ri[k] = own[k]
                _raise(ri, n, powers[0])
                _raise(h, n, powers[1])
                for k in range(n):
                    ri[k] *= h[k]
                    total[k] = (total[k] if i else f32(1e-30)) + ri[k]
            else:
                for k in range(n):
                    di[k] += h[k]
                _lower(least, di, n)
        row = sums[start // CHUNK]
        if len(powers):
            _begin(x[0, start:], w[start:], n, least, wide)
            for i in range(c):
                di, ri = d[i], r[i]
                for k in range(n):
                    h[k] = ri[k] / total[k]
                _raise(h, n, m)
                _accumulate(x, start, n, h, wide, row[i])
                row[i, -1] += _dot(h, di, n)
                for k in range(n):
                    di[k] = -ri[k]
                _lower(least, di, n)
            if len(labels):
                _nearest(d, n, least, nearest)
        else:
            _nearest(d, n, least, nearest)
            _ratios(d, n, m, least, r, total)
            _begin(x[0, start:], w[start:], n, h, wide)
            row[0, -1] += _objective(n, m, least, total, wide)
            for i in range(c):
                _accumulate(x, start, n, d[i], wide, row[i])
        if len(labels):
            _store(r, tile, start, n, memberships, labels)


@inner
def _dot(a: Floats, b: Floats, n: int) -> f32:
    total = f32(0)
    for k in range(n):
        total += a[k] * b[k]
    return total


@kernel
def dissent(
    x: Floats, v: Floats, m: float, u: Floats, field: Floats, first_chunk: int, end_chunk: int
) -> None:
    """FLICM's field (1 - u)^m d, which is 0 for excluded pixels."""
    d = np.empty(TILE, f32)
    for start in range(first_chunk * CHUNK, min(end_chunk * CHUNK, x.shape[1]), TILE):
        n, x0 = min(TILE, x.shape[1] - start), x[0, start:]
        for i in range(len(v)):
            ui, out = u[i, start:], field[i, start:]
            _squared_distances(x, start, n, v[i], d)
            for k in range(n):
                out[k] = f32(1) - ui[k]
            _raise(out, n, m)
            for k in range(n):
                out[k] *= d[k] if x0[k] <= LIMIT else f32(0)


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
