"""The layout in which the neighborhood filters read an image."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fcmseg.kernels.layout import OUTSIDE, TILE
from fcmseg.runtime.slabs import copy_in_parallel
from fcmseg.runtime.threads import in_parallel


class Lattice:
    """Lays planes (..., Z, Y, X) out flat, with gaps around the image and between its rows.

    Each neighbor then lies at a fixed offset, so a filter is one long loop that knows no borders.
    `reach` says how far it looks, in all or along each axis. The image lies in `span`.
    """

    def __init__(self, shape: tuple[int, ...], reach: int | np.ndarray) -> None:
        self.shape = shape
        self.reach = np.minimum(reach, np.array(shape) - 1) if isinstance(reach, int) else reach
        # The gap after a row is also the gap before the next one. So it is for a slice.
        self._padded = (shape[0], *map(int, shape[1:] + self.reach[1:]))
        self.strides = np.array([math.prod(self._padded[axis + 1 :]) for axis in range(3)])
        margin = int(self.reach @ self.strides) + 2 * TILE  # A tile may lie beyond the image.
        self.span = slice(margin, margin + math.prod(self._padded))
        self.size = self.span.stop + margin

    def steps(self, own: bool = True) -> np.ndarray:
        """Return the window as rows of (dz, dy, dx), with or without the pixel itself."""
        steps = np.indices(2 * self.reach + 1).reshape(3, -1).T - self.reach
        return steps if own else steps[steps.any(axis=1)]

    def offsets(self, steps: np.ndarray) -> np.ndarray:
        return (steps @ self.strides).astype(np.int64)

    def blank(self, *leading: int, fill: Any = OUTSIDE, dtype: Any = np.float32) -> np.ndarray:
        """Return room (..., size) for a filter's output, with `fill` in its margins."""
        flat = np.empty((*leading, self.size), dtype)
        flat[..., : self.span.start] = flat[..., self.span.stop :] = fill
        return flat

    def flat(self, planes: np.ndarray, fill: Any = OUTSIDE, dtype: Any = np.float32) -> np.ndarray:
        """Return a copy (..., size) of the planes, with `fill` in the gaps."""
        flat = self.blank(*planes.shape[:-3], fill=fill, dtype=dtype)
        copy_in_parallel(self.image(flat), planes)
        padded = self._with_gaps(flat)
        padded[..., self.shape[1] :, :] = padded[..., self.shape[2] :] = fill
        return flat

    def image(self, flat: np.ndarray) -> np.ndarray:
        """Return a view of the image's own pixels, as planes."""
        return self._with_gaps(flat)[..., : self.shape[1], : self.shape[2]]

    def run(self, kernel: Callable[[int, int], None]) -> None:
        """Call `kernel(first, end)` on spans of whole tiles that cover the image."""
        start, n_tiles = self.span.start, -(-math.prod(self._padded) // TILE)
        in_parallel(lambda a, b: kernel(start + a * TILE, start + b * TILE), n_tiles, 32)

    def _with_gaps(self, flat: np.ndarray) -> np.ndarray:
        return flat[..., self.span].reshape(*flat.shape[:-1], *self._padded)
