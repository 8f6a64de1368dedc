"""From a mask to numbered objects: fill holes, split touching things, and drop specks."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage.morphology import local_maxima
from skimage.segmentation import relabel_sequential, watershed

# These were chosen on half of the nuclei in scripts/markers_objects.py.
_SPECK = 0.15  # of the size of a ball with the typical radius
_NECK = 0.92  # Two parts are one object unless their neck is narrower than this share of both.
_LOBE, _LOBE_NECK = 0.6, 0.6  # A part under this share of that ball needs this narrower neck.
_CUT_OFF = 0.25  # of the least size; enough for an object that the image's edge cuts off
_BLUR = 0.1  # of the typical radius; it keeps a ragged outline from making necks
_WIDEST_HOLE = 4  # typical radii; a wider gap is ground that a crowd of objects encloses
_LEAST_DIP = 0.3  # pixels; the distance map of a smooth outline wavers by less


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
    parts, distance = _components(mask), _distance(mask, spacing)
    if max_hole is None:
        sizes = np.bincount(parts.ravel())[1:] * pixel
        widest = ball_size(_WIDEST_HOLE * _typical_radius(parts, distance), mask.ndim)
        max_hole = min(_weighted_median(sizes, sizes), widest)
    if (holes := _holes(mask, max_hole / pixel) & inside).any():
        mask = mask | holes
        parts, distance = _components(mask), _distance(mask, spacing)
    radius = diameter / 2 if diameter else _typical_radius(parts, distance)
    at_edge = _CUT_OFF if min_size is None else 1.0
    if min_size is None:
        min_size = _SPECK * ball_size(radius, mask.ndim)
    if split:
        parts = _split(parts, distance, spacing, radius, min_size / pixel)
    sizes = np.bincount(parts.ravel()) * pixel
    sizes[_on_edge(parts)] /= at_edge
    parts[(sizes < min_size)[parts]] = 0
    labels = relabel_sequential(parts)[0].astype(np.int32)
    return Separation(labels, 2 * radius, min_size, max_hole)


def _components(mask: np.ndarray) -> np.ndarray:
    """Number the parts. Pixels that share a corner are connected, as in ImageJ."""
    return ndimage.label(mask, np.ones((3,) * mask.ndim))[0]


def _distance(mask: np.ndarray, spacing: Sequence[float]) -> np.ndarray:
    if mask.all():
        return np.full(mask.shape, min(np.multiply(mask.shape, spacing)) / 2, np.float32)
    return ndimage.distance_transform_edt(mask, spacing).astype(np.float32)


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
    sizes = np.bincount(parts.ravel())[1:]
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
    mask = parts > 0
    height = ndimage.gaussian_filter(distance, _BLUR * radius / np.array(spacing), mode="nearest")
    height = np.where(mask, height, 0)
    seeds = _components(local_maxima(height))
    if not seeds.any():
        return parts
    basins = watershed(-height, seeds, mask=mask, connectivity=mask.ndim)
    peaks, sizes = _maxima(height, basins).tolist(), np.bincount(basins.ravel()).tolist()
    parents = list(range(len(peaks)))
    lobe = _LOBE * ball_size(radius, mask.ndim) / math.prod(spacing)

    def root(basin: int) -> int:
        while parents[basin] != basin:
            parents[basin] = parents[parents[basin]]
            basin = parents[basin]
        return basin

    for first, second, neck in _necks(basins, height):
        low, high = sorted((root(first), root(second)), key=peaks.__getitem__)
        smaller = min(sizes[low], sizes[high])
        share = _NECK if smaller > lobe else _LOBE_NECK
        shallow = neck > min(share * peaks[low], peaks[low] - _LEAST_DIP * min(spacing))
        if low != high and (shallow or smaller < least):
            parents[low] = high
            sizes[high] += sizes[low]
    return np.array([root(basin) for basin in range(len(parents))], np.int32)[basins]


def _necks(basins: np.ndarray, height: np.ndarray) -> list[tuple[int, int, float]]:
    """Return each pair of touching basins with the height of the pass between, highest first."""
    pairs, passes = [], []
    offsets = [np.array(index) - 1 for index in np.ndindex((3,) * basins.ndim)]
    for offset in offsets[: len(offsets) // 2]:
        here = tuple(slice(max(-step, 0), -1 if step > 0 else None) for step in offset)
        there = tuple(slice(max(step, 0), -1 if step < 0 else None) for step in offset)
        a, b = basins[here], basins[there]
        at = np.nonzero((a != b) & (a > 0) & (b > 0))
        pairs.append(np.sort([a[at], b[at]], axis=0).T)
        passes.append(np.minimum(height[here][at], height[there][at]))
    order = np.argsort(-np.concatenate(passes), kind="stable")
    touching, heights = np.concatenate(pairs)[order], np.concatenate(passes)[order]
    highest = np.sort(np.unique(touching, axis=0, return_index=True)[1])
    return list(zip(*touching[highest].T.tolist(), heights[highest].tolist(), strict=True))
