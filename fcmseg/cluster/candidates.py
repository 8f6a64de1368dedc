"""Fits FCM in a few ways, and keeps the fit whose classes are best separated and follow the edges.

Plain FCM would rather split a large class than spend a center on a small one, and it gives a class
to bright debris. Those answers have the lowest objective, so restarts do not help. The candidates
differ in the samples' weights (as they are, without far outliers, or with the density flattened)
and in the scale (linear or a root). No step draws random numbers.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fcmseg.cluster.fitting import FitSettings, fit_centers
from fcmseg.cluster.loop import Fit, iterate_quickly
from fcmseg.cluster.overlap import Overlap
from fcmseg.cluster.quality import Neighborhoods, Quality, edge_agreement, nearest, separation
from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples, along_main_axes, few_distinct, squared_distances
from fcmseg.cluster.tone import Root

# All of these were chosen on the design half of the lab images; see docs/lab-images.md.
_FLATTEST = 0.25  # the power of the density in the last candidate
OUTLIERS = 0.02  # the largest share of the samples that may be taken for debris
_MARGIN = 0.07  # of separation, which a candidate must gain if it can give quite other classes
_SMALL_MARGIN = 0.01  # the same, if it only moves the boundary between two classes
_LEAST_VARIANCE = 0.01  # of the main axis; narrower axes hold mostly noise

# These only set the time and the precision.
_CELLS = (128, 48, 24)  # along each side of a grid over one, two or three axes
_ODD = 0.63  # of a cell is left empty, so that evenly spaced values do not fall on the cells' edges
_ROUGH = 50  # times the tolerance, for fits that are only compared
_FEW = 2**12  # samples, which are enough for a quantile
_EM_STEPS = 3


@dataclass(frozen=True, eq=False)
class Candidate:
    """One way to fit. `samples` are those to finish the fit on, or None if it is finished."""

    fit: Fit
    samples: Samples | None
    margin: float = 0.0
    note: str = ""
    tone: Root | None = None
    with_outliers: bool = True


class Rating(NamedTuple):
    """How a candidate does, and the labels that it gives to the sampled pixels."""

    score: float
    quality: Quality
    purity: float
    labels: np.ndarray
    candidate: Candidate


class Choice(NamedTuple):
    """The best fit with its rating, and the ratings of the fits that give quite other classes."""

    fit: Fit
    rating: Rating
    rivals: list[Rating]


def choose_fit(
    rule: Rule,
    samples: Samples,
    around: Neighborhoods,
    settings: FitSettings,
    tones: Sequence[Root | None],
    reweight: bool,
) -> Choice:
    """Fit the candidates on each of the `tones`, and finish the best one.

    Without `reweight`, the samples keep their weights.
    """
    ratings: list[Rating] = []
    for tone in tones:
        scaled = Samples(tone(samples.x), samples.weights) if tone else samples
        cost = (_SMALL_MARGIN if settings.n_classes == 2 else _MARGIN) if tone else 0.0
        if not ratings or _enough(scaled, settings.n_classes):
            ratings += [
                _rate(replace(one, tone=tone, margin=one.margin + cost), scaled, around)
                for one in _candidates(rule, scaled, settings, reweight, rare=not ratings)
            ]
    best = max(ratings, key=lambda rating: rating.score)
    rivals = [one for one in ratings if one is not best and _differ(best.labels, one.labels)]
    return Choice(_finished(rule, best.candidate, settings), best, rivals)


def _rate(candidate: Candidate, samples: Samples, around: Neighborhoods) -> Rating:
    """The score is (contrast - margin) * sqrt(edge agreement * purity)."""
    centers, tone = candidate.fit.centers, candidate.tone
    labels = nearest(tone(around.x) if tone else around.x, centers)
    quality = Quality(separation(samples, centers), edge_agreement(labels, around.edges))
    # Only a class between two others can be the blur of their edges.
    purity = around.purity(labels[0]) if len(centers) > 2 else 1.0
    weight = np.sqrt(max(quality.edge_agreement, 0) * purity)
    score = (quality.contrast(candidate.with_outliers) - candidate.margin) * weight
    return Rating(score, quality, purity, labels[0], candidate)


def _candidates(
    rule: Rule, samples: Samples, settings: FitSettings, reweight: bool, rare: bool
) -> Iterator[Candidate]:
    """Yield rough fits, plain FCM first. Those that favor `rare` values need only one scale."""
    rough, c = partial(_rough_fit, rule, settings), settings.n_classes
    cells, density = density_cells(samples)
    yield Candidate(rough(cells if _enough(cells, c) else samples), samples)
    if not reweight:
        return
    bulk = without_far(samples, OUTLIERS, c)
    if bulk is not samples:
        share = 1 - bulk.w.sum() / samples.w.sum()
        note = f"{share:.2%} of the pixels lie far from the rest, and did not move the centers"
        yield Candidate(rough(bulk), bulk, note=note, with_outliers=False)
    if not rare or not _enough(cells, c):
        return
    flattened = rough(Samples(cells.x, cells.w / np.sqrt(density)))
    # FCM would follow a wide range of brightness again, so this cut is taken as it is.
    axes, weights = _whitening(cells), cells.w * density ** (_FLATTEST - 1)
    cut = np.linalg.solve(axes, split_start(Samples(axes @ cells.x, weights), c).T).T
    for fit in (flattened, Fit(cut, (rule.objective(cells, cut),), converged=True)):
        # Flattening pushes the centers towards the tails, so bring them back to their classes.
        fit = replace(fit, centers=mixture_means(cells, fit.centers))
        yield Candidate(fit, None, _MARGIN, "gave rare values more weight, to keep a small class")


def _rough_fit(rule: Rule, settings: FitSettings, samples: Samples) -> Fit:
    """Fit with a wide tolerance. The default start is replaced by one that needs no seed."""
    settings = replace(settings, tol=_ROUGH * settings.tol)
    if isinstance(settings.init, str) and settings.init == "k-means++" and settings.n_init == 1:
        start, stopping = split_start(samples, settings.n_classes), settings.stopping(rule, samples)
        return iterate_quickly(rule, partial(rule.sums, samples), Fit(start), stopping)
    return fit_centers(rule, samples, settings)


def _whitening(samples: Samples) -> np.ndarray:
    """Return axes on which a rare color stands out from a wide range of brightness."""
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(samples.x, aweights=samples.w, ddof=0)))
    return axes.T / np.sqrt(variances.clip(0) / variances[-1] + _LEAST_VARIANCE)[:, None]


def _finished(rule: Rule, best: Candidate, settings: FitSettings) -> Fit:
    """Converge on the candidate's own samples, and return centers on the features' scale."""
    fit, notes = best.fit, [best.note] if best.note else []
    if best.samples is not None:
        fit = fit_centers(rule, best.samples, replace(settings, init=fit.centers))
    if best.tone:
        state = best.tone.state(len(fit.centers))
        fit = replace(fit, centers=best.tone.inverse(fit.centers), state=state)
        notes.append(f"clustered the {best.tone} of the brightness")
    return replace(fit, notes=tuple(notes))


def _enough(samples: Samples, n_classes: int) -> bool:
    return few_distinct(samples.x, n_classes).shape[1] == n_classes


def _differ(labels: np.ndarray, others: np.ndarray) -> bool:
    """Tell whether some class shares less than half of its pixels with any class of the others."""
    return bool(Overlap.of(labels, others).jaccard().max(axis=1).min() < 0.5)


def split_start(samples: Samples, n_classes: int) -> np.ndarray:
    """Return starting centers that depend on the data alone (Wu 1992).

    Each round cuts one class across its main axis, where that lowers the variance most. On one
    feature, the first cut is Otsu's threshold.
    """
    x, w = samples.x.astype(np.float64), samples.w
    cuts = [_best_cut(x, w, np.arange(len(w)))]
    while len(cuts) < n_classes - 1:
        _, *halves = cuts.pop(int(np.argmax([gain for gain, *_ in cuts])))
        cuts += [_best_cut(x, w, half) for half in halves]
    _, *halves = cuts.pop(int(np.argmax([gain for gain, *_ in cuts])))
    classes = [*halves, *(np.concatenate(both) for _, *both in cuts)]
    return np.array([x[:, members] @ w[members] / w[members].sum() for members in classes])


def _best_cut(
    x: np.ndarray, w: np.ndarray, members: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the variance that the best cut of these samples removes, and its two halves."""
    x, w = x[:, members], w[members]
    if not np.ptp(x, axis=1).any():
        return -1.0, members, members[:0]
    x = x - (x @ w / w.sum())[:, None]
    along = np.linalg.eigh((x * w) @ x.T)[1][:, -1] @ x if len(x) > 1 else x[0]
    order = np.argsort(along)
    w, total = w[order], (w * along)[order].cumsum()[:-1]
    gains = total**2 * (1 / w.cumsum()[:-1] + 1 / w[::-1].cumsum()[-2::-1])
    cut = int(gains.argmax()) + 1
    return float(gains.max()), members[order[:cut]], members[order[cut:]]


