"""The smooth gain of an MR scan: value = field x tissue value + noise."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.polynomial.legendre import legvander

from fcmseg.brain.partial_volume import flattest
from fcmseg.cluster.fitting import FitSettings, fit_centers
from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples, few_distinct
from fcmseg.core.images import MaskedImage, exclude, to_planes, values_at
from fcmseg.core.steps import Step
from fcmseg.preprocess.smoothing import light_blur

_DEGREES = (1, 1, 2, 2, 2, 3, 3, 3, 3)  # one a round: a stiff field first sorts out the tissues
_TOP_DEGREE = 5
_N_VOXELS = 2**16
# Brain tissue varies smoothly by itself, by about 3% (root mean square) in the ICBM152 average
# of corrected scans. A field of that size cannot be told from anatomy.
_ANATOMY = 0.036


@dataclass(frozen=True)
class CorrectBias(Step):
    """Divide by the bias field, if `with_field`, and by a gain that makes scans comparable."""

    stage = "normalize"

    with_field: bool
    n_tissues: int

    def apply(self, image: MaskedImage, measured: None) -> MaskedImage:
        at = image.sample(_N_VOXELS)
        if not len(at[0]) or image.color:
            return image
        level = _level(image.data[at])
        planes = exclude(to_planes(image.data, 0.0, level), image.mask)
        field, notes = np.ones_like(planes), image.notes
        if self.with_field and np.quantile(values_at(planes, at), 0.01) < -0.2:
            notes += ("fitted no bias field, since many values are negative",)
        elif self.with_field:
            field = self._field(planes, image, at)
        if image.mask is not None:
            np.copyto(field, 1, where=~image.mask)
            np.copyto(planes, 0, where=~image.mask)
        planes /= field
        gain = _level(values_at(planes, at).T)
        wide = np.float32 if 1e-30 < level.min() <= level.max() < 1e30 else np.float64
        corrected = planes * level.astype(wide)[:, None, None, None]
        planes /= gain.astype(np.float32)[:, None, None, None]
        one = slice(None) if len(planes) > 1 else 0
        return replace(
            image,
            data=np.moveaxis(planes, 0, -1),
            gain=level * gain,
            notes=notes,
            maps={"bias_field": field[one], "corrected": corrected[one]},
        )

    def _field(
        self, planes: np.ndarray, image: MaskedImage, at: tuple[np.ndarray, ...]
    ) -> np.ndarray:
        smooth = light_blur(planes, image.spacing)
        values = values_at(smooth, at)
        usable = flattest(smooth, at) & ((values > 0.02) & (values < 10)).all(axis=0)
        n_tissues = self.n_tissues
        values = values[:, usable]
        if usable.sum() < 200 or few_distinct(values, n_tissues).shape[1] < n_tissues:
            return np.ones_like(planes)
        return estimate_field(values, tuple(axis[usable] for axis in at), image.shape, n_tissues)


def _level(values: np.ndarray) -> np.ndarray:
    """A bright, well-filled part of each channel's histogram, such as white matter in T1."""
    magnitudes = np.abs(values.astype(np.float64))
    level = np.quantile(magnitudes, np.linspace(0.8, 0.95, 16), axis=0).mean(axis=0)
    return np.where(level > 0, level, magnitudes.max(axis=0) + (magnitudes.max(axis=0) == 0))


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
