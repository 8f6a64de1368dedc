"""The graph of regions and their borders, and the order in which the regions merge."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fcmseg.cluster.fitting import k_means_plus_plus
from fcmseg.cluster.loop import Fit, Stopping, iterate
from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples
from fcmseg.filters import blur
from fcmseg.photo.superpixels import Superpixels, filled

_MOST_LINKED = 255  # linking costs the square of this


class Cues(NamedTuple):
    """What the logarithm of each cue adds to the log odds that two regions are different things."""

    bias: float
    palette: float  # the distance between their color histograms
    grain: float  # the same for fine contrast
    deep: float  # the squared distance between their mean deep features
    smaller: float  # the harmonic mean of their sizes
    together: float  # the sum of their sizes
    gradient: float  # the mean step across their border
    change: float  # the mean palette distance between the superpixels along it
    length: float  # its length, relative to the smaller region
    apart: float = 3.0  # regions with no border have this bias, and the next weight, in its place
    apart_palette: float = 1.0
    sliver: float = -5.0  # how much thinner than a few pixels the smaller one is along the border


@dataclass(frozen=True, eq=False)
class RegionGraph:
    """Regions and borders, as rows in the layout of `kernels.merging`, with `ends` (borders, 2).

    Rows hold sums, in shares of the image, so merging two is adding them. A border's length grows
    as a region's size to the `power`. `pixel` is the width of a pixel.
    """

    regions: np.ndarray
    ends: np.ndarray
    borders: np.ndarray
    power: float
    pixel: float

    def __len__(self) -> int:
        return len(self.regions)

    def descriptors(self) -> np.ndarray:
        """A row for each region; rows of regions with nothing in common are about 2 apart."""
        from fcmseg.kernels.merging import GRAIN_BINS, PALETTE_BINS

        histograms, deep = np.hsplit(self.regions[:, 2:], [PALETTE_BINS + GRAIN_BINS])
        sizes = self.regions[:, :1]
        return np.hstack([np.sqrt(histograms / sizes), deep / sizes])

    @property
    def sizes(self) -> np.ndarray:
        return self.regions[:, 0]

    def marked(self, markers: np.ndarray) -> RegionGraph:
        """Regions with different markers never merge. 0 is unmarked."""
        regions = self.regions.copy()
        regions[:, 1] = markers
        return replace(self, regions=regions)

    def grouped(self, groups: np.ndarray) -> RegionGraph:
        """The graph of groups of regions, numbered from 0."""
        regions = _sums(groups, self.regions).astype(np.float32)
        regions[:, 1] = 0
        np.maximum.at(regions[:, 1], groups, self.regions[:, 1])
        ends, borders = _distinct(groups[self.ends], self.borders)
        return replace(self, regions=regions, ends=ends, borders=borders)

    def linked(self) -> RegionGraph:
        """With a border of no length between all regions that do not touch."""
        pairs = np.column_stack(np.triu_indices(len(self), 1))
        borders = np.vstack([self.borders, np.zeros((len(pairs), 3))])
        ends, borders = _distinct(np.vstack([self.ends, pairs]), borders)
        return replace(self, ends=ends, borders=borders)

    def costs(self, cues: Cues) -> np.ndarray:
        """For each border, the log odds that it separates two different things."""
        return self._merge(cues, 0)[1]

    def tree(self, cues: Cues, left: int = 1) -> MergeTree:
        """Merge the most alike neighbors again and again, until `left` regions remain."""
        return self._merge(cues, max(len(self) - left, 0))[0]

    def partition(self, cues: Cues, count: int, n_things: int) -> np.ndarray:
        """Each region's group, of `count`.

        Neighbors merge until `n_things` are left. Those are then grouped even from afar.
        """
        groups = self.tree(cues, max(count, min(n_things, _MOST_LINKED))).cut(count)
        if groups.max() < count:
            return groups
        return self.grouped(groups).linked().tree(cues).cut(count)[groups]

    def _merge(self, cues: Cues, steps: int) -> tuple[MergeTree, np.ndarray]:
        from fcmseg.kernels.merging import merge

        pairs, heights = np.empty((steps, 2), np.int64), np.empty(steps)
        graph = self.regions.copy(), self.ends.copy(), self.borders.copy()
        costs = np.empty(len(self.ends))
        done = merge(*graph, np.array(cues, float), (self.power, self.pixel), pairs, heights, costs)
        return MergeTree(len(self), pairs[:done], heights[:done]), costs


@dataclass(frozen=True, eq=False)
class MergeTree:
    """Pairs of regions in the order of their merging, and what each merge cost."""

    n_leaves: int
    pairs: np.ndarray
    heights: np.ndarray

    @property
    def natural_count(self) -> int:
        """How many regions are left when all neighbors are more likely different than not."""
        return self.n_leaves - int(np.count_nonzero(np.maximum.accumulate(self.heights) <= 0))

    def cut(self, count: int) -> np.ndarray:
        """Each region's group, from 0, when `count` are left or no more can merge."""
        roots = list(range(self.n_leaves))
        for kept, joined in self.pairs[: max(self.n_leaves - count, 0)][::-1].tolist():
            roots[joined] = roots[kept]
        return np.unique(roots, return_inverse=True)[1]


