"""A reduced copy of an image, on which large-scale decisions are cheap, and filters for it.

The filters use NumPy alone. On so small an array they are several times as fast as SciPy's, and
they save its import.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from fcmseg.core.dataset import Parts
from fcmseg.core.images import MaskedImage
from fcmseg.image import Box

# A thumbnail has one block for this many pixels, within these limits. A volume's are larger.
_PIXELS_A_BLOCK = 64
_FEWEST_BLOCKS, _MOST_BLOCKS = 2**16, 2**19
_MORE_IN_VOLUME = 4  # times
_TRIED_SIDES = 1024  # lengths of a block, among which the thumbnail's shape is chosen
_SLAB = 2**18  # pixels that are enlarged at a time


@dataclass(frozen=True, eq=False)
class Thumbnail:
    """The means of blocks that are about as long on each side, lightly blurred.

    Attributes
    ----------
    values : ndarray, (Z, Y, X, channels)
    valid : ndarray of bool, (Z, Y, X)
        True where a block has pixels inside the mask.
    steps : ndarray
        The length of a block along each axis, in pixels of the image's finest spacing.
    """

    values: np.ndarray
    valid: np.ndarray
    steps: np.ndarray

    @classmethod
    def of(cls, image: Parts) -> Thumbnail:
        """Reduce an image in one pass. Its chunks give the same result as the whole."""
        example = image.example
        shape, steps = _blocks(example.whole_shape, example.spacing)
        sums = np.zeros((*shape, example.n_channels + 1))
        for box, piece in image.map(block_sums):
            sums[box] += piece
        valid = sums[..., -1] > 0
        for axis in (axis for axis in range(3) if shape[axis] > 1):
            sums = _blurred(sums, axis)
        return cls(sums[..., :-1] / np.maximum(sums[..., -1:], 1), valid, steps)

    def window(self, width: float) -> list[int]:
        """Return the odd number of blocks along each axis that spans about `width` pixels."""
        sides = np.minimum(width / self.steps, 2 * np.array(self.valid.shape) - 1)
        return [int(side) | 1 for side in sides + 1e-6]


@lru_cache(4)
def _blocks(shape: tuple[int, ...], spacing: tuple[float, ...]) -> tuple[tuple[int, ...], Any]:
    """Return the shape of an image's thumbnail, and its `steps`."""
    whole = np.array(shape)
    lengths = whole * np.divide(spacing, min(spacing))
    more = _MORE_IN_VOLUME if whole.min() > 1 else 1
    n_pixels = math.prod(whole.tolist())
    wanted = np.clip(n_pixels / _PIXELS_A_BLOCK, more * _FEWEST_BLOCKS, more * _MOST_BLOCKS)
    sides = np.geomspace(1, lengths.max(), _TRIED_SIDES)[:, None]
    shapes = np.clip(np.rint(lengths / sides), 1, whole)
    chosen = shapes[np.argmax(shapes.prod(axis=1) <= wanted)]
    return tuple(map(int, chosen)), lengths / chosen


def block_sums(part: MaskedImage) -> tuple[Box, np.ndarray]:
    """Return the blocks that a part meets, with its sum for each channel and its pixel count."""
    shape = _blocks(part.whole_shape, part.spacing)[0]
    sums, box, sizes = part.data[part.core], [], []
    counts = None if part.mask is None else part.mask[part.core][..., None]
    if counts is not None:
        sums = np.where(counts, sums, 0)
    for axis, (side, whole) in enumerate(zip(shape, part.whole_shape, strict=True)):
        first = part.origin[axis] + (part.core[axis].start or 0)
        # Pixels outside the frame are outside the mask too, so they add nothing.
        blocks = ((first + np.arange(sums.shape[axis]) + 0.5) * side / whole).clip(0, side - 1)
        used, starts, size = np.unique(blocks.astype(int), return_index=True, return_counts=True)
        sums = _sum_runs(sums, starts, axis)
        counts = None if counts is None else _sum_runs(counts, starts, axis)
        box.append(slice(used[0], used[-1] + 1))
        sizes.append(size)
    if counts is None:
        counts = np.einsum("z,y,x->zyx", *sizes)[..., None]
    return tuple(box), np.concatenate([sums, counts], axis=-1, dtype=np.float64)


def _sum_runs(array: np.ndarray, starts: np.ndarray, axis: int) -> np.ndarray:
    """Do as `np.add.reduceat` does, which is several times slower for short runs."""
    if len(starts) == array.shape[axis]:
        return array
    lengths = np.diff(starts, append=array.shape[axis])
    sums: np.ndarray = array.take(starts, axis).astype(
        np.float32 if array.itemsize <= 2 else np.float64
    )
    for step in range(1, lengths.max()):
        further = array.take(starts + step, axis, mode="clip")
        further[(slice(None),) * axis + (lengths <= step,)] = 0
        sums += further
    return sums


def _blurred(array: np.ndarray, axis: int) -> np.ndarray:
    """Filter with the weights 1, 4, 1, so that noise does not set the extremes of a window."""
    array = np.moveaxis(array, axis, 0)
    out = 4 * array
    out[1:] += array[:-1]
    out[:-1] += array[1:]
    return np.moveaxis(out, 0, axis)


def window_mean(array: np.ndarray, valid: np.ndarray, window: Sequence[int]) -> np.ndarray:
    """Return the mean of the valid elements in a box around each element, or 0 if it has none."""
    if not valid.all():
        sums = window_sum(np.where(valid, array, 0), window)
        return sums / np.maximum(window_sum(valid, window), 1)
    counts = (window_sum(np.ones(n), [side]) for n, side in zip(array.shape, window, strict=True))
    return window_sum(array, window) / math.prod(np.ix_(*counts))


def window_sum(array: np.ndarray, window: Sequence[int]) -> np.ndarray:
    """Return the sum over a box around each element."""
    for axis, side in enumerate(window):
        if side > 1:
            at, size = np.arange(array.shape[axis]), array.shape[axis]
            below = np.insert(array.cumsum(axis, np.float64), 0, 0, axis)
            last, first = (at + side // 2 + 1).clip(0, size), (at - side // 2).clip(0, size)
            array = below.take(last, axis) - below.take(first, axis)
    return array


def enlarged(field: np.ndarray, part: MaskedImage) -> Iterator[tuple[Box, np.ndarray]]:
    """Interpolate a field on a thumbnail's blocks at a part's pixels, a few rows at a time."""
    places = [
        ((first + np.arange(size) + 0.5) * side / whole - 0.5).clip(0, side - 1)
        for first, size, side, whole in zip(
            part.origin, part.shape, field.shape, part.whole_shape, strict=True
        )
    ]
    rows = max(1, _SLAB // part.shape[2])
    for z in range(part.shape[0]):
        plane = _interpolated(field, places[0][z : z + 1], 0)
        for y in range(0, part.shape[1], rows):
            slab = _interpolated(plane, places[1][y : y + rows], 1)
            yield np.s_[z : z + 1, y : y + rows, :], _interpolated(slab, places[2], 2)


def _interpolated(field: np.ndarray, at: np.ndarray, axis: int) -> np.ndarray:
    below = at.astype(int)
    low, high = field.take(below, axis), field.take(below + 1, axis, mode="clip")
    return low + (high - low) * (at - below).reshape(-1, *(1,) * (2 - axis))
