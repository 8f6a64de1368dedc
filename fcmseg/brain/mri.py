"""MR volumes: the brain, its bias field, centers at pure tissue, and partial-volume fractions."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

from fcmseg.brain.air import LeaveOutAir
from fcmseg.brain.bias import CorrectBias
from fcmseg.brain.classes import assign_tissues, fit_tissues
from fcmseg.brain.contrasts import TISSUES, agree
from fcmseg.brain.finding import FindBrain
from fcmseg.brain.findings import Scan
from fcmseg.brain.lesions import FindLesions
from fcmseg.brain.subject import NO_BRAIN, UNCLEAR, contrast_shown
from fcmseg.cluster.count import Count
from fcmseg.cluster.fitting import FitSettings
from fcmseg.cluster.loop import Fit
from fcmseg.core.dataset import Dataset
from fcmseg.core.images import FeatureImage
from fcmseg.core.steps import Step
from fcmseg.errors import InputError, choice, number
from fcmseg.features.scaler import Features
from fcmseg.pipeline.choosing import fit_best
from fcmseg.pipeline.method import Maps, Method, register
from fcmseg.pipeline.training import TrainingData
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
    findings = Scan

    strength: float = number(1.0, at_least=0)
    small_classes: bool = True
    bias: bool = True
    atlas: bool = True
    weak_fields: bool = True
    n_tissues: int | None = number(None, at_least=2, at_most=255, whole=True)
    contrast: str | None = choice(None, TISSUES)
    brain_only: bool = False

    @property
    def steps(self) -> tuple[Step, ...]:
        steps: list[Step] = [FindBrain(self.contrast)] if self.atlas else []
        steps += [LeaveOutPadding(), LeaveOutAir(self.brain_only)]
        steps += [CorrectBias(self.bias, self.n_tissues or 3, self.weak_fields), FindLesions()]
        return *steps, Denoise(self.strength, thin_sheets=True)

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
        return fit_best(self.rule({}), data, settings, "linear", self.small_classes)

    def assign(self, features: FeatureImage, fit: Fit) -> Maps:
        # No vote among neighbors: cortex and sulci are sheets only a voxel or two thick.
        image, labels, memberships, fractions = assign_tissues(self.rule({}), features, fit)
        return Maps.from_flat(image, labels, memberships, fractions=fractions)


def for_contrast(
    method: Method, contrast: str | None, n_classes: int | None, masked: bool
) -> Method:
    """Return the method for a call's `contrast` and count. `masked`: every image has a mask."""
    if isinstance(method, MRI):
        contrast = contrast or method.contrast
    if contrast is not None and n_classes != 3:
        raise InputError("contrast names three tissues, so n_classes must be 3")
    if isinstance(method, MRI):
        atlas, brain_only = method.atlas and n_classes == 3, method.brain_only or bool(contrast)
        return replace(method, contrast=contrast, atlas=atlas, brain_only=brain_only)
    if contrast is not None and not masked:
        raise InputError(f"with method {method.name!r}, contrast needs a brain mask")
    return method
