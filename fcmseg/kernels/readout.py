"""Kernels that read a finished segmentation: entropy, class sums and tinting."""

import numpy as np

from fcmseg.kernels.jit import kernel
from fcmseg.kernels.layout import TILE

F = np.float32


@kernel
def add_entropy(u: np.ndarray, entropy: np.ndarray) -> None:
    """entropy -= u log2(u), for one class's memberships u.

    The logarithm is a series that vectorizes, which a call to `log2` does not (error 1e-7).
    """
    for k in range(len(u)):
        # u = 2^exponent * mantissa, with the mantissa between sqrt(1/2) and sqrt(2).
        bits = F(u[k]).view(np.int32)
        exponent = np.int32((bits - np.int32(0x3F3504F3)) >> 23)
        mantissa = np.int32(bits - (exponent << 23)).view(F)
        s = (mantissa - F(1)) / (mantissa + F(1))
        t = s * s
        series = F(2.88539008) + t * (F(0.96179669) + t * (F(0.57707802) + t * F(0.41219858)))
        entropy[k] -= u[k] * (F(exponent) + s * series)


@kernel
def add_soft_counts(u: np.ndarray, tail: float, counts: np.ndarray) -> None:
    """Take `tail` times each pixel's largest from its memberships u (c, n), rescale, and add up."""
    cut, total = np.empty(TILE, F), np.empty(TILE, F)
    for start in range(0, u.shape[1], TILE):
        n = min(TILE, u.shape[1] - start)
        cut[:], total[:] = 0, 1e-30
        for row in u:
            own = row[start:]
            for k in range(n):
                cut[k] = np.fmax(cut[k], F(tail) * own[k])
        for row in u:
            own = row[start:]
            for k in range(n):
                total[k] += np.fmax(own[k] - cut[k], F(0))
        for i in range(len(u)):
            own, count = u[i, start:], 0.0
            for k in range(n):
                count += np.fmax(own[k] - cut[k], F(0)) / total[k]
            counts[i] += count


@kernel
def add_class_sums(
    labels: np.ndarray,
    values: np.ndarray,
    entropy: np.ndarray,
    centers: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add each pixel to its class's row: 1, entropy, then x - center and its square a channel."""
    for k in range(len(labels)):
        if labels[k] == 0:
            continue
        row = np.uint64(labels[k] - 1)
        sums[row, 0] += 1.0
        sums[row, 1] += entropy[k]
        for channel in range(values.shape[1]):
            offset = values[k, channel] - centers[row, channel]
            sums[row, 2 + 2 * channel] += offset
            sums[row, 3 + 2 * channel] += offset * offset


@kernel
def tint(gray: np.ndarray, labels: np.ndarray, table: np.ndarray, rgb: np.ndarray) -> None:
    """rgb = table[labels, gray]; all but the table are flat."""
    for k in range(len(labels)):
        label, level = labels[k], gray[k]
        rgb[3 * k] = table[label, level, 0]
        rgb[3 * k + 1] = table[label, level, 1]
        rgb[3 * k + 2] = table[label, level, 2]
