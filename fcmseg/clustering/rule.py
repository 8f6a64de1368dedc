"""The two steps of fuzzy c-means. Variants override them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fcmseg.clustering.samples import Samples
from fcmseg.threads import in_parallel

_NO_SUMS = np.empty((0, 0, 0))
_NO_MEMBERSHIPS = np.empty((0, 0), np.float32)
_NO_LABELS = np.empty(0, np.uint8)


@dataclass(frozen=True, eq=False)
class Rule:
    """Memberships from centers (c, p), and centers from sums that add up over any split."""

    m: float = 2.0

    def sums(self, samples: Samples, centers: np.ndarray) -> np.ndarray:
        """(c, p + 2): a class's sum of a x and of a = w u^m. The last column adds up to J."""
        from fcmseg.kernels.sweep import CHUNK

        rows = np.zeros((-(-len(samples) // CHUNK), len(centers), len(samples.x) + 2))
        self._sweep(samples, centers, rows, _NO_MEMBERSHIPS, _NO_LABELS)
        return rows.sum(axis=0)

    def update(self, sums: np.ndarray, centers: np.ndarray) -> np.ndarray:
        """The next centers. One that attracts nothing stays where it is."""
        p = centers.shape[1]
        mass = sums[:, p : p + 1]
        return np.divide(sums[:, :p], mass, out=centers.copy(), where=mass > 0)

    def assign(self, samples: Samples, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Labels (n,) from 1 and memberships (c, n); both are 0 for excluded samples."""
        labels = np.empty(len(samples), np.uint8)
        memberships = np.empty((len(centers), len(samples)), np.float32)
        self._sweep(samples, centers, _NO_SUMS, memberships, labels)
        return labels, memberships

    def _sweep(self, samples: Samples, centers: np.ndarray, *outputs: np.ndarray) -> None:
        from fcmseg.kernels.sweep import CHUNK, sweep

        v = np.array(centers, np.float32, order="C")
        inputs = samples.x, samples.kernel_weights, v, float(self.m)
        # Waking a thread costs as much as about this many chunks of a small problem.
        grain = max(1, 128 // v.size)
        in_parallel(lambda *span: sweep(*inputs, *outputs, *span), -(-len(samples) // CHUNK), grain)
