"""Cuts an image into superpixels at a working size, and returns from them to full size."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fcmseg.features.windows import local
from fcmseg.runtime.threads import in_parallel, parallel_map

WORKING_PIXELS = 160_000
_CONTRAST = 30  # the standard deviation of the working image, about that of a photo in Lab
_COMPACTNESS = 10  # the distance in value that weighs as much as one superpixel's width


@dataclass(frozen=True, eq=False)
class WorkingGrid:
    """Blocks of `factors` pixels. `counts` (Z, Y, X) is how many of each are inside the mask."""

    factors: tuple[int, int, int]
    inside: np.ndarray | None
    counts: np.ndarray

    @classmethod
    def of(cls, shape: tuple[int, ...], inside: np.ndarray | None) -> WorkingGrid:
        mask = np.broadcast_to(True, shape) if inside is None else inside
        pixels = math.prod(shape) if inside is None else np.count_nonzero(inside)
        factors, long_axes = [1, 1, 1], max(1, sum(size > 16 for size in shape))
        factor = max(1, round((pixels / WORKING_PIXELS) ** (1 / long_axes)))
        for axis, size in enumerate(shape):
            factors[axis] = min(factor, max(1, size // 16))
        z, y, x = factors
        return cls((z, y, x), inside, _block_sums(mask, (z, y, x)))

    @cached_property
    def used(self) -> np.ndarray:
        return self.counts > 0

    @property
    def mask(self) -> np.ndarray | None:
        return None if self.used.all() else self.used

    def shrink(self, planes: np.ndarray) -> np.ndarray:
        """The mean of each block's inside pixels, for planes (channels, Z, Y, X)."""

        def sums(plane: np.ndarray) -> np.ndarray:
            kept = plane if self.inside is None else np.where(self.inside, plane, 0)
            return _block_sums(kept, self.factors)

        return np.stack(parallel_map(sums, planes)) / np.maximum(self.counts, 1)

    def enlarge(self, small: np.ndarray, out: np.ndarray) -> None:
        """Repeat each value of `small` over its block of `out`, with 0 outside the mask."""
        fz, fy, fx = self.factors
        rows = small.repeat(fx, axis=2)[:, :, : out.shape[2]]
        for z, y in np.ndindex(fz, fy):
            part = out[z::fz, y::fy]
            part[:] = rows[: part.shape[0], : part.shape[1]]
        if self.inside is not None:
            out *= self.inside


def _block_sums(plane: np.ndarray, factors: tuple[int, int, int]) -> np.ndarray:
    for axis, factor in enumerate(factors):
        lines = plane.swapaxes(0, axis)
        if factor > 1:
            total = lines[::factor].astype(np.float32)
            for start in range(1, factor):
                total[: len(lines[start::factor])] += lines[start::factor]
            plane = total.swapaxes(0, axis)
    return np.ascontiguousarray(plane, np.float32)


