"""Trilinear interpolation of volumes, at scattered points and on grids."""

from __future__ import annotations

from typing import Any

import numpy as np

from fcmseg.kernels.jit import inner, kernel


@inner
def _cell(position: Any, size: int) -> tuple[Any, Any, Any]:
    """Return the two voxels around a position on one axis, and the share of the second one."""
    position = min(max(position, np.float32(0)), np.float32(size - 1))
    low = np.uint64(position)
    return low, min(low + np.uint64(1), np.uint64(size - 1)), position - np.float32(low)


@inner
def _mix(first: Any, second: Any, share: Any) -> Any:
    return first + share * (second - first)


@inner
def _trilinear(v: np.ndarray, z: Any, y: Any, x: Any) -> Any:
    z0, z1, c = _cell(z, v.shape[0])
    y0, y1, b = _cell(y, v.shape[1])
    x0, x1, a = _cell(x, v.shape[2])
    near = _mix(_mix(v[z0, y0, x0], v[z0, y0, x1], a), _mix(v[z0, y1, x0], v[z0, y1, x1], a), b)
    far = _mix(_mix(v[z1, y0, x0], v[z1, y0, x1], a), _mix(v[z1, y1, x0], v[z1, y1, x1], a), b)
    return _mix(near, far, c)


@kernel
def interpolate_points(
    volume: np.ndarray, points: np.ndarray, out: np.ndarray, start: int, stop: int
) -> None:
    """out[i] = volume(points[:, i]). Beyond its faces, the volume repeats its edge."""
    for i in range(start, stop):
        out[i] = _trilinear(volume, points[0, i], points[1, i], points[2, i])


@kernel
def interpolate_grid(
    volume: np.ndarray, matrix: np.ndarray, out: np.ndarray, start: int, stop: int
) -> None:
    """out[z, y, x] = volume(matrix @ (z, y, x, 1)), for the planes z from start to stop."""
    for z in range(start, stop):
        for y in range(out.shape[1]):
            p = matrix[0, 0] * np.float32(z) + matrix[0, 1] * np.float32(y) + matrix[0, 3]
            q = matrix[1, 0] * np.float32(z) + matrix[1, 1] * np.float32(y) + matrix[1, 3]
            r = matrix[2, 0] * np.float32(z) + matrix[2, 1] * np.float32(y) + matrix[2, 3]
            for x in range(out.shape[2]):
                along = np.float32(x)
                out[z, y, x] = _trilinear(
                    volume,
                    p + matrix[0, 2] * along,
                    q + matrix[1, 2] * along,
                    r + matrix[2, 2] * along,
                )
