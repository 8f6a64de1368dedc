"""From a mask to numbered objects: fill holes, split touching things, and drop specks."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from fcmseg.filters import distance_transform, gaussian, window_maximum

# These were chosen on half of the nuclei in scripts/markers_features.py.
_SPECK = 0.15  # of the size of a ball with the typical radius
_NECK = 0.92  # Two parts are one object unless their neck is narrower than this share of both.
_LOBE, _LOBE_NECK = 0.6, 0.6  # A part under this share of that ball needs this narrower neck.
_CUT_OFF = 0.25  # of the least size; enough for an object that the image's edge cuts off
_BLUR = 0.1  # of the typical radius; it keeps a ragged outline from making necks


class Separation(NamedTuple):
    """Numbered objects, with the sizes that were used in the units of the spacing."""

    labels: np.ndarray
    diameter: float
    min_size: float
    max_hole: float


def ball_size(radius: float, n_axes: int) -> float:
    return math.pi * radius**2 if n_axes == 2 else 4 / 3 * math.pi * radius**3


def separate(
    mask: np.ndarray,
    inside: np.ndarray,
    spacing: Sequence[float],
    min_size: float | None = None,
    max_hole: float | None = None,
    diameter: float | None = None,
    split: bool = True,
) -> Separation:
    """Number the things in a 2-D or 3-D mask. Sizes that are None are taken from the mask.

    Holes are filled only where `inside` is true.
    """
    if not mask.any():
        return Separation(np.zeros(mask.shape, np.int32), diameter or 0, min_size or 0, 0)
    pixel = float(math.prod(spacing))
    parts = _components(mask)
    if max_hole is None:
        sizes = _sizes(parts)[1:] * pixel
        max_hole = _weighted_median(sizes, sizes)
    if (holes := _holes(mask, max_hole / pixel) & inside).any():
        mask = mask | holes
        parts = _components(mask)
    distance = _distance(mask, spacing)
    radius = diameter / 2 if diameter else _typical_radius(parts, distance)
    at_edge = _CUT_OFF if min_size is None else 1.0
    if min_size is None:
        min_size = _SPECK * ball_size(radius, mask.ndim)
    if split:
        parts = _split(parts, distance, spacing, radius, min_size / pixel)
    sizes = _sizes(parts) * pixel
    sizes[_on_edge(parts)] /= at_edge
    kept = (sizes >= min_size) & (sizes > 0)
    return Separation(
        (kept.cumsum() * kept).astype(np.int32)[parts], 2 * radius, min_size, max_hole
    )


def _components(mask: np.ndarray) -> np.ndarray:
    """Number the parts. Pixels that share a corner are connected, as in ImageJ."""
    return ndimage.label(mask, np.ones((3,) * mask.ndim))[0]


def _distance(mask: np.ndarray, spacing: Sequence[float]) -> np.ndarray:
    if mask.all():
        return np.full(mask.shape, min(np.multiply(mask.shape, spacing)) / 2, np.float32)
    return distance_transform(mask, spacing)


def _sizes(labels: np.ndarray) -> np.ndarray:
    """Count the pixels under each label. Those of label 0 are many, and are not counted."""
    return np.bincount(labels[labels > 0], minlength=1)


def _maxima(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the highest value under each label, from 0. SciPy's `maximum` sorts all pixels."""
    highest, inside = np.zeros(labels.max() + 1, values.dtype), labels > 0
    np.maximum.at(highest, labels[inside], values[inside])
    return highest


def _weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def _typical_radius(parts: np.ndarray, distance: np.ndarray) -> float:
    """Return the median radius of the widest ball that fits into a part.

    A clump has the radius of its members. Parts are weighed by size, so that specks do not count,
    but no more than the third largest, so that one blot does not outweigh many small things.
    """
    sizes = _sizes(parts)[1:]
    radii = _maxima(distance, parts)[1:]
    return _weighted_median(radii, np.minimum(sizes, np.sort(sizes)[-min(3, len(sizes))]))


