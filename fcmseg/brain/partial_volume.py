"""Voxels that hold two tissues: where pure tissue lies, and how much of each a voxel holds."""

from __future__ import annotations

import numpy as np

from fcmseg.core.images import values_at
from fcmseg.kernels.layout import LIMIT
from fcmseg.runtime.threads import in_parallel

# Pure tissue scatters around its center, so this first part of the way to another is no mixture.
_SCATTER = 0.08
_BLOCK = 2**15


def flattest(planes: np.ndarray, at: tuple[np.ndarray, ...], share: float = 0.33) -> np.ndarray:
    """Tell which of these voxels belong to the share that differs least from its neighbors."""
    own, rough = values_at(planes, at), np.zeros(len(at[0]))
    for axis in range(3):
        for step in (-1, 1):
            moved = list(at)
            moved[axis] = (at[axis] + step).clip(0, planes.shape[1 + axis] - 1)
            rough = np.maximum(rough, np.abs(values_at(planes, moved) - own).sum(axis=0))
    return rough <= (np.fmin(np.quantile(rough, share), LIMIT) if len(rough) else 0)


def tissue_fractions(x: np.ndarray, labels: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Take each voxel as a linear mix of its own class and one that is next in brightness."""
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
