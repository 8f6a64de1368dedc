"""The bias field of a brain scan, fitted with the atlas's help.

This is the expectation-maximization of Van Leemput et al. (IEEE TMI 18(10), 1999), with two
changes. Tissues have heavy tails, so that vessels and lesions do not count. And each tissue's own
smooth variation is fitted beside the field, so that it is not taken for one.
"""

from __future__ import annotations

import numpy as np

from fcmseg.brain.atlas import CSF, GM, WM
from fcmseg.brain.polynomials import Polynomials
from fcmseg.brain.registration import Priors
from fcmseg.brain.tissues import rough_levels
from fcmseg.core.images import Indices

_DEGREES = (1, 2, 3, 4, 4, 4, 4, 4)  # one a round: a stiff field first sorts out the tissues
# The penalty on curved terms, and the size of field (root mean square) at which it is halved.
# On scans that were corrected already, this gains 0.002 of Dice over no penalty.
_RIDGE, _STRONG = 3e-3, 0.05


def atlas_field(
    values: np.ndarray, priors: Priors, at: Indices, shape: tuple[int, ...]
) -> np.ndarray:
    """Return one channel's field, from its positive `values` at voxels `at` of flat tissue."""
    polynomials = Polynomials(shape, at, max(_DEGREES))
    basis, degrees = polynomials.basis, polynomials.degrees
    # Tissue is darker or brighter where it is thin, in the cerebellum, and near the surface.
    near_surface = np.exp(-priors.depth.clip(0) / 6)
    anatomy = np.c_[basis[:, 0], *priors.tissues[[CSF, WM]], priors.cerebellum, near_surface]
    terms = np.c_[anatomy, basis[:, 1:]].astype(np.float32)
    levels = rough_levels(values, priors)[:, None]
    spreads = np.full((3, 1), np.median(np.abs(values - np.median(values))) + 1e-6)
    field = np.zeros(len(degrees))
    for degree in _DEGREES:
        corrected = values * np.exp(-basis @ field)
        closeness = 1 / (1 + ((corrected - levels) / spreads) ** 2 / 4)  # Student's t, 4 degrees
        weights = (priors.tissues + 0.02) * closeness**2.5 / spreads
        weights *= closeness / weights.sum(axis=0)
        levels = np.average(np.tile(corrected, (3, 1)), 1, weights, keepdims=True)
        spreads = (
            np.sqrt(1.25 * np.average((corrected - levels) ** 2, 1, weights, keepdims=True)) + 1e-4
        )
        size = (basis[:, degrees > 1] @ field[degrees > 1]).std()
        used = slice(1, (degrees <= degree).sum())
        ridge = _RIDGE / (1 + (size / _STRONG) ** 4) * (degrees[used] - 1) ** 2
        precisions = (weights * (levels / spreads) ** 2)[[GM, WM]]
        normal, right = _equations(
            terms[:, : anatomy.shape[1] + len(ridge)],
            anatomy.shape[1],
            np.log(corrected),
            precisions,
        )
        field[used] += np.linalg.solve(normal + np.diag(ridge + 1e-7), right - ridge * field[used])
    return polynomials.gain(field, 2)  # The ridge keeps it tame beyond the cortex.


def _equations(
    terms: np.ndarray, n_own: int, target: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the normal equations of the terms that the tissues share.

    Each row of `weights` is a tissue, which fits the first `n_own` terms by itself.
    """
    columns = np.c_[terms, target.astype(np.float32)]
    shared = np.zeros(())
    for row in (weights / weights.sum()).astype(np.float32):
        moments = ((columns.T * row) @ columns).astype(np.float64)
        own, mixed = moments[:n_own, :n_own] + 1e-6 * np.eye(n_own), moments[:n_own, n_own:]
        shared = shared + moments[n_own:, n_own:] - mixed.T @ np.linalg.solve(own, mixed)
    return shared[:-1, :-1], shared[:-1, -1]
