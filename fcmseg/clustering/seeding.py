"""Starting centers."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from fcmseg.clustering.rule import Rule
from fcmseg.clustering.samples import Samples

Start = Callable[[Samples, int, Rule, np.random.Generator], np.ndarray]


def _draw(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    cumulative = np.cumsum(weights)
    picks = np.searchsorted(cumulative, rng.random(count) * cumulative[-1], side="right")
    return np.minimum(picks, len(weights) - 1)


def _squared_distances(samples: Samples, center: np.ndarray) -> np.ndarray:
    differences = samples.x - center.astype(np.float32)[:, None]
    return np.einsum("fk,fk->k", differences, differences)


def spread_out(
    samples: Samples, centers: np.ndarray, n_classes: int, rng: np.random.Generator
) -> np.ndarray:
    """Add samples to `centers` by greedy k-means++: of a few draws, keep the one that fits best."""
    w, chosen = samples.w, list(centers)
    nearest = np.min([_squared_distances(samples, center) for center in chosen], axis=0)
    while len(chosen) < n_classes:
        draws = samples.x[:, _draw(w * nearest, 2 + int(2 * np.log(n_classes)), rng)].T
        trials = [np.minimum(nearest, _squared_distances(samples, draw)) for draw in draws]
        best = int(np.argmin([(w * trial).sum() for trial in trials]))
        chosen.append(draws[best])
        nearest = trials[best]
    return np.array(chosen, np.float64)


def k_means_plus_plus(
    samples: Samples, n_classes: int, rule: Rule, rng: np.random.Generator
) -> np.ndarray:
    return spread_out(samples, samples.x[:, _draw(samples.w, 1, rng)].T, n_classes, rng)


def forgy(samples: Samples, n_classes: int, rule: Rule, rng: np.random.Generator) -> np.ndarray:
    """Samples drawn at random. They must differ, since equal centers never separate."""
    w, chosen = samples.w, []
    for _ in range(n_classes):
        chosen.append(samples.x[:, _draw(w, 1, rng)[0]])
        w = w * (_squared_distances(samples, chosen[-1]) > 0)
    return np.array(chosen, np.float64)


def random_memberships(
    samples: Samples, n_classes: int, rule: Rule, rng: np.random.Generator
) -> np.ndarray:
    u = rng.random((n_classes, len(samples)))
    a = (u / u.sum(axis=0)) ** rule.m * samples.w
    return np.einsum("ik,fk->if", a, samples.x) / a.sum(axis=1, keepdims=True)


STARTS: dict[str, Start] = {
    "k-means++": k_means_plus_plus,
    "forgy": forgy,
    "random": random_memberships,
}
