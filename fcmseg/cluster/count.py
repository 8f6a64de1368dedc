"""The number of classes behind `n_classes="auto"`: the peaks of the samples' density.

Validity indices lean towards few classes of equal size. A mixture's own count includes
components for skew and for mixed pixels at borders. Those make no peak; a small class does.
"""

from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from fcmseg.cluster.candidates import split_start
from fcmseg.cluster.mixture import Mixture, best_mixture
from fcmseg.cluster.quality import nearest
from fcmseg.cluster.samples import Samples, along_main_axes, few_distinct

MOST_CLASSES = 10

_LEAST_SHARE = 0.002  # a smaller peak is taken for stray pixels
_LARGE_SHARE = 0.05
_LEAST_DEPTH = 0.04  # of the valley beside a peak, as a share of the peak's height
_FAIR_DEPTH = 0.3  # which two equal Gaussians reach at 2.9 sigma apart
_CLEAR_DEPTH = 0.6  # and at 3.6 sigma
_BLUR = 0.007  # of the range: finer structure is not looked at
# Where the evidence is weak, only peaks of this share under this blur count. Finer ones came and
# went when real images were mirrored or cropped.
_MAIN_SHARE, _COARSE_BLUR = 0.02, 0.03
_POINTS = 4096
_BINS_IN_RANGE = 200  # for one feature
_CELL = 0.02  # of the range, for several
_MOST_FEATURES = 6


@dataclass(frozen=True)
class Count:
    """A number of classes, whether the evidence for it is weak, and that evidence in words."""

    best: int
    weak: bool
    reason: str

    def __str__(self) -> str:
        return f"{self.best} classes{' (weak evidence)' if self.weak else ''}: {self.reason}"


def count_classes(coreset: Samples, most: int, unfiltered: Samples | None = None) -> Count:
    """From 2 to `most`. Weights count pixels.

    A spatial filter reveals classes under noise, but makes small false peaks along borders and
    blurs thin classes. So peaks that are plain in the `unfiltered` samples come first, unless the
    filter reveals further large ones.
    """
    if few_distinct(coreset.x, most + 1).shape[1] <= most:
        weights = np.bincount(
            np.unique(coreset.x, axis=1, return_inverse=True)[1].ravel(), coreset.w
        )
        levels = max(int((weights >= _LEAST_SHARE * weights.sum()).sum()), 2)
        return Count(levels, False, f"there are only {levels} common values")
    with threadpool_limits(1, "blas"):  # threads only slow such small products down
        mixture = _density(coreset, most)
        depths, shares = _peaks(mixture)
        if unfiltered is not None:
            plain = _peaks(_density(unfiltered, most))[0]
            large = np.count_nonzero((shares >= _LARGE_SHARE) & (depths >= _FAIR_DEPTH))
            if _fair(plain, most) and len(plain) >= large:
                depths = plain if len(plain) != len(depths) else max(plain, depths, key=min)
    if _fair(depths, most) and depths.min() >= _CLEAR_DEPTH:
        return Count(len(depths), False, f"the values form {len(depths)} well separated peaks")
    peaks = len(depths) if _fair(depths, most) else _main_peaks(mixture)
    if peaks < 2:
        return Count(2, True, "the values form one main peak, so any split is a matter of choice")
    if peaks > most:
        return Count(most, True, f"the values form {peaks} peaks, more than the {most} allowed")
    return Count(peaks, True, f"the values form {peaks} main peaks, not all well separated")


def _fair(depths: np.ndarray, most: int) -> bool:
    return bool(1 < len(depths) <= most and depths.min() >= _FAIR_DEPTH)


def _main_peaks(mixture: Mixture) -> int:
    """Shading and texture ripple the density. Count the peaks that outlast a stronger blur."""
    depths, shares = _peaks(replace(mixture, ridge=mixture.ridge + _COARSE_BLUR**2))
    return int(np.count_nonzero((depths >= _FAIR_DEPTH) & (shares >= _MAIN_SHARE)))


