"""Notices images whose values are on another scale, such as another bit depth.

Color has a white level that makes depths comparable. Gray has none: 16 bits may hold 8-bit values,
12-bit values or their full range, so nothing is rescaled by guess.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping

import numpy as np

from fcmseg.errors import InputError

_FACTOR = 8  # the closest depths, 8 and 12 bits, are 16 times apart
_WAY_OUT = "convert the images to one type and scale"


def peak_of(values: np.ndarray) -> float:
    """The magnitude of the bright end, without hot pixels. 0 for a blank image."""
    if not values.size or values.min() == values.max():
        return 0.0
    return float(np.quantile(np.abs(values.astype(np.float64)), 0.995))


def check_pooled(peaks: Mapping[str, tuple[float, str]]) -> None:
    """`peaks` holds, for each dtype, its highest peak and the image that has it."""
    found = sorted((peak, name, dtype) for dtype, (peak, name) in peaks.items() if peak)
    if found and found[-1][0] > _FACTOR * found[0][0]:
        low, high = (f"{n} is {dtype} up to {peak:.4g}" for peak, n, dtype in (found[0], found[-1]))
        raise InputError(f"{low}, but {high}, so they cannot share classes; {_WAY_OUT}")


def scale_doubts(
    name: str, dtype: str, peak: float, fitted: Collection[str], centers: np.ndarray
) -> tuple[str, ...]:
    """Compare an image with a model's centers and the dtypes that those were `fitted` on."""
    sizes = np.abs(centers).max(axis=1)
    if not peak or sizes.max() / _FACTOR <= peak <= sizes.max() * _FACTOR:
        return ()
    facts = f"up to {peak:.4g}, but the centers run from {sizes.min():.4g} to {sizes.max():.4g}"
    if fitted and dtype not in fitted:
        raise InputError(f"{name}: is {dtype} {facts} in {' and '.join(fitted)}; {_WAY_OUT}")
    if sizes.min() / 2 <= peak < sizes.max():  # a frame of background alone
        return ()
    return (f"its values are {facts}; is it on another scale?",)
