"""Several methods on one image, side by side."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fcmseg.api.calls import segment
from fcmseg.api.types import ChannelAxis, ClassCount, ImageLike, Mask, Spacing
from fcmseg.cluster.overlap import Overlap
from fcmseg.cluster.validity import Pairs
from fcmseg.core.dataset import Dataset
from fcmseg.core.images import MaskedImage
from fcmseg.core.result import Result
from fcmseg.errors import FitWarning, InputError, check_choice
from fcmseg.evaluation.scores import evaluate
from fcmseg.features.scaler import Features, fit_scaler
from fcmseg.figures.pictures import labelings
from fcmseg.image import AUTO, Image
from fcmseg.io import as_image, read_labels
from fcmseg.methods import METHODS, Method
from fcmseg.runtime.stored import jsonable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SAMPLE = 2000


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare_methods` returns.

    Attributes
    ----------
    image : Image
    table : list of dict
        A row a method: `method`, `n_classes`, `seconds`, `partition_coefficient`, `silhouette`,
        `davies_bouldin` and `calinski_harabasz`; then `accuracy`, `mean_dice`, `ari` and `nmi`
        against the truth, or without one `agreement`, the ARI with the first method.
    labels : dict of ndarray
        Each method's labels, renumbered to match the truth or else the first method.
    truth : ndarray or None
        The truth, with its classes numbered from 1.
    """

    image: Image
    table: list[dict[str, Any]]
    labels: dict[str, np.ndarray]
    truth: np.ndarray | None

    def plot(self, ax: Axes | None = None, *, slices: int = 1) -> Figure:
        """The image, the truth and each method's labels. `slices` is for a volume."""
        panels = {} if self.truth is None else {"truth": self.truth}
        for row in self.table:
            score = f", Dice {row['mean_dice']:.3f}" if "mean_dice" in row else ""
            panels[f"{row['method']}{score}"] = self.labels[row["method"]]
        return labelings(self.image, panels, ax, slices=slices)

    def to_dict(self) -> dict[str, Any]:
        return {"table": jsonable(self.table)}

    def __repr__(self) -> str:
        return f"<Comparison of {', '.join(self.labels)}>"


class _SharedSetup:
    """What all methods share: the pixels and count of the default method, and a sample to rate."""

    def __init__(self, default: Result, options: dict[str, Any]) -> None:
        self.image, self.n_classes, self.options = default.image, default.n_classes, options
        self.inside = default.labels > 0
        features = Features.of(options.get("features"))
        own = None if features.array is None else features.array.reshape(*self.image.shape, -1)
        masked = MaskedImage.of(self.image, self.inside, features=own)
        scaler, _ = fit_scaler(Dataset.of(masked, masked.name), features, self.n_classes)
        self.points = scaler.encode(masked).planes.reshape(-1, self.inside.size).T
        self.sampled = np.ravel_multi_index(masked.sample(_SAMPLE), masked.shape)
        self.pairs = Pairs(self.points[self.sampled])

    def run(self, method: str | Method) -> tuple[np.ndarray, dict[str, Any]]:
        """A method's labels, and its time and indices."""
        if isinstance(method, str) and method in BASELINES:
            sample, labels = self.pairs.points, np.zeros(self.image.shape, np.uint8)
            label_all(method, sample[:50], sample[:1], 2)  # imports are not the method's time
            points = self.points[self.inside.ravel()]
            found, seconds = _timed(lambda: label_all(method, sample, points, self.n_classes))
            labels[self.inside], crispness = found, np.nan
        else:
            _load_kernels(method)
            options: dict[str, Any] = self.options | {"method": method, "mask": self.inside}
            result, seconds = _timed(lambda: segment(self.image, self.n_classes, **options))
            labels = result.labels
            memberships = result.memberships.reshape(result.n_classes, -1)[:, self.sampled]
            crispness = float((memberships**2).sum(axis=0).mean())
        indices = self.pairs.rate(labels.ravel()[self.sampled])[0]
        row = {"n_classes": int(labels.max()), "seconds": seconds}
        row["partition_coefficient"] = crispness
        shown = ("silhouette", "davies_bouldin", "calinski_harabasz")
        return labels, row | {name: indices[name] for name in shown}


