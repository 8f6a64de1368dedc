"""Starting centers."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples
from fcmseg.cluster.search import Optimizer, search

Start = Callable[[Samples, int, Rule, np.random.Generator], np.ndarray]


def _draw(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    cumulative = np.cumsum(weights)
    picks = np.searchsorted(cumulative, rng.random(count) * cumulative[-1], side="right")
    return np.minimum(picks, len(weights) - 1)


def squared_distances_to(samples: Samples, center: np.ndarray) -> np.ndarray:
    differences = samples.x - center.astype(np.float32)[:, None]
    return np.einsum("fk,fk->k", differences, differences)


def squared_distances(samples: Samples, centers: np.ndarray) -> np.ndarray:
    return np.stack([squared_distances_to(samples, center) for center in centers])


def spread_out(
    samples: Samples, centers: np.ndarray, n_classes: int, rng: np.random.Generator
) -> np.ndarray:
    """Add samples to `centers` by greedy k-means++: of a few draws, keep the one that fits best."""
    w, chosen = samples.w, list(centers)
    nearest = squared_distances(samples, centers).min(axis=0)
    while len(chosen) < n_classes:
        draws = samples.x[:, _draw(w * nearest, 2 + int(2 * np.log(n_classes)), rng)].T
        trials = [np.minimum(nearest, squared_distances_to(samples, draw)) for draw in draws]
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
        w = w * (squared_distances_to(samples, chosen[-1]) > 0)
    return np.array(chosen, np.float64)


def random_memberships(
    samples: Samples, n_classes: int, rule: Rule, rng: np.random.Generator
) -> np.ndarray:
    u = rng.random((n_classes, len(samples)))
    a = (u / u.sum(axis=0)) ** rule.m * samples.w
    return np.einsum("ik,fk->if", a, samples.x) / a.sum(axis=1, keepdims=True)


def evolution(samples: Samples, n_classes: int, rule: Rule, rng: np.random.Generator) -> np.ndarray:
    """Differential evolution (Storn and Price 1997) of 30 candidates over 100 rounds.

    They begin as k-means++ draws, sorted so that candidates agree on which center is which.
    """
    from scipy.optimize import differential_evolution

    draws = (k_means_plus_plus(samples, n_classes, rule, rng) for _ in range(30))
    candidates = np.array([draw[np.argsort(draw[:, 0])].ravel() for draw in draws])
    optimizer = partial(
        differential_evolution,
        strategy="rand1bin",
        maxiter=100,
        tol=1e-3,
        mutation=0.5,
        recombination=0.9,
        seed=rng,
        polish=False,  # the fit does that
        init=candidates,
    )
    return search(optimizer, samples, n_classes, rule)


def searching(optimizer: Optimizer) -> Start:
    """The start that a user's optimizer finds."""
    return lambda samples, n_classes, rule, rng: search(optimizer, samples, n_classes, rule)


STARTS: dict[str, Start] = {
    "k-means++": k_means_plus_plus,
    "forgy": forgy,
    "random": random_memberships,
    "evolution": evolution,
}
