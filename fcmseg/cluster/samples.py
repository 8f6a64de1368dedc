"""Weighted samples, in the layout that the kernels read."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fcmseg.runtime.threads import cut, parallel_map

NO_WEIGHTS = np.empty(0, np.float32)


@dataclass(frozen=True, eq=False)
class Samples:
    """`x` is (features, n) and `weights` is (n,) or None, both contiguous float32."""

    x: np.ndarray
    weights: np.ndarray | None = None

    def __post_init__(self) -> None:
        # Writable too: Numba would compile a second kernel for a read-only array.
        object.__setattr__(self, "x", np.require(self.x, np.float32, ["C", "W"]))
        if self.weights is not None:
            object.__setattr__(self, "weights", np.require(self.weights, np.float32, ["C", "W"]))

    def __len__(self) -> int:
        return self.x.shape[1]

    @property
    def w(self) -> np.ndarray:
        """The weights as float64, with ones where there are none."""
        return np.ones(len(self)) if self.weights is None else self.weights.astype(np.float64)

    @property
    def kernel_weights(self) -> np.ndarray:
        return NO_WEIGHTS if self.weights is None else self.weights

    def thinned(self, count: int) -> Samples:
        """Every few samples, from `count` to twice as many. They keep the total weight."""
        if (step := len(self) // count) < 2:
            return self
        few = self.select(slice(None, None, step))
        return Samples(few.x, few.w * (self.w.sum() / few.w.sum()))

    def quantiles(self, shares: Sequence[float]) -> np.ndarray:
        """(shares, features). NumPy's weighted quantile takes several times as long."""
        order = np.argsort(self.x, axis=1)
        below = self.w[order].cumsum(axis=1)
        ranks = (below[:, None] < np.multiply.outer(below[:, -1], shares)[..., None]).sum(axis=2)
        return np.take_along_axis(self.x, np.take_along_axis(order, ranks, 1), 1).T

    def narrowed(self, wanted: np.ndarray, n_classes: int) -> Samples:
        """The wanted samples, or these same ones if those would be too few for the classes."""
        if wanted.all():
            return self
        kept = self.select(wanted)
        return kept if few_distinct(kept.x, n_classes).shape[1] == n_classes else self

    def select(self, which: np.ndarray | slice) -> Samples:
        return Samples(self.x[:, which], None if self.weights is None else self.weights[which])


def joined(parts: Iterable[Samples]) -> Samples:
    parts = list(parts)
    return Samples(np.hstack([part.x for part in parts]), np.hstack([part.w for part in parts]))


def histogram(samples: Samples) -> np.ndarray:
    """Addable bins of one feature. Each is about 0.1% of its distance from the middle wide."""
    from fcmseg.kernels.histogram import N_BINS, add_to_histogram

    n, weights = len(samples), samples.kernel_weights
    n_pieces = min(8, n // 2**19 + 1)  # fixed by the data, not by the thread count
    bins = np.zeros((n_pieces, N_BINS, 2))

    x, spans = samples.x[0], cut(n, n_pieces)
    parallel_map(
        lambda i: add_to_histogram(x[spans[i]], weights[spans[i]], bins[i]), range(n_pieces)
    )
    return bins.sum(axis=0) if n_pieces > 1 else bins[0]


def bin_means(bins: np.ndarray) -> Samples:
    """One sample for each used bin of a `histogram`, in rising order."""
    weight, total = bins[bins[:, 0] > 0].T
    return Samples((total / weight)[None], weight)


def squared_distances_to(samples: Samples, center: np.ndarray) -> np.ndarray:
    differences = samples.x - center.astype(np.float32)[:, None]
    return np.einsum("fk,fk->k", differences, differences)


def squared_distances(samples: Samples, centers: np.ndarray) -> np.ndarray:
    return np.stack([squared_distances_to(samples, center) for center in centers])


def class_means(weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the mean of `rows` (n, p) under each row of `weights` (classes, n)."""
    weights = weights + 1e-30
    return weights @ rows / weights.sum(axis=1, keepdims=True)


def few_distinct(x: np.ndarray, limit: int) -> np.ndarray:
    """Up to `limit` different columns of x (features, n), without sorting it."""
    spread = x[:, :: max(1, x.shape[1] // (8 * limit))]
    for rest in (spread, x):
        found: list[np.ndarray] = []
        while rest.shape[1] and len(found) < limit:
            found.append(rest[:, 0].copy())
            if len(found) < limit:
                rest = rest[:, (rest != rest[:, :1]).any(axis=0)]
        if len(found) == limit:
            break
    return np.array(found, x.dtype).reshape(-1, len(x)).T


def along_main_axes(samples: Samples, count: int) -> np.ndarray:
    """The samples' coordinates (count, n) on their widest axes, or their own if they have fewer."""
    x = samples.x.astype(np.float64)
    if len(x) <= count:
        return x
    return np.linalg.eigh(np.cov(x, aweights=samples.w, ddof=0))[1][:, -count:].T @ x
