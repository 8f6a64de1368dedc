"""What surrounds the tissue in an MR scan: air, and the skull."""

from __future__ import annotations

import numpy as np

from fcmseg.features.grid import exclude, to_planes
from fcmseg.features.padding import reaching_border
from fcmseg.features.smoothing import blur
from fcmseg.scene import Scene


def find_air(scene: Scene) -> np.ndarray | None:
    """The area around the subject that holds zeros or nothing but noise."""
    from scipy import ndimage

    values = scene.data[scene.sample(2**14)].astype(np.float64).mean(axis=1)
    if not len(values) or (top := np.quantile(values, 0.98)) <= 0:
        return None
    dark = values[values < 0.2 * top]
    if len(dark) < 0.1 * len(values) or np.quantile(values, 0.01) < -0.2 * top:
        return None
    # The magnitude of pure noise has a mean of 2 to 4 times its spread. Dark tissue has more.
    low, level = np.quantile(dark, [0.16, 0.5])
    if level > 4 * (level - low):
        return None
    outside = np.zeros((), bool) if scene.inside is None else ~scene.inside
    if level == 0:
        return reaching_border((scene.data == 0).all(axis=-1) | outside)
    planes = to_planes(scene.data, 0.0, top).mean(axis=0, keepdims=True)
    smooth = blur(blur(exclude(planes, scene.inside), scene.spacing), scene.spacing)[0]
    air = reaching_border((smooth < 2.2 * level / top) | outside)
    islands = ndimage.label(~air)[0]
    sizes = np.bincount(islands.ravel())
    air |= (sizes < 0.001 * sizes[1:].max(initial=0))[islands]  # specks of noise
    return air if (air & ~outside).mean() > 0.05 and not air.all() else None


def has_skull(scene: Scene) -> bool:
    """Whether a dark shell lies under a brighter surface.

    Bone is dark in every contrast, and lies at 5 to 30% of the head's radius under the scalp.
    """
    from scipy import ndimage

    cell = (np.array(scene.shape) * scene.spacing).max() / 110
    steps = np.maximum(np.round(cell / np.array(scene.spacing)), 1).astype(int)
    coarse = tuple(slice(None, None, step) for step in steps)
    values = scene.data[coarse][..., 0]
    inside = np.ones(values.shape, bool) if scene.inside is None else scene.inside[coarse]
    if inside.all() or not inside.any():
        return False
    # Bone is as dark as air, so some of it was left out with the air. Closing puts it back.
    solid = ndimage.maximum_filter(inside, 5, mode="nearest")
    for axis in np.flatnonzero(np.array(solid.shape) > 1):
        solid = ndimage.minimum_filter1d(solid, 5, axis, mode="nearest")
    if solid.all():
        return False
    depth = ndimage.distance_transform_edt(solid, steps * np.array(scene.spacing))[solid]
    shells = (depth / depth.max() * 25).astype(int)
    profile = np.array([np.median(values[solid][shells == i]) for i in np.unique(shells)])
    outer, deep = profile[: max(len(profile) // 3, 2)], np.median(profile[len(profile) // 3 :])
    darkest = int(outer[1:].argmin()) + 1
    return bool(outer[darkest] < 0.7 * min(deep, outer[:darkest].max()))
