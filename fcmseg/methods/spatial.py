"""The default method: FCM that adapts to the noise, keeps edges and finds small classes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fcmseg.cluster.fitting import FitSettings
from fcmseg.cluster.loop import Fit
from fcmseg.cluster.peaks import large_peaks
from fcmseg.cluster.samples import Samples
from fcmseg.cluster.small_classes import fit_any_size
from fcmseg.core.dataset import Prepared
from fcmseg.core.images import Scene
from fcmseg.errors import check_number
from fcmseg.features.grid import Grid
from fcmseg.methods.base import Maps, Method
from fcmseg.preprocess import smoothing
from fcmseg.preprocess.impulses import remove_impulses
from fcmseg.preprocess.noise import measure_noise, noise_patches
from fcmseg.preprocess.padding import find_padding


@dataclass(frozen=True, kw_only=True)
class Spatial(Method):
    """FCM on neighborhood means that follow the measured noise and stop at edges.

    Parameters
    ----------
    strength : float
        Multiplies the measured noise. 0 turns the smoothing off.
    small_classes : bool
        Let a small class have its own label where FCM would rather split a large one.
    """

    name: ClassVar[str] = "spatial"
    # The smoothing reaches 16 pixels, but fades long before. Under noise as strong as the contrast,
    # this and `fitting_halo` moved centers by 2e-5 of their gap and changed no label.
    halo: ClassVar[int | None] = 8
    folded: ClassVar[bool] = False  # the image is full of thin sheets, as a brain is

    strength: float = 1.0
    small_classes: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("strength", self.strength, at_least=0)

    @property
    def fitting_halo(self) -> int:
        return 4

    def restrict(self, scene: Scene) -> Scene:
        padding = None if scene.masked else find_padding(scene)
        if padding is None:
            return scene
        where, value = padding
        note = f"left out padding of value {value:g} ({where.mean():.0%} of the image)"
        return scene.without(where, note)

    def prepare(self, grid: Grid) -> Grid:
        noise = grid.scene.noise or measure_noise(noise_patches(grid), self.folded)
        grid.scene.memo["noise"] = noise
        if noise.impulses is not None:
            remove_impulses(grid.planes, noise.impulses)
        sigmas = self.strength * noise.sigmas
        planes = smoothing.smooth(grid.planes, grid.scene.spacing, sigmas, noise.span, self.folded)
        return Grid(planes, grid.scene)

    def fit(self, data: Prepared, settings: FitSettings) -> Fit:
        if not self.small_classes or settings.anchors is not None:
            return super().fit(data, settings)
        return fit_any_size(self.rule({}), data.sketch, settings, self.peaks)

    def peaks(self, samples: Samples) -> np.ndarray:
        """The peaks that no fit may merge. Shading makes shallower ones."""
        return large_peaks(samples, valley=0.35)

    def assign(self, grid: Grid, fit: Fit) -> Maps:
        if sigma := self.strength * grid.scene.memo["noise"].sigma:
            smoothing.vote(grid.planes, grid.scene.spacing, sigma, fit.centers)
        return super().assign(grid, fit)
