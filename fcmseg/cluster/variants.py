"""Rules with another cost or weight. Each fills in a table that one kernel reads."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples, squared_distances
from fcmseg.kernels.layout import Variant

_TINY = 1e-12  # the least squared length; a class on one exact value has none of its own
_CONCENTRIC = 0.02  # Classes with shapes of their own may nearly share a center.


def variant_kernel(kinds: np.ndarray | Variant, table: np.ndarray) -> Callable[..., None]:
    from fcmseg.kernels.variant_sweep import variant_sweep

    kinds = np.full(len(table), kinds, np.int64)
    return partial(variant_sweep, kinds, np.array(table, np.float32, order="C"))


def class_variances(rule: Rule, samples: Samples, centers: np.ndarray) -> np.ndarray:
    """Each class's mean squared distance to its center."""
    a = rule.weights(samples, centers)
    return (a * squared_distances(samples, centers)).sum(axis=1) / (a.sum(axis=1) + 1e-300)


@dataclass(frozen=True, eq=False, kw_only=True)
class KernelRule(Rule):
    """The cost is s^2 (1 - K) with K = exp(-d / s^2), and a = w u^m K. `width` is s^2."""

    width: float

    def kernel(self, centers: np.ndarray) -> Callable[..., None]:
        return variant_kernel(Variant.KERNEL, np.full((len(centers), 1), max(self.width, _TINY)))


@dataclass(frozen=True, eq=False, kw_only=True)
class NoiseRule(Rule):
    """The last class costs the same everywhere. Its center is a placeholder that never moves."""

    n_outlier_classes = 1

    cost: float

    def kernel(self, centers: np.ndarray) -> Callable[..., None]:
        kinds = np.array([Variant.SQUARED] * (len(centers) - 1) + [Variant.CONSTANT])
        return variant_kernel(kinds, np.full((len(centers), 1), max(self.cost, _TINY)))

    def update(self, sums: np.ndarray, centers: np.ndarray) -> np.ndarray:
        return np.vstack([super().update(sums[:-1], centers[:-1]), centers[-1]])


@dataclass(frozen=True, eq=False, kw_only=True)
class PossibilisticRule(Rule):
    """a = w (u^m + weight t^power), with t = 1 / (1 + (weight d / eta)^(1/(power-1))).

    If not `fuzzy`, u drops out of a, and memberships come from d / eta so that they rank the
    classes as t does.
    """

    eta: np.ndarray
    power: float
    weight: float = 1.0
    fuzzy: bool = True

    def kernel(self, centers: np.ndarray) -> Callable[..., None]:
        eta, weight = np.maximum(self.eta, _TINY), max(self.weight, _TINY)
        factor = 1 if self.fuzzy else eta.min() / eta
        columns = np.broadcast_arrays(eta / weight, weight, self.power, self.fuzzy, factor)
        return variant_kernel(Variant.POSSIBILISTIC, np.column_stack(columns))

    def assign_with_typicalities(
        self, samples: Samples, centers: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        c = len(centers)
        labels, maps = self._maps(samples, centers, 2 * c)
        return labels, maps[:c], maps[c:]


def _whitening(covariances: np.ndarray, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """Rows of a flattened triangular A with A^T A = F^-1, and log det F."""
    values, vectors = np.linalg.eigh(covariances)
    values = np.maximum(values, np.maximum(floor * values[:, -1:], _TINY**2))
    factors = np.linalg.qr(vectors.mT / np.sqrt(values)[..., None]).R
    return factors.reshape(len(factors), -1), np.log(values).sum(axis=1)


@dataclass(frozen=True, eq=False, kw_only=True)
class MixtureRule(Rule):
    """Memberships are the posterior of a Gaussian mixture."""

    merged_spreads = _CONCENTRIC

    covariances: np.ndarray
    priors: np.ndarray

    def cost_unit(self, length: float) -> float:
        return 1.0

    def kernel(self, centers: np.ndarray) -> Callable[..., None]:
        factors, log_det = _whitening(self.covariances, 0.0)
        offsets = log_det - 2 * np.log(np.maximum(self.priors, 1e-300))
        return variant_kernel(Variant.MIXTURE, np.column_stack([offsets, factors]))

    def objective(self, samples: Samples, centers: np.ndarray) -> float:
        # The sweep adds up each sample's least cost, where the likelihood has a soft minimum.
        top = self.assign(samples, centers)[1].max(axis=0)
        constant = len(samples.x) * np.log(2 * np.pi) / 2
        return super().objective(samples, centers) / 2 + float(samples.w @ (np.log(top) + constant))


@dataclass(frozen=True, eq=False, kw_only=True)
class EllipsoidRule(Rule):
    """Gustafson and Kessel's cost det(F)^(1/p) (x - v)^T F^-1 (x - v).

    Without `covariances` they are being fitted, and each row of centers ends with its own,
    flattened, so that the loop carries them along and waits for them too.
    """

    merged_spreads = _CONCENTRIC

    covariances: np.ndarray | None = None

    def n_further_sums(self, n_features: int) -> int:
        return n_features**2  # the second moments

    @staticmethod
    def packed(centers: np.ndarray, covariances: np.ndarray) -> np.ndarray:
        # Over the square root of its trace, a covariance is a length, like the center.
        size = np.sqrt(np.trace(covariances, axis1=1, axis2=2) + _TINY**2)
        return np.hstack([centers, covariances.reshape(len(centers), -1) / size[:, None]])

    @staticmethod
    def unpacked(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        p = int(np.sqrt(rows.shape[1]))
        shapes = rows[:, p:].reshape(-1, p, p)
        return rows[:, :p], shapes * np.trace(shapes, axis1=1, axis2=2)[:, None, None]

    def kernel(self, centers: np.ndarray) -> Callable[..., None]:
        covariances = self.unpacked(centers)[1] if self.covariances is None else self.covariances
        # Linked channels make F singular. The floor keeps float32's rounding out of the cost.
        factors, log_det = _whitening(covariances, 1e-8)
        factors *= np.exp(log_det / (2 * covariances.shape[1]))[:, None]
        return variant_kernel(Variant.MAHALANOBIS, np.pad(factors, ((0, 0), (1, 0))))

    def update(self, sums: np.ndarray, centers: np.ndarray) -> np.ndarray:
        if self.covariances is not None:
            return super().update(sums, centers)
        means = super().update(sums, self.unpacked(centers)[0])
        return self.packed(means, self.covariances_from(sums))

    @staticmethod
    def covariances_from(sums: np.ndarray) -> np.ndarray:
        p = int(np.sqrt(sums.shape[1] - 2))
        upper = (sums[:, p + 1 : -1] / np.maximum(sums[:, p : p + 1], 1e-300)).reshape(-1, p, p)
        values, vectors = np.linalg.eigh(upper, UPLO="U")
        # Sums corrected from a coreset can make a thin direction negative.
        return (vectors * np.abs(values)[:, None]) @ vectors.mT


@dataclass(frozen=True, eq=False, kw_only=True)
class FlooredRule(Rule):
    """The cost is `gain` (d + f^2), where f is one more row of the samples that has no center."""

    gain: float

    def sums(self, samples: Samples, centers: np.ndarray) -> np.ndarray:
        sums = super().sums(samples, np.pad(centers, ((0, 0), (0, 1))))
        sums[:, -1] *= self.gain
        return np.delete(sums, centers.shape[1], axis=1)

    def assign(self, samples: Samples, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return super().assign(samples, np.pad(centers, ((0, 0), (0, 1))))
