"""A volume in world coordinates, and the ways to resample it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from fcmseg.runtime.threads import in_parallel


@dataclass(frozen=True, eq=False)
class Volume:
    """Voxel values, and the 4x4 affine from their indices to millimeters."""

    values: np.ndarray
    affine: np.ndarray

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

    def around(self, points: np.ndarray) -> Volume:
        """Crop to the voxels that are needed to interpolate at world coordinates (3, n)."""
        indices = transformed(np.linalg.inv(self.affine), points)
        first = indices.min(axis=1).clip(0, np.array(self.values.shape) - 1).astype(int)
        ends = np.maximum(indices.max(axis=1).astype(int), first) + 2
        shift = np.eye(4)
        shift[:3, 3] = first
        return Volume(self.values[tuple(map(slice, first, ends))], self.affine @ shift)

    def covers(self, points: np.ndarray) -> np.ndarray:
        """Tell which world coordinates (3, n) lie in the field of view."""
        indices = transformed(np.linalg.inv(self.affine), points) + 0.5
        return ((indices >= 0) & (indices <= np.array(self.values.shape)[:, None])).all(axis=0)

    def on_grid(self, grid: Volume) -> np.ndarray:
        """Interpolate at the voxels of another volume. The edge repeats beyond the faces."""
        from fcmseg.kernels.interpolation import interpolate_grid

        matrix = np.linalg.solve(self.affine, grid.affine)[:3].astype(np.float32, order="C")
        out = np.empty(grid.values.shape, np.float32)
        in_parallel(partial(interpolate_grid, _as_floats(self.values), matrix, out), len(out), 16)
        return out

    def field_of_view(self, grid: Volume) -> np.ndarray:
        """Tell which voxels of another volume lie in this one's field of view."""
        matrix = np.linalg.solve(self.affine, grid.affine).astype(np.float32)
        z, y, x = np.ix_(*(np.arange(size, dtype=np.float32) for size in grid.values.shape))
        seen = np.ones(grid.values.shape, bool)
        for row, size in zip(matrix, self.values.shape, strict=False):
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
        for axis, (size, step) in enumerate(zip(self.values.shape, self.spacing, strict=True)):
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


def interpolate(values: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Interpolate a volume at fractional indices (3, ...)."""
    from fcmseg.kernels.interpolation import interpolate_points

    points = _as_floats(indices).reshape(3, -1)
    out = np.empty(points.shape[1], np.float32)
    in_parallel(partial(interpolate_points, _as_floats(values), points, out), len(out), 2**16)
    return out.reshape(indices.shape[1:])


def blurred(values: np.ndarray, sigma: float) -> np.ndarray:
    """Blur the last three axes by a Gaussian of `sigma` voxels."""
    return separable(values, [gaussian_matrix(np.arange(n), n, sigma) for n in values.shape[-3:]])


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
    *lead, depth, height, width = values.shape
    out = matrices[0] @ _as_floats(values).reshape(*lead, depth, height * width)
    out = matrices[1] @ out.reshape(*lead, -1, height, width)
    return (out.reshape(-1, width) @ matrices[2].T).reshape(*out.shape[:-1], -1)


def _as_floats(values: np.ndarray) -> np.ndarray:
    return np.require(values, np.float32, ["C", "W"])
