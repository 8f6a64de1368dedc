"""Walks over an image in slabs that fit the cache, so that temporaries stay small."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from fcmseg.runtime.threads import in_parallel, thread_count, using_threads

T = TypeVar("T")

_SLAB_PIXELS = 1 << 16
_STRIP_HALOS = 24  # A strip is this many halos thick, so they add a twelfth to the work.


def map_slabs(task: Callable[[slice], T], shape: tuple[int, ...]) -> list[T]:
    """`task(rows)` for each slab along the first axis. The cuts do not depend on the threads."""
    step = max(1, _SLAB_PIXELS // max(1, math.prod(shape[1:])))
    slabs = [slice(start, start + step) for start in range(0, shape[0], step)]
    with using_threads(None):
        shares = in_parallel(lambda a, b: [task(rows) for rows in slabs[a:b]], len(slabs), grain=4)
    return [value for share in shares for value in share]


def filter_in_strips(
    function: Callable[[np.ndarray], np.ndarray], planes: np.ndarray, halo: int
) -> np.ndarray:
    """Return `function(planes)`, for a filter that looks at most `halo` pixels far.

    Large planes (features, Z, Y, X) are overwritten strip by strip. The filter's temporaries are
    then small and stay in the cache.
    """
    axis = 1 if planes.shape[1] > 1 else 2
    length, threads = planes.shape[axis], thread_count()
    count = length // (_STRIP_HALOS * halo) // threads * threads
    if count < 4:
        return function(planes)
    lines, cuts = planes.swapaxes(1, axis), [length * i // count for i in range(count + 1)]
    # Copied now, since a neighboring strip may be overwritten first.
    before = [lines[:, max(cut - halo, 0) : cut].copy() for cut in cuts[:-1]]
    after = [lines[:, cut : cut + halo].copy() for cut in cuts[1:]]

    def filter_strips(first: int, end: int) -> None:
        for i in range(first, end):
            own, skipped = lines[:, cuts[i] : cuts[i + 1]], before[i].shape[1]
            strip = np.concatenate([before[i], own, after[i]], axis=1).swapaxes(1, axis)
            done = function(np.ascontiguousarray(strip)).swapaxes(1, axis)
            own[:] = done[:, skipped : skipped + own.shape[1]]

    in_parallel(filter_strips, count)
    return planes


def flat(array: np.ndarray, dtype: type) -> np.ndarray:
    """The array in the one layout that the kernels are compiled for; a view where possible."""
    return np.require(array, dtype, ["C", "W", "A", "E"]).reshape(-1)


def sparse_grid(shape: tuple[int, ...], pixels: int) -> tuple[slice, ...]:
    """An index that takes about this many pixels, evenly spread."""
    long_axes = max(1, sum(size > 16 for size in shape))
    step = max(1, round((math.prod(shape) / pixels) ** (1 / long_axes)))
    return tuple(slice(None, None, step if size > 16 else 1) for size in shape)
