"""The geometry of an image that is cut into chunks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fcmseg.image import Box

Index = tuple[int, ...]


@dataclass(frozen=True)
class ChunkGrid:
    """An image of this `shape`, cut into chunks of this `size`. The last ones may be smaller.

    A chunk's core is the pixels that belong to it. Its window is the core with a `halo` of its
    neighbors' pixels on each side.
    """

    shape: tuple[int, ...]
    size: tuple[int, ...]
    halo: int = 0

    @property
    def counts(self) -> tuple[int, ...]:
        return tuple(-(-whole // side) for whole, side in zip(self.shape, self.size, strict=True))

    def __iter__(self) -> Iterator[Index]:
        return iter(np.ndindex(self.counts))

    def __len__(self) -> int:
        return math.prod(self.counts)

    def core(self, index: Index) -> Box:
        return tuple(self.span(axis, at, 0) for axis, at in enumerate(index))

    def window(self, index: Index) -> Box:
        return tuple(self.span(axis, at, self.halo) for axis, at in enumerate(index))

    def span(self, axis: int, at: int, halo: int) -> slice:
        side = self.size[axis]
        return slice(max(at * side - halo, 0), min((at + 1) * side + halo, self.shape[axis]))


@dataclass(frozen=True, eq=False)
class Chunk:
    """One chunk of a grid. Its properties have three axes, also for a 2-D image.

    `frame` is the box (Z, Y, X) that the image would be cropped to in memory, or None before that
    is known. Positions count from it, and `share_inside` is the share of it that is in the mask.
    `pixels` are the window's values as they were read, which a result's table and pictures show.
    """

    grid: ChunkGrid
    index: Index
    frame: Box | None = None
    share_inside: float = 1.0
    pixels: Any = None

    @property
    def core(self) -> Box:
        """The core, as an index into the window."""
        pairs = zip(lifted(self.grid.core(self.index)), self._window, strict=True)
        return tuple(slice(own.start - w.start, own.stop - w.start) for own, w in pairs)

    @property
    def origin(self) -> tuple[int, ...]:
        """Where the window starts in the frame."""
        return tuple(w.start - f.start for w, f in zip(self._window, self._frame, strict=True))

    @property
    def frame_shape(self) -> tuple[int, ...]:
        return tuple(side.stop - side.start for side in self._frame)

    @property
    def _window(self) -> Box:
        return lifted(self.grid.window(self.index))

    @property
    def _frame(self) -> Box:
        return self.frame or lifted(tuple(slice(0, size) for size in self.grid.shape))


def lifted(box: Box) -> Box:
    """Give a box of a 2-D image its Z axis."""
    return (slice(0, 1),) * (3 - len(box)) + box
