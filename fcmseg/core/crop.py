"""Shrinks an image to its mask, so that the work follows the pixels inside, and back."""

from __future__ import annotations

import math
import mmap
from dataclasses import dataclass, replace
from operator import setitem
from typing import Any

import numpy as np

from fcmseg.core.images import Indices, MaskedImage
from fcmseg.image import Box
from fcmseg.runtime.slabs import copy_in_parallel
from fcmseg.runtime.threads import parallel_map

_WORTH_CROPPING = 0.7  # A box that keeps a larger share of the image is not cut out.
_LEAST_PIXELS = 2**20  # A smaller box is not worth packing,
_GAIN = 3  # nor one that would not shrink this many times.
_TILE = 8  # Patches of the mask that share no touching tiles are further apart than this.


@dataclass(frozen=True, eq=False)
class Canvas:
    """Pixels at `source` in the image lie at `target` on a canvas of this (Z, Y, X) `shape`.

    With no `target`, the canvas is the box `source` itself.
    """

    source: tuple[Any, ...]
    target: Indices | None = None
    shape: tuple[int, ...] = ()

    def take(self, image: MaskedImage) -> MaskedImage:
        """Move an image and all its arrays onto the canvas."""
        names = ("data", "mask", "weights", "markers", "features")
        arrays: Any = {
            name: self.take_array(a) for name in names if (a := getattr(image, name)) is not None
        }
        if image.mask is not None:
            arrays["mask"] = np.ascontiguousarray(arrays["mask"])  # It is read many times.
        maps = {name: self._take_map(array) for name, array in image.maps.items()}
        affine = None
        if image.affine is not None and self.target is None:
            affine = image.affine.copy()
            affine[:, 3] = image.affine @ [*(side.start for side in self.source), 1]
        return replace(image, affine=affine, maps=maps, **arrays)

    def put(self, array: np.ndarray, shape: tuple[int, ...], fill: float = 0) -> np.ndarray:
        """Move maps (..., Z, Y, X) from the canvas back onto an image of this shape."""
        shape = array.shape[:-3] + shape
        whole = np.empty(shape, array.dtype) if fill else _lazy_zeros(shape, array.dtype)
        if fill:
            copy_in_parallel(whole, np.broadcast_to(array.dtype.type(fill), shape))
        if self.target is None:
            copy_in_parallel(whole[..., *self.source], array)
        else:
            each = np.ndindex(shape[:-3])
            parallel_map(lambda at: setitem(whole[at], self.source, array[at][self.target]), each)
        return whole

    def within(self, outer: Canvas | None) -> Canvas:
        """Count this packed canvas's source from the image that the box `outer` was cut from."""
        if outer is None:
            return self
        pairs = zip(self.source, outer.source, strict=True)
        return replace(self, source=tuple(at + side.start for at, side in pairs))

    def take_array(self, array: np.ndarray) -> np.ndarray:
        """Move an array (Z, Y, X, ...) onto the canvas."""
        if self.target is None:
            return array[self.source]
        canvas = np.zeros(self.shape + array.shape[3:], array.dtype)
        canvas[self.target] = array[self.source]
        return canvas

    def _take_map(self, array: np.ndarray) -> np.ndarray:
        first, last = (0, 1, 2), (-3, -2, -1)
        return np.moveaxis(self.take_array(np.moveaxis(array, last, first)), first, last)


def _lazy_zeros(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Return zeros whose pages take time and memory only once they are written.

    NumPy asks for huge pages, so that writing a brain into its zeros would touch the whole head.
    """
    count = math.prod(shape)
    pages = mmap.mmap(-1, max(count * dtype.itemsize, 1), access=mmap.ACCESS_COPY)
    return np.frombuffer(pages, dtype, count).reshape(shape)


def used_slices(mask: np.ndarray) -> list[np.ndarray]:
    """Return for each axis which of its slices hold a pixel of the mask."""
    rows, columns = np.asarray(mask.any(axis=2)), mask.any(axis=(0, 1))
    return [np.asarray(used) for used in (rows.any(axis=1), rows.any(axis=0), columns)]


def bounding_box(used: list[np.ndarray]) -> Box | None:
    """Return the box around the `used_slices`, or None where cropping would gain little."""
    if not used[0].any():
        return None
    box = tuple(slice(int(at[0]), int(at[-1]) + 1) for at in map(np.flatnonzero, used))
    size = math.prod(side.stop - side.start for side in box)
    return box if size < _WORTH_CROPPING * math.prod(map(len, used)) else None


def pack(inside: np.ndarray, reach: int) -> Canvas | None:
    """Lay the patches of a sparse mask side by side. Return None where that would gain little.

    `reach` is the distance across which pixels may affect each other.
    """
    size = inside.size
    if reach > _TILE or size < _LEAST_PIXELS or not 0 < _GAIN * np.count_nonzero(inside) < size:
        return None
    source = np.array(np.unravel_index(np.flatnonzero(inside), inside.shape))
    if reach:
        target = _side_by_side(source, reach)
    else:
        target = np.pad(np.arange(source.shape[1])[None], ((2, 0), (0, 0)))
    # Filters depend on which axes the image has, so none may become flat.
    least = np.minimum(inside.shape, 2 * reach)
    shape = tuple(map(int, np.maximum(target.max(axis=1) + 1, least)))
    return Canvas(tuple(source), tuple(target), shape) if _GAIN * math.prod(shape) <= size else None


def _side_by_side(source: np.ndarray, gap: int) -> np.ndarray:
    """Return new places (3, n), with each patch's box on shelves that run along X."""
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
