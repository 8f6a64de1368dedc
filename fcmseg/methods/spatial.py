"""The default method: FCM that adapts to the noise, keeps edges and finds small classes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fcmseg.cluster.fitting import FitSettings
from fcmseg.cluster.loop import Fit
from fcmseg.cluster.peaks import large_peaks
from fcmseg.cluster.samples import Samples
from fcmseg.cluster.small_classes import fit_any_size
from fcmseg.core.images import FeatureImage
from fcmseg.core.steps import Step
from fcmseg.errors import check_number
from fcmseg.methods.base import Maps, Method, TrainingData, register
from fcmseg.preprocess.padding import LeaveOutPadding
from fcmseg.preprocess.smoothing import Denoise, potts_step


@register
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

    name = "spatial"

    strength: float = 1.0
    small_classes: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("strength", self.strength, at_least=0)

    @property
    def steps(self) -> tuple[Step, ...]:
        return LeaveOutPadding(), Denoise(self.strength)

    @property
    def neighborhood(self) -> int:
        return 3

    @property
    def counts_own_features(self) -> bool:
        return True

    def fit(self, data: TrainingData, settings: FitSettings) -> Fit:
        if not self.small_classes or settings.anchors is not None:
            return super().fit(data, settings)
        return fit_any_size(self.rule({}), data.coreset, settings, self.peaks)

    def peaks(self, samples: Samples) -> np.ndarray:
        """Return the peaks that no fit may merge. Shading makes shallower ones."""
        return large_peaks(samples, valley=0.35)

    def assign(self, features: FeatureImage, fit: Fit) -> Maps:
        if features.noise:
            potts_step(features.planes, features.image.spacing, features.noise, fit.centers)
        return super().assign(features, fit)
