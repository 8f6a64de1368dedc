"""Fuzzy k-modes (Huang and Ng 1999) and k-prototypes (Huang 1998), for categorical features."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fcmseg.cluster.fitting import FitSettings, fit_centers, with_anchors
from fcmseg.cluster.loop import Fit, iterate
from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples
from fcmseg.core.images import FeatureImage
from fcmseg.errors import InputError, check_number, number
from fcmseg.features.scaler import FeatureScaler
from fcmseg.pipeline.method import Method, State, register
from fcmseg.pipeline.training import TrainingData

_MOST_CATEGORIES = 2**16


@register
@dataclass(frozen=True, kw_only=True)
class KPrototypes(Method):
    """FCM in which some features are categories. If all are, this is fuzzy k-modes.

    The cost is the squared distance in the numeric features, plus `weight` for each categorical
    feature that differs. A center holds the means of the first and the modes of the second.

    Parameters
    ----------
    m : float
        The fuzzifier. 1 gives hard clusters. Modes merge easily, so it is low by default.
    categorical : sequence of int
        The channels that hold categories, which are numbered from 0.
    weight : float or None
        What a mismatch costs, in squared units of the numeric features. None is their mean
        variance, or 1 if there are none.

    Examples
    --------
    >>> import fcmseg
    >>> soil = np.array([[7, 7, 2, 2], [7, 2, 2, 2]])
    >>> fcmseg.segment(soil, 2, method=KPrototypes(categorical=[0])).centers.ravel().round()
    array([2., 7.])
    """

    name = "kprototypes"

    m: float | None = number(1.25, at_least=1)
    categorical: tuple[int, ...] = ()
    weight: float | None = number(None, above=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        channels = np.ravel(self.categorical).tolist()
        for channel in channels:
            check_number("a categorical channel", channel, at_least=0, whole=True)
        object.__setattr__(self, "categorical", tuple(sorted(set(channels))))

    def adjust_scaler(self, scaler: FeatureScaler) -> FeatureScaler:
        if not self.categorical:
            return scaler
        if scaler.features.kind != "raw" or scaler.features.scaling or not scaler.invertible:
            raise InputError("categorical channels need features='raw', with no further options")
        check_number("a categorical channel", self.categorical[-1], at_most=scaler.n_channels - 1)
        offset = scaler.offset.copy()
        offset[list(self.categorical)] = 0
        return replace(scaler, offset=offset)

    def rule(self, state: State) -> PrototypeRule:
        sizes, weight, step = (state[name][0] for name in ("sizes", "weight", "step"))
        return PrototypeRule(self.m or 2.0, sizes=sizes.astype(np.int64), weight=weight, step=step)

    def fit(self, data: TrainingData, settings: FitSettings) -> Fit:
        coreset, categorical = data.coreset, list(self.categorical)
        means_of_codes = settings.anchors is not None or callable(settings.init)
        if categorical and (means_of_codes or str(settings.init) in ("random", "evolution")):
            raise InputError("with categories, start from k-means++, forgy or centers, not markers")
        step = 1 / (data.scaler.scale[0] * data.scaler.largest_white)  # what a value of 1 became
        sizes = np.zeros(len(coreset.x))
        sizes[categorical] = np.max(list(data.features.map(self._sizes)), axis=0)
        numeric = np.delete(coreset.x, categorical, axis=0)
        deviations = numeric - np.average(numeric, axis=1, weights=coreset.w)[:, None]
        variance = np.average(deviations**2, axis=1, weights=coreset.w).sum() / max(len(numeric), 1)
        weight = self.weight * step**2 if self.weight else variance or step**2
        row = {"sizes": sizes, "weight": weight, "step": step}
        state = {name: np.array([value] * settings.n_classes) for name, value in row.items()}
        rule = replace(self.rule(state), spread=float(np.sqrt(variance)) or 1.0, spare=coreset)
        # Fuzzy modes from a poor start merge, where hard ones part. So those come first.
        start = fit_centers(replace(rule, m=1), coreset, settings).centers
        start = fit_centers(rule, coreset, replace(settings, init=start)).centers
        # Modes move in jumps, so the coreset cannot be corrected. The last steps see every pixel.
        exact = with_anchors(partial(data.sums, rule), settings)
        fit = iterate(rule, exact, Fit(start), settings.stopping(rule, coreset))
        apart = np.stack([rule.costs(Samples(fit.centers.T), center) for center in fit.centers])
        if np.count_nonzero(apart < 1e-3 * rule.weight) > len(apart):
            fit = replace(fit, warnings=("some centers collapsed; use fewer classes or a lower m",))
        return replace(fit, state=state)

    def _sizes(self, features: FeatureImage) -> np.ndarray:
        """Return how many categories each categorical channel has room for in this part."""
        image = features.image
        codes = image.data[..., list(self.categorical)]
        codes = codes if image.mask is None else codes[image.mask]
        if (codes != np.rint(codes.astype(np.float64)).clip(0, _MOST_CATEGORIES - 1)).any():
            raise InputError(
                f"{image.name}: categories must be whole numbers from 0 to {_MOST_CATEGORIES - 1}"
            )
        return codes.max(axis=tuple(range(codes.ndim - 1)), initial=0) + 1.0


@dataclass(frozen=True, eq=False, kw_only=True)
class PrototypeRule(Rule):
    """The sums also hold the weight of each category, of which the heaviest becomes the mode.

    Feature f has `sizes[f]` categories, which lie `step` apart, or none if it is numeric. `spread`
    is the standard deviation of the numeric features.
    """

    merged_spreads = None  # Category numbers are no distances.

    sizes: np.ndarray
    weight: float
    step: float
    spread: float = 1.0

    def n_further_sums(self, n_features: int) -> int:
        return int(self.sizes.sum())

    def kernel(self, centers: np.ndarray) -> Callable[..., None]:
        from fcmseg.kernels.prototype_sweep import prototype_sweep

        return partial(prototype_sweep, self._bounds, float(self.weight), float(self.step))

    def costs(self, samples: Samples, center: np.ndarray) -> np.ndarray:
        differences = samples.x - center.astype(np.float32)[:, None]
        mismatches = (np.abs(differences[self.sizes > 0]) > self.step / 2).sum(axis=0)
        return (differences[self.sizes == 0] ** 2).sum(axis=0) + self.weight * mismatches

    def centers_from(self, sums: np.ndarray, centers: np.ndarray) -> np.ndarray:
        centers, bounds = super().centers_from(sums, centers), self._bounds
        for f in np.flatnonzero(self.sizes):
            centers[:, f] = self.step * sums[:, bounds[f] : bounds[f + 1]].argmax(axis=1)
        return centers

    def change(self, old: np.ndarray, new: np.ndarray) -> float:
        moves = np.abs(new - old)
        return float(np.where(self.sizes > 0, moves > self.step / 2, moves / self.spread).max())

    @property
    def _bounds(self) -> np.ndarray:
        return len(self.sizes) + 1 + np.r_[0, self.sizes.cumsum()]
