"""The samples and noise patches that the first pass gathers, in the hope of saving two more.

Where they are drawn depends on the mask, so they only serve if every pixel turns out to count.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fcmseg.core.dataset import SURVEY_SIZE
from fcmseg.core.images import Scene
from fcmseg.features.grid import Grid
from fcmseg.preprocess.noise import noise_patches


@dataclass(frozen=True, eq=False)
class Glimpse:
    """Raw values, channels last: (1, 1, n, channels), and patches (n, side, side, channels)."""

    values: np.ndarray
    patches: np.ndarray

    @classmethod
    def of(cls, scene: Scene) -> Glimpse:
        patches = noise_patches(Grid(np.moveaxis(scene.data, -1, 0), scene))
        return cls(scene.data[scene.sample(SURVEY_SIZE)][None, None], np.moveaxis(patches, 1, -1))

    @classmethod
    def joined(cls, parts: list[Glimpse]) -> Glimpse:
        values = np.concatenate([part.values for part in parts], axis=2)
        return cls(values, np.concatenate([part.patches for part in parts]))
