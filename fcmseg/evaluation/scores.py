"""Scores of a segmentation against a truth."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from fcmseg.api.types import ImageLike, Mask, Spacing
from fcmseg.cluster.overlap import Overlap
from fcmseg.core.result import Result
from fcmseg.errors import InputError
from fcmseg.image import Image, white_level
from fcmseg.io import as_image, read_labels
from fcmseg.io.layout import checked_spacing
from fcmseg.runtime.stored import jsonable

_OVERALL = ("accuracy", "pri", "ari", "nmi", "vi", "covering")


@dataclass(frozen=True, eq=False)
class Scores:
    """How well labels agree with a truth. Arrays hold a value for each of `classes`.

    With several truths, the arrays and counts are for the first, and the rest are means over all.

    Attributes
    ----------
    classes : tuple of int
        The truth's values, rising, without its background.
    matching : dict
        Class -> the label matched to it. A class that is missing here has a Dice of 0.
    dice, jaccard : ndarray
    accuracy, ari, nmi : float
        The share of pixels with their class's label; adjusted Rand index; normalized mutual
        information.
    pri, vi, covering : float
        Probabilistic Rand index, variation of information in bits (low is good), and the covering
        of the true regions, as in the BSDS500 benchmark.
    pixels, unlabeled : int
        How many pixels were scored, and how many of those count as misses for having label 0.
    fuzzy_dice, rmse : ndarray or None
        Against the true fractions, if they were given.
    """

    classes: tuple[int, ...]
    matching: dict[int, int]
    dice: np.ndarray
    jaccard: np.ndarray
    accuracy: float
    ari: float
    nmi: float
    pri: float
    vi: float
    covering: float
    pixels: int
    unlabeled: int
    fuzzy_dice: np.ndarray | None
    rmse: np.ndarray | None
    _distances: Callable[[], np.ndarray] = field(repr=False)

    @cached_property
    def hd95(self) -> np.ndarray:
        """The 95th percentile of the distances between each class's true and found surfaces.

        Both directions are pooled. In the unit of the spacing; NaN for a class with no label.
        """
        return self._distances()

    def to_dict(self, hd95: bool = True) -> dict[str, Any]:
        """JSON values, with None for what is undefined. `hd95=False` skips that slow score."""
        labels = [self.matching.get(value) for value in self.classes]
        names = ["dice", "jaccard", *(["hd95"] if hd95 else []), "fuzzy_dice", "rmse", *_OVERALL]
        scores = {name: getattr(self, name) for name in (*names, "pixels", "unlabeled")}
        known = {name: value for name, value in scores.items() if value is not None}
        return jsonable({"classes": self.classes, "labels": labels} | known)


@dataclass(frozen=True)
class _Pairing:
    """Labels and one truth, with the pixels that are scored."""

    labels: np.ndarray
    truth: np.ndarray
    scored: np.ndarray
    overlap: Overlap
    classes: tuple[int, ...]
    matching: dict[int, int]

    def matched(self, table: np.ndarray) -> np.ndarray:
        """For each class, its entry with its label in a table shaped like the overlaps."""
        row = {label: i for i, label in enumerate(self.overlap.labels.tolist())}
        column = {value: j for j, value in enumerate(self.overlap.classes.tolist())}
        found = {c: table[row[label], column[c]] for c, label in self.matching.items()}
        return np.array([found.get(value, 0) for value in self.classes], float)

    def overall(self) -> dict[str, float]:
        overlap = self.overlap
        accuracy = self.matched(overlap.counts).sum() / overlap.counts.sum()
        values = (accuracy, *overlap.rand(), *overlap.information(), overlap.covering())
        return dict(zip(_OVERALL, values, strict=True))

    def hd95(self, spacing: Sequence[float]) -> np.ndarray:
        distances = np.full(len(self.classes), np.nan)
        for value, label in self.matching.items():
            found, true = self.scored & (self.labels == label), self.scored & (self.truth == value)
            distances[self.classes.index(value)] = _hd95(found, true, spacing)
        return distances


def _zero_is_background(labels: np.ndarray, truth: np.ndarray) -> bool:
    """The labels exclude most of the truth's zeros, and no label lies mostly on them."""
    zeros = Overlap.of(labels, truth == 0)
    on_zero = zeros.counts[:, zeros.classes == 1].sum(1)
    excluded = zeros.labels == 0
    claimed = (2 * on_zero > zeros.counts.sum(1))[~excluded].any()
    return bool(2 * on_zero[excluded].sum() > on_zero.sum() and not claimed)


