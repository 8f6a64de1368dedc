"""Decides whether two images lie on one grid."""

from itertools import product

import numpy as np

from fcmseg.errors import InputError
from fcmseg.image import Image
from fcmseg.io.checks import shape_text
from fcmseg.io.units import conversion_factor

_TOLERANCE_VOXELS = 0.1  # Far above the rounding in headers, far below a shift that matters.


def onto_grid(values: np.ndarray, source: Image, like: Image, name: str = "") -> np.ndarray:
    """Reorder and flip `values`, which lie on the grid of `source`, onto the grid of `like`.

    Axes of `values` after the spatial ones are kept. Nothing is ever resampled.
    """
    name = name or source.name
    tail = values.shape[len(source.shape) :]
    if source.affine is None or like.affine is None:
        if _long_sides(source.shape) != _long_sides(like.shape):
            raise InputError(
                f"{name} has shape {shape_text(source.shape)}, "
                f"but {like.name} has shape {shape_text(like.shape)}"
            )
        return values.reshape(like.shape + tail)

    shape, wanted = (*source.shape, 1)[:3], (*like.shape, 1)[:3]
    to_source = _index_map(source.affine, like.affine, conversion_factor(like.unit, source.unit))
    order = np.abs(to_source[:3, :3]).argmax(axis=0)
    steps = np.where(to_source[order, range(3)] < 0, -1, 1)
    if sorted(order) != [0, 1, 2] or tuple(shape[axis] for axis in order) != wanted:
        cause = f"its shape is {shape_text(source.shape)}, not {shape_text(like.shape)}"
    else:
        corners = np.array(list(product(*((0, side - 1) for side in wanted))))
        found = (corners @ to_source[:3, :3].T + to_source[:3, 3])[:, order]
        apart = np.abs(found - np.where(steps < 0, np.array(wanted) - 1 - corners, corners)).max()
        if apart <= _TOLERANCE_VOXELS:
            turned = np.moveaxis(values.reshape(shape + tail), list(order), [0, 1, 2])
            return np.flip(turned, tuple(np.flatnonzero(steps < 0))).reshape(like.shape + tail)
        cause = f"the affines place their voxels up to {apart:.3g} voxels apart"
    raise InputError(
        f"{name} is not on the grid of {like.name}: {cause}; resample it first, for example "
        "with nibabel.processing.resample_from_to (order=0 for masks and labels)"
    )


def _index_map(source: np.ndarray, like: np.ndarray, factor: float) -> np.ndarray:
    """From the indices of one affine to those of the other, whose units differ by `factor`.

    Many programs drop the unit from a header and keep its numbers, so the factor is applied only
    if it brings the voxel sizes closer.
    """
    ratio = np.linalg.norm(like[:3, :2]) / np.linalg.norm(source[:3, :2])
    scale = factor if abs(np.log(ratio * factor)) < abs(np.log(ratio)) else 1.0
    return np.linalg.pinv(source) @ np.diag([scale, scale, scale, 1]) @ like


def _long_sides(shape: tuple[int, ...]) -> list[int]:
    return [side for side in shape if side != 1]
