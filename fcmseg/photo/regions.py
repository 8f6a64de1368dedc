"""Fuzzy c-means on superpixels, for the object-like regions of a photo.

Superpixels merge greedily by a cost that weighs color, texture, border and size. That gives the
number of regions. The merging is repeated with each cue trusted less and more, and a superpixel
is described by where it ended up each time and by its
histograms. FCM on those descriptions gives
memberships that are soft where the cues disagree or regions are alike.
"""

from dataclasses import dataclass, replace

import numpy as np

from fcmseg.cluster.fitting import FitSettings, fit_centers
from fcmseg.cluster.loop import Fit
from fcmseg.cluster.samples import Samples, class_means
from fcmseg.core.dataset import Dataset
from fcmseg.core.images import MaskedImage
from fcmseg.errors import InputError, number
from fcmseg.features.scaler import Features, FeatureScaler, fit_scaler
from fcmseg.photo.region_graph import Cues, RegionGraph, region_graph
from fcmseg.photo.superpixels import Superpixels, find_superpixels
from fcmseg.pipeline.marks import marked_pixels
from fcmseg.pipeline.method import Maps, OneImageMethod, register

# From scripts/fit_region_cues.py, on 25 BSDS500 validation photos.
CUES = {
    "color": Cues(2.36, 1.65, 0.40, 0.00, 0.57, 0.23, 1.02, 0.60, -0.36),
    "gray": Cues(2.24, 0.63, 0.47, 0.00, 0.48, 0.34, 0.92, 0.44, -0.39),
    "deep": Cues(1.57, 1.24, 0.25, 1.37, 0.76, -0.14, 0.95, 0.50, -0.08),
}

_CHROMA = 2  # shading changes lightness within a thing, so hue tells things apart better
_SURE = 300  # down to this many regions, merges are too plain to be worth repeating
_DOUBTED = (("palette", "deep"), ("grain",), ("smaller",), ("gradient", "change"))
_TRUST = (0.5, 1.8)
_MAIN_WEIGHT = 2.0  # the length of the main merging's coordinates; the repeats have 1
_DESCRIPTOR_WEIGHT = 1.0


@register
@dataclass(frozen=True, kw_only=True)
class Regions(OneImageMethod):
    """FCM on superpixels: object-like regions of a photo.

    Parameters
    ----------
    m : float
        The fuzzifier. At 2, the many regions of a photo leave few pixels a clear membership.
    detail : float
        For `n_classes="auto"`: above 0 keeps more regions, below 0 fewer.
    n_superpixels : int
        About how many pieces the image is cut into first. No region is smaller than one.
    """

    name = "regions"

    m: float | None = number(1.5, above=1)
    detail: float = number(0.0)
    n_superpixels: int = number(1000, at_least=2, at_most=10_000, whole=True)

    def segment(
        self,
        image: MaskedImage,
        scaler: FeatureScaler,
        n_classes: int | None,
        settings: FitSettings,
    ) -> tuple[Fit, Maps]:
        if isinstance(settings.init, np.ndarray):
            raise InputError("method 'regions' finds its own starts; use markers instead of init")
        rng = np.random.default_rng(settings.random_state)
        planes, superpixels, graph = describe(image, scaler, self.n_superpixels, rng)
        if len(graph) < (n_classes or 2):
            raise InputError(
                f"{image.name}: has only {len(graph)} superpixels, too few for the classes"
            )
        marks = _superpixel_marks(image, superpixels)
        cues = CUES[_cue_set(scaler, planes)]
        cues = cues._replace(bias=cues.bias + self.detail)
        partitions = _partitions(graph.marked(marks), marks, cues, n_classes)
        fit, u = self._cluster(graph, partitions, settings)

        at = image.sample(2**15)
        values = scaler.mean_values(image, at, u[:, superpixels.at(at)] ** (self.m or 2))
        order = _order(scaler.label_order(values), partitions[0], marks)
        labels, memberships = superpixels.to_pixels(planes, u[order])
        return replace(fit, centers=values[order]), Maps(image, labels, memberships)

    def _cluster(
        self, graph: RegionGraph, partitions: list[np.ndarray], settings: FitSettings
    ) -> tuple[Fit, np.ndarray]:
        """The fit, and the superpixels' memberships in the order of the first partition."""
        count, rule = partitions[0].max() + 1, self.rule({})
        main, *repeats = (np.eye(count, dtype=np.float32)[groups] for groups in partitions)
        rows = np.hstack([_MAIN_WEIGHT * main, *repeats, _DESCRIPTOR_WEIGHT * graph.descriptors()])
        # Each region weighs the same. By area, large regions drag the centers of small ones away.
        samples = Samples(rows.T, graph.sizes / (graph.sizes @ main)[partitions[0]])
        starts = class_means(main.T * samples.w, rows)
        fit = fit_centers(rule, samples, replace(settings, n_classes=count, init=starts))
        return fit, rule.assign(samples, fit.centers)[1]


