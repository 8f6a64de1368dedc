"""Greedy merging of a region graph."""

import numpy as np

from fcmseg.kernels.jit import inner, kernel

PALETTE_BINS = 64
GRAIN_BINS = 12

_FLOOR = 0.02  # below this, a difference is noise; it also keeps the logarithms finite
_THIN = 4  # pixels; a band thinner than this is the blur of an edge, not a thing
_NEVER = 1e30


@inner
def _chi_squared(a: np.ndarray, b: np.ndarray, size_a: float, size_b: float) -> float:
    total, scale_a, scale_b = np.float32(0), np.float32(1 / size_a), np.float32(1 / size_b)
    for f in range(len(a)):
        p, q = a[f] * scale_a, b[f] * scale_b
        total += (p - q) ** 2 / (p + q + np.float32(1e-6))
    return float(total) / 2


@inner
def _cost(
    a: np.ndarray, b: np.ndarray, border: np.ndarray, w: np.ndarray, geometry: tuple
) -> float:
    """The log odds that two regions are different things. `w` is in the order of `Cues`.

    A region is its size, its marker, and its sums of palette bins, grain bins and deep features.
    A border is its length, and its sums of gradient and of palette change.
    """
    if a[1] > 0 and b[1] > 0 and a[1] != b[1]:
        return _NEVER
    grain, deep = 2 + PALETTE_BINS, 2 + PALETTE_BINS + GRAIN_BINS
    palette = np.log(_chi_squared(a[2:grain], b[2:grain], a[0], b[0]) + _FLOOR)
    texture = np.log(_chi_squared(a[grain:deep], b[grain:deep], a[0], b[0]) + _FLOOR)
    meaning = 0.0
    for f in range(deep, len(a)):
        meaning += (a[f] / a[0] - b[f] / b[0]) ** 2
    cost = w[0] + w[1] * palette + w[2] * texture + w[3] * np.log(meaning + _FLOOR)
    cost += w[4] * np.log(a[0] * b[0] / (a[0] + b[0])) + w[5] * np.log(a[0] + b[0])
    if border[0] == 0:
        return cost + w[9] + w[10] * palette
    cost += w[6] * np.log(border[1] / border[0] + _FLOOR)
    cost += w[7] * np.log(border[2] / border[0] + _FLOOR)
    (power, pixel), smaller = geometry, min(a[0], b[0])
    cost += w[8] * np.log(border[0] / smaller**power)
    return cost + w[11] * np.log(max(_THIN * pixel * border[0] / smaller, 1.0))


@inner
def _join(regions: np.ndarray, a: int, b: int) -> None:
    marker = max(regions[a, 1], regions[b, 1])
    for f in range(regions.shape[1]):
        regions[a, f] += regions[b, f]
    regions[a, 1] = marker


@kernel
def merge(
    regions: np.ndarray, ends: np.ndarray, borders: np.ndarray, w: np.ndarray, geometry: tuple,
    pairs: np.ndarray, heights: np.ndarray, costs: np.ndarray,
) -> int:  # fmt: skip
    """Join the cheapest pair until `pairs` is full or none is left. Returns how many were joined.

    The second of a pair joins the first, at the cost stored in `heights`. The graph is updated in
    place: a border that is gone gets the ends -1, and `costs` is left with the others' costs.
    """
    for e in range(len(ends)):
        costs[e] = _cost(regions[ends[e, 0]], regions[ends[e, 1]], borders[e], w, geometry)
    border_with = np.full(len(regions), -1)
    neighbors = np.empty(len(regions), np.int64)
    for step in range(len(pairs)):
        best, lowest = -1, _NEVER
        for e in range(len(ends)):
            if costs[e] < lowest:
                best, lowest = e, costs[e]
        if best < 0:
            return step
        a, b = ends[best, 0], ends[best, 1]
        pairs[step, 0], pairs[step, 1], heights[step] = a, b, lowest
        _join(regions, a, b)
        ends[best, 0], ends[best, 1], costs[best] = -1, -1, _NEVER
        count = 0
        for e in range(len(ends)):
            first, second = ends[e, 0], ends[e, 1]
            if first != a and first != b and second != a and second != b:
                continue
            other = second if first == a or first == b else first  # noqa: SIM109
            if border_with[other] < 0:
                border_with[other], neighbors[count], ends[e, 0], ends[e, 1] = e, other, a, other
                count += 1
                continue
            for f in range(borders.shape[1]):
                borders[border_with[other], f] += borders[e, f]
            ends[e, 0], ends[e, 1], costs[e] = -1, -1, _NEVER
        for other in neighbors[:count]:
            e, border_with[other] = border_with[other], -1
            costs[e] = _cost(regions[a], regions[other], borders[e], w, geometry)
    return len(pairs)
