"""Fits a bias field as Legendre polynomials, with the atlas's help or without it."""

from itertools import product

import numpy as np
from numpy.polynomial.legendre import legvander

from fcmseg.brain.atlas import CSF, GM, WM
from fcmseg.brain.registration import Priors
from fcmseg.brain.tissues import rough_levels
from fcmseg.cluster.fitting import FitSettings, fit_centers
from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples
from fcmseg.core.images import Indices
from fcmseg.runtime.slabs import slabs_of
from fcmseg.runtime.threads import parallel_map

# The penalty on curved terms, and the size of field (root mean square) at which it is halved.
# On scans that were corrected already, this gains 0.002 of Dice over no penalty.
_RIDGE, _STRONG = 3e-3, 0.05
# Brain tissue varies smoothly by itself, by about 3% (root mean square) in the ICBM152 average
# of corrected scans. A field of that size cannot be told from anatomy.
_ANATOMY = 0.036


def atlas_field(
    values: np.ndarray, priors: Priors, at: Indices, shape: tuple[int, ...]
) -> np.ndarray:
    """Return one channel's field, from its positive `values` at voxels `at` of flat tissue.

    This is the expectation-maximization of Van Leemput et al. (IEEE TMI 18(10), 1999), with two
    changes. Tissues have heavy tails, so that vessels and lesions do not count. And each tissue's
    own smooth variation is fitted beside the field, so that it is not taken for one.
    """
    polynomials = Polynomials(shape, at, 4)
    basis, degrees = polynomials.basis, polynomials.degrees
    # Tissue is darker or brighter where it is thin, in the cerebellum, and near the surface.
    near_surface = np.exp(-priors.depth.clip(0) / 6)
    anatomy = np.c_[basis[:, 0], *priors.tissues[[CSF, WM]], priors.cerebellum, near_surface]
    terms = np.vstack([anatomy.T, basis.T[1:]], dtype=np.float32)
    levels = rough_levels(values, priors)[:, None]
    spreads = np.full((3, 1), np.median(np.abs(values - np.median(values))) + 1e-6)
    field = np.zeros(len(degrees))
    for degree in (1, 2, 3, 4, 4, 4, 4, 4):  # A stiff field first sorts out the tissues.
        corrected = values * np.exp(basis @ -field)
        closeness = 1 / (1 + ((corrected - levels) / spreads) ** 2 / 4)  # Student's t, 4 degrees
        weights = (priors.tissues + 0.02) * closeness**2.5 / spreads
        weights *= closeness / weights.sum(axis=0)
        levels = np.average(np.tile(corrected, (3, 1)), 1, weights, keepdims=True)
        spreads = (
            np.sqrt(1.25 * np.average((corrected - levels) ** 2, 1, weights, keepdims=True)) + 1e-4
        )
        size = (basis @ (field * (degrees > 1))).std()
        used = slice(1, (degrees <= degree).sum())
        ridge = _RIDGE / (1 + (size / _STRONG) ** 4) * (degrees[used] - 1) ** 2
        precisions = (weights * (levels / spreads) ** 2)[[GM, WM]]
        normal, right = _equations(
            terms[: anatomy.shape[1] + len(ridge)],
            anatomy.shape[1],
            np.log(corrected),
            precisions,
        )
        field[used] += np.linalg.solve(normal + np.diag(ridge + 1e-7), right - ridge * field[used])
    return polynomials.gain(field, 2)  # The ridge keeps it tame beyond the cortex.


def _equations(
    terms: np.ndarray, n_own: int, target: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the normal equations of those `terms` (k, n) that the tissues share.

    Each row of `weights` is a tissue, which fits the first `n_own` terms by itself.
    """
    rows, shared = np.vstack([terms, target], dtype=np.float32), np.zeros(())

    def moments_under(root: np.ndarray) -> np.ndarray:
        weighted = rows * root
        return np.asarray(weighted @ weighted.T, np.float64)

    for moments in parallel_map(moments_under, np.sqrt(weights / weights.sum(), dtype=np.float32)):
        own, mixed = moments[:n_own, :n_own] + 1e-6 * np.eye(n_own), moments[:n_own, n_own:]
        shared = shared + moments[n_own:, n_own:] - mixed.T @ np.linalg.solve(own, mixed)
    return shared[:-1, :-1], shared[:-1, -1]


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
    for degree in (1, 1, 2, 2, 2, 3, 3, 3, 3, 4, 4):  # A stiff field first sorts out the tissues.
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


class Polynomials:
    """The terms up to a total `degree`, lowest first, on an image of this (Z, Y, X) `shape`.

    Attributes
    ----------
    basis : ndarray of shape (n, terms)
        Their values at the voxels `at`.
    degrees : ndarray of shape (terms,)
        The total degree of each.
    """

    def __init__(self, shape: tuple[int, ...], at: Indices, degree: int) -> None:
        self._tables = [legvander(np.linspace(-1, 1, size), degree) for size in shape]
        ranges = (range(1 + min(degree, size // 6)) for size in shape)  # A thin axis gets fewer.
        self._powers = np.array(sorted((p for p in product(*ranges) if sum(p) <= degree), key=sum))
        z, y, x = (self._tables[axis][:, self._powers[:, axis]][at[axis]] for axis in range(3))
        self.basis, self.degrees = z * y * x, self._powers.sum(axis=1)

    def gain(self, weights: np.ndarray, reach: float) -> np.ndarray:
        """Return exp of the weighted sum at every voxel, with a geometric mean of 1 over `at`.

        A polynomial runs wild away from its data, so it is clipped at `reach` times that range.
        """
        seen = self.basis @ weights
        log = np.zeros([table.shape[1] for table in self._tables], np.float32)
        log[tuple(self._powers.T)] = weights
        log[0, 0, 0] -= seen.mean()
        for table in self._tables:
            log = np.tensordot(log, table.astype(np.float32), (0, 1))
        seen -= seen.mean()
        low, high = reach * float(seen.min()), reach * float(seen.max())
        parallel_map(lambda at: np.exp(log[at].clip(low, high), out=log[at]), slabs_of(log))
        return log
