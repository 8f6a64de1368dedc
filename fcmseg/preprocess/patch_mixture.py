"""A guide for smoothing that is learned from a volume's own patches.

A fixed blur flattens sheets that are a voxel or two thick. A mixture of Gaussians, fitted to the
noisy patches, learns which shapes this volume holds, at its own resolution and anisotropy, and
each component's Wiener filter keeps them.
"""

from functools import partial

import numpy as np

from fcmseg.kernels.layout import LIMIT, OUTSIDE
from fcmseg.runtime.slabs import spans
from fcmseg.runtime.threads import in_parallel, parallel_map

_N_TRAINING = 30_000
_N_COMPONENTS = 12
_N_AXES = 23  # of a component; one more row holds its mean, to make a multiple of 3 and 4
_N_ROUNDS = 8
_BATCH = 2**16
_N_ESTIMATED = 7  # a voxel and its face neighbors, so that each voxel gets seven estimates


def worth_learning(planes: np.ndarray, sigma: float, span: float) -> bool:
    """A few channels, enough patches to learn from, and enough noise for the guide to matter."""
    if len(planes) > 4 or min(planes.shape[1:]) < 8 or sigma <= 0.02 * span:
        return False
    return int(np.count_nonzero(planes[0] <= LIMIT)) >= _N_TRAINING


def learn_guide(volume: np.ndarray, guide: np.ndarray, sigma: float) -> None:
    """Replace `guide`, a blur of `volume` (Z, Y, X), by the denoised volume."""
    padded = np.pad(volume, 2, constant_values=OUTSIDE)
    flat, inside = padded.ravel(), padded.ravel() <= LIMIT
    np.divide(flat, np.float32(sigma), out=flat, where=inside)
    offsets = _patch_offsets() @ (np.array(padded.strides) // padded.itemsize)
    at = np.flatnonzero(inside).astype(np.min_scalar_type(len(flat)))
    within = volume <= LIMIT
    stand_ins = guide[within] / np.float32(sigma)  # for neighbors outside the mask

    def denoise(which: slice, mixture: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        from fcmseg.kernels.patches import denoise_patches

        where, fill = at[which].astype(np.int64), stand_ins[which].copy()
        found = np.empty((_N_ESTIMATED, len(where)), np.float32), np.empty(len(where), np.int64)
        task = partial(denoise_patches, flat, where, fill, offsets, *mixture, *found)
        in_parallel(lambda a, b: task(a * 1024, min(b * 1024, len(where))), -(-len(where) // 1024))
        return found

    training = slice(None, None, len(at) // _N_TRAINING)
    patches = flat[at[training, None].astype(np.int64) + offsets]
    patches = np.where(patches <= LIMIT, patches, stand_ins[training, None])
    mixture = _mixture(patches, _first_components(patches))
    for _ in range(_N_ROUNDS):
        mixture = _mixture(patches, denoise(training, mixture)[1])

    def estimate(batch: slice) -> tuple[int, np.ndarray]:
        """Return where a batch's estimates begin in the volume, and their sums."""
        first, end = int(at[batch][0]) - reach, int(at[batch][-1]) + reach + 1
        where, own = at[batch].astype(np.int64) - first, np.zeros(end - first, np.float32)
        for offset, estimates in zip(offsets, denoise(batch, mixture)[0], strict=False):
            own[where + offset] += estimates
        return first, own

    sums, reach = np.zeros_like(flat), int(offsets[:_N_ESTIMATED].max())
    for first, own in parallel_map(estimate, spans(len(at), _BATCH)):
        sums[first : first + len(own)] += own
    counts = sum(np.roll(inside.view(np.uint8), offset) for offset in offsets[:_N_ESTIMATED])
    sums *= np.float32(sigma)
    np.divide(sums, counts, out=sums, where=inside)
    np.copyto(guide, sums.reshape(padded.shape)[2:-2, 2:-2, 2:-2], where=within)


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
    counts = np.bincount(components)
    used = np.flatnonzero(counts >= min(100, counts.max()))
    rows = parallel_map(lambda index: _component(patches[components == index]), used)
    return [np.array(part, np.float32) for part in zip(*rows, strict=True)]


def _component(members: np.ndarray) -> tuple[np.ndarray, ...]:
    mean = members.mean(axis=0, dtype=np.float64)
    centered = members - mean
    variances, axes = np.linalg.eigh(centered.T @ centered / (len(members) - 1))
    variances = np.maximum(variances[-_N_AXES:], 1)
    axes = axes[:, -_N_AXES:] * np.sqrt(1 - 1 / variances)
    constant = np.log(len(members)) - (np.log(variances).sum() + mean @ mean) / 2
    analysis, shifts = np.vstack([axes.T, mean]), np.r_[-mean @ axes, constant]
    return analysis, shifts, np.pad(axes[:8], ((0, 0), (0, 1))), mean[:8]