def without_far(samples: Samples, share: float, n_classes: int) -> Samples:
    """Leave out at most this share, where it lies beyond the others by their whole range."""
    few = samples.thinned(_FEW) if len(samples.x) > 1 else samples
    low, high = few.quantiles([share, 1 - share])[..., None]
    span = (high - low).max()
    near = ((samples.x >= low - span) & (samples.x <= high + span)).all(axis=0)
    return samples.narrowed(near, n_classes)


def density_cells(samples: Samples) -> tuple[Samples, np.ndarray]:
    """Return the samples' weighted means on a grid over their main axes, and each one's density."""
    x, w = samples.x.astype(np.float64), samples.w
    along = along_main_axes(samples, len(_CELLS))
    along = along - along.min(axis=1, keepdims=True)
    side = _CELLS[len(along) - 1]
    along *= (side - _ODD) / along.max()
    cell = np.ravel_multi_index(tuple(along.astype(np.intp)), (side,) * len(along))
    cell = (np.bincount(cell) > 0).cumsum()[cell] - 1  # Number the used cells, without sorting.
    density = np.bincount(cell, w)
    if len(x) > len(_CELLS):  # A cell would mix classes that differ along the other axes.
        return samples, density[cell] / density.max()
    means = np.stack([np.bincount(cell, w * feature) for feature in x]) / density
    return Samples(means, density), density / density.max()


def mixture_means(samples: Samples, centers: np.ndarray) -> np.ndarray:
    """Take a few EM steps of a Gaussian mixture with one variance. No class drags another."""
    x, w, c = samples.x, samples.w / samples.w.sum(), len(centers)
    for _ in range(_EM_STEPS):
        labels = nearest(x, centers)
        shares = np.bincount(labels, w, c)[:, None] + 1e-30
        means = np.stack([np.bincount(labels, w * feature, c) for feature in x], axis=1) / shares
        squared = squared_distances(samples, means).astype(np.float64)
        variance = w @ squared[labels, np.arange(len(w))] / len(x)
        log = np.log(shares) - squared / (2 * variance + 1e-12)
        posterior = np.exp(log - log.max(axis=0))
        posterior *= w / posterior.sum(axis=0)
        mass = posterior.sum(axis=1, keepdims=True)
        centers = np.divide(posterior @ x.T, mass, out=centers.copy(), where=mass > 0)
    return centers
