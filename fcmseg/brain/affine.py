"""Rigid and affine registration of a scan to a model of any contrast.

The model is a set of points, each with a few regressors. The similarity is the share of the
scan's variance at those points that a linear regression explains, so the contrast need not be
known. It is raised by the steps of Evangelidis and Psarakis (enhanced correlation coefficient,
IEEE TPAMI 30(10), 2008), from starts that an exhaustive search finds.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from fcmseg.brain.volume import Volume, transformed
from fcmseg.filters import as_stack
from fcmseg.runtime.threads import in_parallel, parallel_map

_UNIT = np.eye(4)
_PAIRS = ((1, 2), (2, 0), (0, 1))
# Small motions, as 4x4 matrices: three shifts, three rotations, three stretches, three shears.
_MOTIONS = np.array(
    [np.outer(_UNIT[i], _UNIT[3]) for i in range(3)]
    + [np.outer(_UNIT[j], _UNIT[i]) - np.outer(_UNIT[i], _UNIT[j]) for i, j in _PAIRS]
    + [np.outer(_UNIT[i], _UNIT[i]) for i in range(3)]
    + [np.outer(_UNIT[j], _UNIT[i]) + np.outer(_UNIT[i], _UNIT[j]) for i, j in _PAIRS]
)
_VALUE = np.eye(13)[-1]
_MAX_STEPS = 30
# The rows of `_moments`, after the 12 slopes.
_SCAN, _ONE, _REGRESSORS = 12, 13, slice(14, None)


@dataclass(frozen=True, eq=False)
class PointModel:
    """Points (3, n) in mm, and regressors (k, n) of which a scan is about a weighted sum."""

    points: np.ndarray
    regressors: np.ndarray

    def subset(self, count: int) -> PointModel:
        """Return at most `count` of the points, always the same ones."""
        keep = np.sort(np.random.default_rng(0).permutation(self.points.shape[1])[:count])
        return PointModel(self.points[:, keep], self.regressors[:, keep])


def regress(regressors: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the least-squares weights of regressors (k, n), which may be collinear."""
    regressors = regressors.astype(np.float64, copy=False)
    return np.linalg.lstsq(regressors @ regressors.T, regressors @ target, rcond=1e-10)[0]


def explained(regressors: np.ndarray, target: np.ndarray) -> float:
    """Return the share of the target's variance that a regression with a constant explains."""
    if len(target) <= 10 * len(regressors) or np.ptp(target) == 0:
        return 0.0
    regressors = np.vstack([regressors, np.ones(len(target))])
    return float((regress(regressors, target) @ regressors).var() / target.var())


def search_shifts(
    scan: Volume, model: PointModel, poses: Sequence[np.ndarray], places: np.ndarray
) -> list[tuple[float, np.ndarray]]:
    """Try each 4x4 pose with its origin at each of the voxels `places` (3, n) of the scan.

    Returns the best similarity and transform of each pose. Points that the scan does not cover
    explain nothing.
    """
    centered = model.regressors - model.regressors.mean(axis=1, keepdims=True)
    axes, sizes, _ = np.linalg.svd(centered.T, full_matrices=False)
    basis = axes[:, sizes > 1e-4 * sizes[0]].astype(np.float32)
    to_index = np.linalg.inv(scan.affine)[:3, :3]
    offsets = np.rint([to_index @ transformed(pose, model.points) for pose in poses]).astype(int)
    margin = np.abs(offsets).max()
    padded = np.pad(scan.values, margin, constant_values=np.nan)
    strides = np.array(padded.strides) // padded.itemsize

    def search(index: int) -> tuple[float, np.ndarray]:
        values = padded.take((strides @ (places + margin))[:, None] + strides @ offsets[index])
        missing = np.isnan(values)
        values[missing] = 0
        values -= values.sum(axis=1, keepdims=True) / (~missing).sum(axis=1, keepdims=True).clip(1)
        values[missing] = 0
        scores = ((values @ basis) ** 2).sum(axis=1) / (np.vecdot(values, values) + 1e-9)
        shift = np.eye(4)
        shift[:3, 3:] = transformed(scan.affine, places[:, [scores.argmax()]])
        return float(scores.max()), shift @ poses[index]

    return parallel_map(search, range(len(poses)))


def refine(
    scan: Volume, model: PointModel, transform: np.ndarray, stiffness: float | None
) -> np.ndarray:
    """Improve a 4x4 transform from the model's points to the scan's world.

    With a `stiffness` of None it stays rigid. Otherwise it is affine, and a prior of that weight
    holds it near a rotation of its present size.
    """
    motions = _MOTIONS[:6] if stiffness is None else _MOTIONS
    size, to_index = np.cbrt(abs(np.linalg.det(transform))), np.linalg.inv(scan.affine)
    # From the sums of `_moments` to those of the slope along each motion, and of the value.
    to_design = np.vstack([np.c_[motions[:, :3].reshape(-1, 12), np.zeros(len(motions))], _VALUE])
    for _ in range(_MAX_STEPS):
        moments, seen = _moments(scan, model, to_index @ transform)
        if len(seen) > 10 * (count := moments[_ONE, _ONE]):
            break
        target = moments[_REGRESSORS, _SCAN]
        # The template is the regressors' mix that comes closest to the values.
        mix = np.linalg.lstsq(moments[_REGRESSORS, _REGRESSORS], target, rcond=1e-10)[0]
        centered = moments[:_ONE] - np.outer(moments[:_ONE, _ONE], moments[_ONE]) / count
        # It is fitted by gain * (values + slopes @ step), which is linear in gain * step.
        normal = to_design @ centered[:, :_ONE] @ to_design.T
        right = to_design @ centered[:, _REGRESSORS] @ mix
        if stiffness is not None:
            strain = (transform[:3, :3].T @ transform[:3, :3] / size**2 - np.eye(3)) / 2
            prior = np.c_[np.eye(12)[6:], [*strain.diagonal(), *(strain[pair] for pair in _PAIRS)]]
            misfit = moments[_SCAN, _SCAN] - mix @ target
            normal += stiffness * misfit * prior.T @ prior
        solution = np.linalg.lstsq(normal, right, rcond=1e-12)[0]
        if not solution[-1] > 0:
            break
        step = np.tensordot(solution[:-1] / solution[-1], motions, 1)
        reach = (np.abs(transformed(step, model.points)) * seen).max() / scan.spacing.min()
        half = step / max(reach / 2, 1) / 2  # The gradient holds for about two voxels.
        # Cayley's transform, unlike 1 + step, keeps a rotation exact.
        transform = transform @ np.linalg.solve(_UNIT - half, _UNIT + half)
        if reach < 0.03:
            break
    return transform


def _moments(scan: Volume, model: PointModel, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sums of products of the terms at the points, and 1 for each point that is covered.

    The terms are 12 slopes, the scan's value, 1, and then the regressors.
    """
    from fcmseg.kernels.interpolation import affine_terms

    points = np.ascontiguousarray(model.points, np.float64)
    terms = np.empty((14 + len(model.regressors), points.shape[1]))
    task = partial(affine_terms, as_stack(scan.values), matrix, points, terms)
    in_parallel(task, points.shape[1], 2**11)
    np.multiply(model.regressors, terms[_ONE], out=terms[_REGRESSORS])
    return terms @ terms.T, terms[_ONE]
