"""k-means, k-medians and k-medoids: the hard counterparts of fuzzy c-means."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from fcmseg.cluster.centroids import DistanceRule
from fcmseg.errors import InputError
from fcmseg.methods.base import Method, State, register
from fcmseg.methods.fcm import FCM


@register
@dataclass(frozen=True, kw_only=True)
class KMeans(FCM):
    """Lloyd's k-means: FCM at m = 1, so memberships are 0 or 1."""

    name = "kmeans"
    hard = True

    m: float | None = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_m_is_one(self)


@register
@dataclass(frozen=True, kw_only=True)
class KMedians(FCM):
    """Manhattan distances and a median for each feature (Bradley et al. 1997). Fuzzy if m > 1."""

    name = "kmedians"
    hard = True
    distances: ClassVar[tuple[str, ...]] = ("manhattan",)

    m: float | None = 1.0
    distance: str = "manhattan"


@register
@dataclass(frozen=True, kw_only=True)
class KMedoids(FCM):
    """Centers are values that occur in the data (Kaufman and Rousseeuw 1990). Fuzzy if m > 1."""

    name = "kmedoids"
    hard = True

    m: float | None = 1.0

    def rule(self, state: State) -> DistanceRule:
        return DistanceRule(self.m or 2.0, distance=self.distance, medoids=True)


def check_m_is_one(method: Method) -> None:
    if method.m != 1:
        raise InputError(f"method {method.name!r} has no fuzzifier, so m must be 1; got {method.m}")
