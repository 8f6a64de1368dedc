"""Hot pixels and salt-and-pepper noise."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fcmseg.kernels.layout import LIMIT
from fcmseg.runtime.slabs import spans
from fcmseg.runtime.threads import parallel_map

# A neighbor sides with a pixel if it is within 2/3 of the pixel's distance from the median.
SIDING = (2 / 3) ** 2
_BATCH = 2**11  # suspects whose windows are gathered at a time


@dataclass(frozen=True, eq=False)
class Impulses:
    """Pixels at or beyond `low` or `high` (one value a feature) are suspects.

    A suspect is an impulse if it is further than `tolerance` from its neighbors' median, and
    less than the share `support` of them side with it. Two always must, as at the end of a line.
    """

    low: np.ndarray
    high: np.ndarray
    tolerance: float
    support: float = 0.0


def remove_impulses(planes: np.ndarray, rule: Impulses, flat: bool = False) -> None:
    """Replace impulses by their neighbors' median, in place. `flat` keeps slices apart."""
    suspects = np.zeros(planes.shape[1:], bool)
    for plane, low, high in zip(planes, rule.low.astype("f4"), rule.high.astype("f4"), strict=True):
        suspects |= plane <= low
        suspects |= plane >= high
    found = np.flatnonzero(suspects & (planes[0] <= LIMIT))
    offsets = _window(flat or planes.shape[1] == 1)
    batches = (found[some] for some in spans(len(found), _BATCH))
    for where, values in parallel_map(partial(_replacements, planes, offsets, rule), batches):
        planes.reshape(len(planes), -1)[:, where] = values


def _window(flat: bool) -> np.ndarray:
    """The offsets within two pixels. The nearest are listed twice, to count double in medians."""
    offsets = np.mgrid[slice(0, 1) if flat else slice(-2, 3), -2:3, -2:3].reshape(3, -1)
    reach = np.abs(offsets).max(axis=0)
    return np.hstack([offsets[:, reach > 0], offsets[:, reach == 1]])


def _replacements(
    planes: np.ndarray, offsets: np.ndarray, rule: Impulses, where: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    shape, pixels = planes.shape[1:], planes.reshape(len(planes), -1)
    around, present = np.zeros((), np.intp), np.ones((), bool)
    for at, steps, size in zip(np.unravel_index(where, shape), offsets, shape, strict=True):
        moved = at[:, None] + steps
        around, present = around * size + moved, present & (moved >= 0) & (moved < size)
    own, neighbors = pixels[:, where], pixels.take(around, axis=1, mode="clip")
    present &= neighbors[0] <= LIMIT
    count = present.sum(axis=1)
    ranked = np.sort(np.where(present, neighbors, np.inf), axis=2)
    median = ranked[:, np.arange(len(where)), count // 2]
    gap = ((own - median) ** 2).sum(axis=0)
    siding = present & (((neighbors - own[..., None]) ** 2).sum(axis=0) < SIDING * gap[:, None])
    n_distinct = 24 if offsets[0].max() == 0 else 124
    # Far from all other values, a chance cluster of three would be enough to claim a class.
    span = (rule.high - rule.low).max()
    far = ((own < rule.low[:, None] - span) | (own > rule.high[:, None] + span)).any(axis=0)
    alone = siding[:, :n_distinct].sum(axis=1) < np.where(far, 4, 2)
    outvoted = siding.sum(axis=1) < rule.support * count
    impulse = (count > 0) & (gap > rule.tolerance**2) & (alone | outvoted)
    return where[impulse], median[:, impulse]
