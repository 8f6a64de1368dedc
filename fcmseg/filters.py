"""Filters and interpolation on all threads. They give SciPy's results, several times as fast."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import numpy as np

from fcmseg.runtime.slabs import spans
from fcmseg.runtime.threads import in_parallel, parallel_map

_TASK_VALUES = 2**17
POINTS_A_TASK = 2**13

Edge = Literal["symmetric", "edge"]  # np.pad's names for SciPy's "reflect" and "nearest"


def correlate(array: np.ndarray, taps: Any, axis: int, edge: Edge = "symmetric") -> np.ndarray:
    """Return the weighted sums of an odd number of neighbors along one axis, as float32."""
    from fcmseg.kernels.lines import correlate_axis

    source = _lines(np.require(array, np.float32, ["C", "W"]), axis)
    index, out = np.pad(np.arange(array.shape[axis]), len(taps) // 2, edge), np.empty_like(source)
    task = partial(correlate_axis, source, np.array(taps, np.float32), index, out)
    count = len(out) if out.shape[2] == 1 else len(out) * out.shape[1]
    in_parallel(task, count, 1 + _TASK_VALUES * count // out.size)
    return out.reshape(array.shape)


def gaussian(array: np.ndarray, sigmas: Any, reach: float, edge: Edge = "symmetric") -> np.ndarray:
    """Blur by a Gaussian with a sigma for each axis. It ends `reach` sigmas from its middle."""
    for axis, sigma in enumerate(sigmas):
        if (radius := int(reach * sigma + 0.5)) and array.shape[axis] > 1:
            bell = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
            array = correlate(array, bell / bell.sum(), axis, edge)
    return np.asarray(array, np.float32)


def window_maximum(array: np.ndarray, window: Sequence[int] | np.ndarray) -> np.ndarray:
    """Return the maximum over a box of odd sides around each element."""
    for axis, side in enumerate(window):
        if side > 1 and array.shape[axis] > 1:
            source = _lines(array, axis)
            out, cut = np.empty_like(source), 0 if len(source) > 1 else 2
            step = 1 + _TASK_VALUES * source.shape[cut] // source.size
            slabs = [(slice(None),) * cut + (span,) for span in spans(source.shape[cut], step)]
            parallel_map(partial(_running_maximum, source, side, out), slabs)
            array = out.reshape(array.shape)
    return array


def _running_maximum(source: np.ndarray, side: int, out: np.ndarray, slab: Any) -> None:
    """Each pass doubles the span that a value covers."""
    lines, half = source[slab], side // 2
    padded = np.concatenate([lines[:, :1].repeat(half, 1), lines, lines[:, -1:].repeat(half, 1)], 1)
    span = 1
    while span < side:
        shift = min(span, side - span)
        padded, span = np.maximum(padded[:, :-shift], padded[:, shift:]), span + shift
    out[slab] = padded


def distance_transform(mask: np.ndarray, spacing: Sequence[float]) -> np.ndarray:
    """Return each pixel's Euclidean distance from the nearest one outside the mask, as float32."""
    from fcmseg.kernels.lines import spread_distances

    unit = min(spacing)
    squares = np.ascontiguousarray(np.where(mask, np.float32(np.inf), np.float32(0)))
    for axis in reversed(range(mask.ndim)):
        lines, step = _lines(squares, axis), float(spacing[axis] / unit)
        grain = 1 + _TASK_VALUES // mask.shape[axis]
        in_parallel(partial(spread_distances, lines, step), mask.size // mask.shape[axis], grain)
    return np.multiply(np.sqrt(squares, out=squares), np.float32(unit), out=squares)


def _lines(array: np.ndarray, axis: int) -> np.ndarray:
    """Return the array as (before, axis, after)."""
    return array.reshape(math.prod(array.shape[:axis]), array.shape[axis], -1)


def interpolate(values: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Interpolate a volume, or a stack of them, at fractional indices (3, ...)."""
    from fcmseg.kernels.interpolation import interpolate_points

    if is_transposed(values):
        return interpolate(values.T, indices[::-1])
    volumes, points = as_stack(values), as_floats(indices).reshape(3, -1)
    out = np.empty((len(volumes), points.shape[1]), np.float32)
    in_parallel(partial(interpolate_points, volumes, points, out), out.shape[1], POINTS_A_TASK)
    return out.reshape(values.shape[:-3] + indices.shape[1:])


def is_transposed(values: np.ndarray) -> bool:
    """Tell whether the first axis runs fastest, as in a NIfTI file. Reordering that is slow."""
    return values.ndim == 3 and abs(values.strides[0]) < abs(values.strides[2])


def as_stack(values: np.ndarray) -> np.ndarray:
    """Return one volume or several in the kernels' layout: float32, (maps, Z, Y, X)."""
    return as_floats(values).reshape(-1, *values.shape[-3:])


def as_floats(values: np.ndarray) -> np.ndarray:
    return np.require(values, np.float32, ["C", "W"])


def blur(planes: np.ndarray, inside: np.ndarray | None, sigma: float) -> np.ndarray:
    """Smooth (..., Z, Y, X) along its spatial axes. Values outside the mask are not meaningful."""
    sigmas = [0.0] * (planes.ndim - 3) + [sigma] * 3
    if inside is None:
        return gaussian(planes, sigmas, 3)
    support = np.maximum(blur(inside.astype(np.float32), None, sigma), 1e-12)
    return blur(np.where(inside, planes, 0), None, sigma) / support
