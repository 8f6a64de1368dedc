"""Shrinks a masked image to a smaller canvas, so that the work follows the pixels inside."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from fcmseg.image import Box
from fcmseg.runtime.threads import in_parallel

_LEAST_PIXELS = 2**20  # A smaller box is not worth packing,
_GAIN = 3  # nor one that would not shrink this many times.
_TILE = 8  # Patches of the mask that share no touching tiles are further apart than this.

At = tuple[np.ndarray, ...]


@dataclass(frozen=True, eq=False)
class Canvas:
    """Pixels at `source` in the image lie at `target` on a canvas of this (Z, Y, X) `shape`.

    With no `target`, the canvas is the box `source` itself.
    """

    source: Box | At
    target: At | None = None
    shape: tuple[int, ...] = ()

    def take(self, array: np.ndarray) -> np.ndarray:
        """From an array whose first axes are Z, Y and X."""
        if self.target is None:
            return array[self.source]
        canvas = np.zeros(self.shape + array.shape[3:], array.dtype)
        canvas[self.target] = array[self.source]
        return canvas

    def put(self, canvas: np.ndarray, whole: np.ndarray) -> None:
        """Into an array whose last axes are Z, Y and X."""
        maps = list(np.ndindex(canvas.shape[:-3]))

        def copy(first: int, end: int) -> None:
            for at in maps[first:end]:
                whole[at][self.source] = canvas[at][self.target or ...]

        in_parallel(copy, len(maps))


def canvas_for(inside: np.ndarray | None, box: Box, reach: int | None) -> Canvas:
    """The mask's box or, for a sparse mask, its patches side by side.

    `reach` is the distance across which pixels may affect each other. None is any distance.
    """
    size = math.prod(side.stop - side.start for side in box)
    if inside is None or reach is None or reach > _TILE or size < _LEAST_PIXELS:
        return Canvas(box)
    if not 0 < _GAIN * np.count_nonzero(inside) < size:
        return Canvas(box)
    source = np.array(np.unravel_index(np.flatnonzero(inside), inside.shape))
    if reach:
        target = _side_by_side(source, reach)
    else:
        target = np.pad(np.arange(source.shape[1])[None], ((2, 0), (0, 0)))
    # Filters depend on which axes the image has, so none may become flat.
    least = np.minimum(inside.shape, 2 * reach)
    shape = tuple(map(int, np.maximum(target.max(axis=1) + 1, least)))
    if _GAIN * math.prod(shape) > size:
        return Canvas(box)
    return Canvas(tuple(source), tuple(target), shape)


def _side_by_side(source: np.ndarray, gap: int) -> np.ndarray:
    """New places (3, n), with each patch's box on shelves that run along X."""
    from scipy import ndimage

    tiles = source // _TILE
    used = np.zeros(tiles.max(axis=1) + 1, bool)
    used[tuple(tiles)] = True
    numbers, count = ndimage.label(used, np.ones((3, 3, 3)))
    patch = numbers[tuple(tiles)] - 1
    first, last = np.full((3, count), source.max()), np.zeros((3, count), source.dtype)
    for axis in range(3):
        np.minimum.at(first[axis], patch, source[axis])
        np.maximum.at(last[axis], patch, source[axis])
    heights, widths = (last - first + 1 + gap)[1:]
    order = np.argsort(-heights, kind="stable")
    lefts = widths[order].cumsum() - widths[order]
    shelves = lefts // max(widths.max(), math.isqrt(int(heights @ widths)))
    _, leaders, shelves = np.unique(shelves, return_index=True, return_inverse=True)
    shelf_heights = heights[order][leaders]
    corners = np.zeros_like(first)
    corners[1, order] = (shelf_heights.cumsum() - shelf_heights)[shelves]
    corners[2, order] = lefts - lefts[leaders][shelves]
    return source + (corners - first)[:, patch]
