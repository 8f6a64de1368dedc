"""The bias field of an MR scan that has no atlas: a slice, or any part of the body."""

from __future__ import annotations

import numpy as np

from fcmseg.brain.polynomials import Polynomials
from fcmseg.cluster.fitting import FitSettings, fit_centers
from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples
from fcmseg.core.images import Indices

_DEGREES = (1, 1, 2, 2, 2, 3, 3, 3, 3)  # one a round: a stiff field first sorts out the tissues
# Brain tissue varies smoothly by itself, by about 3% (root mean square) in the ICBM152 average
# of corrected scans. A field of that size cannot be told from anatomy.
_ANATOMY = 0.036


def plain_field(
    values: np.ndarray, at: Indices, shape: tuple[int, ...], n_tissues: int, weak_fields: bool
) -> np.ndarray:
    """Return the field (channels, *shape), from positive `values` (channels, n) of flat tissue.

    Each round classifies the corrected values, then fits Legendre polynomials to the log of each
    value over its tissue's. Without `weak_fields`, a field as small as anatomy's is dropped.
    """
    polynomials = Polynomials(shape, at, 5)
    basis, degrees = polynomials.basis, polynomials.degrees
    logs, fields = np.log(values), np.zeros((len(values), len(degrees)))
    settings = FitSettings(n_tissues, tol=1e-2, n_init=2)
    for degree in (*_DEGREES, 4, 4):
        # Finer terms absorb anatomy, which pays only under a strong field.
        if degree > 3 and (fields @ basis.T).std(axis=1).max() < 2.5 * _ANATOMY:
            break
        corrected = Samples(np.exp(logs - fields @ basis.T))
        centers = fit_centers(Rule(), corrected, settings).centers
        settings = FitSettings(n_tissues, centers, tol=1e-2)
        labels, memberships = Rule().assign(corrected, centers)
        tissue = centers[labels - 1].T
        residuals = np.log(corrected.x / tissue)
        weights = _robust(residuals * tissue) * (tissue * memberships.max(axis=0)) ** 2
        terms = basis[:, : (degrees <= degree).sum()]
        for field, residual, w in zip(fields, residuals, weights, strict=True):
            step = _solve(terms, labels, residual, w)
            field[: len(step)] += step
            residual -= terms @ step
    for field, residual, w in zip(fields, residuals, weights, strict=True):
        anatomy = _anatomy(basis, labels, residual, w)
        if weak_fields:  # Anatomy makes no ramp, so only the curved part is in doubt.
            curved = degrees > 1
            size = (basis[:, curved] @ field[curved]).std()
            field[curved] *= size**4 / (size**4 + anatomy**4)
        else:
            field *= np.clip(3 * ((basis @ field).std() / anatomy - 1), 0, 1)
    return np.stack([polynomials.gain(field, 1.1) for field in fields])


def _robust(errors: np.ndarray) -> np.ndarray:
    typical = np.median(np.abs(errors), axis=1, keepdims=True)
    return 1 / (1 + (errors / (3 * typical + 1e-6)) ** 2) ** 2


def _solve(terms: np.ndarray, labels: np.ndarray, target: np.ndarray, w: np.ndarray) -> np.ndarray:
    """Weighted least squares, with a free level for each tissue in place of the constant."""
    design = np.hstack([terms[:, 1:], labels[:, None] == np.unique(labels)])
    weighted = design.T * (w / w.sum())
    solution = np.linalg.solve(weighted @ design + 1e-6 * np.eye(len(weighted)), weighted @ target)
    return np.r_[0, solution[: terms.shape[1] - 1]]


def _anatomy(basis: np.ndarray, labels: np.ndarray, residuals: np.ndarray, w: np.ndarray) -> float:
    """Return the size of field that anatomy could mimic. It is small where tissues are uniform."""
    own = []
    for label in np.argsort(np.bincount(labels, w))[-2:]:
        if (there := labels == label).sum() > 5 * basis.shape[1]:
            terms = basis[there]
            own.append((terms @ _solve(terms, labels[there], residuals[there], w[there])).std())
    return float(min(3 * max(own, default=np.inf) + 0.002, _ANATOMY))
