"""Follows padding from the border through the blocks. `features.padding` says what padding is.

Each block labels its areas of the padding's value. Neighboring windows overlap, so both see the
same patches on the overlap's first and last plane, and those patches tie their areas together.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage, sparse

from fcmseg.chunked.blocks import Blocks, Index
from fcmseg.core.images import Scene
from fcmseg.preprocess.padding import Fill, filled_with

# The blocks on either side, and which of their two shared planes this is.
Seam = tuple[Index, Index, int]


@dataclass(frozen=True, eq=False)
class Padding:
    """Of one window's areas of the fill, those that are padding. None stands for all."""

    fill: Fill
    areas: np.ndarray | None

    def where(self, scene: Scene) -> np.ndarray:
        if self.areas is not None and not len(self.areas):
            return np.zeros(scene.shape, bool)
        area = filled_with(scene, self.fill.value)
        if self.areas is not None:
            area = np.isin(ndimage.label(area)[0], self.areas)
        return self.fill.with_rim(area)


@dataclass(frozen=True, eq=False)
class Areas:
    """One window's number of areas, those at the image's border, and the one at each patch."""

    count: int
    at_border: np.ndarray
    patches: dict[Seam, np.ndarray]


def find_areas(blocks: Blocks, index: Index, value: float, scene: Scene) -> Areas:
    window = blocks.window(index)
    parts, count = ndimage.label(filled_with(scene, value).reshape(scene.shape[-len(index) :]))
    at_border, patches = [np.zeros(0, int)], {}
    for axis, own in enumerate(window):
        if blocks.shape[axis] > 1:
            ends = [0] * (own.start == 0) + [-1] * (own.stop == blocks.shape[axis])
            at_border.append(np.unique(parts.take(np.array(ends, int), axis)))
        for at in (index[axis] - 1, index[axis] + 1):
            if not 0 <= at < blocks.counts[axis]:
                continue
            first, second = sorted([index, (*index[:axis], at, *index[axis + 1 :])])
            shared = blocks.window(second)[axis].start, blocks.window(first)[axis].stop - 1
            for side, position in enumerate(shared):
                patches[first, second, side] = _area_of_patches(
                    parts.take(position - own.start, axis)
                )
    return Areas(count, np.setdiff1d(np.concatenate(at_border), 0), patches)


def _area_of_patches(plane: np.ndarray) -> np.ndarray:
    patches, count = ndimage.label(plane)
    areas = np.zeros(count + 1, np.int32)
    areas[patches] = plane
    return areas[1:]


def connect(blocks: Blocks, fill: Fill, found: Iterable[Areas]) -> dict[Index, Padding]:
    """Join all blocks' areas into one graph, in which node 0 is the border."""
    links: list[Any] = []
    waiting: dict[Seam, np.ndarray] = {}
    nodes, total = {}, 1
    for index, areas in zip(blocks, found, strict=True):
        # Only areas that touch a seam or the border get a node: noise makes countless others.
        touching = np.unique(np.concatenate([areas.at_border, *areas.patches.values()]))
        nodes[index] = (total, touching, areas.count)
        border = total + np.searchsorted(touching, areas.at_border)
        links.append([np.zeros_like(border), border])
        for seam, patches in areas.patches.items():
            own = total + np.searchsorted(touching, patches)
            if seam in waiting:
                links.append([waiting.pop(seam), own])
            else:
                waiting[seam] = own
        total += len(touching)
    ends = np.hstack(links)
    graph = sparse.coo_array((np.ones(ends.shape[1], bool), tuple(ends)), (total, total))
    groups = sparse.csgraph.connected_components(graph, directed=False)[1]
    paddings = {}
    for index, (first, touching, count) in nodes.items():
        reached = touching[groups[first : first + len(touching)] == groups[0]]
        paddings[index] = Padding(fill, None if len(reached) == count else reached)
    return paddings
