"""The pixels that share one set of classes: an image, a folder, or the chunks of a volume.

Fitting only maps functions over the parts and adds up what they return.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Protocol, TypeVar

import numpy as np

from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples, bin_means, few_distinct, histogram, joined
from fcmseg.core.images import Scene
from fcmseg.errors import InputError
from fcmseg.features.bit_depth import Peak, check_pooled
from fcmseg.features.grid import Grid
from fcmseg.features.scaler import Features, Space, own_white, top_of
from fcmseg.kernels.layout import LIMIT

T = TypeVar("T")

SAMPLE_SIZE = 2**14
SURVEY_SIZE = 2**12


class Dataset(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def n_images(self) -> int: ...

    def map(self, function: Callable[[Scene], T]) -> Iterable[T]:
        """Call `function` on each part, in a fixed order."""


@dataclass(frozen=True)
class Scenes:
    """Whole images. Each pass loads them one at a time, so memory does not grow with them."""

    loaders: Sequence[Callable[[], Scene]]
    name: str

    @property
    def n_images(self) -> int:
        return len(self.loaders)

    def map(self, function: Callable[[Scene], T]) -> Iterable[T]:
        return (function(load()) for load in self.loaders)


def _each(dataset: Dataset, total: int) -> int:
    return max(total // dataset.n_images, 16)


def survey(dataset: Dataset, features: Features, n_classes: int) -> Space:
    """Check that the data can be split into the classes, and fix the features' scale."""
    count = _each(dataset, SURVEY_SIZE)
    # The top of gray data matters only where they are converted, or pooled with others.
    compared = dataset.n_images > 1 or features.kind in ("lab", "hsv")
    glances = list(dataset.map(partial(_glance, count, n_classes, compared)))
    n_channels = max(glance.values.shape[1] for glance in glances)
    color = any(glance.color for glance in glances)
    color |= n_channels == 1 and features.kind in ("lab", "hsv")
    for glance in glances:
        if (found := glance.values.shape[1]) != n_channels and not (color and found == 1):
            raise InputError(f"{glance.name}: has {found} channel(s), but others have {n_channels}")
    _check_distinct(dataset.name, [glance.distinct for glance in glances], n_classes)
    values = [glance.values for glance in glances]
    if features.kind != "own" and _n_distinct([rows.T for rows in values], n_classes) < n_classes:
        values += [glance.distinct.T for glance in glances]  # rare ones must then set the scale
    whites: dict[str, float] = {}
    for glance in glances if color else ():
        whites[glance.dtype] = max(whites.get(glance.dtype, 0.0), glance.white)
    dtypes = () if color else tuple(dict.fromkeys(glance.dtype for glance in glances))
    if len(dtypes) > 1:
        check_pooled([(Peak.of(g.values, g.top), g.name, g.dtype) for g in glances])
    features = _resolved(features, color, n_channels, dataset)
    space = Space(features, 3 if color else n_channels, whites, dtypes=dtypes)
    if not space.features.pointwise:
        low, high = np.quantile(np.vstack([rows[:, :1] for rows in values]), [0.005, 0.995])
        space = replace(space, input_range=(float(low), float(high - low) or 1.0))
        unscaled = list(dataset.map(lambda scene: space.unscaled(scene, scene.sample(count))))
    else:
        scenes = (Scene(rows[None, None]) for rows in values if len(rows))
        unscaled = [space.unscaled(scene, scene.sample(scene.n_inside)) for scene in scenes]
    return space.scaled_to(np.hstack(unscaled))


@dataclass(frozen=True, eq=False)
class _Glance:
    name: str
    color: bool
    dtype: str
    white: float
    top: float
    values: np.ndarray  # (n, channels)
    distinct: np.ndarray  # (features, at most n_classes)


def _glance(count: int, n_classes: int, compared: bool, scene: Scene) -> _Glance:
    at = scene.sample(count)
    source = scene.data if scene.features is None else scene.features
    values, distinct = scene.data[at], few_distinct(source[at].T, n_classes)
    if distinct.shape[1] < n_classes:
        source, inside = source[scene.core], scene.inside
        rows = (
            source.reshape(-1, source.shape[-1]) if inside is None else source[inside[scene.core]]
        )
        distinct = few_distinct(rows.T, n_classes)
    white = own_white(scene) if scene.color or compared else 1.0
    top = top_of(scene) if compared and not scene.color else 0.0
    return _Glance(scene.name, scene.color, scene.data.dtype.name, white, top, values, distinct)


def _n_distinct(parts: list[np.ndarray], limit: int) -> int:
    width = max(map(len, parts))
    columns = np.hstack([np.broadcast_to(part, (width, part.shape[1])) for part in parts])
    return few_distinct(columns, limit).shape[1]


def _check_distinct(name: str, parts: list[np.ndarray], n_classes: int) -> None:
    found = _n_distinct(parts, n_classes)
    if found == 0:
        raise InputError(
            f"{name}: no pixel to segment; the mask is empty or all values are missing"
        )
    if found == 1:
        raise InputError(f"{name}: is constant; every pixel to segment has the same value")
    if found < n_classes:
        raise InputError(
            f"{name}: has only {found} distinct values, too few for {n_classes} classes"
        )


