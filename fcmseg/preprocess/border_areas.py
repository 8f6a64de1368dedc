"""Finds the connected areas of a mask that reach the image's border, also across chunks.

Each chunk labels its own areas. The windows of two neighbors overlap, so both see the same patches
on the overlap's first and last plane. Those patches tie their areas together.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from fcmseg.core.chunks import Chunk, ChunkGrid, Index

# The chunks on either side, and which of their two shared planes this is.
Seam = tuple[Index, Index, int]


class Areas(NamedTuple):
    """One chunk's areas, numbered from 1. Only those that touch a seam or the border are listed."""

    chunk: Index
    count: int  # type: ignore[assignment]
    touching: np.ndarray
    sizes: np.ndarray  # of those, within the core
    at_border: np.ndarray
    at_seams: dict[Seam, np.ndarray]  # the area of each patch on that plane


def reaching_border(mask: np.ndarray) -> np.ndarray:
    """Return the areas of a whole 3-D mask that reach its border."""
    [areas] = join_areas([label_areas(mask, None, sized=False)])[0].values()
    return select_areas(mask, areas)


def label_areas(mask: np.ndarray, chunk: Chunk | None, sized: bool = True) -> Areas:
    """Describe the areas of a chunk's mask, or of a whole image's. Sizes are 0 unless `sized`."""
    from scipy import ndimage

    chunk = chunk or Chunk(ChunkGrid(mask.shape, mask.shape), (0, 0, 0))
    grid, index = chunk.grid, chunk.index
    numbers, count = ndimage.label(np.ascontiguousarray(mask).reshape(mask.shape[-len(index) :]))
    at_border, at_seams = [np.zeros(0, int)], {}
    for axis, own in enumerate(grid.window(index)):
        if grid.shape[axis] > 1:
            ends = np.array([0, -1])[[own.start == 0, own.stop == grid.shape[axis]]]
            at_border.append(np.unique(numbers.take(ends, axis)))
        for at in {index[axis] - 1, index[axis] + 1} & set(range(grid.counts[axis])):
            first, second = sorted([index, (*index[:axis], at, *index[axis + 1 :])])
            shared = grid.window(second)[axis].start, grid.window(first)[axis].stop - 1
            for side, position in enumerate(shared):
                plane = numbers.take(position - own.start, axis)
                at_seams[first, second, side] = _area_of_each_patch(plane)
    border = np.setdiff1d(np.concatenate(at_border), 0)
    touching = np.unique(np.concatenate([border, *at_seams.values()]))
    core = numbers.reshape(mask.shape)[chunk.core]
    sizes = np.bincount(core.ravel() if sized else [0], minlength=count + 1)[touching]
    return Areas(index, count, touching, sizes, border, at_seams)


def _area_of_each_patch(plane: np.ndarray) -> np.ndarray:
    from scipy import ndimage

    patches, count = ndimage.label(plane)
    areas = np.zeros(count + 1, np.int32)
    areas[patches] = plane
    return areas[1:]


def join_areas(chunks: Iterable[Areas]) -> tuple[dict[Index, np.ndarray | None], int]:
    """Return each chunk's areas that reach the border (None for all), and their total size."""
    from scipy import sparse

    # The areas are the nodes of a graph, in which node 0 is the border.
    links: list[Any] = []
    waiting: dict[Seam, np.ndarray] = {}
    seen, total = [], 1
    for areas in chunks:
        border = total + np.searchsorted(areas.touching, areas.at_border)
        links.append([np.zeros_like(border), border])
        for seam, patches in areas.at_seams.items():
            own = total + np.searchsorted(areas.touching, patches)
            if seam in waiting:
                links.append([waiting.pop(seam), own])
            else:
                waiting[seam] = own
        seen.append((total, areas._replace(at_seams={})))
        total += len(areas.touching)
    ends = np.hstack(links)
    graph = sparse.coo_array((np.ones(ends.shape[1], bool), tuple(ends)), (total, total))
    groups = sparse.csgraph.connected_components(graph, directed=False)[1]
    chosen, size = {}, 0
    for first, areas in seen:
        reached = groups[first : first + len(areas.touching)] == groups[0]
        chosen[areas.chunk] = None if reached.sum() == areas.count else areas.touching[reached]
        size += int(areas.sizes[reached].sum())
    return chosen, size


def select_areas(mask: np.ndarray, areas: np.ndarray | None) -> np.ndarray:
    """Keep those areas of a mask that `join_areas` chose for it."""
    from scipy import ndimage

    if areas is None:
        return mask
    numbers, count = ndimage.label(np.ascontiguousarray(mask))
    return np.isin(np.arange(count + 1), areas)[numbers]
