"""Filters along one axis of an array that is viewed as (before, axis, after). Edges repeat."""

import numpy as np
from numpy import float32 as f32

from fcmseg.kernels.jit import inner, kernel


@inner
def _combine(a: f32, b: f32, c: f32, d: f32, e: f32, maximum: bool) -> f32:
    if maximum:
        return np.fmax(np.fmax(b, c), d)
    return (a + e + f32(4) * (b + d) + f32(6) * c) * f32(1 / 16)


@kernel
def filter_axis(source: np.ndarray, out: np.ndarray, step: int, maximum: bool) -> None:
    """The binomial mean [1 4 6 4 1] / 16, or the maximum of three, at every `step`-th sample."""
    n, after = source.shape[1:]
    m = out.shape[1]
    padded, filtered = np.empty(n + 5, f32), np.empty(n + 1, f32)
    for i in range(len(source)):
        if after == 1:  # The last axis is vectorized along itself.
            row, target = source[i].reshape(n), out[i].reshape(m)
            for j in range(n):
                padded[j + 2] = row[j]
            padded[:2], padded[n + 2 :] = row[0], row[n - 1]
            for j in range(n + 1):
                filtered[j] = _combine(
                    padded[j], padded[j + 1], padded[j + 2], padded[j + 3], padded[j + 4], maximum
                )
            for j in range(m):
                target[j] = filtered[np.uint64(j * step)]
            continue
        for j in range(m):
            at, rows, target = j * step, source[i], out[i, j]
            a, b, c = rows[max(at - 2, 0)], rows[max(at - 1, 0)], rows[min(at, n - 1)]
            d, e = rows[min(at + 1, n - 1)], rows[min(at + 2, n - 1)]
            for k in range(after):
                target[k] = _combine(a[k], b[k], c[k], d[k], e[k], maximum)


@kernel
def expand_axis(source: np.ndarray, out: np.ndarray) -> None:
    """Linear interpolation to twice the sampling rate. Sample j goes to 2 j."""
    n, after = source.shape[1:]
    m = out.shape[1]
    for i in range(len(source)):
        if after == 1:
            row, target = source[i].reshape(n), out[i].reshape(m)
            for j in range(m // 2):
                target[2 * j] = row[j]
                target[2 * j + 1] = f32(0.5) * (row[j] + row[j + 1])
            if m % 2:
                target[m - 1] = row[n - 1]
            continue
        for j in range(m):
            a, b, target = source[i, j // 2], source[i, (j + 1) // 2], out[i, j]
            for k in range(after):
                target[k] = f32(0.5) * (a[k] + b[k])


@kernel
def derivatives(padded: np.ndarray, hz: f32, hy: f32, hx: f32, out: np.ndarray) -> None:
    """The gradient's length, and the Hessian's highest and lowest eigenvalue, into out[0:3].

    `padded` has a margin of one pixel, but none along Z if it is one plane. `hz`, `hy` and `hx` are
    the inverse pixel sizes. The mean of the Hessian's eigenvalues plus and minus their spread is
    the eigenvalues themselves in 2-D, and bounds them in 3-D.
    """
    flat = len(padded) == 1
    n_axes = f32(2) if flat else f32(3)
    share, spread = f32(1) / n_axes, (n_axes - f32(1)) / n_axes
    for z in range(out.shape[1]):
        below, here, above = (
            (padded[0], padded[0], padded[0]) if flat else (padded[z], padded[z + 1], padded[z + 2])
        )
        for y in range(out.shape[2]):
            a, b, c = here[y], here[y + 1], here[y + 2]
            p, q = below[y + 1], above[y + 1]
            pa, pc, qa, qc = below[y], below[y + 2], above[y], above[y + 2]
            edge, high, low = out[0, z, y], out[1, z, y], out[2, z, y]
            for x in range(len(edge)):
                gx, gy = (b[x + 2] - b[x]) * hx, (c[x + 1] - a[x + 1]) * hy
                gz = (q[x + 1] - p[x + 1]) * hz
                edge[x] = f32(0.5) * np.sqrt(gx * gx + gy * gy + gz * gz)
            for x in range(len(edge)):
                twice = f32(2) * b[x + 1]
                xx, yy = (
                    (b[x] + b[x + 2] - twice) * hx * hx,
                    (a[x + 1] + c[x + 1] - twice) * hy * hy,
                )
                zz = (p[x + 1] + q[x + 1] - twice) * hz * hz
                xy = (a[x] + c[x + 2] - a[x + 2] - c[x]) * hx * hy
                xz = (p[x] + q[x + 2] - p[x + 2] - q[x]) * hx * hz
                yz = (pa[x + 1] + qc[x + 1] - pc[x + 1] - qa[x + 1]) * hy * hz
                trace = xx + yy + zz
                squares = xx * xx + yy * yy + zz * zz + f32(1 / 8) * (xy * xy + xz * xz + yz * yz)
                high[x] = np.sqrt(np.fmax(squares - trace * trace * share, f32(0)) * spread)
                low[x] = trace * share
            for x in range(len(edge)):
                deviation, mean = high[x], low[x]
                high[x], low[x] = mean + deviation, mean - deviation


@kernel
def orientation(padded: np.ndarray, out: np.ndarray) -> None:
    """|down| - |across| and the same for the diagonals, from slices with a margin of one pixel."""
    for z in range(out.shape[1]):
        for y in range(out.shape[2]):
            a, b, c = padded[z, y], padded[z, y + 1], padded[z, y + 2]
            upright, diagonal = out[0, z, y], out[1, z, y]
            for x in range(len(upright)):
                upright[x] = abs(c[x + 1] - a[x + 1]) - abs(b[x + 2] - b[x])
                diagonal[x] = (abs(c[x + 2] - a[x]) - abs(c[x] - a[x + 2])) * f32(0.5**0.5)
