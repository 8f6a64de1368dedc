"""Texture features: local mean values, and how strongly they vary in each direction."""

import numpy as np

from fcmseg.features.windows import local
from fcmseg.filters import blur
from fcmseg.runtime.threads import parallel_map

_IN_PLANE = ((0, 0, 1), (0, 1, 0), (0, 1, 1), (0, 1, -1))
_SCALES = (1, 3)  # pixels between the two values that are compared


def texture_planes(planes: np.ndarray, inside: np.ndarray | None) -> np.ndarray:
    """The smoothed channels, then a contrast for each scale and direction, in the same units.

    `planes` is (channels, Z, Y, X). There are 8 contrasts for a picture and 10 for a volume.
    """
    mask = np.ones(planes.shape[1:], bool) if inside is None else inside
    planes = np.where(mask, planes, 0)
    directions = (*_IN_PLANE, (1, 0, 0)) if planes.shape[1] > 1 else _IN_PLANE
    offsets = [np.multiply(scale, direction) for scale in _SCALES for direction in directions]
    features = np.empty((len(planes) + len(offsets), *mask.shape), np.float32)
    means, contrasts = features[: len(planes)], features[len(planes) :]

    def fill(index: int) -> None:
        contrasts[index] = _contrast(planes, mask, offsets[index])

    parallel_map(fill, range(len(offsets)))
    # Average over a texture's grain, but keep the edges of smooth areas.
    grain = np.square(contrasts).mean(axis=0)
    variance = planes[:, mask].var(axis=1, dtype=np.float64).sum()
    rough = grain**2 / (grain**2 + np.float32(variance / 4) ** 2 + np.finfo(np.float32).tiny)
    median = local("median", planes, inside, 3 if planes.shape[1] > 1 else 5)
    means[:] = (1 - rough) * median + rough * blur(planes, inside, 4)
    features *= mask
    return features


def _contrast(planes: np.ndarray, mask: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """The local root mean square of the difference between pixels that are `offset` apart."""
    from scipy.ndimage import maximum_filter, minimum_filter

    here = tuple(slice(max(-step, 0), -step if step > 0 else None) for step in offset)
    there = tuple(slice(max(step, 0), step if step < 0 else None) for step in offset)
    paired, squared = np.zeros_like(mask), np.zeros(mask.shape, np.float32)
    paired[here] = mask[here] & mask[there]
    squared[here] = np.square(planes[:, *here] - planes[:, *there]).sum(axis=0)
    contrast = np.sqrt(blur(squared, paired, 2))
    # An outline is a thin ridge of contrast, not a texture. An opening removes it.
    window = [15 if size > 1 else 1 for size in mask.shape]
    contrast = minimum_filter(np.where(mask, contrast, np.inf), window)
    contrast = maximum_filter(np.where(mask, contrast, 0), window)
    return blur(contrast, mask, 2)
