"""Chooses the size of the chunks that an image is read in, and that its maps are written in."""

from __future__ import annotations

import math
from itertools import product

import numpy as np

from fcmseg.core.chunks import ChunkGrid
from fcmseg.io.store import Store

# What one thread works on. It does not depend on the machine, so neither do the results.
CHUNK_BYTES = 200e6
_STORED_PIXELS = 2**21
# Decoding or encoding a pixel against filtering it, and a task's overhead in pixels.
_CODEC_COST = 0.3
_TASK_COST = 2e5


def plan_stored_chunks(grid: ChunkGrid) -> tuple[int, ...]:
    """Choose an output's chunks: small enough for a viewer, and none shared by two tasks."""
    sides = list(grid.size)
    while math.prod(sides) > _STORED_PIXELS:
        free = [a for a, side in enumerate(sides) if side % 2 == 0 or grid.counts[a] == 1]
        if not free:
            break
        longest = max(free, key=sides.__getitem__)
        sides[longest] = -(-sides[longest] // 2)
    return tuple(sides)


def plan_chunks(store: Store, halo: int, pixel_bytes: int) -> ChunkGrid:
    """Keep a Dask array's own chunks if they suit. Otherwise take those that cost least."""
    shape, grain, most = store.shape, store.grain, CHUNK_BYTES / pixel_bytes
    thick = all(side >= min(2 * halo, n) for side, n in zip(grain, shape, strict=True))
    if store.is_dask and thick and math.prod(grain) <= most:
        return ChunkGrid(shape, grain, halo)

    def cost(sides: tuple[_Side, ...]) -> tuple[bool, float]:
        widths, tasks, worked, read = zip(*(side[1:] for side in sides), strict=True)
        work = math.prod(worked) + _CODEC_COST * math.prod(read) + _TASK_COST * math.prod(tasks)
        written = math.prod(tasks) * math.prod(side[0] for side in sides)  # Zarr pads the last
        return math.prod(widths) > most, work + _CODEC_COST * written

    options = [_sides(n, piece, halo) for n, piece in zip(shape, grain, strict=True)]
    return ChunkGrid(shape, tuple(side[0] for side in min(product(*options), key=cost)), halo)


# A chunk's side, its width with the halo, and along that axis: chunks, pixels worked, pixels read.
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
