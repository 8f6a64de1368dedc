"""The large peaks of the samples' density, which are classes whatever else the data hold."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples, along_main_axes

_BINS = 64
_BLUR = np.array([1, 4, 6, 4, 1]) / 16
_TAIL = 0.005  # on either side, which sets no range and makes no peak
_LEAST_SHARE = 0.02
_FEWEST_VALUES = 16  # with fewer, the teeth of their comb would pass for peaks


def large_peaks(samples: Samples, valley: float) -> np.ndarray:
    """The means (peaks, features) around the peaks along the main axis, largest first.

    On the way to higher ground, the density falls under `valley` times a peak's height.
    """
    x, w = samples.x.astype(np.float64), samples.w
    along = along_main_axes(samples, 1)[0].astype(np.float32)
    low, high = Samples(along[None], w).quantiles([_TAIL, 1 - _TAIL])[:, 0]
    within = (along >= low) & (along <= high)
    x, w, along = x[:, within], w[within], along[within]
    gaps = np.diff(np.unique(along))
    if len(gaps) < _FEWEST_VALUES:
        return np.empty((0, len(x)))
    bins = ((along - low) / max((high - low) / _BINS, np.median(gaps)) + 0.5).astype(np.intp) + 2
    density = np.convolve(np.bincount(bins, w, bins.max() + 3), _BLUR, "same") / w.sum()
    crests = np.flatnonzero((density[1:-1] > density[:-2]) & (density[1:-1] >= density[2:])) + 1
    tops = [i for i in crests.tolist() if _is_peak(density, i, valley)]
    cuts = [a + int(density[a:b].argmin()) for a, b in pairwise(tops)]
    shares = np.add.reduceat(density, [0, *cuts])
    large = [tops[i] for i in np.argsort(-shares, kind="stable") if shares[i] >= _LEAST_SHARE]
    means = [np.average(x, axis=1, weights=w * (abs(bins - i) <= 2)) for i in large]
    return np.reshape(means, (-1, len(x)))


def _is_peak(density: np.ndarray, i: int, valley: float) -> bool:
    height = density[i]
    for way, higher in ((density[:i][::-1], np.greater_equal), (density[i + 1 :], np.greater)):
        above = np.flatnonzero(higher(way, height))
        if len(above) and way[: above[0] + 1].min() >= valley * height:
            return False
    return True


def has_edge_class(samples: Samples, centers: np.ndarray) -> bool:
    """Whether a center lies in the valley between two others, where blurred edges do."""
    if len(centers) < 3:
        return False
    for center, pair, rises in _surroundings(samples, centers, 2):
        first, second = centers[pair] - center
        if first @ second < 0 and min(rises) > 1:
            return True
    return False


def each_on_a_peak(samples: Samples, centers: np.ndarray) -> bool:
    """Whether the density dips on the way from each large class to its nearest other.

    A small one is mostly rim, and need only be more than stray pixels.
    """
    labels = Rule().assign(samples, centers)[0] - 1
    shares = np.bincount(labels, samples.w, len(centers)) / samples.w.sum()
    dips = np.array([rises[0] < 0.8 for *_, rises in _surroundings(samples, centers, 1)])
    return bool(shares.min() > 0.001 and dips[shares > 0.01].all())


def _surroundings(
    samples: Samples, centers: np.ndarray, count: int
) -> Iterator[tuple[np.ndarray, np.ndarray, list[float]]]:
    """Each center, its nearest others, and the density midway to those over that at the center."""
    labels, w = Rule().assign(samples, centers)[0] - 1, samples.w
    for i, center in enumerate(centers):
        squared = ((centers - center) ** 2).sum(axis=1) + 1e-30
        nearest, rises = np.argsort(squared)[1 : 1 + count], []
        for j in nearest:
            both = (labels == i) | (labels == j)
            way = (centers[j] - center) @ (samples.x[:, both] - center[:, None]) / squared[j]
            here, midway = np.exp(-0.5 * ((way - [[0], [0.5]]) / 0.15) ** 2) @ w[both] + 1e-30
            rises.append(midway / here)
        yield center, nearest, rises
