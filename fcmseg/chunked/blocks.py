"""Cuts an image into equal blocks, each with a halo of its neighbors' pixels."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from fcmseg.core.images import Place
from fcmseg.image import Box
from fcmseg.io.store import Store

Index = tuple[int, ...]

# What one thread works on. It does not depend on the machine, so neither do the results.
BLOCK_BYTES = 200e6
_STORED_PIXELS = 2**21
# Decoding or encoding a pixel against filtering it, and a task's overhead in pixels.
_CODEC_COST = 0.3
_TASK_COST = 2e5


@dataclass(frozen=True)
class Blocks:
    """`size` is the shape of a block without its halo. The last on each axis may be smaller."""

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

    def spans(self, axis: int, halo: int) -> list[slice]:
        return [self._span(axis, at, halo) for at in range(self.counts[axis])]

    def core(self, index: Index) -> Box:
        return tuple(self._span(axis, at, 0) for axis, at in enumerate(index))

    def window(self, index: Index) -> Box:
        """The core with its halo."""
        return tuple(self._span(axis, at, self.halo) for axis, at in enumerate(index))

    def place(self, index: Index, frame: Box | None = None) -> Place:
        """Where the window lies within `frame`, which is by default the whole image."""
        window, missing = self.window(index), 3 - len(index)
        frame = frame or tuple(slice(0, size) for size in self.shape)
        core = [
            slice(own.start - outer.start, own.stop - outer.start)
            for own, outer in zip(self.core(index), window, strict=True)
        ]
        return Place(
            (0,) * missing + tuple(w.start - f.start for w, f in zip(window, frame, strict=True)),
            (1,) * missing + tuple(side.stop - side.start for side in frame),
            (slice(0, 1),) * missing + tuple(core),
        )

    def stored_chunks(self) -> tuple[int, ...]:
        """Chunks for an output: small enough for a viewer, and none shared by two blocks."""
        sides = list(self.size)
        while math.prod(sides) > _STORED_PIXELS:
            free = [a for a, side in enumerate(sides) if side % 2 == 0 or self.counts[a] == 1]
            if not free:
                break
            longest = max(free, key=sides.__getitem__)
            sides[longest] = -(-sides[longest] // 2)
        return tuple(sides)

    def _span(self, axis: int, at: int, halo: int) -> slice:
        side = self.size[axis]
        return slice(max(at * side - halo, 0), min((at + 1) * side + halo, self.shape[axis]))


def plan_blocks(store: Store, halo: int, pixel_bytes: int) -> Blocks:
    """A Dask array keeps its chunks if they suit. Else take the blocks that cost least."""
    shape, grain, most = store.shape, store.grain, BLOCK_BYTES / pixel_bytes
    thick = all(side >= min(2 * halo, n) for side, n in zip(grain, shape, strict=True))
    if store.is_dask and thick and math.prod(grain) <= most:
        return Blocks(shape, grain, halo)

    def cost(sides: tuple[_Side, ...]) -> tuple[bool, float]:
        widths, tasks, worked, read = zip(*(side[1:] for side in sides), strict=True)
        work = math.prod(worked) + _CODEC_COST * math.prod(read) + _TASK_COST * math.prod(tasks)
        written = math.prod(tasks) * math.prod(side[0] for side in sides)  # Zarr pads the last
        return math.prod(widths) > most, work + _CODEC_COST * written

    options = [_sides(n, piece, halo) for n, piece in zip(shape, grain, strict=True)]
    return Blocks(shape, tuple(side[0] for side in min(product(*options), key=cost)), halo)


# A block's side, its width with the halo, and along that axis: blocks, pixels worked, pixels read.
_Side = tuple[int, int, int, int, int]


def _sides(length: int, piece: int, halo: int) -> list[_Side]:
    steps = np.unique(np.geomspace(1, length, 3 * length.bit_length()).round())
    even = 8 * np.ceil(length / steps / 8)
    aligned = piece * 2 ** np.arange(length.bit_length())
    found = []
    for side in np.unique(np.minimum([*even, *aligned], length)).astype(int).tolist():
        cuts = np.arange(0, length, side)
        first, end = np.maximum(cuts - halo, 0), np.minimum(cuts + side + halo, length)
        read = np.minimum(-(-end // piece) * piece, length) - first // piece * piece
        found.append(
            (side, int(max(end - first)), len(cuts), int((end - first).sum()), int(read.sum()))
        )
    return found
