"""The step for an MR scan that has no atlas: it leaves out the air, and notices a skull."""

from dataclasses import dataclass

import numpy as np

from fcmseg.core.images import MaskedImage, exclude, to_planes
from fcmseg.core.steps import Step
from fcmseg.errors import InputError
from fcmseg.filters import window_maximum
from fcmseg.preprocess.border_areas import reaching_border
from fcmseg.preprocess.smoothing import light_blur


@dataclass(frozen=True)
class LeaveOutAir(Step):
    """Take the air and any resampling fringe out of the mask. `brain_only` refuses a skull."""

    stage = "foreground"

    brain_only: bool

    def apply(self, part: MaskedImage, measured: None) -> MaskedImage:
        if part.mask_given:
            return part
        if (air := find_air(part, self.brain_only)) is not None:
            part = part.without(air, "left out the air around the subject")
        part = without_fringe(part)
        if self.brain_only and has_skull(part):
            raise InputError(
                f"{part.name}: the scan still has its skull, so its classes are not CSF, GM and "
                "WM. The brain can only be found in a whole volume with its spacing. Give that or "
                "a brain mask, or leave out the contrast"
            )
        return part


def find_air(image: MaskedImage, head: bool = False) -> np.ndarray | None:
    """The area around the subject that holds zeros or nothing but noise.

    Around what is known to be a `head`, any dark area is air.
    """
    values = image.data[image.sample(2**14)].astype(np.float64).mean(axis=1)
    signal = values[values != 0]
    if len(np.unique(signal)) < 16:  # a drawing, whose 0 is a class like any other
        return None
    outside = np.zeros((), bool) if image.mask is None else ~image.mask
    low, top = np.quantile(signal, [0.01, 0.98])
    dark, zeros = signal[signal < 0.2 * top], 1 - len(signal) / len(values)
    # In a scan that was stripped already, a dark minority is CSF.
    least_share = 0.35 if zeros > 0.05 or image.mask is not None else 0.1
    air = None
    if len(dark) > least_share * len(signal) and low > -0.2 * top:
        # The magnitude of pure noise has a mean of 2 to 4 times its spread. Dark tissue has more.
        lower, level = np.quantile(dark, [0.16, 0.5])
        noisy = level < 4 * (level - lower)
        # Resampling and many coils narrow that spread. Air is then known by surrounding the rest.
        if noisy or ((head or level < 0.1 * top) and _surrounds(image, 0.2 * top)):
            # Ghosts of the subject lie above the noise, but far below any tissue.
            limit = 2.2 * level if noisy else level + max(5 * (level - lower), 0.5 * level)
            air = _darker_surroundings(image, max(limit, 0.06 * top), outside)
    if air is None and zeros > 0.01:
        air = reaching_border((image.data == 0).all(axis=-1) | outside)
    return air if air is not None and (air & ~outside).mean() > 0.01 and not air.all() else None


def _surrounds(image: MaskedImage, limit: float) -> bool:
    """Whether most of the image's faces are darker than this."""
    axes = np.flatnonzero(np.array(image.shape) > 1)
    faces = [image.data.take(end, axis).mean(axis=-1) for axis in axes for end in (0, -1)]
    return bool(np.mean([(face < limit).mean() > 0.6 for face in faces]) > 0.6)


def without_fringe(image: MaskedImage) -> MaskedImage:
    if (fringe := _find_fringe(image)) is None:
        return image
    return image.without(fringe, "left out a fringe that fades into the background")


def _find_fringe(image: MaskedImage) -> np.ndarray | None:
    """What resampling a stripped scan has blended with the zeros around it."""
    values = np.abs(image.data[image.sample(2**14)].astype(np.float64)).max(axis=1)
    values = values[values > 0]  # An enclosed zero is a hole, and no blend.
    if image.mask is None or not len(values):
        return None
    top = np.quantile(values, 0.98)
    # Even the darkest tissue has few voxels this near to zero. A blend has as many as higher up.
    faint, dark = ((values < share * top).mean() for share in (0.02, 0.1))
    if faint < 0.001 or faint < 0.15 * dark:
        return None
    levels = np.abs(image.data).max(axis=-1)
    around = reaching_border((levels < 0.005 * top) | ~image.mask)
    fringe = window_maximum(around, (5, 5, 5)) & (levels < 0.15 * top) & image.mask
    faint_ones = (levels > 0) & (levels < 0.02 * top) & image.mask
    return fringe if fringe[faint_ones].mean() > 0.8 else None


def _darker_surroundings(image: MaskedImage, limit: float, outside: np.ndarray) -> np.ndarray:
    from scipy import ndimage

    planes = to_planes(image.data, 0.0, limit).mean(axis=0, keepdims=True)
    smooth = light_blur(light_blur(exclude(planes, image.mask), image.spacing), image.spacing)[0]
    air = reaching_border((smooth < 1) | outside)
    islands = ndimage.label(~air)[0]
    sizes = np.bincount(islands.ravel())
    return air | (sizes < 0.001 * sizes[1:].max(initial=0))[islands]  # specks of noise


def has_skull(image: MaskedImage) -> bool:
    """Whether a dark shell lies under a brighter surface.

    Bone is dark in every contrast, and lies at 5 to 30% of the head's radius under the scalp.
    """
    from scipy import ndimage

    cell = (np.array(image.shape) * image.spacing).max() / 110
    steps = np.maximum(np.round(cell / np.array(image.spacing)), 1).astype(int)
    coarse = tuple(slice(None, None, step) for step in steps)
    values = image.data[coarse][..., 0]
    inside = np.ones(values.shape, bool) if image.mask is None else image.mask[coarse]
    if inside.all() or not inside.any():
        return False
    # Bone is as dark as air, so some of it was left out with the air. Closing puts it back.
    solid = window_maximum(inside, (5, 5, 5))
    for axis in np.flatnonzero(np.array(solid.shape) > 1):
        solid = ndimage.minimum_filter1d(solid, 5, axis, mode="nearest")
    if solid.all():
        return False
    depth = ndimage.distance_transform_edt(solid, steps * np.array(image.spacing))[solid]
    shells, values = (depth / depth.max() * 25).astype(int), values[solid]
    profile = np.array([np.median(values[shells == i]) for i in np.unique(shells)])
    outer, deep = profile[: max(len(profile) // 3, 2)], np.median(profile[len(profile) // 3 :])
    darkest = int(outer[1:].argmin()) + 1
    return bool(outer[darkest] < 0.7 * min(deep, outer[:darkest].max()))