@dataclass(frozen=True, eq=False)
class Superpixels:
    """Superpixels on a working grid.

    `cells` (Z, Y, X) numbers them from 0, with -1 outside the mask. `small` is the working image,
    `standard` the same at a fixed contrast, and `denoised` that after a median filter.
    """

    grid: WorkingGrid
    cells: np.ndarray
    small: np.ndarray
    standard: np.ndarray
    denoised: np.ndarray

    @cached_property
    def owners(self) -> np.ndarray:
        """The superpixel of each working pixel inside the mask."""
        return self.cells[self.grid.used].astype(np.intp)

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.owners)

    def __len__(self) -> int:
        return len(self.sizes)

    def means(self, small: np.ndarray) -> np.ndarray:
        """(superpixels, channels) for planes on the working grid."""
        sums = [np.bincount(self.owners, plane[self.grid.used]) for plane in small]
        return (sums / self.sizes).T

    def at(self, pixels: tuple[np.ndarray, ...]) -> np.ndarray:
        """The superpixels of pixels (z, y, x) inside the mask."""
        return self.cells[tuple(np.array(pixels) // np.array(self.grid.factors)[:, None])]

    def centroids(self) -> tuple[np.ndarray, ...]:
        """Their coordinates (z, y, x) in the full image."""
        return tuple(((self.means(np.indices(self.cells.shape)) + 0.5) * self.grid.factors - 0.5).T)

    def to_pixels(self, planes: np.ndarray, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Labels and memberships at full size, from memberships (classes, superpixels).

        Near a border between classes, each pixel follows the superpixels that it looks like.
        """
        from scipy.ndimage import maximum_filter, minimum_filter

        from fcmseg.kernels.superpixels import vote_along_borders

        labels = np.empty(planes.shape[1:], np.uint8)
        memberships = np.empty((len(u), *labels.shape), np.float32)
        classes = (u.argmax(axis=0) + 1).astype(np.uint8)[self.cells] * self.grid.used
        self.grid.enlarge(classes, labels)
        parallel_map(lambda i: self.grid.enlarge(u[i][self.cells], memberships[i]), range(len(u)))
        window = [5 if size > 1 else 1 for size in classes.shape]
        lowest = minimum_filter(np.where(self.grid.used, classes, 255), window)
        border = np.argwhere((lowest < maximum_filter(classes, window)) & self.grid.used).copy()
        inputs = np.require(planes, np.float32, ["C", "W"]), self.cells, self.grid.factors
        tables = self._means_and_noise(), np.array(u.T, np.float32, order="C")
        in_parallel(
            lambda a, b: vote_along_borders(*inputs, *tables, border[a:b], labels, memberships),
            len(border),
            grain=256,
        )
        return labels, memberships

    def _means_and_noise(self) -> np.ndarray:
        """Each superpixel's mean, and the squared distance from it that says nothing."""
        means = self.means(self.small)
        scatter = np.square(self.small - np.moveaxis(means[self.cells], -1, 0)).sum(axis=0)
        variances = self.means(scatter[None])[:, 0]
        floor = 1e-3 * means.var(axis=0).sum() + np.finfo(np.float32).tiny
        noise = np.full(len(means), 4 * np.median(variances) + floor)
        return np.ascontiguousarray(np.column_stack([means, noise]))


def find_superpixels(
    planes: np.ndarray, inside: np.ndarray | None, spacing: tuple[float, ...], count: int
) -> Superpixels:
    """About `count` superpixels that follow the edges of planes (channels, Z, Y, X)."""
    from fcmseg.kernels.superpixels import grow

    grid = WorkingGrid.of(planes.shape[1:], inside)
    small = grid.shrink(planes)
    standard = _standardized(small, grid.used)
    denoised = local("median", standard, grid.mask, 3)  # a blur would make a region of each edge
    steps = np.divide(spacing, min(spacing))
    seeds, width = _seeds(grid.used, steps, count)
    scales = (steps * _COMPACTNESS / width).astype(np.float32).reshape(3, 1, 1, 1)
    places = np.indices(grid.used.shape, np.float32) * scales
    points = np.concatenate([denoised, places]).reshape(len(small) + 3, -1).T.copy()
    cells = np.where(grid.used, -1, -2).astype(np.int32)
    grow(points, seeds, cells)
    if (cells == -1).any():  # islands of the mask that got no seed join the nearest superpixel
        cells = filled(cells)
    cells[~grid.used] = -1
    return Superpixels(grid, cells, small, standard, denoised)


def filled(cells: np.ndarray) -> np.ndarray:
    """With each negative number replaced by the nearest superpixel."""
    from scipy.ndimage import distance_transform_edt

    nearest = distance_transform_edt(cells < 0, return_distances=False, return_indices=True)
    return cells[tuple(nearest)]


def _standardized(small: np.ndarray, used: np.ndarray) -> np.ndarray:
    values = small[:, used].astype(np.float64)
    spread = np.sqrt(values.var(axis=1).sum()) or 1.0
    standard = (small - values.mean(axis=1).reshape(-1, 1, 1, 1)) * (_CONTRAST / spread)
    # Merging amplifies tiny differences. Rounding hides those that a change of units leaves.
    return (np.round(standard * 8) / 8).astype(np.float32)


def _seeds(used: np.ndarray, steps: np.ndarray, count: int) -> tuple[np.ndarray, float]:
    """The inside pixel nearest to the middle of each tile of a grid, and the tiles' width.

    Tiles are about cubes, for pixels of the size `steps`.
    """
    pixels = np.flatnonzero(used)
    places = np.array(np.unravel_index(pixels, used.shape))
    places -= places.min(axis=1, keepdims=True)
    extent = places.max(axis=1) + 1
    volume = len(pixels) * steps[extent > 1].prod()
    width = max(1.0, (volume / count) ** (1 / max(1, int((extent > 1).sum()))))
    while True:
        tiles = np.round(extent * steps / width).clip(1, extent).astype(int)
        scaled = (places + 0.5) * (tiles / extent)[:, None]
        tile = scaled.astype(int)
        off_center = (np.square(scaled - tile - 0.5).sum(axis=0) * 1e4).astype(np.int64)
        best = np.full(tiles.prod(), np.iinfo(np.int64).max)
        np.minimum.at(best, np.ravel_multi_index(tuple(tile), tiles), off_center << 40 | pixels)
        best = best[best < np.iinfo(np.int64).max]
        if len(best) <= 1.3 * count:  # a thin or scattered mask touches more tiles than it fills
            return best & (1 << 40) - 1, width
        width *= 1.2