def _pair(
    labels: np.ndarray, truth: np.ndarray, inside: np.ndarray | None, background: bool | None
) -> _Pairing:
    scored = (labels != 0) | (truth != 0)
    if inside is not None:
        scored &= inside
    if not scored.any():
        raise InputError("nothing to score: every pixel is masked out, or 0 in labels and truth")
    if background is None:
        background = _zero_is_background(labels, truth)
    overlap = Overlap.of(labels[scored], truth[scored])
    classes = tuple(value for value in overlap.classes.tolist() if value or not background)
    return _Pairing(labels, truth, scored, overlap, classes, overlap.matching(not background))


def _hd95(found: np.ndarray, true: np.ndarray, spacing: Sequence[float]) -> float:
    from scipy.ndimage import binary_erosion
    from scipy.spatial import KDTree

    # A single slice has no surface across its thickness.
    scale = np.array(spacing)[np.array(found.shape) > 1]
    parts = [part.squeeze() for part in (found, true)]
    ours, theirs = (part & ~binary_erosion(part) for part in parts)
    distances = [np.zeros(2 * np.count_nonzero(ours & theirs))]  # most points need no search
    for start, goal in (ours, theirs), (theirs, ours):
        tree = KDTree(np.argwhere(goal) * scale, balanced_tree=False, compact_nodes=False)
        distances.append(tree.query(np.argwhere(start & ~goal) * scale)[0])
    return float(np.percentile(np.concatenate(distances), 95))


