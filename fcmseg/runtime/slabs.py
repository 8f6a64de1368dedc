"""Walks over an image in slabs that fit the cache, so that temporaries stay small."""

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from fcmseg.runtime.threads import cut, in_parallel, parallel_map, thread_count, using_threads

T = TypeVar("T")

_SLAB_PIXELS = 1 << 16
_STRIP_HALOS = 24  # A strip is this many halos thick, so they add a twelfth to the work.


def spans(total: int, most: int) -> list[slice]:
    """Cut range(total) into about equal spans of at most this length, whatever the threads."""
    return cut(total, -(-total // most))


def map_slabs(task: Callable[[slice], T], shape: tuple[int, ...]) -> list[T]:
    """`task(rows)` for each slab along the first axis. The cuts do not depend on the threads."""
    slabs = spans(shape[0], max(1, _SLAB_PIXELS // max(1, math.prod(shape[1:]))))
    with using_threads(None):
        shares = in_parallel(lambda a, b: [task(rows) for rows in slabs[a:b]], len(slabs), grain=4)
    return [value for share in shares for value in share]


def slabs_of(array: np.ndarray) -> list[tuple[slice, ...]]:
    """Return indices that cut an array into pieces along its slowest axis in memory."""
    long = np.array(array.shape) >= min(max(array.shape), 8)  # Channels make too few pieces.
    axis = int(np.argmax(np.abs(array.strides) * long))
    step = max(4 * _SLAB_PIXELS * array.shape[axis] // max(array.size, 1), 1)
    return [(slice(None),) * axis + (span,) for span in spans(array.shape[axis], step)]


def copy_in_parallel(target: np.ndarray, source: np.ndarray) -> None:
    """Copy an array. Fresh memory is slow to touch, so all threads do it."""
    parallel_map(lambda slab: np.copyto(target[slab], source[slab]), slabs_of(target))


def filter_in_strips(
    function: Callable[[np.ndarray], np.ndarray], planes: np.ndarray, halo: int | None
) -> None:
    """Overwrite planes (features, Z, Y, X) with `function(planes)`, a filter of this reach.

    Large planes are filtered strip by strip, so that the filter's temporaries are small and stay
    in the cache. A `halo` of None means that the filter needs them whole.
    """
    axis = 1 if planes.shape[1] >= planes.shape[2] else 2
    length, threads = planes.shape[axis], thread_count()
    count = length // (_STRIP_HALOS * halo) // threads * threads if halo else 0
    if not halo or count < 4:
        copy_in_parallel(planes, function(planes))
        return
    lines, strips = planes.swapaxes(1, axis), cut(length, count)
    # Copied now, since a neighboring strip may be overwritten first.
    before = [lines[:, max(strip.start - halo, 0) : strip.start].copy() for strip in strips]
    after = [lines[:, strip.stop : strip.stop + halo].copy() for strip in strips]

    def filter_strip(i: int) -> None:
        own, skipped = lines[:, strips[i]], before[i].shape[1]
        strip = np.concatenate([before[i], own, after[i]], axis=1).swapaxes(1, axis)
        own[:] = function(strip).swapaxes(1, axis)[:, skipped : skipped + own.shape[1]]

    parallel_map(filter_strip, range(count))


def flat(array: np.ndarray, dtype: type) -> np.ndarray:
    """The array in the one layout that the kernels are compiled for; a view where possible."""
    return np.require(array, dtype, ["C", "W", "A", "E"]).reshape(-1)


def sparse_grid(shape: tuple[int, ...], pixels: int) -> tuple[slice, ...]:
    """An index that takes about this many pixels, evenly spread."""
    long_axes = max(1, sum(size > 16 for size in shape))
    step = max(1, round((math.prod(shape) / pixels) ** (1 / long_axes)))
    return tuple(slice(None, None, step if size > 16 else 1) for size in shape)
