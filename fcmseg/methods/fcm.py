"""Textbook fuzzy c-means (Dunn 1973; Bezdek 1981)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from fcmseg.cluster.centroids import ANGULAR, DISTANCES, DistanceRule, to_directions
from fcmseg.cluster.fitting import FitSettings, fit_centers, without_outliers
from fcmseg.cluster.loop import Fit
from fcmseg.core.dataset import Prepared
from fcmseg.errors import InputError, check_choice
from fcmseg.features.grid import Grid, exclude
from fcmseg.features.scaler import Space
from fcmseg.methods.base import Method, fit_rule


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
    distances: ClassVar[tuple[str, ...]] = DISTANCES

    distance: str = "euclidean"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("distance", self.distance, self.distances)

    @property
    def keeps_units(self) -> bool:
        return self.distance not in ANGULAR

    def cost_unit(self, length: float) -> float:
        return {"euclidean": length * length, "manhattan": length}.get(self.distance, 0.5)

    def adapt(self, space: Space) -> Space:
        if self.keeps_units or space.features.scaling == "zscore":
            return space
        return replace(space, offset=np.zeros_like(space.offset))  # angles need the true origin

    def prepare(self, grid: Grid) -> Grid:
        if self.keeps_units:
            return grid
        found, needed = len(grid.planes), 2 + ANGULAR.index(self.distance)
        if found < needed:
            raise InputError(
                f"{grid.scene.name}: the {self.distance} distance needs at least {needed} "
                f"channels or features; got {found}"
            )
        exclude(to_directions(grid.planes, self.distance), grid.scene.inside)
        return grid

    def rule(self, state: dict[str, np.ndarray]) -> DistanceRule:
        return DistanceRule(self.m or 2.0, distance=self.distance)

    def fit(self, data: Prepared, settings: FitSettings) -> Fit:
        rule = replace(self.rule({}), spare=data.sketch)
        if isinstance(settings.init, np.ndarray):
            if not self.keeps_units:
                directions = to_directions(settings.init.T.copy(), self.distance).T
                settings = replace(settings, init=directions)
        elif self.distance == "manhattan":  # medians resist outliers, but their start would not
            bulk = without_outliers(data.sketch, settings.n_classes)
            if bulk is not data.sketch:
                settings = replace(settings, init=fit_centers(rule, bulk, settings).centers)
        return fit_rule(rule, data, settings)