def _resolved(features: Features, color: bool, n_channels: int, dataset: Dataset) -> Features:
    kind = features.kind
    if kind == "auto" or (kind == "gray" and n_channels == 1):
        kind = "lab" if color else "raw"
    elif kind in ("lab", "hsv", "gray") and not color:
        raise InputError(f"{dataset.name}: features={kind!r} needs an RGB image")
    return replace(features, kind=kind)


@dataclass(frozen=True, eq=False)
class Prepared:
    """A dataset seen through a feature space and a method's filter."""

    dataset: Dataset
    space: Space
    prepare: Callable[[Grid], Grid]
    n_classes: int

    def map(self, function: Callable[[Grid], T]) -> Iterable[T]:
        return self.dataset.map(partial(_on_grid, function, self.space, self.prepare))

    def sums(self, rule: Rule, centers: np.ndarray) -> np.ndarray:
        """One exact sweep over every pixel."""
        return sum(self.map(lambda grid: rule.sums(grid.samples(), centers)), np.zeros(()))

    def sample(self) -> tuple[Samples, np.ndarray]:
        """A weighted sample of the features, and the same pixels' values (n, channels)."""
        count, space = self.sample_size, self.space

        def draw(grid: Grid) -> tuple[Samples, np.ndarray]:
            scene, at = grid.scene, grid.scene.sample(count)
            return grid.sample_at(at), space.channels(scene)[at] / space.white(scene)

        features, values = zip(*self.map(draw), strict=True)
        return joined(features), np.vstack(values)

    @property
    def sketch(self) -> Samples:
        """Weighted samples that stand for all: a histogram, or a spread of pixels."""
        return self._sketch[0]

    @property
    def sketch_is_everything(self) -> bool:
        return self._sketch[1]

    @property
    def sample_size(self) -> int:
        return _each(self.dataset, max(SAMPLE_SIZE, min(1024 * self.n_classes, 2**16)))

    @cached_property
    def _sketch(self) -> tuple[Samples, bool]:
        bins, drawn, n_pixels, in_chunks = None, [], 0, True
        for part in self.map(partial(_sketch_part, count=self.sample_size)):
            n_pixels, in_chunks = n_pixels + part.n_inside, in_chunks and part.of_chunk
            if part.bins is None:
                drawn.append(part)
            else:
                bins = part.bins if bins is None else bins + part.bins
        binned = [] if bins is None else [bin_means(bins)]
        sketch = joined([*binned, *(part.samples for part in drawn)])
        # The bins are within `tol`, so it would not pay to read all chunks again.
        everything = in_chunks and not drawn if binned else len(sketch) == n_pixels
        if in_chunks and drawn and self.dataset.n_images == 1:
            x = sketch.x[:, np.argsort(np.hstack([part.positions for part in drawn]))]
            sketch = Samples(x, np.full(len(sketch), n_pixels / max(len(sketch), 1)))
        sketch = sketch.select(sketch.w > 0)
        if few_distinct(sketch.x, self.n_classes).shape[1] == self.n_classes:
            return sketch, everything
        rare = list(self.map(partial(_distinct_features, limit=self.n_classes)))
        _check_distinct(
            f"{self.dataset.name} (after filtering and weighting)", rare, self.n_classes
        )
        return joined([sketch, *map(Samples, rare)]), False


def prepared_grid(scene: Scene, space: Space, prepare: Callable[[Grid], Grid]) -> Grid:
    """Kept with the scene, until another method's filter is asked for."""
    kind = getattr(prepare, "__func__", prepare)
    if scene.memo.get("planes", [None])[0] is not kind:
        scene.memo.pop("planes", None)
        scene.memo["planes"] = kind, prepare(space.encode(scene)).planes
    return Grid(scene.memo["planes"][1], scene)


def _on_grid(
    function: Callable[[Grid], T], space: Space, prepare: Callable[[Grid], Grid], scene: Scene
) -> T:
    return function(prepared_grid(scene, space, prepare))


@dataclass(frozen=True, eq=False)
class _SketchPart:
    """A histogram, or samples. A chunk's `positions` restore the order that the image has whole."""

    n_inside: int
    of_chunk: bool
    bins: np.ndarray | None = None
    samples: Any = None
    positions: Any = None


def _sketch_part(grid: Grid, count: int) -> _SketchPart:
    scene = grid.scene
    part = _SketchPart(scene.n_inside, scene.place is not None)
    if len(grid.planes) == 1 and (part.of_chunk or part.n_inside > count // 4):
        return replace(part, bins=histogram(grid.samples()))
    at = scene.sample(count)
    return replace(part, samples=grid.sample_at(at), positions=scene.place and scene.positions(at))


def _distinct_features(grid: Grid, limit: int) -> np.ndarray:
    samples = grid.samples()
    return few_distinct(samples.x[:, (samples.x[0] <= LIMIT) & (samples.w > 0)], limit)