def _timed(call: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def _load_kernels(method: str | Method) -> None:
    """Run on a toy image, so that the first method does not pay for loading the code."""
    toy = np.random.default_rng(0).normal(100, 3, (32, 32))
    toy[16:] += 50
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        segment(toy, 2, method=method, max_iter=3)


def named_methods(methods: str | Sequence[str | Method]) -> dict[str, str | Method]:
    """Methods by unique names; a repeated one is numbered."""
    if isinstance(methods, str):
        methods = [name.strip() for name in methods.split(",") if name.strip()]
    if not methods:
        raise InputError("there are no methods to compare")
    named: dict[str, str | Method] = {}
    names = [method.name if isinstance(method, Method) else method for method in methods]
    for i, (name, method) in enumerate(zip(names, methods, strict=True)):
        if not isinstance(method, Method):
            check_choice("method", name, ("auto", *METHODS, *BASELINES))
        named[f"{name} {names[: i + 1].count(name)}" if names.count(name) > 1 else name] = method
    return named


def _matched(labels: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The labels with the reference's numbers. Those without a partner take unused numbers."""
    numbers = {label: value for value, label in Overlap.of(labels, reference).matching().items()}
    beyond_first = np.roll(np.arange(1, 256), -int(reference.max()))
    spare = (number for number in beyond_first if number not in numbers.values())
    table = [0, *(numbers.get(label) or next(spare) for label in range(1, int(labels.max()) + 1))]
    return np.array(table, np.uint8)[labels]


def _numbered(truth: np.ndarray, default: Result) -> np.ndarray:
    """The truth's classes as 1, 2, ... where the image is segmented, and 0 elsewhere."""
    inside = default.labels > 0
    classes = evaluate(default, truth, mask=inside).classes
    if len(classes) > 255:
        raise InputError(f"the truth has {len(classes)} classes, so it is not a label image")
    numbers = np.searchsorted(classes, truth) + 1
    return np.where(inside & np.isin(truth, classes), numbers, 0).astype(np.uint8)


def compare_methods(
    image: ImageLike,
    methods: str | Sequence[str | Method] = ("fcm", "spatial", "kmeans"),
    n_classes: ClassCount = 3,
    *,
    truth: ImageLike | None = None,
    mask: Mask = None,
    channel_axis: ChannelAxis = AUTO,
    spacing: Spacing = None,
    unit: str | None = None,
    **options: Any,
) -> Comparison:
    """Run several methods on one image, with their labels matched.

    All get the same pixels and count: those of `segment` with its default method, which leaves
    out padding. Scores against the truth are over these pixels. The indices rate each method's
    labels on the same 2,000 unfiltered pixels, so they favor methods that ignore neighbors.

    Parameters
    ----------
    methods : sequence, or names with commas
        What `segment` takes as `method`, or "hierarchical" (Ward) or "dbscan".
    truth : array or path, optional
    **options
        For `segment`, like the other arguments.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> bands = np.random.default_rng(0).normal(np.repeat([0, 50, 100], 10), 3, (30, 30))
    >>> compare_methods(bands, ["fcm", "kmeans"]).table[1]["agreement"]
    1.0
    """
    named = named_methods(methods)
    image = as_image(image, channel_axis=channel_axis, spacing=spacing, unit=unit)
    truth = None if truth is None else read_labels(truth, image, "truth")
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        default = segment(image, n_classes, mask=mask, features=options.get("features", "auto"))
    setup = _SharedSetup(default, options)
    reference = None if truth is None else _numbered(truth, default)
    comparison = Comparison(image, [], {}, reference)
    for name, method in named.items():
        labels, row = setup.run(method)
        reference = labels if reference is None else reference
        scores = evaluate(labels, reference, background=True)
        if truth is None:
            row["agreement"] = scores.ari
        else:
            row |= {"accuracy": scores.accuracy, "mean_dice": float(scores.dice.mean())}
            row |= {"ari": scores.ari, "nmi": scores.nmi}
        comparison.labels[name] = _matched(labels, reference)
        comparison.table.append({"method": name} | row)
    return comparison


def _hierarchical(sample: np.ndarray, n_classes: int) -> np.ndarray:
    from sklearn.cluster import AgglomerativeClustering

    return AgglomerativeClustering(n_classes, linkage="ward").fit_predict(sample)


def _dbscan(sample: np.ndarray, n_classes: int) -> np.ndarray:
    """It finds its own count. The radius makes 90% of the points dense."""
    from scipy.spatial import KDTree
    from sklearn.cluster import DBSCAN

    neighbors = max(2, len(sample) // 100)
    radius = np.quantile(KDTree(sample).query(sample, neighbors)[0][:, -1], 0.9)
    levels = np.unique(sample, axis=0)
    if len(levels) > 4 * n_classes:  # noise in whole numbers: reach at least the next one
        radius = max(radius, 1.01 * np.median(KDTree(levels).query(levels, 2)[0][:, 1]))
    return DBSCAN(radius + 1e-9, min_samples=neighbors).fit_predict(sample)


BASELINES: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {
    "hierarchical": _hierarchical,
    "dbscan": _dbscan,
}


def label_all(name: str, sample: np.ndarray, points: np.ndarray, n_classes: int) -> np.ndarray:
    """Labels from 1 by rising first feature, and 0 for DBSCAN's noise. Points are rows."""
    from scipy.spatial import KDTree

    found = BASELINES[name](sample, n_classes)
    means = [sample[found == cluster, 0].mean() for cluster in range(found.max() + 1)]
    numbers = np.append(np.argsort(np.argsort(means)) + 1, 0).astype(np.uint8)  # noise is -1
    distinct, first = np.unique(sample, axis=0, return_index=True)
    return numbers[found[first]][KDTree(distinct).query(points)[1]]