def describe(
    image: MaskedImage, scaler: FeatureScaler, n_superpixels: int, rng: np.random.Generator
) -> tuple[np.ndarray, Superpixels, RegionGraph]:
    """The feature planes, their superpixels, and the graph of those."""
    patches = image.features.principal() if scaler.features.kind == "deep" else None
    if patches is not None:  # they are too coarse to place a border; color does that
        scaler = fit_scaler(Dataset.of(image, image.name), Features(), 2)[0]
    planes = scaler.encode(image).planes
    if scaler.features == Features("lab"):
        planes[1:] *= _CHROMA
    superpixels = find_superpixels(planes, image.mask, image.spacing, n_superpixels)
    deep = None if patches is None else patches.at(superpixels.centroids())
    return planes, superpixels, region_graph(superpixels, deep, rng)


def _cue_set(scaler: FeatureScaler, planes: np.ndarray) -> str:
    return "deep" if scaler.features.kind == "deep" else "gray" if len(planes) == 1 else "color"


def _partitions(
    graph: RegionGraph, marks: np.ndarray, cues: Cues, count: int | None
) -> list[np.ndarray]:
    """Each superpixel's region under `cues`, and then under each variation of them."""
    seeded = np.unique(np.where(marks, -marks, np.arange(len(marks))), return_inverse=True)[1]
    pieces = graph.grouped(seeded).tree(cues, _SURE).cut(1)[seeded]
    graph = graph.grouped(pieces)
    n_things = graph.tree(cues).natural_count
    count = count or min(max(n_things, 2), 255)
    if len(graph) < count:
        raise InputError(f"the markers leave only {len(graph)} regions for {count} classes")
    variations = [
        cues._replace(**{name: getattr(cues, name) * trust for name in names})
        for names in _DOUBTED
        for trust in _TRUST
    ]
    return [graph.partition(some, count, n_things)[pieces] for some in (cues, *variations)]


def _superpixel_marks(image: MaskedImage, superpixels: Superpixels) -> np.ndarray:
    """The commonest marker in each superpixel, or 0. Every marked class gets at least one."""
    if image.markers is None:
        return np.zeros(len(superpixels), np.intp)
    at, classes = marked_pixels(image)
    votes = np.zeros((len(superpixels), classes.max() + 2), np.intp)
    np.add.at(votes, (superpixels.at(at), classes + 1), 1)
    marks = votes.argmax(axis=1)
    for outvoted in np.setdiff1d(classes + 1, marks):
        spare = votes[:, outvoted] * (np.bincount(marks)[marks] > 1)
        if not spare.any():
            raise InputError(
                f"{image.name}: marker {outvoted} shares its superpixel with another; "
                "mark more pixels or raise n_superpixels"
            )
        marks[spare.argmax()] = outvoted
    return marks


def _order(by_brightness: np.ndarray, groups: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """The group of each label: marked groups keep their numbers, and the others fill the gaps."""
    order = np.full(len(by_brightness), -1)
    order[marks[marks > 0] - 1] = groups[marks > 0]
    order[order < 0] = by_brightness[~np.isin(by_brightness, order)]
    return order