def _in_unit_range(coreset: Samples) -> Samples:
    """Scale the samples to a range near 1, and leave out the far outliers."""
    x = coreset.x.astype(np.float64)
    low, high = coreset.quantiles([_LEAST_SHARE, 1 - _LEAST_SHARE])[..., None]
    x = (x - (low + high) / 2) / ((high - low).max() or np.ptp(x, axis=1).max())
    return Samples(x, coreset.w).select(np.abs(x).max(axis=0) <= 1)


def _binned(samples: Samples, width: float) -> Samples:
    """Return the mean of each cell of a grid with this spacing."""
    cells = np.floor(samples.x / width).astype(np.intp)
    cells -= cells.min(axis=1, keepdims=True)
    cell = np.unique(np.ravel_multi_index(cells, cells.max(axis=1) + 1), return_inverse=True)[1]
    mass = np.bincount(cell, samples.w)
    return Samples(np.stack([np.bincount(cell, samples.w * row) for row in samples.x]) / mass, mass)


def condensed(coreset: Samples, rng: np.random.Generator) -> Samples:
    """Return few points, with a range near 1 and no far outliers."""
    samples = _in_unit_range(coreset)
    if len(samples.x) == 1:
        return _binned(samples, 1 / _BINS_IN_RANGE)
    return samples.select(rng.permutation(len(samples))[:_POINTS])


def _density(coreset: Samples, most: int) -> Mixture:
    """Fit a Gaussian mixture from a start that depends on the data alone."""
    samples = _in_unit_range(coreset)
    # Whole numbers with little noise form a comb, whose teeth are not classes.
    gaps = [
        np.median(np.diff(values)) for values in map(np.unique, samples.x) if len(values) > most
    ]
    blur = max(_BLUR, 0.6 * min(gaps, default=0))
    points = Samples(along_main_axes(samples, _MOST_FEATURES), samples.w)
    if len(points.x) == 1:
        points = _binned(points, 1 / _BINS_IN_RANGE)
        # Beyond this many samples, every ripple of a real histogram would be significant.
        worth = np.clip(points.w.sum(), len(points), 20_000)
    else:
        points, worth = _binned(points, _CELL), min(len(points), _POINTS)
    flattened = Samples(points.x, np.sqrt(points.w))  # so that small classes get seeds too
    seeds = split_start(flattened, min(most + 8, len(points)))
    return best_mixture(
        points.x.astype(np.float64), points.w, nearest(points.x, seeds), blur**2, worth
    )


def _peaks(mixture: Mixture) -> tuple[np.ndarray, np.ndarray]:
    """Each peak's depth (the least dip on the way to higher ground) and share of the samples."""
    means, steps = mixture.means, np.linspace(0, 1, 49)[:, None]
    paths = means[:, None, None] * (1 - steps) + means[:, None] * steps
    heights = mixture.density(paths.reshape(-1, means.shape[1]).T).reshape(paths.shape[:3])
    passes, tops = heights.min(axis=2), heights[:, 0, 0]
    for via in range(len(means)):  # the way may bend, as the colors of a shaded object do
        passes = np.maximum(passes, np.minimum(passes[:, via, None], passes[via]))
    dips = 1 - passes / tops[:, None]
    shares, peaks = mixture.shares.copy(), []
    rising = np.argsort(tops)
    for rank, i in enumerate(rising[:-1]):
        higher = rising[rank + 1 :]
        reachable = higher[dips[i, higher] < _LEAST_DEPTH]
        if len(reachable):  # a slope of another peak
            shares[reachable[0]] += shares[i]
        elif shares[i] >= _LEAST_SHARE:
            peaks.append((dips[i, higher].min(), shares[i]))
    depths, shares = np.array([*peaks, (1.0, shares[rising[-1]])]).T
    return depths, shares
