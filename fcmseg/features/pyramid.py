"""A Gaussian pyramid (Burt and Adelson 1983) for planes of shape (n, Z, Y, X), float32."""

import math
from collections.abc import Sequence

import numpy as np

from fcmseg.filters import interpolate
from fcmseg.kernels import pyramid as kernels

Shape = tuple[int, ...]


class Pyramid:
    """The grids of an image at pixel sizes of 1, 2, 4, ... times its finest spacing.

    An axis with thick pixels is not filtered or halved until the others have caught up with it.
    Sample j of a halved axis lies on sample 2 j of the level below.
    """

    def __init__(self, shape: Shape, spacing: Sequence[float], n_levels: int) -> None:
        long = np.array(shape) > 1
        sizes = np.array(spacing, float)
        sizes = np.where(long, sizes / sizes[long].min(initial=sizes.max()), np.inf)
        self.shapes, self.strides = [tuple(shape)], [np.ones(3, int)]
        self.axes: list[list[int]] = []  # those that are filtered at each level
        self.units: list[np.ndarray] = []  # the pixels along each axis that span a level's scale
        for level in range(n_levels):
            unit = 2**level / (sizes * self.strides[-1])
            fine = unit > math.sqrt(0.5)
            self.units.append(unit)
            self.axes.append(np.flatnonzero(fine).tolist())
            self.strides.append(self.strides[-1] * (1 + fine))
            before = np.array(self.shapes[-1])
            self.shapes.append(tuple(np.where(fine, before // 2 + 1, before).tolist()))

    def blur(self, planes: np.ndarray, level: int, maximum: bool = False) -> np.ndarray:
        """Smooth with a sigma of one pixel of that level, or take the maximum of three pixels."""
        for axis in self.axes[level]:
            source, out = _along(planes, axis, planes.shape[axis + 1])
            kernels.filter_axis(source, out, 1, maximum)
            planes = out.reshape(planes.shape)
        return planes

    def reduce(self, planes: np.ndarray, level: int, to: int, maximum: bool = False) -> np.ndarray:
        """Filter and halve planes of one level until they are at the coarser level `to`."""
        for step in range(level, to):
            for axis in self.axes[step]:
                source, out = _along(planes, axis, self.shapes[step + 1][axis])
                kernels.filter_axis(source, out, 2, maximum)
                planes = out.reshape(*planes.shape[: axis + 1], -1, *planes.shape[axis + 2 :])
        return planes

    def expand(self, planes: np.ndarray, level: int, to: int = 0) -> np.ndarray:
        """Interpolate planes of one level linearly onto the finer level `to`."""
        for step in reversed(range(to, level)):
            for axis in reversed(self.axes[step]):
                source, out = _along(planes, axis, self.shapes[step][axis])
                kernels.expand_axis(source, out)
                planes = out.reshape(*planes.shape[: axis + 1], -1, *planes.shape[axis + 2 :])
        return planes

    def values_at(self, planes: np.ndarray, level: int, at: np.ndarray) -> np.ndarray:
        """Return what `expand(planes, level)` would hold at the indices `at` (3, n)."""
        return interpolate(planes, at / self.strides[level][:, None])


def derivatives(plane: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """Return the gradient's length and the Hessian's highest and lowest eigenvalue.

    `plane` is (Z, Y, X), and `unit` holds the pixels in one unit of length along each axis.
    """
    depth = int(len(plane) > 1)
    padded = np.pad(plane.astype(np.float32, copy=False), [(depth,) * 2, (1, 1), (1, 1)], "edge")
    out = np.empty((3, *plane.shape), np.float32)
    kernels.derivatives(np.ascontiguousarray(padded), *unit.astype(np.float32), out)
    return out


def _along(planes: np.ndarray, axis: int, length: int) -> tuple[np.ndarray, np.ndarray]:
    """The planes viewed as (before, axis, after), and an empty output whose axis has `length`."""
    before, after = math.prod(planes.shape[: axis + 1]), math.prod(planes.shape[axis + 2 :])
    source = np.ascontiguousarray(planes, np.float32).reshape(before, -1, after)
    return source, np.empty((before, length, after), np.float32)


def fill_outside(
    planes: np.ndarray, mask: np.ndarray | None, spacing: Sequence[float]
) -> np.ndarray:
    """Continue the planes smoothly beyond the mask, so that filters see no edge there.

    This is the pull-push method of Gortler et al. (1996).
    """
    if mask is None or mask.all():
        return planes
    pyramid = Pyramid(mask.shape, spacing, max(mask.shape).bit_length() + 8)
    levels = [np.concatenate([np.where(mask, planes, 0), mask[None]], dtype=np.float32)]
    while not levels[-1][-1].all() and len(levels) < len(pyramid.shapes):
        levels.append(pyramid.reduce(levels[-1], len(levels) - 1, len(levels)))
    filled = levels[-1][:-1] / np.maximum(levels[-1][-1], 1e-30)
    for level in reversed(range(len(levels) - 1)):
        sums, weights = levels[level][:-1], levels[level][-1]
        # A quarter of a window's pixels are enough to trust their mean.
        gain = 1 / np.maximum(weights, 0.25)
        filled = sums * gain + (1 - weights * gain) * pyramid.expand(filled, level + 1, level)
    return filled
