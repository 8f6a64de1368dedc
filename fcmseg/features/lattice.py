"""Images as flat arrays with gaps between their rows, so that a neighbor is a fixed offset."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fcmseg.runtime.threads import in_parallel

_SLACK = 2048  # a kernel's tile may begin or end this far beyond the image


@dataclass(frozen=True)
class Lattice:
    """The layout of a (Z, Y, X) image whose windows reach `radius` pixels along each axis."""

    shape: tuple[int, ...]
    radius: int

    @cached_property
    def reach(self) -> tuple[int, ...]:
        return tuple(min(self.radius, size - 1) for size in self.shape)

    @cached_property
    def _padded(self) -> tuple[int, int, int]:
        return self.shape[0], self.shape[1] + self.reach[1], self.shape[2] + self.reach[2]

    @cached_property
    def span(self) -> slice:
        """Where the image lies between the margins."""
        margin = int(self.offsets(np.array([self.reach]))[0]) + _SLACK
        return slice(margin, margin + math.prod(self._padded))

    @property
    def size(self) -> int:
        return self.span.stop + self.span.start

    def steps(self, own: bool = True) -> np.ndarray:
        """The window as rows of (dz, dy, dx), with or without the pixel itself."""
        steps = np.indices([2 * r + 1 for r in self.reach]).reshape(3, -1).T - self.reach
        return steps if own else steps[steps.any(axis=1)]

    def offsets(self, steps: np.ndarray) -> np.ndarray:
        _, height, width = self._padded
        return steps.astype(np.int64) @ np.array([height * width, width, 1], np.int64)

    def flat(self, planes: np.ndarray, fill: Any, dtype: Any = np.float32) -> np.ndarray:
        """(..., Z, Y, X) as (..., size), with `fill` in the gaps."""
        flat = np.full((*planes.shape[:-3], self.size), fill, dtype)
        self.image(flat)[...] = planes
        return flat

    def image(self, flat: np.ndarray) -> np.ndarray:
        """A (..., Z, Y, X) view of (..., size)."""
        padded = flat[..., self.span].reshape(*flat.shape[:-1], *self._padded)
        return padded[..., : self.shape[1], : self.shape[2]]

    def with_gaps(
        self, plane: np.ndarray, inside: np.ndarray | None, dtype: Any = np.float32
    ) -> np.ndarray:
        """One plane as the window kernels read it: NaN wherever no pixel counts."""
        flat = self.flat(plane, np.nan, dtype)
        if inside is not None:
            np.copyto(self.image(flat), np.nan, where=~inside)
        return flat

    def filtered(
        self, kernel: Callable[..., None], flat: np.ndarray, steps: np.ndarray
    ) -> np.ndarray:
        out, offsets, first = np.full_like(flat, np.nan), self.offsets(steps), self.span.start
        in_parallel(
            lambda start, stop: kernel(flat, offsets, out, first + start, first + stop),
            self.span.stop - first,
            2**15,
        )
        return out
