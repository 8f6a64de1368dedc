"""MR volumes: `spatial` with a bias field and partial-volume fractions."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from fcmseg.brain.bias import CorrectBias
from fcmseg.brain.head import LeaveOutAir
from fcmseg.brain.partial_volume import flattest, pure_extremes, tissue_fractions
from fcmseg.brain.tissues import fit_tissues
from fcmseg.cluster.count import Count
from fcmseg.cluster.fitting import FitSettings
from fcmseg.cluster.loop import Fit
from fcmseg.cluster.peaks import large_peaks
from fcmseg.cluster.samples import Samples, joined
from fcmseg.cluster.small_classes import OUTLIERS, fit_any_size, without_far
from fcmseg.core.dataset import Dataset
from fcmseg.core.images import FeatureImage, values_at
from fcmseg.core.steps import Step
from fcmseg.errors import check_number
from fcmseg.features.scaler import Features
from fcmseg.methods.base import Maps, Method, TrainingData, register
from fcmseg.preprocess.padding import LeaveOutPadding
from fcmseg.preprocess.smoothing import Denoise

_N_VOXELS = 2**16


@register
@dataclass(frozen=True, kw_only=True)
class MRI(Method):
    """`spatial` for MR: no air, a bias field, centers at pure tissue, and fractions.

    Parameters
    ----------
    strength, small_classes
        As for `Spatial`.
    bias : bool
        Estimate a bias field.
    n_tissues : int or None
        The tissues that the field is fitted to. None follows `n_classes`.
    brain_only : bool
        Refuse a scan that has a skull and no mask. `contrast=` sets it.
    """

    name = "mri"
    maps: ClassVar = {"fractions": 0, "corrected": 0, "bias_field": 1}  # 1 keeps a quotient finite

    strength: float = 1.0
    small_classes: bool = True
    bias: bool = True
    n_tissues: int | None = None
    brain_only: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("strength", self.strength, at_least=0)
        if self.n_tissues is not None:
            check_number("n_tissues", self.n_tissues, at_least=2, at_most=255, whole=True)

    @property
    def steps(self) -> tuple[Step, ...]:
        return (
            LeaveOutPadding(),
            LeaveOutAir(self.brain_only),
            CorrectBias(self.bias, self.n_tissues or 3),
            Denoise(self.strength, thin_sheets=True),
        )

    @property
    def counts_own_features(self) -> bool:
        return True

    def for_contrast(self, masked: bool) -> Self:
        return replace(self, brain_only=True)

    def decide(
        self, images: Dataset, features: Features, n_classes: int | None
    ) -> tuple[Self, tuple[str, ...]]:
        return replace(self, n_tissues=self.n_tissues or n_classes), ()

    def adjust_count(self, count: Count, most: int) -> Count:
        if not count.weak or most < 3:
            return count
        return Count(3, True, "the peaks are not well separated, so it is a brain's three tissues")

    def peaks(self, samples: Samples) -> np.ndarray:
        """The two largest and the darkest. Others are mixed voxels, or slices of another gain."""
        peaks = large_peaks(samples, valley=0.85)
        return peaks[[i for i, peak in enumerate(peaks) if i < 2 or peak[0] == peaks[:, 0].min()]]

    def fit(self, data: TrainingData, settings: FitSettings) -> Fit:
        if settings.anchors is not None:
            return super().fit(data, settings)
        if settings.n_classes == 3 and self.small_classes:
            scaler = data.scaler
            zero = (
                scaler.from_values(np.zeros((1, scaler.n_channels))) if scaler.invertible else None
            )
            fit = fit_tissues(self.rule({}), data.coreset, settings, self.peaks, zero)
        elif self.small_classes:
            fit = fit_any_size(self.rule({}), data.coreset, settings, self.peaks)
        else:
            fit = super().fit(data, settings)
        count = max(_N_VOXELS // len(data.features), 256)
        voxels = joined(data.features.map(lambda features: _flagged_sample(features, count)))
        peaks = self.peaks(without_far(data.coreset, OUTLIERS, settings.n_classes))
        return replace(fit, centers=pure_extremes(fit.centers, voxels.x, voxels.w > 0, peaks))

    def assign(self, features: FeatureImage, fit: Fit) -> Maps:
        # No vote among neighbors: cortex and sulci are sheets only a voxel or two thick.
        maps = Method.assign(self, features, fit)
        fractions = tissue_fractions(features.samples().x, maps.labels.ravel(), fit.centers)
        return replace(maps, extra={"fractions": fractions.reshape(maps.memberships.shape)})


def _flagged_sample(features: FeatureImage, count: int) -> Samples:
    """Some voxels, with a weight of 1 on the flat ones and 0 on the others."""
    at = features.image.sample(count)
    return Samples(values_at(features.planes, at), flattest(features.planes, at))
