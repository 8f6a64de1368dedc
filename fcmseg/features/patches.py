"""A guide for smoothing that is learned from a volume's own patches.

A fixed blur flattens sheets that are a voxel or two thick. A mixture of Gaussians, fitted to the
noisy patches, learns which shapes this volume holds, at its own resolution and anisotropy, and
each component's Wiener filter keeps them.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from fcmseg.kernels.layout import LIMIT, OUTSIDE
from fcmseg.threads import in_parallel

_N_TRAINING = 30_000
_N_COMPONENTS = 12
_N_AXES = 23  # of a component; one more row holds its mean, to make a multiple of 3 and 4
_N_ROUNDS = 6
_N_ESTIMATED = 7  # a voxel and its face neighbors, so that each voxel gets seven estimates


def worth_learning(planes: np.ndarray, sigma: float, span: float) -> bool:
    """A few channels, enough patches to learn from, and enough noise for the guide to matter."""
    volume = len(planes) <= 4 and min(planes.shape[1:]) >= 8
    return volume and sigma > 0.02 * span and np.count_nonzero(planes[0] <= LIMIT) >= _N_TRAINING


def learned_guide(volume: np.ndarray, blurred: np.ndarray, sigma: float) -> np.ndarray:
    """The denoised `volume` (Z, Y, X). `blurred` stands in for neighbors outside the mask."""
    from fcmseg.kernels.patches import denoise_patches

    inside = volume <= LIMIT
    padded = np.pad(
        np.where(inside, volume / np.float32(sigma), OUTSIDE), 2, constant_values=OUTSIDE
    )
    flat = padded.ravel()
    at, stand_ins = np.flatnonzero(flat <= LIMIT), blurred[inside] / np.float32(sigma)
    offsets = _patch_offsets() @ (np.array(padded.strides) // padded.itemsize)

    def denoise(which: slice, mixture: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        where, fill = np.ascontiguousarray(at[which]), np.ascontiguousarray(stand_ins[which])
        found = np.empty((_N_ESTIMATED, len(where)), np.float32), np.empty(len(where), np.int64)
        task = partial(denoise_patches, flat, where, fill, offsets, *mixture, *found)
        in_parallel(lambda a, b: task(a * 1024, min(b * 1024, len(where))), -(-len(where) // 1024))
        return found

    training = slice(None, None, max(1, len(at) // _N_TRAINING))
    patches = flat[at[training, None] + offsets]
    patches = np.where(patches <= LIMIT, patches, stand_ins[training, None]).astype(np.float64)
    components = _first_components(patches)
    for _ in range(_N_ROUNDS):
        components = denoise(training, _mixture(patches, components))[1]
    estimates = denoise(slice(None), _mixture(patches, components))[0]
    sums = np.zeros_like(flat)
    for offset, estimate in zip(offsets, estimates, strict=False):
        np.add.at(sums, at + offset, estimate)
    present = (flat <= LIMIT).view(np.uint8)
    counts = sum(np.roll(present, offset) for offset in offsets[:_N_ESTIMATED])
    guide = np.full_like(volume, OUTSIDE)
    guide[inside] = sums[at] / counts[at] * np.float32(sigma)
    return guide


def _patch_offsets() -> np.ndarray:
    """The 3x3x3 cube and the six voxels beyond its faces, nearest first."""
    offsets = np.mgrid[-2:3, -2:3, -2:3].reshape(3, -1).T
    return offsets[np.argsort((offsets**2).sum(axis=1), kind="stable")[:33]]


def _first_components(patches: np.ndarray) -> np.ndarray:
    """Groups of equal size by brightness, split again by contrast."""

    def ranks(values: np.ndarray) -> np.ndarray:
        return np.argsort(np.argsort(values)) / len(values)

    level = (ranks(patches.mean(axis=1)) * (_N_COMPONENTS // 2)).astype(np.int64)
    return 2 * level + (ranks(patches.std(axis=1)) > 0.5)


def _mixture(patches: np.ndarray, components: np.ndarray) -> list[np.ndarray]:
    """The kernel's analysis, shifts, synthesis and means. The noise has a variance of 1."""
    rows = []
    counts = np.bincount(components)
    for index in np.flatnonzero(counts >= min(100, counts.max())):
        members = patches[components == index]
        mean = members.mean(axis=0)
        variances, axes = np.linalg.eigh(np.cov(members.T))
        variances = np.maximum(variances[-_N_AXES:], 1)
        axes = axes[:, -_N_AXES:] * np.sqrt(1 - 1 / variances)
        constant = np.log(len(members)) - (np.log(variances).sum() + mean @ mean) / 2
        analysis, shifts = np.vstack([axes.T, mean]), np.r_[-mean @ axes, constant]
        rows.append((analysis, shifts, np.pad(axes[:8], ((0, 0), (0, 1))), mean[:8]))
    return [np.array(part, np.float32) for part in zip(*rows, strict=True)]
