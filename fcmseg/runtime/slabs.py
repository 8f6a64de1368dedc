"""Walks over an image in slabs that fit the cache, so that temporaries stay small."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from fcmseg.runtime.threads import in_parallel, using_threads

T = TypeVar("T")

_SLAB_PIXELS = 1 << 16


def map_slabs(task: Callable[[slice], T], shape: tuple[int, ...]) -> list[T]:
    """`task(rows)` for each slab along the first axis. The cuts do not depend on the threads."""
    step = max(1, _SLAB_PIXELS // max(1, math.prod(shape[1:])))
    slabs = [slice(start, start + step) for start in range(0, shape[0], step)]
    with using_threads(None):
        shares = in_parallel(lambda a, b: [task(rows) for rows in slabs[a:b]], len(slabs), grain=4)
    return [value for share in shares for value in share]


def flat(array: np.ndarray, dtype: type) -> np.ndarray:
    """The array in the one layout that the kernels are compiled for; a view where possible."""
    return np.require(array, dtype, ["C", "W", "A", "E"]).reshape(-1)


def sparse_grid(shape: tuple[int, ...], pixels: int) -> tuple[slice, ...]:
    """An index that takes about this many pixels, evenly spread."""
    long_axes = max(1, sum(size > 16 for size in shape))
    step = max(1, round((math.prod(shape) / pixels) ** (1 / long_axes)))
    return tuple(slice(None, None, step if size > 16 else 1) for size in shape)
