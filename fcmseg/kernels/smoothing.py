"""Neighborhood filters.

The averages read planes (features, n) on a `Lattice`. They work on whole tiles: a loop of fixed
length is faster, and rounds alike wherever a pixel lies in it.
"""

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from fcmseg.kernels.jit import inner, kernel
from fcmseg.kernels.layout import LIMIT, OUTSIDE, TILE
from fcmseg.kernels.tiles import Floats, Labels, squared_distances


@kernel
def average_along(x: Floats, stride: int, taps: Floats, out: Floats, first: int, end: int) -> None:
    """The mean of five pixels `stride` apart, weighted by `taps`. Excluded ones weigh 0."""
    weights = taps[0], taps[1], taps[2], taps[3], taps[4]
    for start in range(first, end, TILE):
        for f in range(len(x)):
            row, means, at = x[f], out[f, start:], start - 2 * stride
            for k in range(TILE):
                weighted = total = f32(0)
                for j in (2, 0, 1, 3, 4):  # Stored `mri` models are sensitive to the rounding.
                    value = row[np.uint64(at + j * stride + k)]
                    weight = weights[j] if value <= LIMIT else f32(0)
                    weighted, total = weighted + weight * value, total + weight
                means[k] = weighted / total if row[np.uint64(start + k)] <= LIMIT else OUTSIDE


@inner
def _bell(t: f32) -> f32:
    square = t * t if t > 0 else f32(0)
    return square * square


@kernel
def average_similar(
    x: Floats,
    guide: Floats,
    offsets: NDArray[np.int64],
    closeness: Floats,
    x_reach: float,
    guide_reach: float,
    out: Floats,
    first: int,
    end: int,
) -> None:
    """The mean of x at plus and minus each offset, weighted by its closeness times (1 - t)^4.

    t adds the squared differences in x and in the guide, each over its squared reach, and stops
    at 1. So the weight is bell-shaped, and exactly 0 across strong edges and for excluded pixels.
    The first offset is 0, and counts once.
    """
    p, x_gain, guide_gain = len(x), f32(x_reach**-2), f32(guide_reach**-2)
    w_ahead, w_behind = np.empty(TILE, f32), np.empty(TILE, f32)
    total, sums = np.empty(TILE, f32), np.empty((p, TILE), f32)
    for start in range(first, end, TILE):
        x0, n_inside = x[0, start:], np.int32(0)
        for k in range(TILE):
            n_inside = np.int32(n_inside + (x0[k] <= LIMIT))
            total[k] = closeness[0]
        for f in range(p):
            x0, own = x[f, start:], sums[f]
            for k in range(TILE):
                own[k] = closeness[0] * x0[k]
        for j in range(1, len(offsets) if n_inside else 0):
            ahead, behind, near = start + offsets[j], start - offsets[j], closeness[j]
            for f in range(p):
                x0, xa, xb, own = x[f, start:], x[f, ahead:], x[f, behind:], sums[f]
                g0, ga, gb = guide[f, start:], guide[f, ahead:], guide[f, behind:]
                for k in range(TILE):
                    a, b = (w_ahead[k], w_behind[k]) if f else (f32(1), f32(1))
                    a -= (x0[k] - xa[k]) ** 2 * x_gain + (g0[k] - ga[k]) ** 2 * guide_gain
                    b -= (x0[k] - xb[k]) ** 2 * x_gain + (g0[k] - gb[k]) ** 2 * guide_gain
                    if f == p - 1:  # The weights are complete, so gray takes just this one pass.
                        a, b = near * _bell(a), near * _bell(b)
                        total[k] += a + b
                        own[k] += a * xa[k] + b * xb[k]
                    w_ahead[k], w_behind[k] = a, b
            for f in range(p - 1):
                xa, xb, own = x[f, ahead:], x[f, behind:], sums[f]
                for k in range(TILE):
                    own[k] += w_ahead[k] * xa[k] + w_behind[k] * xb[k]
        for f in range(p):
            x0, own, means = x[f, start:], sums[f], out[f, start:]
            for k in range(TILE):
                means[k] = own[k] / total[k] if x0[k] <= LIMIT else OUTSIDE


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
    x is (features, Z, Y, X), and its rows are numbered z * Y + y.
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
