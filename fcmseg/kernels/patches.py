"""Denoises patches under a mixture of Gaussians. Values are in units of the noise."""

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from fcmseg.kernels.jit import inner, kernel
from fcmseg.kernels.layout import LIMIT
from fcmseg.kernels.tiles import Floats

_TILE = 128


@inner
def _multiply(matrix: Floats, x: Floats, out: Floats) -> None:
    """out += matrix @ x, for a matrix whose sides are multiples of 4 and 3.

    Twelve products a pass keep the registers full. BLAS would start threads of its own.
    """
    for i in range(0, matrix.shape[0], 4):
        o0, o1, o2, o3 = out[i], out[i + 1], out[i + 2], out[i + 3]
        for j in range(0, matrix.shape[1], 3):
            x0, x1, x2 = x[j], x[j + 1], x[j + 2]
            a0, a1, a2 = matrix[i, j], matrix[i, j + 1], matrix[i, j + 2]
            b0, b1, b2 = matrix[i + 1, j], matrix[i + 1, j + 1], matrix[i + 1, j + 2]
            c0, c1, c2 = matrix[i + 2, j], matrix[i + 2, j + 1], matrix[i + 2, j + 2]
            d0, d1, d2 = matrix[i + 3, j], matrix[i + 3, j + 1], matrix[i + 3, j + 2]
            for k in range(len(x0)):
                p, q, r = x0[k], x1[k], x2[k]
                o0[k] += a0 * p + a1 * q + a2 * r
                o1[k] += b0 * p + b1 * q + b2 * r
                o2[k] += c0 * p + c1 * q + c2 * r
                o3[k] += d0 * p + d1 * q + d2 * r


@inner
def _fill(rows: Floats, values: Floats) -> None:
    for i in range(len(rows)):
        row, value = rows[i], values[i]
        for k in range(len(row)):
            row[k] = value


@kernel
def denoise_patches(
    volume: Floats,
    at: NDArray[np.int64],
    stand_ins: Floats,
    offsets: NDArray[np.int64],
    analysis: Floats,
    shifts: Floats,
    synthesis: Floats,
    means: Floats,
    estimates: Floats,
    best: NDArray[np.int64],
    first: int,
    end: int,
) -> None:
    """For the patch around each `at` of a flat volume: its likeliest component, and its middle.

    For component i, z = analysis[i] @ patch + shifts[i]. Its log-likelihood is the last of z plus
    half the others' squares, and its estimate is means[i] + synthesis[i] @ z. Components blend by
    their likelihood. A stand-in replaces excluded neighbors.
    """
    work = np.empty((len(offsets) + shifts.shape[1] + 2 * means.shape[1] + 4, _TILE), f32)
    patch, rest = work[: len(offsets)], work[len(offsets) :]
    z, rest = rest[: shifts.shape[1]], rest[shifts.shape[1] :]
    own, blend = rest[: means.shape[1]], rest[means.shape[1] : -4]
    top, total, old, new, score = rest[-4], rest[-3], rest[-2], rest[-1], z[-1]
    for start in range(first, end, _TILE):
        n = min(_TILE, end - start)
        for j in range(len(offsets)):
            for k in range(_TILE):
                value = volume[np.uint64(at[start + min(k, n - 1)] + offsets[j])]
                patch[j, k] = value if value <= LIMIT else stand_ins[start + min(k, n - 1)]
        for i in range(len(means)):
            _fill(z, shifts[i])
            _multiply(analysis[i], patch, z)
            _fill(own, means[i])
            _multiply(synthesis[i], z, own)
            for j in range(len(z) - 1):
                zj = z[j]
                for k in range(_TILE):
                    score[k] += f32(0.5) * zj[k] * zj[k]
            likeliest = best[start:]
            for k in range(n):
                lead = score[k] - top[k] if i else f32(np.inf)
                weaker = f32(1) / (f32(1) + abs(lead) * f32(1 / 16))  # its 16th power is near exp
                weaker *= weaker
                weaker *= weaker
                weaker *= weaker
                weaker = weaker * weaker if abs(lead) < 30 else f32(0)
                old[k], new[k] = (weaker, f32(1)) if lead > 0 else (f32(1), weaker)
                top[k] = score[k] if lead > 0 else top[k]
                likeliest[k] = i if lead > 0 else likeliest[k]
                total[k] = (total[k] * old[k] if i else f32(0)) + new[k]
            for j in range(len(estimates)):
                sums, estimate = blend[j], own[j]
                for k in range(n):
                    sums[k] = (sums[k] * old[k] if i else f32(0)) + new[k] * estimate[k]
        for j in range(len(estimates)):
            sums, out = blend[j], estimates[j, start:]
            for k in range(n):
                out[k] = sums[k] / total[k]
