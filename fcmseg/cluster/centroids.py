"""Rules whose centers are not plain means: directions, medians, medoids and interval means."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples, squared_distances
from fcmseg.cluster.variants import variant_kernel
from fcmseg.kernels.layout import Variant

DISTANCES = ("euclidean", "manhattan", "cosine", "correlation")
ANGULAR = ("cosine", "correlation")

_orders: WeakKeyDictionary[Samples, np.ndarray] = WeakKeyDictionary()


def _order(samples: Samples) -> np.ndarray:
    """The indices that sort each feature. A fit sorts its samples once."""
    if samples not in _orders:
        _orders[samples] = np.argsort(samples.x, axis=1, kind="stable")
    return _orders[samples]


def _rising(samples: Samples) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for x, order in zip(samples.x, _order(samples), strict=True):
        yield x[order].astype(np.float64), order


def to_directions(x: np.ndarray, distance: str) -> np.ndarray:
    """Scale x (features, ...) to unit vectors in place. One with no direction becomes 0."""
    if distance == "correlation":
        x -= x[:1].copy()  # first, so that equal features give exactly 0
        x -= x.mean(axis=0)
    length = np.sqrt(np.einsum("f...,f...->...", x, x))
    x /= np.where(length > 0, length, 1)
    return x


@dataclass(frozen=True, eq=False, kw_only=True)
class DistanceRule(Rule):
    """Fuzzy or, at m = 1, hard clustering under one of the `DISTANCES`.

    For the angular ones, the samples are unit vectors, where d is twice 1 - cosine.
    """

    distance: str = "euclidean"
    medoids: bool = False

    @property
    def additive(self) -> bool:
        return not self.medoids and self.distance != "manhattan"

    @property
    def keeps_units(self) -> bool:
        return self.distance not in ANGULAR

    def cost_unit(self, length: float) -> float:
        return {"euclidean": length * length, "manhattan": length}.get(self.distance, 0.5)

    def kernel(self, centers: np.ndarray) -> Callable[..., None]:
        if self.m > 1 and self.distance != "manhattan":
            return super().kernel(centers)
        kind = Variant.MANHATTAN if self.distance == "manhattan" else Variant.SQUARED
        return variant_kernel(kind, np.zeros((len(centers), 1)))

    def sums(self, samples: Samples, centers: np.ndarray) -> np.ndarray:
        sums = super().sums(samples, centers)
        if self.additive:
            return sums
        if not self.medoids:
            return _aimed(sums, _medians(samples, self.weights(samples, centers)))
        if self.distance == "manhattan":
            costs = _summed_differences(samples, self.weights(samples, centers))
        else:  # the summed squares grow with the distance from the mean
            costs = squared_distances(samples, Rule().update(sums, centers))
        return _aimed(sums, _distinct_best(samples, costs, centers))

    def centers_from(self, sums: np.ndarray, centers: np.ndarray) -> np.ndarray:
        means = super().centers_from(sums, centers)
        return to_directions(means.T, self.distance).T if self.distance in ANGULAR else means


def _aimed(sums: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Sums whose means are the targets, so that marked samples can still pull on them."""
    p = targets.shape[1]
    sums[:, :p] = targets * sums[:, p : p + 1]
    return sums


def _medians(samples: Samples, a: np.ndarray) -> np.ndarray:
    columns = []
    for x, order in _rising(samples):
        below = np.take(a, order, axis=1).cumsum(axis=1)
        columns.append(x[(below >= below[:, -1:] / 2).argmax(axis=1)])
    return np.column_stack(columns)


def _summed_differences(samples: Samples, a: np.ndarray) -> np.ndarray:
    """sum_k a_ik |x_k - x_q| for every sample q, from running sums in place of all pairs."""
    costs = np.zeros(a.shape)
    for x, order in _rising(samples):
        ordered = np.take(a, order, axis=1)
        mass, moment = ordered.cumsum(axis=1), (ordered * x).cumsum(axis=1)
        costs[:, order] += x * (2 * mass - mass[:, -1:]) - (2 * moment - moment[:, -1:])
    return costs


def _distinct_best(samples: Samples, costs: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Each class's cheapest sample among those that no other class has as its center."""
    medoids = centers.astype(np.float32)
    for i, cost in enumerate(costs):
        medoids[i] = samples.x[:, cost.argmin()]
        while (medoids == medoids[i]).all(axis=1).sum() > 1 and cost.min() < np.inf:
            cost[(medoids[i] == samples.x.T).all(axis=1)] = np.inf
            medoids[i] = samples.x[:, cost.argmin()]
    return medoids


@dataclass(frozen=True, eq=False, kw_only=True)
class IntervalRule(Rule):
    """Interval type-2: two `fuzzifiers` bound each membership, and Karnik-Mendel each center."""

    fuzzifiers: tuple[float, float]

    @property
    def additive(self) -> bool:
        return False

    def bounds(
        self, samples: Samples, centers: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Labels, and the lower and upper memberships."""
        (labels, first), (_, second) = (Rule(m).assign(samples, centers) for m in self.fuzzifiers)
        return labels, np.minimum(first, second), np.maximum(first, second, out=first)

    def assign(self, samples: Samples, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        labels, lower, upper = self.bounds(samples, centers)
        return labels, (lower + upper) / 2

    def sums(self, samples: Samples, centers: np.ndarray) -> np.ndarray:
        from fcmseg.kernels.intervals import interval_middles

        low, high = (u**self.m * samples.w for u in self.bounds(samples, centers)[1:])
        middles = np.empty(centers.T.shape)
        for x, order, out in zip(samples.x, _order(samples), middles, strict=True):
            interval_middles(x, order, low, high, out)
        return _aimed(super().sums(samples, centers), middles.T)
