"""Published methods that filter the image before clustering it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fcmseg.cluster.fitting import FitSettings, fit_centers
from fcmseg.cluster.loop import Fit
from fcmseg.cluster.samples import joined
from fcmseg.cluster.variants import FlooredRule
from fcmseg.core.dataset import CORESET_SIZE
from fcmseg.core.images import FeatureImage, exclude
from fcmseg.core.steps import Step
from fcmseg.errors import InputError, choice, number
from fcmseg.features.windows import local, reconstructed
from fcmseg.pipeline.method import Maps, Method, register
from fcmseg.pipeline.training import TrainingData
from fcmseg.runtime.threads import in_parallel


@dataclass(frozen=True, kw_only=True)
class Windowed(Method):
    """A method that looks at a square or cube of pixels, whatever their spacing.

    Parameters
    ----------
    window : int
        The odd number of pixels along its side.
    """

    window: int = number(3, at_least=1, at_most=15, whole=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.window % 2 == 0:
            raise InputError(f"window must be odd; got {self.window}")


@register
@dataclass(frozen=True, kw_only=True)
class EnFCM(Windowed):
    """Enhanced FCM (Szilagyi et al. 2003): FCM on a blend of each pixel and its neighbors' mean.

    Parameters
    ----------
    alpha : float
        The neighbors' weight, against 1 for the pixel. 0 is FCM.
    """

    name = "enfcm"

    alpha: float = number(3.8, at_least=0, at_most=1e6)

    @property
    def steps(self) -> tuple[Step, ...]:
        return (BlendWithNeighbors(self.window, self.alpha),)


@dataclass(frozen=True)
class BlendWithNeighbors(Step):
    """Replace x by (x + alpha * the mean of its neighbors) / (1 + alpha)."""

    stage = "denoise"

    window: int
    alpha: float

    @property
    def halo(self) -> int:  # type: ignore[override]
        return self.window // 2

    @property
    def share(self) -> float:
        return float(self.alpha / (1 + self.alpha))

    def apply(self, part: FeatureImage, measured: None) -> FeatureImage:
        planes, mask = part.planes, part.image.mask
        planes += self.share * (local("mean", planes, mask, self.window, own=False) - planes)
        exclude(planes, mask)
        return part


@register
@dataclass(frozen=True, kw_only=True)
class FCMS(EnFCM):
    """FCM_S (Ahmed et al. 2002), and its forms S1 and S2 (Chen and Zhang 2004).

    Each cost is 1 + alpha times the squared distance from a blend like EnFCM's, plus a floor that
    no center changes. So the neighbors are read once, and not in every iteration.

    Parameters
    ----------
    form : "s", "s1" or "s2"
        Add alpha times the neighbors' mean cost, or the cost of the window's mean or median.
    """

    name = "fcm_s"

    form: str = choice("s", ("s", "s1", "s2"))

    @property
    def steps(self) -> tuple[Step, ...]:
        return (BlendWithFloor(self.window, self.alpha, self.form),)

    def fit(self, data: TrainingData, settings: FitSettings) -> Fit:
        rule = self._floored_rule()
        if not isinstance(settings.init, np.ndarray):
            start = fit_centers(self.rule({}), data.coreset, settings).centers
            settings = replace(settings, init=start)

        floored = replace(data, features=data.features.then(_with_floor))
        count = data.features.share(CORESET_SIZE)
        coreset = joined(floored.features.map(lambda part: part.sample(count)))
        return fit_centers(rule, coreset, settings, partial(floored.sums, rule))

    def assign(self, features: FeatureImage, fit: Fit) -> Maps:
        samples = _with_floor(features).samples(halo=True)
        return Maps.from_flat(features.image, *self._floored_rule().assign(samples, fit.centers))

    def _floored_rule(self) -> FlooredRule:
        return FlooredRule(self.m or 2.0, gain=1 + self.alpha)


@dataclass(frozen=True, eq=False, kw_only=True)
class _FlooredFeatures(FeatureImage):
    """`planes` is a view of all planes of `with_floor` but the last, which is the floor's root."""

    with_floor: np.ndarray


@dataclass(frozen=True)
class BlendWithFloor(BlendWithNeighbors):
    """Split FCM_S's cost into the distance from a blend, and a floor that no center changes."""

    form: str

    def apply(self, part: FeatureImage, measured: None) -> FeatureImage:
        mask, share = part.image.mask, self.share
        around = partial(local, inside=mask, size=self.window, own=self.form != "s")
        x = part.planes if mask is None else np.where(mask, part.planes, np.float32(0))
        typical = around("median" if self.form == "s2" else "mean", x)
        floor = share * (1 - share) * _squared(typical - x)
        if self.form == "s":
            floor += share * np.maximum(around("mean", _squared(x)) - _squared(typical), 0)
        planes = exclude(np.concatenate([x + share * (typical - x), np.sqrt(floor)]), mask)
        return _FlooredFeatures(planes[:-1], part.image, with_floor=planes)


def _squared(planes: np.ndarray) -> np.ndarray:
    return np.einsum("f...,f...->...", planes, planes)[None]


def _with_floor(features: Any) -> FeatureImage:
    return FeatureImage(features.with_floor, features.image)


@register
@dataclass(frozen=True, kw_only=True)
class FRFCM(Windowed):
    """Fast and robust FCM (Lei et al. 2018): reconstruction, FCM, then a median of memberships.

    Parameters
    ----------
    radius : int or None
        Of the structuring element. None is 1 for gray (a square) and 3 for color (a disk).
    """

    name = "frfcm"

    radius: int | None = number(None, at_least=0, at_most=15, whole=True)

    @property
    def steps(self) -> tuple[Step, ...]:
        return (Reconstruct(self.radius),)

    @property
    def neighborhood(self) -> int:
        return self.window // 2

    def assign(self, features: FeatureImage, fit: Fit) -> Maps:
        from fcmseg.kernels.windows import renormalize

        maps = super().assign(features, fit)
        medians = local("median", maps.memberships, features.image.mask, self.window)
        rows = [array.reshape(len(array), -1) for array in (medians, maps.memberships)]
        labels = maps.labels.reshape(-1)
        in_parallel(lambda *span: renormalize(*rows, labels, *span), len(labels), 2**15)
        return maps


@dataclass(frozen=True)
class Reconstruct(Step):
    """Open and then close by morphological reconstruction, which reaches across the image."""

    stage = "denoise"

    radius: int | None

    def apply(self, part: FeatureImage, measured: None) -> FeatureImage:
        published = 1 if len(part.planes) == 1 else 3
        radius = published if self.radius is None else self.radius
        return replace(part, planes=reconstructed(part, radius))
