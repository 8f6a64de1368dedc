"""A volume in world coordinates, and the ways to resample it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import product

import numpy as np

from fcmseg.filters import POINTS_A_TASK, as_floats, as_stack, interpolate, is_transposed
from fcmseg.image import Box
from fcmseg.runtime.slabs import spans
from fcmseg.runtime.threads import in_parallel, parallel_map

_SLAB_VOXELS = 2**17


@dataclass(frozen=True, eq=False)
class Volume:
    """Voxel values, and the 4x4 affine from their indices to millimeters.

    Several maps on one grid may be stacked as (maps, Z, Y, X). They are then resampled together.
    """

    values: np.ndarray
    affine: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[-3:]

    @property
    def spacing(self) -> np.ndarray:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def voxel_ml(self) -> float:
        return abs(float(np.linalg.det(self.affine))) / 1000

    def with_values(self, values: np.ndarray) -> Volume:
        """Return other values on the same grid."""
        return Volume(values, self.affine)

    def moved(self, transform: np.ndarray) -> Volume:
        """Return the same voxels, placed in the world by one more 4x4 transform."""
        return Volume(self.values, transform @ self.affine)

    def positions(self, where: np.ndarray) -> np.ndarray:
        """Return the world coordinates (3, n) of the voxels that are true in `where`."""
        return transformed(self.affine, np.array(np.nonzero(where)))

    def at(self, points: np.ndarray) -> np.ndarray:
        """Interpolate at world coordinates (3, n)."""
        return interpolate(self.values, transformed(np.linalg.inv(self.affine), points))

    def box_around(self, points: np.ndarray, margin: float = 0) -> Box:
        """Return the voxels that are needed to interpolate within `margin` mm of points (3, n)."""
        to_index = np.linalg.inv(self.affine)
        indices, more = (
            transformed(to_index, points),
            margin * np.linalg.norm(to_index[:3, :3], axis=1),
        )
        first = (indices.min(axis=1) - more).clip(0, np.array(self.shape) - 1).astype(int)
        ends = np.maximum((indices.max(axis=1) + more).astype(int), first) + 2
        return tuple(map(slice, first, ends))

    def cropped(self, box: Box) -> Volume:
        shift = np.eye(4)
        shift[:3, 3] = [side.start for side in box]
        return Volume(self.values[box], self.affine @ shift)

    def covers(self, points: np.ndarray) -> np.ndarray:
        """Tell which world coordinates (3, n) lie in the field of view."""
        indices = transformed(np.linalg.inv(self.affine), points) + 0.5
        return ((indices >= 0) & (indices <= np.array(self.shape)[:, None])).all(axis=0)

    def on_grid(self, grid: Volume) -> np.ndarray:
        """Interpolate at the voxels of another volume. The edge repeats beyond the faces."""
        from fcmseg.kernels.interpolation import interpolate_grid

        matrix = np.linalg.solve(self.affine, grid.affine)[:3].astype(np.float32, order="C")
        out = np.empty(self.values.shape[:-3] + grid.shape, np.float32)
        volumes = as_stack(self.values)
        task = partial(interpolate_grid, volumes, matrix, grid.shape, out.reshape(len(volumes), -1))
        in_parallel(task, grid.shape[0], 1 + POINTS_A_TASK // math.prod(grid.shape[1:]))
        return out

    def field_of_view(self, grid: Volume) -> np.ndarray:
        """Tell which voxels of another volume lie in this one's field of view."""
        matrix = np.linalg.solve(self.affine, grid.affine).astype(np.float32)
        z, y, x = np.ix_(*(np.arange(size, dtype=np.float32) for size in grid.shape))
        seen = np.ones(grid.shape, bool)
        for row, size in zip(matrix, self.shape, strict=False):
            seen &= (
                np.abs(row[0] * z + row[1] * y + (row[3] - (size - 1) / 2) + row[2] * x) <= size / 2
            )
        return seen

    def reduced(self, spacing: float, sigma: float | None = None) -> Volume:
        """Blur by a Gaussian of `sigma` mm, and resample to voxels of `spacing` mm.

        The new grid has the same center, so flipping an axis does not change the result.
        """
        sigma = spacing / 2 if sigma is None else sigma
        matrices, to_old = [], np.eye(4)
        for axis, (size, step) in enumerate(zip(self.shape, self.spacing, strict=True)):
            count, stride = max(round(size * step / spacing), 1), spacing / step
            centers = (np.arange(count) - (count - 1) / 2) * stride + (size - 1) / 2
            # The voxels are blurred already, by about half of their own size.
            width = np.sqrt(max((sigma / step) ** 2 - 0.25, 0.1 if stride == 1 else 0.2))
            matrices.append(gaussian_matrix(centers, size, width))
            to_old[axis, [axis, 3]] = stride, centers[0]
        return Volume(separable(self.values, matrices), self.affine @ to_old)


def transformed(transform: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Apply a 4x4 transform to points (3, n)."""
    transform = transform.astype(np.float32 if points.dtype == np.float32 else np.float64)
    return transform[:3, :3] @ points + transform[:3, 3:]


def blurred(values: np.ndarray, sigma: float) -> np.ndarray:
    """Blur the last three axes by a Gaussian of `sigma` voxels."""
    return separable(values, [_blur_matrix(size, sigma) for size in values.shape[-3:]])


@lru_cache(32)
def _blur_matrix(size: int, sigma: float) -> np.ndarray:
    return gaussian_matrix(np.arange(size), size, sigma)


def gaussian_matrix(centers: np.ndarray, size: int, sigma: float) -> np.ndarray:
    """Return a row of Gaussian weights over range(size) for each center. Rows sum to 1."""
    distances = np.abs(np.arange(size) - centers[:, None]) / sigma
    # Cutting off the tails keeps denormal numbers, which are slow, out of the products.
    weights = np.exp(-0.5 * distances**2) * (distances < 4)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def separable(values: np.ndarray, matrices: Sequence[np.ndarray]) -> np.ndarray:
    """Multiply each of the last three axes by its matrix (new size, old size).

    On grids of about a hundred voxels a side, this is several times faster than a convolution.
    """
    if is_transposed(values):
        return np.ascontiguousarray(separable(values.T, matrices[::-1]).T)
    volumes, (first, second, third) = values.reshape(-1, *values.shape[-3:]), matrices
    out = np.empty((len(volumes), *map(len, matrices)), np.float32)

    def multiply(task: tuple[int, slice]) -> None:
        volume, rows = volumes[task[0]], first[task[1]]
        used = np.flatnonzero(rows.any(axis=0))
        band = slice(used[0], used[-1] + 1)
        slab = rows[:, band] @ as_floats(volume[band]).reshape(band.stop - band.start, -1)
        slab = second @ slab.reshape(len(rows), *volume.shape[1:])
        np.matmul(slab.reshape(-1, slab.shape[-1]), third.T, out=out[task].reshape(-1, len(third)))

    step = min(max(_SLAB_VOXELS // math.prod(volumes.shape[2:]), 8), -(-len(first) // 2))
    parallel_map(multiply, product(range(len(volumes)), spans(len(first), step)))
    return out.reshape(values.shape[:-3] + out.shape[1:])
