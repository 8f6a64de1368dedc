"""The layout in which the neighborhood filters read an image."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from fcmseg.kernels.layout import OUTSIDE, TILE
from fcmseg.runtime.slabs import copy_in_parallel
from fcmseg.runtime.threads import in_parallel


class Frame:
    """Lays planes (features, Z, Y, X) out flat, with excluded pixels around the image.

    Each neighbor then lies at a fixed offset, so a filter is one long loop that knows no borders.
    `reach` says how far it looks along each axis.
    """

    def __init__(self, shape: tuple[int, ...], reach: np.ndarray) -> None:
        # The gap after a row is also the gap before the next one. So it is for a slice.
        self._shape, self._padded = shape, (shape[0], *map(int, shape[1:] + reach[1:]))
        self.strides = np.array([math.prod(self._padded[axis + 1 :]) for axis in range(3)])
        self._margin, self._size = int(reach @ self.strides), math.prod(self._padded)
        self._n_tiles = -(-self._size // TILE)

    def blank(self, n_features: int) -> np.ndarray:
        """Return room (features, n) for a filter's output."""
        flat = np.empty((n_features, self._n_tiles * TILE + 2 * self._margin), np.float32)
        flat[:, : self._margin] = flat[:, self._margin + self._size :] = OUTSIDE
        return flat

    def around(self, planes: np.ndarray) -> np.ndarray:
        """Return a framed copy of the planes."""
        flat, (_, height, width) = self.blank(len(planes)), self._shape
        padded = self._unflattened(flat)
        copy_in_parallel(self.inside(flat), planes)
        padded[:, :, height:] = padded[..., width:] = OUTSIDE
        return flat

    def inside(self, flat: np.ndarray) -> np.ndarray:
        """Return a view of the image's own pixels, as planes."""
        return self._unflattened(flat)[:, :, : self._shape[1], : self._shape[2]]

    def run(self, kernel: Callable[[int, int], None]) -> None:
        """Call `kernel(first, end)` on spans of whole tiles that cover the image."""
        start = self._margin
        in_parallel(lambda a, b: kernel(start + a * TILE, start + b * TILE), self._n_tiles, 32)

    def _unflattened(self, flat: np.ndarray) -> np.ndarray:
        return flat[:, self._margin : self._margin + self._size].reshape(-1, *self._padded)
