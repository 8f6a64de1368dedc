"""The large peaks of the samples' density, which are classes whatever else the data hold."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from fcmseg.clustering.samples import Samples, along_main_axes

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
