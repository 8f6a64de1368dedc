"""Turns a mask's values into booleans, by one rule for masks in memory and in chunks.

Registration and resampling leave fractions around the edge of a mask. Such a mask is cut at half.
Any other mask is inside wherever it is not zero.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product

import numpy as np

from fcmseg.image import Box
from fcmseg.io.store import Store

_WINDOW_PIXELS = 2**22
# A resampled mask has a plateau at its full value, which splines make uneven, and a continuum of
# values below it. A label image has few values, or no dominant one.
_FULL_VALUES = 255, 100
_PLATEAU = 0.05  # of the full value, on each side of it
_N_LEVELS = 2 * max(_FULL_VALUES)
_FEWEST_EDGE_LEVELS = 32  # on each side of the half


@dataclass
class _Levels:
    """What the rule needs to know about a mask. It adds up over any split of the pixels."""

    lowest: float = 0.0
    highest: float = 0.0
    fractional: bool = False
    counts: np.ndarray = field(default_factory=lambda: np.zeros(_N_LEVELS, np.int64))

    def add(self, values: np.ndarray) -> None:
        values = values[(values != 0) & np.isfinite(values)]
        self.lowest = min(self.lowest, float(values.min(initial=0)))
        self.highest = max(self.highest, float(values.max(initial=0)))
        self.fractional |= values.dtype.kind == "f" and bool((values != np.rint(values)).any())
        if self.highest < _N_LEVELS:
            self.counts += np.bincount(values[values > 0].astype(int), minlength=_N_LEVELS)

    def threshold(self) -> float | None:
        """The least value that is inside, or None if every value but zero is."""
        for full in _FULL_VALUES:
            middle, first, last = (
                round(share * full) for share in (0.5, 1 - _PLATEAU, 1 + _PLATEAU)
            )
            levels = min(map(np.count_nonzero, (self.counts[1:middle], self.counts[middle:first])))
            dominant = 2 * self.counts[first : last + 1].sum() > self.counts[middle:].sum()
            blurred = self.fractional or levels >= _FEWEST_EDGE_LEVELS
            if full <= self.highest < 2 * full and dominant and blurred:
                return full / 2
        # A measurement that is signed or small, such as a z-score, is not a map of fractions.
        return 0.5 if self.fractional and self.lowest > -1 and self.highest >= 0.5 else None


def as_booleans(values: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    """Where a mask is inside, and a note if it was cut at half. NaN is outside."""
    if values.dtype == bool:
        return values, ()
    flat = values.ravel(order="K")
    starts = range(0, flat.size, _WINDOW_PIXELS)
    threshold, notes = _measure(flat[start : start + _WINDOW_PIXELS] for start in starts)
    return _inside(values, threshold), notes


def boolean_mask(store: Store) -> tuple[Store, tuple[str, ...]]:
    """The same for a mask that is read in chunks. The rule needs one pass over it."""
    if store.dtype == bool:
        return store, ()
    parts = (store.pixels(store.fetch(window)) for window in _windows(store))
    threshold, notes = _measure(p.values if p.valid is None else p.values[p.valid] for p in parts)
    return replace(store, conversions=(*store.conversions, partial(_inside, at=threshold))), notes


def _measure(parts: Iterable[np.ndarray]) -> tuple[float | None, tuple[str, ...]]:
    levels = _Levels()
    for values in parts:
        levels.add(values)
    if (threshold := levels.threshold()) is None:
        return None, ()
    return threshold, (f"the mask holds fractions, so it was cut at {threshold:g}",)


def _inside(values: np.ndarray, at: float | None) -> np.ndarray:
    inside = values != 0 if at is None else values >= at
    return inside & np.isfinite(values) if values.dtype.kind == "f" else inside


def _windows(store: Store) -> Iterator[Box]:
    """Windows of whole stored chunks that cover the mask, so that none is decoded twice."""
    sides = list(store.grain)
    for axis in reversed(range(len(sides))):
        repeats = max(1, _WINDOW_PIXELS // math.prod(sides))
        sides[axis] = min(store.shape[axis], sides[axis] * repeats)
    for corner in product(*(range(0, n, side) for n, side in zip(store.shape, sides, strict=True))):
        yield tuple(slice(start, start + side) for start, side in zip(corner, sides, strict=True))
