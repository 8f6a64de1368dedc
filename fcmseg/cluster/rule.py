"""The two steps of fuzzy c-means. Variants override them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from fcmseg.cluster.samples import Samples, squared_distances_to
from fcmseg.kernels.layout import BLOCK
from fcmseg.runtime.threads import in_parallel

ROUNDING = 1e-7  # a step this small, relative to the center, is float32 noise
_WIDE = 8  # from this many features on, a tile no longer fits the L1 cache
_NO_SUMS = np.empty((0, 0, 0))
NO_MEMBERSHIPS = np.empty((0, 0), np.float32)
NO_LABELS = np.empty(0, np.uint8)


@dataclass(frozen=True, eq=False)
class Rule:
    """Memberships from centers (c, p), and centers from sums that add up over any split.

    This is fuzzy c-means (Dunn 1973; Bezdek 1981) with the fuzzifier `m`. A center that attracts
    nothing moves to the worst-fitted of the `spare` samples, or stays if there are none.

    Attributes
    ----------
    n_outlier_classes : int
        This many classes take the last labels, whatever their centers.
    merged_spreads : float or None
        Two centers have collapsed if they are closer than this many times the spread of their
        classes. Even the halves of one Gaussian are 4 spreads apart. None turns the check off.
    """

    n_outlier_classes: ClassVar[int] = 0
    merged_spreads: ClassVar[float | None] = 0.75

    m: float = 2.0
    spare: Samples | None = None

    @property
    def additive(self) -> bool:
        """False if the sums need all samples at once, so that only a coreset can be fitted."""
        return True

    @property
    def keeps_units(self) -> bool:
        """False if the centers are directions, which cannot be turned back into values."""
        return True

    @property
    def needs_scale(self) -> bool:
        """Whether an image's values must be on the scale of those that were fitted."""
        return self.keeps_units

    def cost_unit(self, length: float) -> float:
        """Return what turns the objective into the input's units, given a feature unit's length."""
        return length * length

    def sums(self, samples: Samples, centers: np.ndarray) -> np.ndarray:
        """Sweep once over the samples x, with their weights w and memberships u.

        Return a row for each class. It holds sum(w u^m x) for each of the p features, then
        sum(w u^m), then a number that adds up to the objective over all rows.
        """
        p = len(samples.x)
        rows = np.zeros((count_blocks(len(samples)), len(centers), p + 2 + self.n_further_sums(p)))
        self._sweep(samples, centers, rows, NO_MEMBERSHIPS, NO_LABELS)
        return rows.sum(axis=0)

    def update(self, sums: np.ndarray, centers: np.ndarray) -> np.ndarray:
        """Return the next centers."""
        centers = self.centers_from(sums, centers)
        if self.spare is not None and (empty := sums[:, centers.shape[1]] <= 0).any():
            misfit = np.min([self.costs(self.spare, center) for center in centers[~empty]], axis=0)
            centers[empty.argmax()] = self.spare.x[:, misfit.argmax()]
        return centers

    def centers_from(self, sums: np.ndarray, centers: np.ndarray) -> np.ndarray:
        """Return the weighted means. A center that attracts nothing stays where it is."""
        p = centers.shape[1]
        mass = sums[:, p : p + 1]
        return np.divide(sums[:, :p], mass, out=centers.copy(), where=mass > 0)

    def change(self, old: np.ndarray, new: np.ndarray) -> float:
        """Return the largest move as a share of that center's gap, which memberships follow."""
        moves = (np.abs(new - old) - ROUNDING * np.abs(new)).max(axis=1)
        return max(float((moves / (center_gaps(new) + 1e-4)).max()), 0.0)

    def costs(self, samples: Samples, center: np.ndarray) -> np.ndarray:
        """Return each sample's squared distance from one center, by which starts are drawn."""
        return squared_distances_to(samples, center)

    def n_further_sums(self, n_features: int) -> int:
        """Return how many more columns the kernel fills, before the last one of `sums`."""
        return 0

    def assign(self, samples: Samples, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return labels (n,) from 1 and memberships (c, n). Both are 0 for excluded samples."""
        return self._maps(samples, centers, len(centers))

    def weights(self, samples: Samples, centers: np.ndarray) -> np.ndarray:
        """Return w u^m as (c, n). This is for a coreset, since it stores them all."""
        return self.assign(samples, centers)[1] ** self.m * samples.w

    def objective(self, samples: Samples, centers: np.ndarray) -> float:
        return float(Rule.sums(self, samples, centers)[:, -1].sum())

    def kernel(self, centers: np.ndarray) -> Callable[..., None]:
        """Return a kernel with the arguments of `sweep`."""
        from fcmseg.kernels.sweep import sweep

        p = centers.shape[1]
        return partial(sweep, (p - 1) // 3 * 3 if p >= _WIDE else None)

    def _maps(
        self, samples: Samples, centers: np.ndarray, n_maps: int
    ) -> tuple[np.ndarray, np.ndarray]:
        labels, maps = (
            np.empty(len(samples), np.uint8),
            np.empty((n_maps, len(samples)), np.float32),
        )
        self._sweep(Samples(samples.x), centers, _NO_SUMS, maps, labels)
        return labels, maps

    def _sweep(self, samples: Samples, centers: np.ndarray, *outputs: np.ndarray) -> None:
        v = np.array(centers[:, : len(samples.x)], np.float32, order="C")
        inputs = samples.x, samples.kernel_weights, v, float(self.m)
        over_blocks(partial(self.kernel(centers), *inputs, *outputs), len(samples), v.size)


def center_gaps(centers: np.ndarray) -> np.ndarray:
    """Return each center's distance to its nearest neighbor."""
    differences = centers[:, None] - centers
    squared = np.einsum("ijf,ijf->ij", differences, differences)
    squared.flat[:: len(centers) + 1] = np.inf
    return np.sqrt(squared.min(axis=1))


def count_blocks(n_samples: int) -> int:
    return -(-n_samples // BLOCK)


def over_blocks(task: Callable[[int, int], None], n_samples: int, work_a_sample: int) -> None:
    # Waking a thread costs as much as about 128 blocks of the smallest problem.
    in_parallel(task, count_blocks(n_samples), max(1, 128 // work_a_sample))
