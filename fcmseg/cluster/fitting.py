"""From samples to fitted centers: starts, restarts, the fuzzifier, and what can go wrong."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fcmseg.cluster.loop import (
    MAX_ITER,
    TOL,
    Fit,
    Stopping,
    Sweep,
    iterate,
    iterate_quickly,
    iterate_with_coreset,
    membership_change,
)
from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples, squared_distances_to
from fcmseg.cluster.search import Optimizer, differential_evolution, search
from fcmseg.errors import InputError, check_choice, check_number

SAFE_FEATURES = 3  # With so few, the centers never collapse at a fuzzifier under 3.

Start = Callable[[Samples, int, Rule, np.random.Generator], np.ndarray]


@dataclass(frozen=True, eq=False)
class FitSettings:
    """The options of a fit that every method shares. An array `init` is in feature units.

    `anchors` (c, p + 1) holds the weighted sums and weights of samples whose class is known.
    """

    n_classes: int
    init: str | Optimizer | np.ndarray = "k-means++"
    n_init: int = 1
    max_iter: int = MAX_ITER
    tol: float = TOL
    stop: str = "centers"
    random_state: int | None = 0
    anchors: np.ndarray | None = None

    def __post_init__(self) -> None:
        check_number("n_init", self.n_init, at_least=1, whole=True)
        check_number("max_iter", self.max_iter, at_least=1, whole=True)
        check_number("tol", self.tol, at_least=0)
        check_choice("stop", self.stop, ("centers", "memberships"))
        if self.random_state is not None:
            check_number("random_state", self.random_state, at_least=0, whole=True)
        if isinstance(self.init, str):
            check_choice("init", self.init, STARTS)
        elif isinstance(self.init, np.ndarray) and len(self.init) != self.n_classes:
            raise InputError(f"init has {len(self.init)} centers for {self.n_classes} classes")

    def first_classes(self, count: int) -> FitSettings:
        init = self.init[:count] if isinstance(self.init, np.ndarray) else self.init
        anchors = None if self.anchors is None else self.anchors[:count]
        return replace(self, n_classes=count, init=init, anchors=anchors)

    def stopping(self, rule: Rule, samples: Samples) -> Stopping:
        change = rule.change if self.stop == "centers" else membership_change(rule, samples)
        return Stopping(self.max_iter, self.tol, change)


def fit_centers(
    rule: Rule, coreset: Samples, settings: FitSettings, exact: Sweep | None = None
) -> Fit:
    """Fit `coreset` from each start, keep the lowest objective, and finish on the `exact` sweep."""
    stopping = settings.stopping(rule, coreset)
    sweep = with_anchors(partial(rule.sums, coreset), settings)
    exact = exact and with_anchors(exact, settings)
    if isinstance(settings.init, np.ndarray):
        fit = Fit(settings.init.astype(np.float64))
        fit = fit if exact else iterate(rule, sweep, fit, stopping)
    else:
        start = (
            STARTS[settings.init] if isinstance(settings.init, str) else _searching(settings.init)
        )
        rng = np.random.default_rng(settings.random_state)
        rough = replace(stopping, tol=50 * stopping.tol) if exact else stopping
        loop = iterate_quickly if exact else iterate
        fits = (
            loop(rule, sweep, Fit(start(coreset, settings.n_classes, rule, rng)), rough)
            for _ in range(settings.n_init)
        )
        fit = min(fits, key=lambda fit: fit.objective[-1])
    # Some variants carry further rows in their samples, and others further columns in centers.
    n_features = min(len(coreset.x), fit.centers.shape[1])
    return iterate_with_coreset(rule, exact, sweep, fit, stopping, n_features) if exact else fit


def with_anchors(sweep: Sweep, settings: FitSettings) -> Sweep:
    """Add any known samples. They keep a membership of 1 (Bensaid 1996), so their sums stay."""
    if (anchors := settings.anchors) is None:
        return sweep

    def anchored(centers: np.ndarray) -> np.ndarray:
        sums = sweep(centers)
        known, weight = anchors[:, :-1], anchors[:, -1:]
        sums[:, : anchors.shape[1]] += anchors
        misses = weight * centers[:, : known.shape[1]] - known
        sums[:, -1] += (misses**2 / np.maximum(weight, 1e-30)).sum(axis=1)
        return sums

    return anchored


def _draw(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    cumulative = np.cumsum(weights)
    picks = np.searchsorted(cumulative, rng.random(count) * cumulative[-1], side="right")
    return np.minimum(picks, len(weights) - 1)


def spread_out(
    samples: Samples,
    centers: np.ndarray,
    n_classes: int,
    rng: np.random.Generator,
    costs: Callable[..., np.ndarray] = squared_distances_to,
) -> np.ndarray:
    """Add samples to `centers` by greedy k-means++: of a few draws, keep the one that fits best."""
    w, chosen = samples.w, list(centers)
    nearest = np.min([costs(samples, center) for center in centers], axis=0)
    while len(chosen) < n_classes:
        draws = samples.x[:, _draw(w * nearest, 2 + int(2 * np.log(n_classes)), rng)].T
        trials = [np.minimum(nearest, costs(samples, draw)) for draw in draws]
        best = int(np.argmin([(w * trial).sum() for trial in trials]))
        chosen.append(draws[best])
        nearest = trials[best]
    return np.array(chosen, np.float64)


def k_means_plus_plus(
    samples: Samples, n_classes: int, rule: Rule, rng: np.random.Generator
) -> np.ndarray:
    """Draw centers that lie far apart (Arthur and Vassilvitskii 2007)."""
    return spread_out(samples, samples.x[:, _draw(samples.w, 1, rng)].T, n_classes, rng, rule.costs)


def forgy(samples: Samples, n_classes: int, rule: Rule, rng: np.random.Generator) -> np.ndarray:
    """Draw samples at random. They must differ, since equal centers never separate."""
    w, chosen = samples.w, []
    for _ in range(n_classes):
        chosen.append(samples.x[:, _draw(w, 1, rng)[0]])
        w = w * (squared_distances_to(samples, chosen[-1]) > 0)
    return np.array(chosen, np.float64)


def random_memberships(
    samples: Samples, n_classes: int, rule: Rule, rng: np.random.Generator
) -> np.ndarray:
    """Return the centers of memberships that are drawn at random."""
    u = rng.random((n_classes, len(samples)))
    a = (u / u.sum(axis=0)) ** rule.m * samples.w
    return np.einsum("ik,fk->if", a, samples.x) / a.sum(axis=1, keepdims=True)


def evolution(samples: Samples, n_classes: int, rule: Rule, rng: np.random.Generator) -> np.ndarray:
    """Search by differential evolution, from 30 k-means++ draws."""
    draws = [k_means_plus_plus(samples, n_classes, rule, rng) for _ in range(30)]
    return search(differential_evolution(draws, rng), samples, n_classes, rule)


def _searching(optimizer: Optimizer) -> Start:
    return lambda samples, n_classes, rule, rng: search(optimizer, samples, n_classes, rule)


STARTS: dict[str, Start] = {
    "k-means++": k_means_plus_plus,
    "forgy": forgy,
    "random": random_memberships,
    "evolution": evolution,
}


def without_outliers(samples: Samples, n_classes: int) -> Samples:
    """Leave out what lies over three times as far from the median as 95% of the samples do.

    Robust methods start from the rest, since k-means++ and FCM give a far outlier its own class.
    """
    distances = np.linalg.norm(samples.x.T - samples.quantiles([0.5]), axis=1)
    near = distances <= 3 * Samples(distances[None], samples.weights).quantiles([0.95]).item()
    return samples.narrowed(near, n_classes)


def safe_fuzzifier(samples: Samples) -> float:
    """2, unless that would pull all centers onto the mean (Yu, Cheng and Huang 2004)."""
    if len(samples.x) <= SAFE_FEATURES:
        return 2.0
    w = samples.w / samples.w.sum()
    deviations = samples.x - (samples.x @ w)[:, None]
    directions = deviations / np.maximum(np.linalg.norm(deviations, axis=0), 1e-30)
    top = np.linalg.eigvalsh((directions * w) @ directions.T)[-1]
    limit = 1 / (1 - 2 * top) if top < 0.5 else np.inf
    # Some centers merge before all do, so stay well below the limit.
    return 2.0 if limit > 2.25 else round(1 + max((limit - 1) / 2, 0.02), 3)


def unconverged(fit: Fit) -> tuple[str, ...]:
    if fit.converged:
        return ()
    return (f"the fit did not converge in {fit.n_iter} iterations; raise max_iter",)


def class_spreads(samples: Samples, centers: np.ndarray) -> np.ndarray:
    """The median distance, a feature, from each center to its samples. Outliers do not move it."""
    few = samples.thinned(2048)
    nearest = Rule().assign(few, centers)[0] - 1
    distances = np.sqrt(((few.x.T - centers[nearest]) ** 2).mean(axis=1))
    order = np.lexsort((distances, nearest))
    weights = np.bincount(nearest, few.w, len(centers))
    middles = np.searchsorted(few.w[order].cumsum(), weights.cumsum() - weights / 2)
    return np.where(weights > 0, distances[order[middles.clip(0, len(few) - 1)]], distances.min())


def doubts(rule: Rule, fit: Fit, samples: Samples) -> tuple[str, ...]:
    """Return the reasons not to trust a fit whose centers are in label order."""
    found = list(unconverged(fit))
    centers = fit.centers[: len(fit.centers) - rule.n_outlier_classes]
    if rule.merged_spreads is not None:
        spreads = class_spreads(samples, centers)
        apart = np.linalg.norm(centers[:, None] - centers, axis=2)
        near = apart <= rule.merged_spreads * np.maximum.outer(spreads, spreads)
        if len(merged := np.flatnonzero(near.sum(axis=1) > 1)):
            smaller = f", an m below {rule.m:g}" if rule.m > 1 else ""
            found.append(
                f"the centers of classes {', '.join(str(i + 1) for i in merged)} collapsed onto "
                f"each other; use fewer classes{smaller} or other starting centers"
            )
    return *found, *fit.warnings
