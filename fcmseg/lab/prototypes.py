"""Prototypes and a metric from samples whose class is known.

This is mixture discriminant analysis (Hastie and Tibshirani 1996) with a shrunk covariance. Each
class gets as many prototypes as it needs to stand apart from the others.
"""

from typing import NamedTuple

import numpy as np

from fcmseg.cluster.fitting import FitSettings, fit_centers
from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples

# These were chosen on half of the images of scripts/markers_accuracy.py.
_MOST_PROTOTYPES = 6  # for one class
_OVERLAP = 0.3  # A class is split while its variance is above this share of the squared gap.
_STRAY = 0.04  # It is also split if this share of its marks lie beyond the gap: a rare look.
_UNMARKED = 0.5  # the weight of the unmarked samples in the covariance
_SHRINKAGE = 0.02  # of the total variance, added to that of each feature
_SHARPNESS, _LEAST_RELEVANCE = 1.5, 0.01  # the power and the floor of the features' weights
_TINY = 1e-9  # a variance that stands in for 0; the features are near unit scale


class Prototypes(NamedTuple):
    """`centers` (k, r) in the space of `projection` (r, features), and each one's class from 0."""

    projection: np.ndarray
    centers: np.ndarray
    classes: np.ndarray

    def classify(self, samples: np.ndarray) -> np.ndarray:
        """Return the class of each row's nearest prototype."""
        return self.nearest(self.projection @ samples.T)[0]

    def nearest(self, projected: np.ndarray) -> tuple[np.ndarray, float]:
        """Do the same for projected columns, and also return their mean squared distance."""
        own = Rule().assign(Samples(projected), self.centers)[0].astype(np.intp) - 1
        misses = projected - self.centers.T.take(own, axis=1)
        return self.classes.take(own), float(np.vdot(misses, misses)) / len(own)


def learn_prototypes(marked: np.ndarray, classes: np.ndarray, unmarked: np.ndarray) -> Prototypes:
    """Find prototypes for the rows of `marked`, whose `classes` all occur, from 0 upward.

    The `unmarked` rows show in which directions the data vary within a class, which a few marks
    cannot. Every class weighs the same, however many marks it has.
    """
    weights = 1 / np.bincount(classes)[classes] / (classes.max() + 1)
    marked = marked.astype(np.float64)
    numbers = np.arange(classes.max() + 1)
    means = np.array([marked[classes == number].mean(axis=0) for number in numbers])
    relevance = _relevance(marked, weights, means, numbers, classes)
    centers, owners, assigned = _split_classes(marked * relevance, classes)
    if len(centers) > len(means):  # The means miss what sets a class of several looks apart.
        relevance = _relevance(marked, weights, centers / relevance, owners, assigned)
        centers, owners, assigned = _split_classes(marked * relevance, classes)
    marked, unmarked = marked * relevance, unmarked * relevance
    own, others = marked - centers[assigned], unmarked - centers[_nearest(unmarked, centers)]
    scatter = (own.T * weights) @ own + _UNMARKED * others.T @ others / len(others)
    scatter += (_SHRINKAGE * np.trace(scatter) + _TINY) * np.eye(len(scatter))
    whitening = np.linalg.inv(np.linalg.cholesky(scatter))
    white = centers @ whitening.T
    # Only the directions in which the prototypes differ decide which of them is the nearest.
    axes = np.linalg.svd(white - white.mean(axis=0), full_matrices=False)[2][: len(white) - 1]
    return Prototypes(axes @ whitening * relevance, white @ axes.T, owners)


def _nearest(samples: np.ndarray, centers: np.ndarray) -> np.ndarray:
    return (np.square(centers).sum(axis=1) - 2 * samples @ centers.T).argmin(axis=1)


def _split_classes(
    samples: np.ndarray, classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the prototypes, the class of each, and the prototype of each sample.

    The class that overlaps the others most gets one more prototype, until none overlaps much.
    """
    groups = [samples[classes == number] for number in range(classes.max() + 1)]
    centers = [group.mean(axis=0, keepdims=True) for group in groups]
    while True:
        overlaps = [
            _overlap(group, centers[i], np.vstack(centers[:i] + centers[i + 1 :]))
            for i, group in enumerate(groups)
        ]
        worst = int(np.argmax(overlaps))
        if overlaps[worst] < _OVERLAP or sum(map(len, centers)) == 255:  # Labels are 8 bits.
            break
        rows = Samples(np.ascontiguousarray(groups[worst].T, np.float32))
        settings = FitSettings(len(centers[worst]) + 1, max_iter=20, tol=0.01)
        centers[worst] = fit_centers(Rule(1.125), rows, settings).centers
    owners = np.repeat(np.arange(len(groups)), [len(own) for own in centers])
    assigned = np.empty(len(samples), np.intp)
    for i, group in enumerate(groups):
        assigned[classes == i] = np.searchsorted(owners, i) + _nearest(group, centers[i])
    return np.vstack(centers), owners, assigned


def _overlap(group: np.ndarray, centers: np.ndarray, rivals: np.ndarray) -> float:
    """Compare the samples' distance to their prototypes with those prototypes' to a rival."""
    own = _nearest(group, centers)
    spreads = np.square(group - centers[own]).sum(axis=1)
    if len(centers) == _MOST_PROTOTYPES or spreads.max() < _TINY:
        return 0.0
    gaps = np.square(centers[:, None] - rivals).sum(axis=2).min(axis=1)
    ratios = spreads / (gaps[own] + _TINY)
    return float(max(ratios.mean(), _OVERLAP * np.quantile(ratios, 1 - _STRAY)))


def _relevance(
    samples: np.ndarray,
    weights: np.ndarray,
    centers: np.ndarray,
    owners: np.ndarray,
    assigned: np.ndarray,
) -> np.ndarray:
    """Weigh each feature by the share of its variance that lies between rival prototypes."""
    within = weights @ np.square(samples - centers[assigned])
    between = np.square(centers[:, None] - centers) / 4
    masses = np.bincount(assigned, weights, len(centers))
    pairs = np.outer(masses, masses) * (owners[:, None] != owners)
    explained = np.einsum("ij,ijf->f", pairs, between / (between + within + _TINY))
    return (explained / max(explained.max(), _TINY)) ** _SHARPNESS + _LEAST_RELEVANCE
