"""Finds small classes.

FCM would rather split a large class than spend a center on a small one, and that answer has the
lower objective, so restarts do not help. Flattening the data's density evens out the sizes, and
a mixture likelihood, which knows about sizes, judges between the candidates.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fcmseg.clustering.fitting import Settings, fit_centers
from fcmseg.clustering.loop import Fit
from fcmseg.clustering.rule import Rule
from fcmseg.clustering.samples import Samples, few_distinct

_POWERS = (0.5, 0.25)  # of the density
_MARGIN = 0.02  # the log-likelihood, a sample and feature, by which plain FCM must be beaten


def fit_any_size(rule: Rule, sketch: Samples, settings: Settings) -> Fit:
    """Plain FCM, unless a fit with flattened weights explains the data clearly better."""
    fit = fit_centers(rule, sketch, settings)
    cells, density = _cells(sketch)
    if few_distinct(cells.x, settings.n_classes).shape[1] < settings.n_classes:
        return fit
    best = _likelihood(cells, fit.centers) + _MARGIN * min(len(cells.x), 3)
    winner = None
    for power in _POWERS:
        flattened = Samples(cells.x, cells.w * density ** (power - 1))
        candidate = fit_centers(rule, flattened, replace(settings, tol=50 * settings.tol))
        if (score := _likelihood(cells, candidate.centers)) > best:
            winner, best = candidate, score
    if winner is None:
        return fit
    # Flattening pushes the centers towards the tails, so bring them back to their classes' means.
    centers = winner.centers
    for _ in range(3):
        centers = _mixture_means(sketch, centers)
    return replace(winner, centers=centers)


def _cells(sketch: Samples) -> tuple[Samples, np.ndarray]:
    """The sketch's weighted means on a grid over its main axes, and the density at each."""
    x, w = sketch.x.astype(np.float64), sketch.w
    along = x
    if len(x) > 3:
        along = np.linalg.eigh(np.cov(x, aweights=w, ddof=0))[1][:, -3:].T @ x
    along = along - along.min(axis=1, keepdims=True)
    # An odd stretch, so that evenly spaced values do not fall on the cells' edges.
    along *= (127.37, 47.37, 23.37)[len(along) - 1] / along.max()
    cell = np.ravel_multi_index(tuple(along.astype(np.intp)), (128,) * len(along))
    cell = np.unique(cell, return_inverse=True)[1]
    density = np.bincount(cell, w)
    if len(x) > 3:  # a cell would mix classes that differ along the other axes
        return sketch, density[cell] / density.max()
    means = np.stack([np.bincount(cell, w * feature) for feature in x]) / density
    return Samples(means, density), density / density.max()


def _classes(samples: Samples, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """With each sample in its nearest class: shares, variances, and distances to the means."""
    x, w, c = samples.x, samples.w / samples.w.sum(), len(centers)
    nearest = Rule().assign(samples, centers)[0] - 1
    shares = np.bincount(nearest, w, c) + 1e-30
    means = np.stack([np.bincount(nearest, w * feature, c) for feature in x], axis=1)
    squared = np.stack([((x.T - mean) ** 2).sum(axis=1) for mean in means / shares[:, None]])
    variances = np.bincount(nearest, w * squared[nearest, np.arange(len(w))], c) / shares
    return shares[:, None], variances[:, None] / len(x), squared


def _likelihood(samples: Samples, centers: np.ndarray) -> float:
    shares, variances, squared = _classes(samples, centers)
    # A floor keeps a class of one saturated value from being infinitely likely.
    variances = variances + 0.1 * (shares * variances).sum() + 1e-12
    log = np.log(shares) - squared / (2 * variances) - len(samples.x) / 2 * np.log(variances)
    top = log.max(axis=0)
    return float(np.average(top + np.log(np.exp(log - top).sum(axis=0)), weights=samples.w))


def _mixture_means(samples: Samples, centers: np.ndarray) -> np.ndarray:
    """One step of a Gaussian mixture with a shared variance, in which no class drags another."""
    shares, variances, squared = _classes(samples, centers)
    log = np.log(shares) - squared / (2 * (shares * variances).sum() + 1e-12)
    posterior = np.exp(log - log.max(axis=0))
    posterior *= samples.w / posterior.sum(axis=0)
    mass = posterior.sum(axis=1, keepdims=True)
    return np.divide(posterior @ samples.x.T, mass, out=centers.copy(), where=mass > 0)