def _sums(groups: np.ndarray, rows: np.ndarray) -> np.ndarray:
    sums = np.zeros((groups.max(initial=-1) + 1, rows.shape[1]))
    slots = groups[:, None] * rows.shape[1] + np.arange(rows.shape[1])
    np.add.at(sums.reshape(-1), slots.ravel(), rows.ravel().astype(np.float64))
    return sums


def _distinct(ends: np.ndarray, borders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Add up the borders between the same two regions, and drop those within one."""
    between = ends[:, 0] != ends[:, 1]
    low, high = np.sort(ends[between].astype(np.int64)).T
    keys, which = np.unique(low << 32 | high, return_inverse=True)
    return np.column_stack([keys >> 32, keys & 0xFFFFFFFF]), _sums(which, borders[between])


def region_graph(
    superpixels: Superpixels, deep: np.ndarray | None, rng: np.random.Generator
) -> RegionGraph:
    """The graph of superpixels. `deep` are optional features, (features, superpixels)."""
    sizes = superpixels.sizes[:, None]
    palette = _palette_counts(superpixels, rng)
    smooth = blur(superpixels.standard, superpixels.grid.mask, 1)
    columns = [sizes, np.zeros_like(sizes), palette, _grain_counts(superpixels, smooth)]
    if deep is not None:
        columns.append(2 * deep.T * sizes)
    regions = (np.hstack(columns) / sizes.sum()).astype(np.float32)

    ends, borders = _distinct(*_faces(superpixels, smooth))
    a, b = (palette / sizes)[ends.T]
    change = (np.square(a - b) / (a + b + 1e-6)).sum(axis=1) / 2
    power = 1 - 1 / max(2, sum(size > 1 for size in superpixels.cells.shape))
    borders = np.column_stack([borders, change * borders[:, 0]]) / sizes.sum() ** power
    return RegionGraph(regions, ends, borders, power, sizes.sum() ** (power - 1))


def _faces(superpixels: Superpixels, smooth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel face between two superpixels: which they are, its length, and the step.

    Faces outside the mask have no length. They keep the graph in one piece.
    """
    ends, rows = [], []
    everywhere = superpixels.cells if superpixels.grid.mask is None else filled(superpixels.cells)
    for axis in range(3):
        cells, used = everywhere.swapaxes(0, axis), superpixels.grid.used.swapaxes(0, axis)
        values = np.moveaxis(smooth, 0, -1).swapaxes(0, axis)
        before = np.nonzero(cells[:-1] != cells[1:])
        after = (before[0] + 1, *before[1:])
        ends.append(np.column_stack([cells[before], cells[after]]))
        length = used[before] & used[after]
        step = np.linalg.norm(values[before] - values[after], axis=1)
        rows.append(np.column_stack([length, length * step]))
    return np.vstack(ends), np.vstack(rows)


def _counts(
    superpixels: Superpixels, bins: np.ndarray, n_bins: int, weights: np.ndarray | None = None
) -> np.ndarray:
    slots = superpixels.owners * n_bins + bins
    return np.bincount(slots, weights, len(superpixels) * n_bins).reshape(-1, n_bins)


def _palette_counts(superpixels: Superpixels, rng: np.random.Generator) -> np.ndarray:
    """Histograms over the image's own palette, which is finest where its colors are common."""
    from scipy.cluster.vq import vq

    from fcmseg.kernels.merging import PALETTE_BINS

    pixels = Samples(superpixels.denoised[:, superpixels.grid.used])
    sample, rule = pixels.select(rng.integers(len(pixels), size=3000)), Rule(m=1)
    start = Fit(k_means_plus_plus(sample, PALETTE_BINS, rule, rng))
    colors = iterate(rule, lambda v: rule.sums(sample, v), start, Stopping(max_iter=3)).centers
    nearest = vq(pixels.x.T, colors.astype(np.float32), check_finite=False)[0]
    return _counts(superpixels, nearest, PALETTE_BINS)


def _grain_counts(superpixels: Superpixels, smooth: np.ndarray) -> np.ndarray:
    """Histograms of the local amount of the finest detail, on a log scale."""
    from fcmseg.kernels.merging import GRAIN_BINS

    detail = np.linalg.norm(superpixels.standard - smooth, axis=0)
    grain = blur(detail, superpixels.grid.mask, 1.5)[superpixels.grid.used]
    place = np.minimum(2.7 * np.log1p(5 * grain), GRAIN_BINS - 1.001)
    low = place.astype(np.intp)
    counts = _counts(superpixels, low, GRAIN_BINS, low + 1 - place)
    return counts + _counts(superpixels, low + 1, GRAIN_BINS, place - low)
