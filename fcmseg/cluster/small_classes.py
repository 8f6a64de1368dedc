"""Finds small classes.

FCM would rather split a large class than spend a center on a small one, and that answer has the
lower objective, so restarts do not help. Flattening the data's density evens out the sizes, and
a mixture likelihood, which knows about sizes, judges between the candidates.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fcmseg.cluster.candidates import OUTLIERS, density_cells, mixture_means, without_far
from fcmseg.cluster.fitting import FitSettings, class_spreads, fit_centers, spread_out
from fcmseg.cluster.loop import Fit
from fcmseg.cluster.peaks import each_on_a_peak, has_edge_class
from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples, few_distinct, squared_distances

PeakFinder = Callable[[Samples], np.ndarray]

_POWERS = (0.5, 0.25)  # of the density
_MARGIN = 0.02  # the log-likelihood, a sample and feature, by which plain FCM must be beaten
_SPECKS = 0.0005  # of the pixels; so few get a class only if the others have no use for it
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
    cells, density = density_cells(coreset)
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
    return fit if fit is plain else replace(fit, centers=mixture_means(coreset, fit.centers))


def _kept_apart(peaks: np.ndarray, centers: np.ndarray) -> int:
    return len(set(((peaks[:, None] - centers) ** 2).sum(axis=2).argmin(axis=1)))


def _clearly_apart(samples: Samples, centers: np.ndarray) -> bool:
    """No two classes are halves of one."""
    spreads = class_spreads(samples, centers)
    apart = np.linalg.norm(centers[:, None] - centers, axis=2)
    close = apart <= _APART * np.minimum.outer(spreads, spreads)
    return bool(spreads.min() > 0 and close.sum() == len(centers))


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
