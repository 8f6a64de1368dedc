"""A smooth density for weighted samples: the Gaussian mixture that describes them best.

scikit-learn's mixtures take no weights, so they cannot fit a histogram.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

_MAX_STEPS = 20
_TOL = 3e-4  # nats a sample
_PRIOR_SAMPLES = 10


def _products(x: np.ndarray) -> np.ndarray:
    """(p + 1, p + 1, n): 1, x and x x^T. Their weighted sums are a component's moments."""
    extended = np.vstack([np.ones(x.shape[1]), x])
    return extended[:, None] * extended


@dataclass(frozen=True, eq=False)
class Mixture:
    """`moments` holds each component's mean `_products`, times its share of `n` samples.

    `ridge` is added to every variance, so that no component shrinks onto a single value.
    """

    moments: np.ndarray
    ridge: float
    n: float

    @cached_property
    def shares(self) -> np.ndarray:
        return self.moments[:, 0, 0] + 1e-12

    @cached_property
    def means(self) -> np.ndarray:
        return self.moments[:, 0, 1:] / self.shares[:, None]

    @cached_property
    def covariances(self) -> np.ndarray:
        seconds = self.moments[:, 1:, 1:] / self.shares[:, None, None]
        own = seconds - self.means[:, :, None] * self.means[:, None]
        return own + self.ridge * np.eye(own.shape[1])

    def density(self, x: np.ndarray) -> np.ndarray:
        """At points (p, n), up to a constant factor."""
        return np.exp(self._logs(_products(x))).sum(axis=0) + 1e-300

    def _logs(self, products: np.ndarray) -> np.ndarray:
        """(c, n): the log of each component's share of the density."""
        # A component with few samples borrows the common shape; its own would be a false peak.
        common = np.einsum("i,ijk->jk", self.shares, self.covariances)
        doubt = (_PRIOR_SAMPLES / (_PRIOR_SAMPLES + self.n * self.shares))[:, None, None]
        covariances = self.covariances + doubt * (common - self.covariances)
        precisions = np.linalg.inv(covariances)
        pulls = np.einsum("ijk,ik->ij", precisions, self.means)
        form = np.zeros_like(self.moments)
        form[:, 1:, 1:], form[:, 0, 1:] = -precisions / 2, pulls
        volumes = np.linalg.slogdet(covariances)[1]
        form[:, 0, 0] = np.log(self.shares) - (volumes + (pulls * self.means).sum(axis=1)) / 2
        return form.reshape(len(form), -1) @ products.reshape(-1, products.shape[-1])

    def refined(self, products: np.ndarray, w: np.ndarray) -> tuple[Mixture, float]:
        """The mixture after expectation-maximization, and its mean log likelihood."""
        mixture, previous = self, -np.inf
        for _ in range(_MAX_STEPS):
            logs = mixture._logs(products)
            top = logs.max(axis=0)
            posteriors = np.exp(np.maximum(logs - top, -50))
            totals = posteriors.sum(axis=0)
            moments = (posteriors * (w / totals)) @ products.reshape(-1, len(w)).T
            mixture = replace(mixture, moments=moments.reshape(self.moments.shape))
            likelihood = float(w @ (top + np.log(totals)))
            if likelihood - previous < _TOL:
                break
            previous = likelihood
        return mixture, likelihood

    def merged(self) -> Mixture:
        """Join the two components whose union loses the least classification likelihood."""

        def cost(parts: Mixture) -> np.ndarray:
            volumes = np.linalg.slogdet(parts.covariances)[1]
            return parts.shares * (volumes / 2 - np.log(parts.shares))

        first, second = np.triu_indices(len(self.moments), 1)
        unions, alone = self.moments[first] + self.moments[second], cost(self)
        best = np.argmin(cost(replace(self, moments=unions)) - alone[first] - alone[second])
        others = np.delete(self.moments, [first[best], second[best]], axis=0)
        return replace(self, moments=np.concatenate([others, unions[[best]]]))


def best_mixture(
    x: np.ndarray, w: np.ndarray, cells: np.ndarray, ridge: float, n: float
) -> Mixture:
    """Start with a component for each value in `cells`, merge down to one, and keep the best BIC.

    `x` is (p, points), with weights `w` that stand for `n` independent samples.
    """
    w, products = w / w.sum(), _products(x)
    moments = [products[..., cells == cell] @ w[cells == cell] for cell in np.unique(cells)]
    mixture = Mixture(np.stack(moments), ridge, n)
    price = (len(x) + 1) * (len(x) + 2) / 2 * np.log(n) / (2 * n)
    scored = []
    for count in range(len(moments), 0, -1):
        mixture, likelihood = mixture.refined(products, w)
        scored.append((likelihood - price * count, mixture))
        if count > 1:
            mixture = mixture.merged()
    return max(scored, key=lambda pair: pair[0])[1]