def _fuzzy_scores(
    pairing: _Pairing, soft: np.ndarray | None, fractions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fuzzy Dice and RMSE. Without `soft` maps, a label stands for a fraction of 1."""
    if len(fractions) != len(pairing.classes):
        raise InputError(
            f"there are {len(fractions)} maps of fractions, but the truth has the classes "
            f"{list(pairing.classes)}: give one map for each, in that order"
        )
    dice, rmse = np.zeros((2, len(fractions)))
    for i, value in enumerate(pairing.classes):
        true = fractions[i][pairing.scored].astype(np.float64)
        found = np.zeros_like(true)
        if label := pairing.matching.get(value):
            found += (pairing.labels == label if soft is None else soft[label - 1])[pairing.scored]
        total = (found + true).sum()
        dice[i] = 2 * np.minimum(found, true).sum() / total if total else 1
        rmse[i] = np.sqrt(np.mean((found - true) ** 2))
    return dice, rmse


def _on_grid(array: np.ndarray, shape: tuple[int, ...], what: str) -> np.ndarray:
    if array.shape != shape:
        raise InputError(f"the {what} has the shape {array.shape}, but the labels have {shape}")
    return array


def _read_fractions(sources: Any, shape: tuple[int, ...]) -> np.ndarray:
    if not isinstance(sources, list | tuple | np.ndarray) or len(sources) == 0:
        raise InputError("fractions must be a list with an array or a path for each class")
    maps = [one if isinstance(one, np.ndarray) else as_image(one).data for one in sources]
    stack = np.nan_to_num(np.stack([_on_grid(one, shape, "map of fractions") for one in maps]))
    return stack / np.float32(white_level(stack))


def _read_found(source: Any) -> tuple[np.ndarray, Image | None, np.ndarray | None]:
    """The labels, the image whose grid they lie on, and soft maps, as far as they are known."""
    if isinstance(source, Result):
        soft = source.memberships if source.fractions is None else source.fractions
        return np.asarray(source.labels), source.image, soft
    grid = None if isinstance(source, np.ndarray) else as_image(source)
    return read_labels(source, like=None, what="labels"), grid, None


def evaluate(
    labels: Result | ImageLike,
    truth: ImageLike | Sequence[ImageLike] | None = None,
    *,
    mask: Mask = None,
    fractions: Sequence[ImageLike] | np.ndarray | None = None,
    memberships: Sequence[ImageLike] | np.ndarray | None = None,
    spacing: Spacing = None,
    background: bool | None = None,
) -> Scores:
    """Score a segmentation, after matching its labels one to one with the truth's classes.

    Label 0 means excluded, so add 1 to labels that count from 0. A pixel that is 0 in both labels
    and truth is not scored. An excluded pixel that has a class in the truth is a miss; pass
    `mask=result.labels > 0` to score only what was labeled.

    Parameters
    ----------
    labels : Segmentation, array or path
    truth : array or path, or a list of them
        Whole numbers on the labels' grid. It defaults to the largest of `fractions`.
    mask : array or path, optional
        Score only where it is non-zero.
    fractions : sequence of arrays or paths, optional
        The true share of each class, 0 to 1 or 0 to 255, in the order of the classes. They are
        compared with the result's `fractions` if it has them, else with its memberships.
    memberships : sequence of arrays or paths, optional
        The soft map of each label, to compare with `fractions` where `labels` is not a result.
    spacing : sequence of float, optional
        For `hd95`. It defaults to that of the labels' image or file.
    background : bool, optional
        Whether 0 in the truth is background, as around a brain, or a class like any other. By
        default it is background if the labels exclude most of it and no label lies mostly on it.
        A labeled pixel on background counts against its label.

    Returns
    -------
    Scores
        Dice, Jaccard and HD95 for each class, and scores for the whole partition.

    Examples
    --------
    >>> evaluate(np.array([[2, 2, 1, 1]]), np.array([[0, 0, 0, 1]])).accuracy
    0.75
    """
    found, grid, soft = _read_found(labels)

    def read(source: Any, what: str) -> np.ndarray:
        return _on_grid(read_labels(source, like=grid, what=what), found.shape, what)

    true_fractions = None if fractions is None else _read_fractions(fractions, found.shape)
    if true_fractions is not None and (memberships is not None or soft is not None):
        soft = (
            np.asarray(soft) if memberships is None else _read_fractions(memberships, found.shape)
        )
    if truth is None and true_fractions is not None:
        truth = (true_fractions.argmax(0) + 1) * true_fractions.any(0)
        background = True
    sources = list(truth) if isinstance(truth, list | tuple) else [truth]
    if truth is None or not sources:
        raise InputError("there is nothing to score against: give a truth or fractions")
    inside = None if mask is None else read(mask, "mask") != 0
    pairings = [_pair(found, read(one, "truth"), inside, background) for one in sources]
    first, overall = pairings[0], [pairing.overall() for pairing in pairings]
    if spacing is None:
        spacing = (grid and grid.spacing) or 1.0
    jaccard = first.matched(first.overlap.jaccard())
    fuzzy = (None, None) if true_fractions is None else _fuzzy_scores(first, soft, true_fractions)
    return Scores(
        classes=first.classes,
        matching=first.matching,
        dice=2 * jaccard / (1 + jaccard),
        jaccard=jaccard,
        pixels=int(first.overlap.counts.sum()),
        unlabeled=int(first.overlap.counts[first.overlap.labels == 0].sum()),
        fuzzy_dice=fuzzy[0],
        rmse=fuzzy[1],
        _distances=partial(first.hd95, checked_spacing(spacing, found.ndim, "the labels")),
        **{name: float(np.mean([one[name] for one in overall])) for name in _OVERALL},
    )
