"""An image whose parts are chunks. Changes are noted, and made anew on each chunk in each pass."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from fcmseg.core.chunks import Chunk, ChunkGrid, Index, lifted
from fcmseg.core.crop import bounding_box, used_slices
from fcmseg.core.dataset import SCALE_SAMPLE_SIZE, Change, InMemory, Parts, count_distinct
from fcmseg.core.images import MaskedImage
from fcmseg.core.result import Result
from fcmseg.core.steps import Step
from fcmseg.image import Box, Image, is_gray
from fcmseg.io.opening import open_mask
from fcmseg.io.store import Pixels, Store, StoredImage
from fcmseg.pipeline.chunks.planning import plan_chunks
from fcmseg.pipeline.chunks.result import lazy_result
from fcmseg.pipeline.chunks.tasks import Graph, Runner, Work
from fcmseg.pipeline.method import Doubts, Method, halo_of
from fcmseg.runtime.limits import spare_address_space
from fcmseg.runtime.progress import Progress

T = TypeVar("T")


class Statistics(NamedTuple):
    """What one pass learns of the pixels inside the mask, for one chunk or for all."""

    n_inside: int
    used_slices: list[np.ndarray]
    row_maxima: np.ndarray
    is_gray: bool
    sample: np.ndarray  # (n, channels)


@dataclass(frozen=True, eq=False)
class ChunkedImage(Parts):
    """An unread image, and the changes that the pipeline has made to it so far.

    Attributes
    ----------
    grid : ChunkGrid
        The chunks with the method's whole halo. A pass that needs less is cut anew.
    pixel_bytes : int
        The memory that a pixel takes, from which the size of a chunk follows.
    changes : tuple
        For each change, a function that gives it for a chunk's index.
    halo : int or None
        What those changes need. None means the windows of `grid`.
    surveyed : dict
        The chunks' answers to each step's `survey`, for as long as they hold.
    """

    source: StoredImage
    mask: Store | None
    header: MaskedImage  # with no pixels
    grid: ChunkGrid
    pixel_bytes: int
    runner: Runner
    changes: tuple[Callable[[Index], Change], ...] = ()
    halo: int | None = 0
    statistics: Any = None
    frame: Box | None = None
    surveyed: dict[Any, list[Any]] = field(default_factory=dict)

    @classmethod
    def open(
        cls,
        source: Any,
        mask: Any,
        method: Method,
        pixel_bytes: int,
        n_threads: int | None,
        progress: Progress,
    ) -> Self:
        """Plan the chunks, and make the first pass over them."""
        spare_address_space()
        store, notes = (None, ()) if mask is None or mask is False else open_mask(mask, source)
        notes = source.notes + notes
        if not source.store.is_dask and source.family != "zarr":
            notes += ("read in chunks, so the maps are Dask arrays, saved as Zarr",)
        corner = source.channels_last()[(slice(1),) * len(source.shape)]
        header = MaskedImage.of(Image(corner, -1, spacing=source.spacing, notes=notes))
        header = replace(header, name=source.name, color=source.color, mask_given=mask is not None)
        grid = plan_chunks(source.store, halo_of(method) or 0, pixel_bytes)
        image = cls(source, store, header, grid, pixel_bytes, Runner(n_threads, progress))
        surveys = [step.survey for step in method.steps if step.survey]
        return image._counted(surveys if source.n_channels == 1 else ())

    @cached_property
    def example(self) -> Any:
        """A blank corner of the image after all changes. Making it reads nothing."""
        grid = ChunkGrid(self.grid.shape, (2,) * len(self.grid.shape))
        first = next(iter(grid))
        blank = np.zeros_like(self.source.channels_last()[grid.core(first)])
        with np.errstate(all="ignore"):
            return self.work(_unchanged, grid)(first)(Pixels(blank))

    def map(self, function: Callable[[Any], T], halo: int | None = 0) -> Iterator[T]:
        if function in self.surveyed:
            return iter(self.surveyed[function])
        return self._map_on(function, self.grid_for(halo))

    def then_each(self, change_for: Callable[[Index], Change], halo: int | None) -> Self:
        total = None if halo is None or self.halo is None else self.halo + halo
        return replace(self, changes=(*self.changes, change_for), halo=total, surveyed={})

    def apply(self, step: Step, measured: Any) -> Self:
        image = super().apply(step, measured)
        # What a step measured for a chunk holds for one window only, so the windows now stay.
        return image if step.stage == "denoise" else replace(image, halo=None)._counted()

    def sampled(self, n_distinct: int) -> Parts:
        """The counting pass draws a sample too. It serves if no pixel is outside the mask."""
        sample = self.statistics.sample[:, : self.example.n_channels]
        complete = self.statistics.n_inside == math.prod(self.grid.shape)
        if not complete or count_distinct([sample.T], n_distinct) < n_distinct:
            return self
        return InMemory(replace(self.example, data=sample[None, None], mask=None, chunk=None))

    def cropped(self) -> Self:
        """Count positions from the box around the mask, as they are counted in memory."""
        frame = bounding_box(self.statistics.used_slices)
        return replace(self, frame=frame)._informed() if frame else self

    def packed(self, reach: int | None) -> Self:
        return self

    def result(self, method: Method, doubts: Doubts, **fields: Any) -> Result:
        return lazy_result(self, method, doubts, **fields)

    def grid_for(self, halo: int | None) -> ChunkGrid:
        """Return the chunks for a pass that needs this halo after all changes."""
        if halo is None or self.halo is None or self.halo + halo == self.grid.halo:
            return self.grid
        return plan_chunks(self.source.store, self.halo + halo, self.pixel_bytes)

    def graph(self, grid: ChunkGrid) -> Graph:
        return Graph.of(grid, filter(None, (self.source.store, self.mask)))

    def work(self, function: Callable[[Any], Any], grid: ChunkGrid) -> Work:
        """For each chunk, chain all changes and `function` into what a worker runs."""

        def for_chunk(index: Index) -> Callable[..., Any]:
            chain = [*(change_for(index) for change_for in self.changes), function]
            return partial(_run_chain, self.header, Chunk(grid, index), chain)

        return for_chunk

    def _map_on(self, function: Callable[[Any], T], grid: ChunkGrid) -> Iterator[T]:
        return self.runner.run(self.graph(grid), self.work(function, grid))

    def _counted(self, surveys: Sequence[Change] = ()) -> Self:
        """Make one pass for the statistics, and tell them to every chunk."""
        grid = self.grid_for(0)
        used = [np.zeros(size, bool) for size in (1, *grid.shape)[-3:]]
        n_inside, rows, gray, samples = 0, np.zeros(grid.shape[-2]), True, []
        surveyed: dict[Any, list[Any]] = {survey: [] for survey in surveys}
        found = self._map_on(partial(_call_each, (_statistics_of, *surveys)), grid)
        for index, (part, *answers) in zip(grid, found, strict=True):
            for kept, answer in zip(surveyed.values(), answers, strict=True):
                kept.append(answer)
            n_inside, own = n_inside + part.n_inside, grid.core(index)[-2]
            rows[own] = np.maximum(rows[own], part.row_maxima)
            gray &= part.is_gray
            samples.append(part.sample)
            for axis, span in enumerate(lifted(grid.core(index))):
                used[axis][span] |= part.used_slices[axis]
        statistics = Statistics(n_inside, used, rows, gray, np.vstack(samples))
        return replace(replace(self, statistics=statistics)._informed(), surveyed=surveyed)

    def _informed(self) -> Self:
        n_inside, _, rows, gray, _ = self.statistics
        size = (
            math.prod(s.stop - s.start for s in self.frame)
            if self.frame
            else math.prod(self.grid.shape)
        )
        return self.then(partial(_inform, self.frame, n_inside / size, rows, gray))


def _unchanged(part: T) -> T:
    return part


def _call_each(functions: Sequence[Change], part: Any) -> list[Any]:
    return [function(part) for function in functions]


def _run_chain(
    header: MaskedImage,
    chunk: Chunk,
    chain: list[Change],
    pixels: Pixels,
    mask: Pixels | None = None,
) -> Any:
    wanted = None
    if mask is not None:
        wanted = np.asarray(mask.values.any(-1))
        wanted &= True if mask.valid is None else mask.valid
    read = MaskedImage.of(Image(pixels.values, -1, valid=pixels.valid), wanted)
    part = replace(header, data=read.data, mask=read.mask, chunk=replace(chunk, pixels=read.data))
    for change in chain:
        part = change(part)
    return part


def _statistics_of(chunk: MaskedImage) -> Statistics:
    mask = None if chunk.mask is None else chunk.mask[chunk.core]
    core = MaskedImage(chunk.data[chunk.core], mask)
    used = [np.ones(size, bool) for size in core.shape] if mask is None else used_slices(mask)
    gray = not chunk.color or is_gray(core.data, mask)
    sample = chunk.data[chunk.sample(SCALE_SAMPLE_SIZE)]
    return Statistics(core.n_inside, used, core.row_maxima, gray, sample)


def _inform(
    frame: Box | None, share_inside: float, rows: np.ndarray, gray: bool, part: MaskedImage
) -> MaskedImage:
    """Give a chunk what an image in memory knows of itself."""
    assert part.chunk is not None
    chunk = replace(part.chunk, frame=frame, share_inside=share_inside or 1.0)
    if part.color and gray:
        part = replace(part, data=part.data[..., :1], color=False)
    return replace(part, chunk=chunk, image_rows=rows)
