"""Indices that rate a partition without a truth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from fcmseg.cluster.fitting import FitSettings, fit_centers
from fcmseg.cluster.overlap import Overlap
from fcmseg.cluster.rule import Rule, center_gaps
from fcmseg.cluster.samples import Samples, few_distinct

# 1 where high is good, -1 where low is. The gap statistic has a rule of its own.
DIRECTIONS = {
    "partition_coefficient": 1,
    "partition_entropy": -1,
    "xie_beni": -1,
    "fukuyama_sugeno": -1,
    "silhouette": 1,
    "fuzzy_silhouette": 1,
    "davies_bouldin": -1,
    "calinski_harabasz": 1,
    "dunn": 1,
    "elbow": 1,
    "gap": 1,
    "stability": 1,
}
PAIRWISE_POINTS = 500  # silhouettes and Dunn's index cost the square of this
_REPEATS = 3


def fuzzy_indices(samples: Samples, centers: np.ndarray, m: float) -> dict[str, float]:
    """The objective and the indices that use memberships."""
    u, w = Rule(m).assign(samples, centers)[1].astype(np.float64), samples.w
    squared = np.stack([((samples.x - center[:, None]) ** 2).sum(axis=0) for center in centers])
    pull, n = u**m * w, w.sum()
    objective = float((pull * squared).sum())
    between = pull.sum(axis=1) @ ((centers - samples.x @ w / n) ** 2).sum(axis=1)
    return {
        "objective": objective,
        "partition_coefficient": float((u**2 @ w).sum() / n),
        "partition_entropy": float(-((u * np.log(u + 1e-300)) @ w).sum() / n),
        "xie_beni": _ratio(objective, n * center_gaps(centers).min() ** 2),
        "fukuyama_sugeno": float(objective - between),
    }


def _ratio(above: float, below: float) -> float:
    return float(above / below) if below else np.inf


class Pairs:
    """A few points (n, p) with all their distances, for the indices that need those."""

    def __init__(self, points: np.ndarray) -> None:
        from scipy.spatial.distance import cdist

        self.points, self.distances = points.astype(np.float64), cdist(points, points)

    def rate(
        self, labels: np.ndarray, memberships: np.ndarray | None = None
    ) -> tuple[dict[str, float], np.ndarray]:
        """The indices, NaN where they are undefined, and each point's silhouette."""
        from sklearn import config_context, metrics

        names = ("silhouette", "fuzzy_silhouette", "davies_bouldin", "calinski_harabasz", "dunn")
        if not 1 < len(np.unique(labels)) < len(labels):
            return dict.fromkeys(names, np.nan), np.zeros(len(labels))
        margins = None
        if memberships is not None:
            margins = np.diff(np.sort(memberships, axis=0)[-2:], axis=0)[0] + 1e-12
        same = labels[:, None] == labels
        with config_context(assume_finite=True, skip_parameter_validation=True):
            silhouettes = metrics.silhouette_samples(self.distances, labels, metric="precomputed")
            values = (
                silhouettes.mean(),
                np.average(silhouettes, weights=margins),
                metrics.davies_bouldin_score(self.points, labels),
                metrics.calinski_harabasz_score(self.points, labels),
                _ratio(self.distances[~same].min(), self.distances[same].max()),
            )
        return dict(zip(names, map(float, values), strict=True)), silhouettes


@dataclass(frozen=True, eq=False)
class Ratings:
    """Each index at each count, and for each count the labels and silhouettes of a few points."""

    counts: Sequence[int]
    columns: dict[str, np.ndarray]
    silhouettes: dict[int, tuple[np.ndarray, np.ndarray]]

    def choice(self, index: str) -> int | None:
        """The count that this index prefers, or None where it is undefined throughout."""
        values = DIRECTIONS[index] * self.columns[index]
        if np.isnan(values).all():
            return None
        if index == "gap":  # Tibshirani's rule: the first count that the next does not clearly beat
            enough = values[:-1] >= (values - self.columns["gap_error"])[1:]
            return self.counts[int(np.argmax([*enough, True]))]
        return self.counts[int(np.nanargmax(values))]


