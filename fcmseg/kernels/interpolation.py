"""Trilinear interpolation of volumes, at scattered points and on grids."""

from typing import Any

import numpy as np

from fcmseg.kernels.jit import inner, kernel

_STENCIL = (0, 0, 0), (1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1)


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
def _trilinear(v: np.ndarray, z: Any, y: Any, x: Any, out: np.ndarray, at: Any) -> None:
    """Write the value of each of the volumes v (k, Z, Y, X) into out (k, n)."""
    z0, z1, c = _cell(z, v.shape[1])
    y0, y1, b = _cell(y, v.shape[2])
    x0, x1, a = _cell(x, v.shape[3])
    for i in range(len(v)):
        near = _mix(_along(v, i, z0, y0, x0, x1, a), _along(v, i, z0, y1, x0, x1, a), b)
        far = _mix(_along(v, i, z1, y0, x0, x1, a), _along(v, i, z1, y1, x0, x1, a), b)
        out[i, np.uint64(at)] = _mix(near, far, c)


@inner
def _along(v: np.ndarray, i: int, z: Any, y: Any, x0: Any, x1: Any, share: Any) -> Any:
    return _mix(v[i, z, y, x0], v[i, z, y, x1], share)


@kernel
def interpolate_points(
    volumes: np.ndarray, points: np.ndarray, out: np.ndarray, start: int, stop: int
) -> None:
    """out[:, i] = volumes(points[:, i]). Beyond its faces, a volume repeats its edge."""
    for i in range(start, stop):
        _trilinear(volumes, points[0, i], points[1, i], points[2, i], out, i)


@kernel
def interpolate_grid(
    volumes: np.ndarray,
    matrix: np.ndarray,
    shape: tuple[int, int, int],
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """out = volumes(matrix @ (z, y, x, 1)) in C order, for the planes z from start to stop."""
    dp, dq, dr = matrix[0, 2], matrix[1, 2], matrix[2, 2]
    for z in range(start, stop):
        for y in range(shape[1]):
            p = matrix[0, 0] * np.float32(z) + matrix[0, 1] * np.float32(y) + matrix[0, 3]
            q = matrix[1, 0] * np.float32(z) + matrix[1, 1] * np.float32(y) + matrix[1, 3]
            r = matrix[2, 0] * np.float32(z) + matrix[2, 1] * np.float32(y) + matrix[2, 3]
            row = (z * shape[1] + y) * shape[2]
            for x in range(shape[2]):
                far = np.float32(x)
                _trilinear(volumes, p + dp * far, q + dq * far, r + dr * far, out, row + x)


@kernel
def affine_terms(
    volume: np.ndarray,
    matrix: np.ndarray,
    points: np.ndarray,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Read a volume (1, Z, Y, X) at the indices matrix @ (point, 1), for an affine registration.

    The rows of out (14, n) get the slopes of the value by the 12 entries of a 3x4 transform of the
    points, the value, and 1. All are 0 where the volume does not cover a point.
    """
    read, half = np.empty((1, 7), np.float32), np.float32(0.5)
    for i in range(start, stop):
        p, q, r = points[0, i], points[1, i], points[2, i]
        z = np.float32(matrix[0, 0] * p + matrix[0, 1] * q + matrix[0, 2] * r + matrix[0, 3])
        y = np.float32(matrix[1, 0] * p + matrix[1, 1] * q + matrix[1, 2] * r + matrix[1, 3])
        x = np.float32(matrix[2, 0] * p + matrix[2, 1] * q + matrix[2, 2] * r + matrix[2, 3])
        _, depth, height, width = volume.shape
        seen = min(z, y, x) >= -half and max(z - depth, y - height, x - width) <= -half
        for j, (a, b, c) in enumerate(_STENCIL):
            at = z + half * np.float32(a), y + half * np.float32(b), x + half * np.float32(c)
            _trilinear(volume, at[0], at[1], at[2], read, j)
        dz, dy, dx = read[0, 1] - read[0, 2], read[0, 3] - read[0, 4], read[0, 5] - read[0, 6]
        for axis in range(3):
            slope = seen * (matrix[0, axis] * dz + matrix[1, axis] * dy + matrix[2, axis] * dx)
            for j, factor in enumerate((p, q, r, 1.0)):
                out[4 * axis + j, i] = slope * factor
        out[12, i], out[13, i] = seen * read[0, 0], seen