def _holes(mask: np.ndarray, most_pixels: float) -> np.ndarray:
    """Find the enclosed gaps. One that reaches the image's edge is no hole, however small."""
    gaps = ndimage.label(~mask)[0]
    small = np.bincount(gaps.ravel()) <= most_pixels
    small[0] = small[_on_edge(gaps)] = False
    return small[gaps]


def _on_edge(labels: np.ndarray) -> np.ndarray:
    faces = [labels.take([0, -1], axis).ravel() for axis in range(labels.ndim)]
    return np.unique(np.concatenate(faces))


def _split(
    parts: np.ndarray, distance: np.ndarray, spacing: Sequence[float], radius: float, least: float
) -> np.ndarray:
    """Cut parts at their necks: a watershed of the distance map, whose shallow basins are merged.

    A piece of fewer than `least` pixels stays with its neighbor.
    """
    height = gaussian(distance, _BLUR * radius / np.array(spacing), 4, "edge") * (parts > 0)
    basins = _basins(parts, height)
    peaks, sizes = _maxima(height, basins).tolist(), _sizes(basins).tolist()
    parents = list(range(len(peaks)))
    lobe = _LOBE * ball_size(radius, parts.ndim) / math.prod(spacing)

    def root(basin: int) -> int:
        while parents[basin] != basin:
            parents[basin] = parents[parents[basin]]
            basin = parents[basin]
        return basin

    for first, second, neck in _necks(basins, height):
        low, high = sorted((root(first), root(second)), key=peaks.__getitem__)
        smaller = min(sizes[low], sizes[high])
        share = _NECK if smaller > lobe else _LOBE_NECK
        shallow = neck > share * peaks[low]
        if low != high and (shallow or smaller < least):
            parents[low] = high
            sizes[high] += sizes[low]
    return np.array([root(basin) for basin in range(len(parents))], np.int32)[basins]


def _basins(parts: np.ndarray, height: np.ndarray) -> np.ndarray:
    """Give each pixel the number of its peak. Only the parts with several peaks are flooded."""
    from skimage.segmentation import watershed

    seeds = _components((height == window_maximum(height, (3,) * parts.ndim)) & (parts > 0))
    at = np.flatnonzero(seeds)
    part_of = np.zeros(seeds.max() + 1, parts.dtype)
    part_of[seeds.take(at)] = parts.take(at)
    n_peaks, only_peak = np.bincount(part_of), np.zeros(parts.max() + 1, seeds.dtype)
    only_peak[part_of] = np.arange(len(part_of)) * (n_peaks[part_of] == 1)
    basins = only_peak[parts]
    if (several := (basins == 0) & (parts > 0)).any():
        basins += watershed(-height, seeds, mask=several, connectivity=parts.ndim)
    return basins


def _necks(basins: np.ndarray, height: np.ndarray) -> list[tuple[int, int, float]]:
    """Return each pair of touching basins with the height of the pass between, highest first."""
    window = (3,) * basins.ndim
    here = np.nonzero((window_maximum(basins, window) > basins) & (basins > 0))
    pairs, passes, last = [], [], np.array(basins.shape)[:, None] - 1
    points, own, own_height = np.array(here), basins[here], height[here]
    for offset in np.ndindex(window):
        there = tuple((points + np.array(offset)[:, None] - 1).clip(0, last))
        other = basins[there]
        higher = other > own
        pairs.append(np.transpose([own, other])[higher])
        passes.append(np.minimum(own_height, height[there])[higher])
    order = np.argsort(-np.concatenate(passes), kind="stable")
    touching, heights = np.concatenate(pairs)[order], np.concatenate(passes)[order]
    highest = np.sort(np.unique(touching, axis=0, return_index=True)[1])
    return list(zip(*touching[highest].T.tolist(), heights[highest].tolist(), strict=True))
