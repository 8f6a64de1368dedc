"""MR volumes: the brain, its bias field, centers at pure tissue, and partial-volume fractions."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar, Self

from fcmseg.brain.air import LeaveOutAir
from fcmseg.brain.bias import CorrectBias
from fcmseg.brain.classes import assign_tissues, fit_tissues, tissue_names
from fcmseg.brain.contrasts import TISSUES, agree
from fcmseg.brain.finding import FindBrain
from fcmseg.brain.lesions import FindLesions
from fcmseg.brain.subject import NO_BRAIN, UNCLEAR, contrast_shown
from fcmseg.cluster.count import Count
from fcmseg.cluster.fitting import FitSettings
from fcmseg.cluster.loop import Fit
from fcmseg.core.dataset import Dataset
from fcmseg.core.images import FeatureImage
from fcmseg.core.steps import Step
from fcmseg.errors import InputError, check_choice, check_number
from fcmseg.features.scaler import Features
from fcmseg.methods.base import Maps, Method, TrainingData, register
from fcmseg.methods.spatial import Spatial
from fcmseg.preprocess.padding import LeaveOutPadding
from fcmseg.preprocess.smoothing import Denoise


@register
@dataclass(frozen=True, kw_only=True)
class MRI(Method):
    """FCM for MR scans. In a head, it finds the brain and names its three tissues.

    Parameters
    ----------
    strength : float
        Multiplies the measured noise. 0 turns the smoothing off.
    small_classes : bool
        As for `Spatial`, where the classes are not three.
    bias : bool
        Estimate a bias field.
    atlas : bool
        Register the brain atlas if three classes are asked for.
    weak_fields : bool
        Without the atlas, also correct fields that are as weak as anatomy's own variation.
    n_tissues : int or None
        The tissues that the field is fitted to without the atlas. None follows `n_classes`.
    contrast : str or None
        What the first channel must be. `contrast=` sets it, or else the scans that are fitted.
    brain_only : bool
        Refuse a scan whose skull could not be left out. `contrast=` sets it.
    """

    name = "mri"
    # A field of 1 outside the mask keeps a quotient finite.
    maps: ClassVar = {"fractions": 0, "corrected": 0, "bias_field": 1, "lesions": 0}
    former_defaults: ClassVar = {"atlas": False, "weak_fields": False}

    strength: float = 1.0
    small_classes: bool = True
    bias: bool = True
    atlas: bool = True
    weak_fields: bool = True
    n_tissues: int | None = None
    contrast: str | None = None
    brain_only: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("strength", self.strength, at_least=0)
        if self.n_tissues is not None:
            check_number("n_tissues", self.n_tissues, at_least=2, at_most=255, whole=True)
        if self.contrast is not None:
            check_choice("contrast", self.contrast, TISSUES)

    @property
    def steps(self) -> tuple[Step, ...]:
        return (
            *[FindBrain(self.contrast)] * self.atlas,
            LeaveOutPadding(),
            LeaveOutAir(self.brain_only),
            CorrectBias(self.bias, self.n_tissues or 3, self.weak_fields),
            FindLesions(),
            Denoise(self.strength, thin_sheets=True),
        )

    @property
    def counts_own_features(self) -> bool:
        return True

    def for_job(self, n_classes: int | None, contrast: str | None, masked: bool) -> Self:
        contrast = contrast or self.contrast
        if contrast is not None and n_classes != 3:
            raise InputError("contrast names three tissues, so n_classes must be 3")
        atlas, brain_only = self.atlas and n_classes == 3, self.brain_only or bool(contrast)
        return replace(self, contrast=contrast, atlas=atlas, brain_only=brain_only)

    def decide(
        self, images: Dataset, features: Features, n_classes: int | None
    ) -> tuple[Self, tuple[str, ...]]:
        method = replace(self, n_tissues=self.n_tissues or n_classes)
        if self.contrast or not self.atlas:
            return method, ()
        found = set(images.map(contrast_shown))
        if found <= {UNCLEAR, NO_BRAIN}:
            return replace(method, atlas=UNCLEAR in found), ()
        if not all(agree(first, second) for first in found for second in found):
            kinds = ", ".join(sorted(kind.upper() for kind in found))
            raise InputError(f"{images.name} cannot share classes, since they differ: {kinds}")
        return replace(method, contrast=max(found), brain_only=True), ()

    def adjust_count(self, count: Count, most: int) -> Count:
        if not count.weak or most < 3:
            return count
        return Count(3, True, "the peaks are not well separated, so it is a brain's three tissues")

    def fit(self, data: TrainingData, settings: FitSettings) -> Fit:
        if settings.n_classes == 3 and settings.anchors is None:
            return fit_tissues(self.rule({}), data.features, data.coreset, settings, self.contrast)
        spatial = Spatial(m=self.m, small_classes=self.small_classes, tone="linear")
        return spatial.fit(data, settings)

    def class_names(self, fit: Fit) -> tuple[str, ...] | None:
        return tissue_names(fit)

    def assign(self, features: FeatureImage, fit: Fit) -> Maps:
        # No vote among neighbors: cortex and sulci are sheets only a voxel or two thick.
        image, labels, memberships, fractions = assign_tissues(self.rule({}), features, fit)
        return Maps.from_flat(image, labels, memberships, fractions=fractions)
