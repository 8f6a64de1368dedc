"""Variants of fuzzy c-means that look at a pixel's value alone. Each starts from an FCM fit."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from fcmseg.cluster.centroids import IntervalRule
from fcmseg.cluster.count import Count
from fcmseg.cluster.fitting import FitSettings, fit_centers, without_outliers
from fcmseg.cluster.loop import Fit
from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples, squared_distances
from fcmseg.cluster.variants import (
    EllipsoidRule,
    KernelRule,
    NoiseRule,
    PossibilisticRule,
    class_variances,
)
from fcmseg.core.images import FeatureImage
from fcmseg.errors import check_number, number
from fcmseg.pipeline.method import Maps, Method, State, register
from fcmseg.pipeline.training import TrainingData


@dataclass(frozen=True, kw_only=True)
class _AfterFCM(Method):
    """Fit plain FCM to the coreset without its far outliers, measure it, and go on from there."""

    n_outliers: ClassVar[int] = 0

    def scales(self, fcm: Rule, samples: Samples, centers: np.ndarray) -> State:
        """Return the scales that the variant then holds fixed, one row a class."""
        raise NotImplementedError

    def fit(self, data: TrainingData, settings: FitSettings) -> Fit:
        fcm, c = Rule(self.m or 2.0), settings.n_classes - self.n_outliers
        check_number("the number of classes", settings.n_classes, above=self.n_outliers)
        bulk = without_outliers(data.coreset, c)
        centers = fit_centers(fcm, bulk, settings.first_classes(c)).centers
        state = self.scales(fcm, bulk, centers)
        # Clear of the others, since convergence is judged by the gaps between centers.
        start = np.vstack([centers, *[centers.max(axis=0) + 1] * self.n_outliers])
        return replace(data.fit(self.rule(state), replace(settings, init=start)), state=state)


@register
@dataclass(frozen=True, kw_only=True)
class PCM(_AfterFCM):
    """Possibilistic c-means (Krishnapuram and Keller 1993). Classes that overlap tend to merge.

    Parameters
    ----------
    reach : float
        Typicality is 0.5 at this many times a class's root-mean-square radius under FCM.
    """

    name = "pcm"
    maps: ClassVar = {"typicalities": 0}

    reach: float = number(1.0, above=0, at_most=1e6)

    def scales(self, fcm: Rule, samples: Samples, centers: np.ndarray) -> State:
        return {"eta": self.reach**2 * class_variances(fcm, samples, centers)}

    def rule(self, state: State) -> PossibilisticRule:
        return PossibilisticRule(self.m or 2.0, eta=state["eta"], power=self.m or 2.0, fuzzy=False)

    def assign(self, features: FeatureImage, fit: Fit) -> Maps:
        rule, samples = self.rule(fit.state), features.samples(halo=True)
        labels, memberships, typicalities = rule.assign_with_typicalities(samples, fit.centers)
        return Maps.from_flat(features.image, labels, memberships, typicalities=typicalities)


@register
@dataclass(frozen=True, kw_only=True)
class PFCM(PCM):
    """Possibilistic fuzzy c-means (Pal et al. 2005): memberships keep the classes apart.

    Parameters
    ----------
    weight : float
        The paper's b, with a = 1: how much typicalities count beside memberships. 0 is FCM.
    power : float
        The fuzzifier of the typicalities, above 1.
    """

    name = "pfcm"

    weight: float = number(1.0, at_least=0, at_most=1e6)
    power: float = number(2.0, at_least=1.01)

    def rule(self, state: State) -> PossibilisticRule:
        return replace(super().rule(state), power=self.power, weight=self.weight, fuzzy=True)


@register
@dataclass(frozen=True, kw_only=True)
class Noise(_AfterFCM):
    """FCM with a class for outliers (Dave 1991). It is the last of the `n_classes`.

    Parameters
    ----------
    reach : float
        Scales the distance from every center beyond which a pixel is an outlier. At 1 that is the
        root-mean-square distance between pixels and centers, and at least 3 class radii.
    """

    name = "noise"
    n_outliers = 1

    reach: float = number(1.0, above=0, at_most=1e6)

    def scales(self, fcm: Rule, samples: Samples, centers: np.ndarray) -> State:
        d = squared_distances(samples, centers)
        mean, nearest = np.average([d.mean(axis=0), d.min(axis=0)], axis=1, weights=samples.w)
        return {"cost": np.full(len(centers) + 1, self.reach**2 * max(mean, 9 * nearest))}

    def rule(self, state: State) -> Rule:
        return NoiseRule(self.m or 2.0, cost=state["cost"][0])

    def adjust_count(self, count: Count, most: int) -> Count:
        return Count(count.best + 1, count.weak, f"{count.reason}; one more class is for outliers")

    def fit(self, data: TrainingData, settings: FitSettings) -> Fit:
        """The outliers have no center in the fit, so report their weighted mean."""
        fit = super().fit(data, settings)
        sums = data.sums(self.rule(fit.state), fit.centers)
        fit.centers[-1] = Rule().update(sums, fit.centers)[-1]
        return fit


@register
@dataclass(frozen=True, kw_only=True)
class Kernel(_AfterFCM):
    """Kernel FCM (Zhang and Chen 2003): far pixels stop pulling on the centers.

    Parameters
    ----------
    bandwidth : float
        Of the Gaussian kernel, in root-mean-square distances from the mean (Wu and Yang 2002).
    """

    name = "kernel"

    bandwidth: float = number(1.0, above=0, at_most=1e6)

    def scales(self, fcm: Rule, samples: Samples, centers: np.ndarray) -> State:
        mean = np.average(samples.x, axis=1, weights=samples.w)
        variance = class_variances(fcm, samples, mean[None])[0]
        return {"width": np.full(len(centers), self.bandwidth**2 * variance)}

    def rule(self, state: State) -> Rule:
        return KernelRule(self.m or 2.0, width=state["width"][0])


@register
@dataclass(frozen=True, kw_only=True)
class GK(Method):
    """Gustafson and Kessel (1979): each class is an ellipsoid of its own shape."""

    name = "gk"

    def rule(self, state: State) -> Rule:
        return EllipsoidRule(self.m or 2.0, covariances=state.get("covariances"))

    def fit(self, data: TrainingData, settings: FitSettings) -> Fit:
        fcm, rule = Rule(self.m or 2.0), self.rule({})
        centers = fit_centers(fcm, data.coreset, settings).centers
        c, p = centers.shape
        round_ones = EllipsoidRule.packed(centers, np.tile(np.eye(p), (c, 1, 1)))
        start = rule.update(rule.sums(data.coreset, round_ones), round_ones)
        start[:, :p] = centers  # which already have the markers' pull in them
        fit = data.fit(rule, replace(settings, init=start))
        centers, covariances = EllipsoidRule.unpacked(fit.centers)
        return replace(fit, centers=centers, state={"covariances": covariances})


@register
@dataclass(frozen=True, kw_only=True)
class IT2(Method):
    """Interval type-2 FCM (Hwang and Rhee 2007), with the maps "lower" and "upper".

    Parameters
    ----------
    spread : float
        The two fuzzifiers are 1 + (m - 1) / spread and 1 + (m - 1) * spread: by default 1.5 and 3.
        1 is FCM.
    """

    name = "it2"
    maps: ClassVar = {"lower": 0, "upper": 0}

    spread: float = number(2.0, at_least=1, at_most=100)

    def rule(self, state: State) -> IntervalRule:
        m = self.m or 2.0
        return IntervalRule(m, fuzzifiers=(1 + (m - 1) / self.spread, 1 + (m - 1) * self.spread))

    def fit(self, data: TrainingData, settings: FitSettings) -> Fit:
        centers = fit_centers(Rule(self.m or 2.0), data.coreset, settings).centers
        return super().fit(data, replace(settings, init=centers))

    def assign(self, features: FeatureImage, fit: Fit) -> Maps:
        labels, lower, upper = self.rule({}).bounds(features.samples(halo=True), fit.centers)
        return Maps.from_flat(features.image, labels, (lower + upper) / 2, lower=lower, upper=upper)
