"""The smooth gain of an MR scan: value = field x tissue value + noise."""

from __future__ import annotations

from itertools import product

import numpy as np
from numpy.polynomial.legendre import legvander

from fcmseg.cluster.fitting import FitSettings, fit_centers
from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples

_DEGREES = (1, 1, 2, 2, 2, 3, 3, 3, 3)  # one a round: a stiff field first sorts out the tissues
_TOP_DEGREE = 5
# Brain tissue varies smoothly by itself, by about 3% (root mean square) in the ICBM152 average
# of corrected scans. A field of that size cannot be told from anatomy.
_ANATOMY = 0.036


def estimate_field(
    values: np.ndarray, at: tuple[np.ndarray, ...], shape: tuple[int, ...], n_tissues: int
) -> np.ndarray:
    """The field (channels, *shape), from positive `values` (channels, n) of flat tissue `at`.

    Each round classifies the corrected values, then fits Legendre polynomials to the log of each
    value over its tissue's.
    """
    tables = [legvander(np.linspace(-1, 1, size), _TOP_DEGREE) for size in shape]
    ranges = (range(1 + min(_TOP_DEGREE, size // 6)) for size in shape)
    powers = np.array(sorted((p for p in product(*ranges) if sum(p) <= _TOP_DEGREE), key=sum))
    basis = np.prod([tables[a][at[a]][:, powers[:, a]] for a in range(3)], axis=0)
    logs, fields = np.log(values), np.zeros((len(values), len(powers)))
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
        terms = basis[:, : (powers.sum(axis=1) <= degree).sum()]
        for field, residual, w in zip(fields, residuals, weights, strict=True):
            step = _solve(terms, labels, residual, w)
            field[: len(step)] += step
            residual -= terms @ step
    for field, residual, w in zip(fields, residuals, weights, strict=True):
        field *= _credibility((basis @ field).std(), basis, labels, residual, w)
    return np.stack([_render(field, powers, tables, basis) for field in fields])


def _robust(errors: np.ndarray) -> np.ndarray:
    typical = np.median(np.abs(errors), axis=1, keepdims=True)
    return 1 / (1 + (errors / (3 * typical + 1e-6)) ** 2) ** 2


def _solve(terms: np.ndarray, labels: np.ndarray, target: np.ndarray, w: np.ndarray) -> np.ndarray:
    """Weighted least squares, with a free level for each tissue in place of the constant."""
    design = np.hstack([terms[:, 1:], labels[:, None] == np.unique(labels)])
    weighted = design.T * (w / w.sum())
    solution = np.linalg.solve(weighted @ design + 1e-6 * np.eye(len(weighted)), weighted @ target)
    return np.r_[0, solution[: terms.shape[1] - 1]]


def _credibility(
    size: float, basis: np.ndarray, labels: np.ndarray, residuals: np.ndarray, w: np.ndarray
) -> float:
    """0 for a field that could be anatomy, up to 1 for one that is clearly larger.

    Where each tissue is uniform once it is corrected, as in a phantom, a weak field is believed.
    """
    own = []
    for label in np.argsort(np.bincount(labels, w))[-2:]:
        if (there := labels == label).sum() > 5 * basis.shape[1]:
            terms = basis[there]
            own.append((terms @ _solve(terms, labels[there], residuals[there], w[there])).std())
    anatomy = min(3 * max(own, default=np.inf) + 0.002, _ANATOMY)
    return float(np.clip(3 * (size / anatomy - 1), 0, 1))


def _render(
    field: np.ndarray, powers: np.ndarray, tables: list[np.ndarray], basis: np.ndarray
) -> np.ndarray:
    """The gain at every voxel. A polynomial runs wild away from its data, so it is clipped."""
    seen = basis @ field
    log = np.zeros((_TOP_DEGREE + 1,) * 3, np.float32)
    log[tuple(powers.T)] = field
    log[0, 0, 0] -= seen.mean()
    for table in tables:
        log = np.tensordot(log, table.astype(np.float32), (0, 1))
    seen -= seen.mean()
    return np.exp(np.clip(log, 1.1 * seen.min(), 1.1 * seen.max(), out=log), out=log)
