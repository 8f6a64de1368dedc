"""Uncertainty, and the table with a row for each class."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fcmseg.runtime.slabs import flat, map_slabs

# Noise gives every pixel a little of every class, and a large class has enough pixels to double a
# small one. So soft sizes cut off this share of the largest membership. At m = 2, the next class
# reaches it a quarter of the way there.
_TAIL = 1 / 9


def _entropy(memberships: np.ndarray) -> np.ndarray:
    """Return one slab's normalized entropy, flattened."""
    from fcmseg.kernels.readout import add_entropy

    entropy = np.zeros(memberships[0].size, np.float32)
    for u in memberships:
        add_entropy(flat(u, np.float32), entropy)
    entropy *= 1 / math.log2(max(len(memberships), 2))
    return entropy.clip(0, 1, out=entropy)


def normalized_entropy(memberships: np.ndarray) -> np.ndarray:
    """0 where a pixel has one class or is excluded, 1 where all classes are equally likely."""
    entropy = np.empty(memberships.shape[1:], np.float32)

    def fill(rows: slice) -> None:
        entropy[rows] = _entropy(memberships[:, rows]).reshape(entropy[rows].shape)

    map_slabs(fill, entropy.shape)
    return entropy


def class_sums(
    data: np.ndarray, labels: np.ndarray, memberships: np.ndarray, centers: np.ndarray
) -> np.ndarray:
    """What `summary_rows` needs. The sums of an image's chunks add up to those of the image.

    A row a class: pixels, entropy, (value - center and its square) a channel, then soft size.
    """
    from fcmseg.kernels.readout import add_class_sums, add_soft_counts

    n_classes, n_channels = centers.shape
    # Measuring from the center keeps the variance exact under a large offset.
    origins = np.nan_to_num(np.array(centers, np.float64, order="C"))

    def slab_sums(rows: slice) -> np.ndarray:
        sums = np.zeros((n_classes, 3 + 2 * n_channels))
        if not labels[rows].any():
            return sums
        u = flat(memberships[:, rows], np.float32).reshape(n_classes, -1)
        entropy, soft = _entropy(u), np.zeros(n_classes)
        values = flat(data[rows], np.float64).reshape(len(entropy), n_channels)
        add_class_sums(flat(labels[rows], np.uint8), values, entropy, origins, sums)
        add_soft_counts(u, _TAIL, soft)
        sums[:, -1] = soft
        return sums

    return np.sum(map_slabs(slab_sums, labels.shape), axis=0)


def pixel_size(spacing: Sequence[float] | None, unit: str | None) -> tuple[float, str]:
    """The area or volume of one pixel, and its unit."""
    if spacing is None:
        return 1.0, "pixels"
    return float(math.prod(spacing)), f"{unit or 'unit'}^{len(spacing)}"


def summary_rows(
    sums: np.ndarray,
    centers: np.ndarray,
    names: Sequence[str],
    spacing: Sequence[float] | None,
    unit: str | None,
) -> list[dict[str, Any]]:
    """Turn `class_sums` into the rows of `Segmentation.summary`."""
    size, size_unit = pixel_size(spacing, unit)
    pixels = sums[:, 0]
    means = sums / np.maximum(pixels, 1)[:, None]
    spreads = np.sqrt(np.maximum(means[:, 3:-1:2] - means[:, 2:-1:2] ** 2, 0))
    return [
        {
            "label": i + 1,
            "name": name,
            "center": centers[i].tolist(),
            "spread": spreads[i].tolist(),
            "pixels": int(pixels[i]),
            "share": float(pixels[i] / max(pixels.sum(), 1)),
            "hard_size": float(pixels[i] * size),
            "soft_size": float(sums[i, -1] * size),
            "unit": size_unit,
            "mean_uncertainty": float(means[i, 1]),
        }
        for i, name in enumerate(names)
    ]
