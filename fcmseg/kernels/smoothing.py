"""Neighborhood filters on planes (features, Z, Y, X). Rows are numbered z * Y + y."""

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from fcmseg.kernels.jit import kernel
from fcmseg.kernels.layout import LIMIT, OUTSIDE
from fcmseg.kernels.tiles import Floats, Labels, squared_distances

_SEGMENT = 384  # of a row: small enough to stay in the cache, and to skip outside a mask


@kernel
def average_similar(
    x: Floats,
    guide: Floats,
    offsets: NDArray[np.int64],
    closeness: Floats,
    x_reach: float,
    guide_reach: float,
    out: Floats,
    first_row: int,
    end_row: int,
) -> None:
    """The mean of x over the offsets, each weighted by its closeness times (1 - t)^4.

    t adds the squared differences in x and in the guide, each over its squared reach, and stops
    at 1. So the weight is bell-shaped, and exactly 0 across strong edges and for excluded pixels.
    """
    p, depth, height, width = x.shape
    x_gain, guide_gain = f32(x_reach**-2), f32(guide_reach**-2)
    compared = p if guide_reach <= LIMIT else 1  # enough to tell which pixels are excluded
    w, total = np.empty(_SEGMENT, f32), np.empty(_SEGMENT, f32)
    n_segments = -(-width // _SEGMENT)
    for piece in range(first_row * n_segments, end_row * n_segments):
        row, segment = piece // n_segments, piece % n_segments
        z, y = row // height, row % height
        start, stop = width * segment // n_segments, width * (segment + 1) // n_segments
        x0, n_inside = x[0, z, y, start:], np.int32(0)
        for k in range(stop - start):
            n_inside = np.int32(n_inside + (x0[k] <= LIMIT))
        for j in range(len(offsets) if n_inside else 0):  # the first offset is the pixel itself
            z1, y1, dx = z + offsets[j, 0], y + offsets[j, 1], offsets[j, 2]
            left, near = max(start, -dx), closeness[j]
            n, totals = min(stop, width - dx) - left, total[left - start :]
            if not (0 <= z1 < depth and 0 <= y1 < height and n > 0):
                continue
            for f in range(compared):
                g0, g1 = guide[f, z, y, left:], guide[f, z1, y1, left + dx :]
                if not x_gain:
                    for k in range(n):
                        w[k] = (w[k] if f else f32(1)) - (g0[k] - g1[k]) ** 2 * guide_gain
                    continue
                x0, x1 = x[f, z, y, left:], x[f, z1, y1, left + dx :]
                for k in range(n):
                    ex, eg = x0[k] - x1[k], g0[k] - g1[k]
                    w[k] = (w[k] if f else f32(1)) - ex * ex * x_gain - eg * eg * guide_gain
            for k in range(n):
                t = w[k] * w[k] if w[k] > 0 else f32(0)
                w[k] = near * t * t
                totals[k] = (totals[k] if j else f32(0)) + w[k]
            for f in range(p):
                sums, x1 = out[f, z, y, left:], x[f, z1, y1, left + dx :]
                for k in range(n):
                    sums[k] = (sums[k] if j else f32(0)) + w[k] * x1[k]
        for f in range(p):
            sums, x0 = out[f, z, y, start:], x[f, z, y, start:]
            for k in range(stop - start):
                sums[k] = sums[k] / total[k] if x0[k] <= LIMIT else OUTSIDE


@kernel
def nearest_and_contested(
    x: Floats, v: Floats, penalty: float, labels: Labels, contested: Labels, first: int, end: int
) -> None:
    """For samples x (p, n): the nearest center from 1, and whether another is within `penalty`."""
    work = np.empty((4, 512), f32)
    d, best, second, nearest = work[0], work[1], work[2], work[3]
    for start in range(first, end, len(d)):
        n = min(len(d), end - start)
        for i in range(len(v)):
            squared_distances(x, start, n, v[i], d)
            for k in range(n):
                was = best[k] if i else f32(np.inf)
                # Conditional stores are several times slower than fmin and arithmetic.
                second[k] = np.fmin(second[k] if i else was, np.fmax(was, d[k]))
                nearest[k] = np.fmax(nearest[k] if i else f32(0), f32(d[k] < was) * f32(i + 1))
                best[k] = np.fmin(was, d[k])
        x0, own, doubt = x[0, start:], labels[start:], contested[start:]
        for k in range(n):
            own[k] = np.int32(nearest[k]) if x0[k] <= LIMIT else 0
            doubt[k] = (second[k] - best[k] < f32(penalty)) & (x0[k] <= LIMIT)


@kernel
def follow_neighbors(
    x: Floats,
    v: Floats,
    labels: Labels,
    contested: Labels,
    offsets: NDArray[np.int64],
    closeness: Floats,
    penalty: float,
    first_row: int,
    end_row: int,
) -> None:
    """Move each outvoted pixel just into the winning class, in place.

    A class costs its squared distance, less `penalty` times its share of the neighbors' labels.
    """
    p, depth, height, width = x.shape
    votes, d = np.empty(len(v) + 1, f32), np.empty(len(v), f32)
    for row in range(first_row, end_row):
        z, y = row // height, row % height
        for k in range(width):
            if not contested[z, y, k]:
                continue
            for i in range(len(votes)):
                votes[i] = 0
            cast = f32(0)
            for j in range(len(offsets)):
                z1, y1, k1 = z + offsets[j, 0], y + offsets[j, 1], k + offsets[j, 2]
                if 0 <= z1 < depth and 0 <= y1 < height and 0 <= k1 < width:
                    votes[labels[z1, y1, k1]] += closeness[j]
                    cast += closeness[j]
            winner, least, worth = 0, np.inf, penalty / (cast - votes[0])
            for i in range(len(v)):
                d[i] = 0
                for f in range(p):
                    d[i] += (x[f, z, y, k] - v[i, f]) ** 2
                if d[i] - worth * votes[i + 1] < least:
                    winner, least = i, d[i] - worth * votes[i + 1]
            needed = f32(0)  # the share of the way to the winner at which it becomes the nearest
            for i in range(len(v)):
                if d[i] < d[winner]:
                    apart = f32(0)
                    for f in range(p):
                        apart += (v[i, f] - v[winner, f]) ** 2
                    needed = max(needed, (d[winner] - d[i]) / (d[winner] - d[i] + apart))
            if needed > 0:
                for f in range(p):
                    x[f, z, y, k] += (0.9 * needed + 0.1) * (v[winner, f] - x[f, z, y, k])
