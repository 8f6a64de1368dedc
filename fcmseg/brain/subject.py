"""What is known of the brain in one scan, as the steps hand it on."""

from dataclasses import dataclass

import numpy as np

from fcmseg.brain.registration import Priors, Registration
from fcmseg.brain.volume import Volume, transformed
from fcmseg.core.images import Indices, MaskedImage

UNCLEAR, NO_BRAIN = "unclear tissues", "no brain"


class UnclearHead:
    """A scan whose brain was found, but whose tissues are not told apart."""


@dataclass(frozen=True, eq=False)
class Head:
    """A scan that fits the atlas.

    Attributes
    ----------
    registration : Registration
    contrasts : tuple
        The contrast of each channel, or None where it is unknown.
    air : ndarray of shape (channels,)
        The value that stands for no signal. It is about 0, unless the scan was shifted.
    border : Volume or None
        The depth under the mask's border, if the brain was extracted from a whole head.
    """

    registration: Registration
    contrasts: tuple[str | None, ...]
    air: np.ndarray
    border: Volume | None = None

    def priors(self, image: MaskedImage, at: Indices) -> Priors:
        """Look up the atlas at some voxels of the image."""
        return self.registration.priors(transformed(grid_of(image).affine, np.array(at)))

    def atlas_map(self, image: MaskedImage, values: np.ndarray) -> np.ndarray:
        """Lay a map of the atlas over every voxel of the image."""
        return self.registration.warp(values).on_grid(grid_of(image))


def head_of(image: MaskedImage) -> Head | None:
    """Return what `FindBrain` has found in the image, if its tissues fit the atlas."""
    return image.subject if isinstance(image.subject, Head) else None


def contrast_shown(image: MaskedImage) -> str:
    """Return the first channel's contrast, or else UNCLEAR or NO_BRAIN."""
    if head := head_of(image):
        return str(head.contrasts[0])
    return UNCLEAR if isinstance(image.subject, UnclearHead) else NO_BRAIN


def grid_of(image: MaskedImage, channel: int = 0) -> Volume:
    """Return a channel in world coordinates. An array's axes stand in for x, y and z."""
    affine = np.diag([*image.spacing, 1]) if image.affine is None else image.affine
    return Volume(image.data[..., channel], affine)
