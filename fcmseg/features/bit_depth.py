"""Notices images whose values are on another scale, such as another bit depth.

Color has a white level that makes depths comparable. Gray has none: 16 bits may hold 8-bit values,
12-bit values or their full range, so nothing is rescaled by guess.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from fcmseg.errors import InputError

_FACTOR = 8  # the closest depths, 8 and 12 bits, are 16 times apart
_SCALES = 2.0 ** np.r_[0, -17:-0.9:0.25, 1:17.1:0.25]  # none, then 1 to 17 bits either way
_MOST_SAMPLES = 1024
_WAY_OUT = "convert the images to one type and scale"


class Peak(NamedTuple):
    """An image's largest magnitude, and the same without hot pixels. Both are 0 if it is blank."""

    top: float = 0.0
    bright: float = 0.0

    @classmethod
    def of(cls, sample: np.ndarray, top: float) -> Peak:
        """From some of the values, and the highest of all."""
        if not sample.size or sample.min() == max(sample.max(), top):
            return cls()
        sizes = np.abs(sample.astype(np.float64))
        return cls(max(top, float(sizes.max())), float(np.quantile(sizes, 0.995)))


def check_pooled(images: Sequence[tuple[Peak, str, str]]) -> None:
    """Refuse a dtype whose images are all far darker than another's. Rows are peak, name, dtype."""
    high = max(images, key=lambda image: image[0].bright)
    for dtype in {image[2] for image in images} - {high[2]}:
        low = max(image for image in images if image[2] == dtype)
        if 0 < _FACTOR * low[0].top < high[0].bright:
            facts = (f"{name} is {kind} up to {peak.top:.4g}" for peak, name, kind in (low, high))
            raise InputError(f"{', but '.join(facts)}, so they cannot share classes; {_WAY_OUT}")


def scale_doubts(
    name: str, sample: np.ndarray, centers: np.ndarray, fitted_dtypes: Collection[str]
) -> tuple[str, ...]:
    """Doubt an image whose `sample` (n, channels) suits a model's centers only at another scale.

    If the model was fitted to another dtype, that settles it, and the image is refused.
    """
    values = sample[:: 1 + len(sample) // _MOST_SAMPLES].astype(np.float64)
    if not (cause := _misfit(values, centers) if len(values) else None):
        return ()
    if fitted_dtypes and sample.dtype.name not in fitted_dtypes:
        kinds = f"it is {sample.dtype.name} and the model {' and '.join(fitted_dtypes)}"
        raise InputError(f"{name}: {cause}, and {kinds}; {_WAY_OUT}")
    return (f"{cause}; is it on another scale, such as another bit depth?",)


def _misfit(values: np.ndarray, centers: np.ndarray) -> str | None:
    """Say why the values do not suit the centers, or return None if they may."""
    scales, products = _SCALES[:, None, None], centers @ values.T
    squares = scales**2 * (centers**2).sum(axis=1)[:, None] - 2 * scales * products
    costs = squares.min(axis=1).mean(axis=1) + (values**2).sum(axis=1).mean()  # those of k-means
    best, c = costs.argmin(), len(centers)
    sizes, best_sizes = (np.bincount(squares[i].argmin(axis=0), minlength=c) for i in (0, best))
    starved = (2 * sizes < best_sizes).any() and np.count_nonzero(best_sizes) > 1
    # Splitting one Gaussian or exponential class among c centers lowers its cost less than
    # 0.75 c^2 times. An image that merely lacks a class cannot gain more from another scale.
    if starved and 0.75 * c**2 * costs[best] < costs[0]:
        return (
            f"its values would fit the classes far better if multiplied by {1 / _SCALES[best]:.3g}"
        )
    if np.median(np.abs(values).max(axis=1)) > _FACTOR * np.abs(centers).max():
        return f"its values lie far above the highest center, {np.abs(centers).max():.4g}"
    return None
