"""Finds small classes.

FCM would rather split a large class than spend a center on a small one, and that answer has the
lower objective, so restarts do not help. Flattening the data's density evens out the sizes, and
a mixture likelihood, which knows about sizes, judges between the candidates.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fcmseg.cluster.fitting import FitSettings, class_spreads, fit_centers, spread_out
from fcmseg.cluster.loop import Fit
from fcmseg.cluster.peaks import each_on_a_peak, has_edge_class
from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples, along_main_axes, few_distinct, squared_distances

PeakFinder = Callable[[Samples], np.ndarray]

_POWERS = (0.5, 0.25)  # of the density
_MARGIN = 0.02  # the log-likelihood, a sample and feature, by which plain FCM must be beaten
_SPECKS = 0.0005  # of the pixels; so few get a class only if the others have no use for it
OUTLIERS = 0.02
_APART = 15  # spreads; the halves of a Gaussian are 4 apart, and those of a log-normal 11


def fit_any_size(
    rule: Rule, coreset: Samples, settings: FitSettings, find_peaks: PeakFinder
) -> Fit:
    """Plain FCM, unless another fit explains the data clearly better and merges no large peaks."""
    if (bulk := without_far(coreset, _SPECKS, settings.n_classes)) is not coreset:
        fit = _best(rule, bulk, settings, find_peaks)
        if _clearly_apart(bulk, fit.centers):
            return fit
    return _best(rule, coreset, settings, find_peaks)


def _best(rule: Rule, coreset: Samples, settings: FitSettings, find_peaks: PeakFinder) -> Fit:
    plain, c = fit_centers(rule, coreset, settings), settings.n_classes
    cells, density = _cells(coreset)
    if few_distinct(cells.x, c).shape[1] < c:
        return plain
    fits, rough = [plain], replace(settings, tol=50 * settings.tol)
    for power in _POWERS:
        fits.append(fit_centers(rule, Samples(cells.x, cells.w * density ** (power - 1)), rough))
    scores = {fit: _likelihood(cells, fit.centers) for fit in fits}
    scores[plain] += _MARGIN * min(len(cells.x), 3)
    gray = len(coreset.x) == 1
    if not gray and scores[plain] == max(scores.values()):  # One axis cannot overrule several.
        return plain
    bulk = without_far(coreset, OUTLIERS, c)
    peaks = find_peaks(bulk)
    kept = {fit: _kept_apart(peaks, fit.centers) for fit in fits}
    fit, *others = sorted(fits, key=lambda fit: (kept[fit], scores[fit]), reverse=True)
    if has_edge_class(cells, fit.centers):  # The likelihood prefers that to a very small class.
        equals = (other for other in others if kept[other] == kept[fit])
        fit = next((other for other in equals if each_on_a_peak(cells, other.centers)), fit)
    if gray and kept[fit] < min(len(peaks), c) and not isinstance(settings.init, np.ndarray):
        start = spread_out(bulk, peaks[:c], c, np.random.default_rng(settings.random_state))
        return fit_centers(rule, bulk, replace(settings, init=start))
    # Flattening pushes the centers towards the tails, so bring them back to their classes' means.
    return fit if fit is plain else _at_class_means(coreset, fit)


def _kept_apart(peaks: np.ndarray, centers: np.ndarray) -> int:
    return len(set(((peaks[:, None] - centers) ** 2).sum(axis=2).argmin(axis=1)))


def without_far(samples: Samples, share: float, n_classes: int) -> Samples:
    """Leave out at most this share, where it lies beyond the others by their whole range."""
    few = samples.thinned(4096) if len(samples.x) > 1 else samples
    low, high = few.quantiles([share, 1 - share])[..., None]
    span = (high - low).max()
    near = ((samples.x >= low - span) & (samples.x <= high + span)).all(axis=0)
    return samples.narrowed(near, n_classes)


def _clearly_apart(samples: Samples, centers: np.ndarray) -> bool:
    """No two classes are halves of one."""
    spreads = class_spreads(samples, centers)
    apart = np.linalg.norm(centers[:, None] - centers, axis=2)
    close = apart <= _APART * np.minimum.outer(spreads, spreads)
    return bool(spreads.min() > 0 and close.sum() == len(centers))


def _cells(coreset: Samples) -> tuple[Samples, np.ndarray]:
    """The coreset's weighted means on a grid over its main axes, and the density at each."""
    x, w = coreset.x.astype(np.float64), coreset.w
    along = along_main_axes(coreset, 3)
    along = along - along.min(axis=1, keepdims=True)
    # An odd stretch, so that evenly spaced values do not fall on the cells' edges.
    along *= (127.37, 47.37, 23.37)[len(along) - 1] / along.max()
    cell = np.ravel_multi_index(tuple(along.astype(np.intp)), (128,) * len(along))
    cell = np.unique(cell, return_inverse=True)[1]
    density = np.bincount(cell, w)
    if len(x) > 3:  # a cell would mix classes that differ along the other axes
        return coreset, density[cell] / density.max()
    means = np.stack([np.bincount(cell, w * feature) for feature in x]) / density
    return Samples(means, density), density / density.max()


def _classes(samples: Samples, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """With each sample in its nearest class: shares, variances, and distances to the means."""
    x, w, c = samples.x, samples.w / samples.w.sum(), len(centers)
    nearest = Rule().assign(samples, centers)[0] - 1
    shares = np.bincount(nearest, w, c) + 1e-30
    means = np.stack([np.bincount(nearest, w * feature, c) for feature in x], axis=1)
    squared = squared_distances(samples, means / shares[:, None]).astype(np.float64)
    variances = np.bincount(nearest, w * squared[nearest, np.arange(len(w))], c) / shares
    return shares[:, None], variances[:, None] / len(x), squared


def _likelihood(samples: Samples, centers: np.ndarray) -> float:
    shares, variances, squared = _classes(samples, centers)
    # A floor keeps a class of one saturated value from being infinitely likely.
    variances = variances + 0.1 * (shares * variances).sum() + 1e-12
    log = np.log(shares) - squared / (2 * variances) - len(samples.x) / 2 * np.log(variances)
    top = log.max(axis=0)
    return float(np.average(top + np.log(np.exp(log - top).sum(axis=0)), weights=samples.w))


def _at_class_means(samples: Samples, fit: Fit) -> Fit:
    for _ in range(3):
        fit = replace(fit, centers=_mixture_means(samples, fit.centers))
    return fit


def _mixture_means(samples: Samples, centers: np.ndarray) -> np.ndarray:
    """One step of a Gaussian mixture with a shared variance, in which no class drags another."""
    shares, variances, squared = _classes(samples, centers)
    log = np.log(shares) - squared / (2 * (shares * variances).sum() + 1e-12)
    posterior = np.exp(log - log.max(axis=0))
    posterior *= samples.w / posterior.sum(axis=0)
    mass = posterior.sum(axis=1, keepdims=True)
    return np.divide(posterior @ samples.x.T, mass, out=centers.copy(), where=mass > 0)