def rate_counts(samples: Samples, most: int, m: float, rng: np.random.Generator) -> Ratings:
    """Fit FCM with 2 to `most` classes, and rate each fit."""
    counts = range(2, max(2, few_distinct(samples.x, most).shape[1]) + 1)
    shares = samples.w / samples.w.sum()
    # Evenly through the weights, which follows a histogram better than random draws do.
    size = int(np.clip(samples.w.sum(), min(len(samples), PAIRWISE_POINTS), PAIRWISE_POINTS))
    few = Samples(samples.x[:, np.searchsorted(shares.cumsum(), (np.arange(size) + 0.5) / size)])
    samples, rule, pairs = Samples(samples.x, shares), Rule(m), Pairs(few.x.T)
    low, high = few.x.min(axis=1, keepdims=True), few.x.max(axis=1, keepdims=True)
    uniform = [Samples(rng.uniform(low, high, few.x.shape)) for _ in range(_REPEATS)]
    draws = rng.multinomial(size, np.full(size, 1 / size), _REPEATS)
    resampled = [Samples(few.x, times) for times in draws]
    rows, silhouettes = [], {}
    for count in counts:
        settings = FitSettings(count, max_iter=30, tol=0.02, random_state=int(rng.integers(2**31)))
        careful = replace(settings, n_init=3, max_iter=100, tol=0.005)
        centers = fit_centers(rule, samples, careful).centers
        centers = centers[centers[:, 0].argsort()]
        labels, memberships = rule.assign(few, centers)
        pairwise, each = pairs.rate(labels, memberships)
        silhouettes[count] = labels, each
        row = fuzzy_indices(samples, centers, m) | pairwise
        row |= _gap(rule, _log_scatter(few, labels), uniform, settings)
        rows.append(row | {"stability": _stability(rule, few, resampled, settings)})
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    return Ratings(counts, columns | {"elbow": _elbow(columns["objective"])}, silhouettes)


def _labels(rule: Rule, fitted: Samples, labeled: Samples, settings: FitSettings) -> np.ndarray:
    return rule.assign(labeled, fit_centers(rule, fitted, settings).centers)[0]


def _log_scatter(samples: Samples, labels: np.ndarray) -> float:
    """The log of the sum of squares within classes."""
    sizes = np.maximum(np.bincount(labels), 1)
    within = sum(
        ((row - (np.bincount(labels, row) / sizes)[labels]) ** 2).sum() for row in samples.x
    )
    return float(np.log(within + 1e-12))


def _gap(
    rule: Rule, scatter: float, uniform: list[Samples], settings: FitSettings
) -> dict[str, float]:
    """How much tighter the classes are than those of uniform data (Tibshirani 2001)."""
    expected = [_log_scatter(one, _labels(rule, one, one, settings)) for one in uniform]
    error = np.std(expected) * np.sqrt(1 + 1 / len(uniform))
    return {"gap": float(np.mean(expected)) - scatter, "gap_error": float(error)}


def _stability(
    rule: Rule, samples: Samples, resampled: list[Samples], settings: FitSettings
) -> float:
    """The mean adjusted Rand index between fits to bootstrap samples (Lange 2004)."""
    labelings = [_labels(rule, one, samples, settings) for one in resampled]
    return float(np.mean([Overlap.of(*pair).rand()[1] for pair in combinations(labelings, 2)]))


def _elbow(objective: np.ndarray) -> np.ndarray:
    """The objective's distance below its chord, with both axes scaled to run from 0 to 1."""
    if len(objective) < 3 or objective[0] <= objective[-1]:
        return np.full(len(objective), np.nan)
    scaled = (objective - objective[-1]) / (objective[0] - objective[-1])
    return (np.linspace(1, 0, len(objective)) - scaled) / np.sqrt(2)
