"""Voxels that hold two tissues: where pure tissue lies, and how much of each a voxel holds."""

from __future__ import annotations

import numpy as np

from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples
from fcmseg.core.images import values_at
from fcmseg.kernels.layout import LIMIT
from fcmseg.runtime.threads import in_parallel

_FLAT_SHARE = 0.33  # of the voxels, which count as pure tissue
_FEWEST = 20  # voxels that a median is taken from
# Pure tissue scatters around its center, so this first part of the way to another is no mixture.
_SCATTER = 0.08
_BLOCK = 2**15


def flattest(planes: np.ndarray, at: tuple[np.ndarray, ...]) -> np.ndarray:
    """Which of these voxels differ least from their face neighbors."""
    own, rough = values_at(planes, at), np.zeros(len(at[0]))
    for axis in range(3):
        for step in (-1, 1):
            moved = list(at)
            moved[axis] = (at[axis] + step).clip(0, planes.shape[1 + axis] - 1)
            rough = np.maximum(rough, np.abs(values_at(planes, moved) - own).sum(axis=0))
    return rough <= (np.fmin(np.quantile(rough, _FLAT_SHARE), LIMIT) if len(rough) else 0)


def pure_extremes(
    centers: np.ndarray, x: np.ndarray, flat: np.ndarray, peaks: np.ndarray
) -> np.ndarray:
    """Move the darkest and the brightest center out to pure tissue. x is (features, n).

    Mixed voxels pull those two inwards, which shifts the boundaries: half of a voxel is reached
    midway between pure values. The classes between are pulled both ways, and flat gray matter
    (the deep nuclei) is not typical of it, so they stay where FCM put them. No center leaves
    one of the density's `peaks` to another.
    """
    centers, rising = centers[np.argsort(centers[:, 0])], np.argsort(x[0])
    for inwards in (1, -1):
        order = rising[::inwards]
        # Only the dark end may shed most of its voxels, as it does where there is little CSF.
        least = 0.25 * (inwards < 0)
        centers[::inwards][0] = _pure_end(
            centers[::inwards], x[:, order], flat[order], peaks, least
        )
    return centers


def _pure_end(
    centers: np.ndarray, x: np.ndarray, flat: np.ndarray, peaks: np.ndarray, least_kept: float
) -> np.ndarray:
    """The first center's pure value. Centers and samples are both sorted from that end."""

    def members(rows: np.ndarray, first: np.ndarray) -> np.ndarray:
        return rows[:, Rule().assign(Samples(rows), np.vstack([first, centers[1:]]))[0] == 1]

    def outwards(value: np.ndarray) -> float:
        return (centers[0, 0] - value[0]) / (centers[1, 0] - centers[0, 0] or np.inf)

    def settled(found: np.ndarray) -> np.ndarray:
        for _ in range(8):
            if found.shape[1] >= _FEWEST:
                found = members(pure, np.median(found, axis=1))
        return np.median(found, axis=1) if found.shape[1] >= _FEWEST else centers[0]

    # From the outside in, so that a small class is met before its large neighbor.
    pure, everyone = x[:, flat], members(x, centers[0])
    value = settled(pure[:, : 2 * _FEWEST])
    deserted = members(peaks.T, value).size < members(peaks.T, centers[0]).size
    shrunk = members(x, value).size < least_kept * everyone.size
    if deserted or shrunk:  # that was a vessel or a hole
        value = settled(members(pure, centers[0]))
    thin = members(pure, centers[0]).shape[1] < _FLAT_SHARE / 3 * everyone.shape[1]
    if outwards(value) < 0.1 and thin and everyone.shape[1] >= 5 * _FEWEST:
        # Narrow ventricles and sulci have no flat part. Their most extreme voxels come closest.
        value = np.median(everyone[:, : everyone.shape[1] // 5], axis=1)
    return value if outwards(value) > 0 else centers[0]


def tissue_fractions(x: np.ndarray, labels: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Each voxel as a linear mix of its own class and one that is next in brightness."""
    c = len(centers)
    fractions = np.zeros((c, len(labels)), np.float32)
    order = np.argsort(centers[:, 0])
    rank = np.argsort(order)
    partners = order[np.stack([rank - 1, rank + 1]).clip(0, c - 1)]
    towards = centers[partners] - centers
    towards /= (towards**2).sum(axis=-1, keepdims=True) + 1e-30
    start, towards = (centers * towards).sum(axis=-1).astype(np.float32), towards.astype(np.float32)

    def mix(first: int, end: int) -> None:
        for block in range(first * _BLOCK, end * _BLOCK, _BLOCK):
            at = block + np.flatnonzero(labels[block : block + _BLOCK])
            own = labels[at].astype(np.intp) - 1
            darker, brighter = (
                sum(x[f, at] * towards[side, :, f][own] for f in range(len(x))) - start[side][own]
                for side in (0, 1)
            )
            share = ((np.maximum(darker, brighter) - _SCATTER) / (1 - 2 * _SCATTER)).clip(0, 0.5)
            fractions[partners[(brighter > darker).astype(np.intp), own], at] = share
            fractions[own, at] = 1 - share

    in_parallel(mix, -(-len(labels) // _BLOCK))
    return fractions
