"""k-means, k-medians and k-medoids: the hard counterparts of fuzzy c-means."""

from __future__ import annotations

from dataclasses import dataclass

from fcmseg.cluster.centroids import DistanceRule
from fcmseg.errors import choice, number
from fcmseg.methods.fcm import FCM
from fcmseg.pipeline.method import State, register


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
