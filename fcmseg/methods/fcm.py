"""Textbook fuzzy c-means (Dunn 1973; Bezdek 1981), and its hard counterparts."""

from dataclasses import dataclass, replace

import numpy as np

from fcmseg.cluster.centroids import ANGULAR, DISTANCES, DistanceRule, to_directions
from fcmseg.cluster.fitting import FitSettings, fit_centers, without_outliers
from fcmseg.cluster.loop import Fit
from fcmseg.cluster.rule import Rule
from fcmseg.core.images import FeatureImage, exclude
from fcmseg.core.steps import Step
from fcmseg.errors import InputError, choice, number
from fcmseg.features.scaler import FeatureScaler
from fcmseg.pipeline.method import Method, State, register
from fcmseg.pipeline.training import TrainingData


@register
@dataclass(frozen=True, kw_only=True)
class FCM(Method):
    """Textbook fuzzy c-means, with nothing added.

    Parameters
    ----------
    distance : "euclidean", "manhattan", "cosine" or "correlation"
        Under "manhattan" the centers are medians. "cosine" ignores the scale of a pixel's
        features, and "correlation" their offset too.
    """

    name = "fcm"

    distance: str = choice("euclidean", DISTANCES)

    @property
    def steps(self) -> tuple[Step, ...]:
        return (ToDirections(self.distance),) if self.distance in ANGULAR else ()

    def adjust_scaler(self, scaler: FeatureScaler) -> FeatureScaler:
        if self.distance not in ANGULAR or scaler.features.scaling == "zscore":
            return scaler
        return replace(scaler, offset=np.zeros_like(scaler.offset))  # angles need the true origin

    def rule(self, state: State) -> Rule:
        if self.distance == "euclidean" and self.m != 1:
            return super().rule(state)
        return DistanceRule(self.m or 2.0, distance=self.distance)

    def fit(self, data: TrainingData, settings: FitSettings) -> Fit:
        rule = replace(self.rule({}), spare=data.coreset)
        if isinstance(settings.init, np.ndarray):
            if self.distance in ANGULAR:
                directions = to_directions(settings.init.T.copy(), self.distance).T
                settings = replace(settings, init=directions)
        elif self.distance == "manhattan":  # medians resist outliers, but their start would not
            bulk = without_outliers(data.coreset, settings.n_classes)
            if bulk is not data.coreset:
                settings = replace(settings, init=fit_centers(rule, bulk, settings).centers)
        return data.fit(rule, settings)


@dataclass(frozen=True)
class ToDirections(Step):
    """Scale each pixel's features to length 1, so that distances between them measure angles."""

    stage, halo, kept_for_counting = "denoise", 0, True

    distance: str

    def apply(self, part: FeatureImage, measured: None) -> FeatureImage:
        found, needed = len(part.planes), 2 + ANGULAR.index(self.distance)
        if found < needed:
            raise InputError(
                f"{part.image.name}: the {self.distance} distance needs at least {needed} "
                f"channels or features; got {found}"
            )
        exclude(to_directions(part.planes, self.distance), part.image.mask)
        return part


@register
@dataclass(frozen=True, kw_only=True)
class KMeans(FCM):
    """Lloyd's k-means: FCM at m = 1, so memberships are 0 or 1."""

    name = "kmeans"

    m: float = number(1.0, at_least=1, at_most=1)


@register
@dataclass(frozen=True, kw_only=True)
class KMedians(FCM):
    """Manhattan distances and a median for each feature (Bradley et al. 1997). Fuzzy if m > 1."""

    name = "kmedians"

    m: float | None = number(1.0, at_least=1)
    distance: str = choice("manhattan", ["manhattan"])


@register
@dataclass(frozen=True, kw_only=True)
class KMedoids(FCM):
    """Centers are values that occur in the data (Kaufman and Rousseeuw 1990). Fuzzy if m > 1."""

    name = "kmedoids"

    m: float | None = number(1.0, at_least=1)

    def rule(self, state: State) -> DistanceRule:
        return DistanceRule(self.m or 2.0, distance=self.distance, medoids=True)
