"""Window filters on flat images. A neighbor is an offset, and NaN marks a pixel that is absent.

Every comparison with NaN is false, so the loops skip absent pixels without a mask.
"""

import numpy as np
from numpy import float32 as f32

from fcmseg.kernels.jit import inner, kernel

_TILE = 256


@kernel
def window_mean(x: np.ndarray, offsets: np.ndarray, out: np.ndarray, first: int, end: int) -> None:
    """The mean of the neighbors that are present, or the pixel itself if none is."""
    total, count = np.empty(_TILE, f32), np.empty(_TILE, f32)
    for start in range(first, end, _TILE):
        n = min(_TILE, end - start)
        for k in range(n):
            total[k] = count[k] = 0
        for offset in offsets:
            row = x[start + offset :]
            for k in range(n):
                present = row[k] == row[k]
                total[k] += row[k] if present else f32(0)
                count[k] += f32(1) if present else f32(0)
        own, mean = x[start:], out[start:]
        for k in range(n):
            mean[k] = total[k] / count[k] if count[k] else own[k]


@inner
def _sort_columns(rows: np.ndarray) -> None:
    """Batcher's odd-even merge sort. Its comparisons are fixed, so all columns go at once."""
    size, run = len(rows), 1
    while run < size:
        step = run
        while step:
            for base in range(step % run, size - step, 2 * step):
                for i in range(base, min(base + step, size - step)):
                    if i // (2 * run) == (i + step) // (2 * run):
                        low, high = rows[i], rows[i + step]
                        for k in range(len(low)):
                            a, b = low[k], high[k]
                            low[k], high[k] = np.fmin(a, b), np.fmax(a, b)
            step //= 2
        run *= 2


@kernel
def window_median(
    x: np.ndarray, offsets: np.ndarray, out: np.ndarray, first: int, end: int
) -> None:
    """The median of the neighbors that are present."""
    rows, count = np.zeros((len(offsets), _TILE), f32), np.empty(_TILE, np.int32)
    for start in range(first, end, _TILE):
        n = min(_TILE, end - start)
        for k in range(n):
            count[k] = 0
        for j in range(len(offsets)):
            source, row = x[start + offsets[j] :], rows[j]
            for k in range(n):
                present = source[k] == source[k]
                row[k] = source[k] if present else f32(np.inf)
                count[k] += np.int32(present)
        _sort_columns(rows)
        median = out[start:]
        for k in range(n):
            low, high = np.uint32(max(count[k] - 1, 0) >> 1), np.uint32(count[k] >> 1)
            median[k] = f32(0.5) * (rows[low, k] + rows[high, k])


@kernel
def erode(x: np.ndarray, offsets: np.ndarray, out: np.ndarray, first: int, end: int) -> None:
    """The least of a pixel and its neighbors."""
    for start in range(first, end, _TILE):
        n = min(_TILE, end - start)
        own, least = x[start:], out[start:]
        for k in range(n):
            least[k] = own[k]
        for offset in offsets:
            row = x[start + offset :]
            for k in range(n):
                least[k] = np.fmin(least[k], row[k]) if own[k] == own[k] else np.nan


@kernel
def reconstruct(
    seed: np.ndarray, ceiling: np.ndarray, offsets: np.ndarray, first: int, end: int
) -> None:
    """Dilate `seed` under `ceiling` until it is stable, in place (Vincent 1993).

    `offsets` are sorted and leave out 0. Two raster scans do most of it, and a queue the rest.
    """
    half, size = len(offsets) // 2, end - first + 1
    queue, waiting = np.empty(size, np.int64), np.zeros(len(seed), np.bool_)
    head = tail = 0
    for backward in range(2):
        for step in range(end - first):
            k = np.uint64(end - 1 - step if backward else first + step)
            top = seed[k]
            for j in range(backward * half, (backward + 1) * half):
                other = seed[np.uint64(np.int64(k) + offsets[j])]
                top = other if other > top else top
            top = seed[k] = ceiling[k] if ceiling[k] < top else top
            spills = False
            for j in range(half, (backward + 1) * half):
                r = np.uint64(np.int64(k) + offsets[j])
                spills |= (seed[r] < top) & (seed[r] < ceiling[r])
            queue[tail], waiting[k] = k, spills
            tail += spills
    while head != tail:
        at = queue[head]
        head = head + 1 if head + 1 < size else 0
        waiting[at], top = False, seed[at]
        for offset in offsets:
            r = np.uint64(at + offset)
            if (seed[r] < top) & (seed[r] < ceiling[r]):
                seed[r] = min(top, ceiling[r])
                if not waiting[r]:
                    queue[tail], waiting[r] = r, True
                    tail = tail + 1 if tail + 1 < size else 0


@kernel
def renormalize(
    filtered: np.ndarray, u: np.ndarray, labels: np.ndarray, first: int, end: int
) -> None:
    """Replace the memberships u (c, n) by `filtered` over its sum, unless that is 0; relabel."""
    for k in range(first, end):
        total, best, top = f32(0), 0, f32(0)
        for i in range(len(u)):
            total += filtered[i, k]
        if labels[k] and total > 1e-30:
            for i in range(len(u)):
                share = u[i, k] = filtered[i, k] / total
                best, top = (i, share) if share > top else (best, top)
            labels[k] = best + 1
