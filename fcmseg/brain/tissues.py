"""Holds three classes to what is known of a brain, whatever its contrast.

Gray matter lies between the other two tissues, and fills a quarter to three quarters of it.
"""

from __future__ import annotations

import numpy as np

from fcmseg.cluster.fitting import FitSettings, class_spreads, fit_centers
from fcmseg.cluster.loop import Fit
from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples
from fcmseg.cluster.small_classes import OUTLIERS, PeakFinder, fit_any_size, without_far

_RARE = 0.06  # of the voxels
_LEAST_CSF = 0.005


def fit_tissues(
    rule: Rule,
    coreset: Samples,
    settings: FitSettings,
    find_peaks: PeakFinder,
    zero: np.ndarray | None,
) -> Fit:
    """`fit_any_size`, but vessels, fat, holes and mixed voxels take no tissue's center.

    `zero` (1, features) is where a voxel of value 0 lies.
    """
    bulk = without_far(coreset, OUTLIERS, 3)
    if zero is not None and zero[0, 0] < bulk.x[0].min():  # holes in a mask, and not dark CSF
        coreset = coreset.narrowed(np.abs(coreset.x.T - zero).max(axis=1) >= 1e-3, 3)
    fit = fit_any_size(rule, coreset, settings, find_peaks)
    centers, labels, shares = _classes(coreset, fit)
    second, first = np.argsort(shares)[1:]
    gap = np.sqrt(np.mean((centers[first] - centers[second]) ** 2))
    if class_spreads(coreset, centers)[first] < 0.1 * gap:  # as sharp as only a phantom is
        return fit
    if shares[2] < _RARE and not (len(find_peaks(bulk)) > 1 and _is_t2(coreset, centers, shares)):
        bulk = coreset = coreset.narrowed(labels != 2, 3)
        fit = fit_any_size(rule, coreset, settings, find_peaks)
        shares = _classes(coreset, fit)[2]
    return fit if 0.25 < shares[1] < 0.75 else fit_centers(rule, bulk, settings)


def _classes(samples: Samples, fit: Fit) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The centers from dark to bright, the samples' classes from 0, and the classes' shares."""
    centers = fit.centers[fit.centers[:, 0].argsort()]
    labels = Rule().assign(samples, centers)[0] - 1
    return centers, labels, np.bincount(labels, samples.w, 3) / samples.w.sum()


def _is_t2(coreset: Samples, centers: np.ndarray, shares: np.ndarray) -> bool:
    """There a rare bright class is CSF, and nothing lies far below the darkest one."""
    below = coreset.x[0] < 2 * centers[0, 0] - centers[1, 0]
    return bool(shares[1] < 0.75 and np.average(below, weights=coreset.w) < _LEAST_CSF)
