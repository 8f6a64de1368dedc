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
    name: str, dtype: str, peak: Peak, fitted: Collection[str], centers: np.ndarray
) -> tuple[str, ...]:
    """Compare an image with a model's centers and the dtypes that those were `fitted` on."""
    sizes = np.abs(centers).max(axis=1)
    darker = 0 < _FACTOR * peak.top < sizes.max()
    if not darker and peak.bright <= _FACTOR * sizes.max():
        return ()
    facts = f"up to {peak.top:.4g}, but the centers run from {sizes.min():.4g} to {sizes.max():.4g}"
    if fitted and dtype not in fitted:
        raise InputError(f"{name}: is {dtype} {facts} in {' and '.join(fitted)}; {_WAY_OUT}")
    if darker and (dtype == "uint8" or sizes.min() < 2 * peak.top):  # a frame of background
        return ()
    return (f"its values are {facts}; is it on another scale?",)
