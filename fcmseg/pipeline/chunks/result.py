"""A segmentation whose maps are computed on demand."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from operator import attrgetter, itemgetter
from typing import Any

import dask
import numpy as np
from isal.isal_zlib import crc32

from fcmseg.errors import warn
from fcmseg.image import Image
from fcmseg.measure.summary import class_sums, normalized_entropy
from fcmseg.methods import Maps, Method
from fcmseg.pipeline.chunks.planning import plan_stored_chunks
from fcmseg.pipeline.chunks.tasks import Graph, lazy_array
from fcmseg.result import Segmentation, copy_as
from fcmseg.runtime.threads import report, reporting

_PREVIEW_MEMBERSHIPS = 3 * 2**21

# Where each chunk puts a map: a key of `_core_maps`, an index into that, and a Zarr array.
Target = tuple[str, tuple[int, ...], Any]


@dataclass(frozen=True, eq=False)
class Digest:
    """What one pass keeps of the maps: the sums, a checksum and every `step`-th pixel."""

    sums: np.ndarray
    checksum: int
    thinned: Mapping[str, np.ndarray]


@dataclass(frozen=True, eq=False, repr=False)
class ChunkedSegmentation(Segmentation):
    """A `Segmentation` whose image, labels, memberships and other maps are Dask arrays.

    `summary`, `overlay` and `plot` share one pass over the image, which `save` also provides.
    """

    chunks: Any = field(kw_only=True)  # the `ChunkedImage`, whose parts are now `Maps`
    fitted_here: bool = field(kw_only=True)
    _digests: list[Digest] = field(default_factory=list, kw_only=True)

    @cached_property
    def uncertainty(self) -> Any:
        """The memberships' normalized entropy, float32: 0 is sure or excluded, 1 is undecided."""
        lazy: Any = self.memberships
        return lazy.map_blocks(normalized_entropy, drop_axis=0, meta=np.empty(0, np.float32))

    @property
    def _class_sums(self) -> np.ndarray:
        return self.digest().sums

    def compute(self) -> Segmentation:
        """Return the whole result in memory."""
        lazy = self.image.data, self.labels, self.memberships, self.maps
        data, labels, memberships, maps = dask.compute(*lazy)
        arrays = {"labels": labels, "memberships": memberships, "maps": maps}
        return copy_as(Segmentation, self, image=replace(self.image, data=data), **arrays)

    def preview(self) -> Segmentation:
        """Return every few pixels along each axis as a result in memory. Pictures show this."""
        thinned, step = self.digest().thinned, self._step
        data = (
            np.moveaxis(thinned["image"], 0, -1) if self.image.channel_axis else thinned["image"][0]
        )
        spacing = self.image.spacing and tuple(step * size for size in self.image.spacing)
        image = replace(self.image, data=data, spacing=spacing)
        maps = {name: thinned[name] for name in ("labels", "memberships")}
        return copy_as(Segmentation, self, image=image, maps={}, **maps)

    def overlay(self, style: str = "fill", alpha: float = 0.5) -> np.ndarray:
        return self.preview().overlay(style, alpha)

    def plot(self, kind: str = "overview", ax: Any = None, **options: Any) -> Any:
        return self.preview().plot(kind, ax, **options)

    def pixel_checksum(self) -> str:
        return dask.base.tokenize(self.chunks.source.store.array)

    def stored_chunks(self) -> tuple[int, ...]:
        """Return the chunk shape for a Zarr array that `digest` is to write."""
        return plan_stored_chunks(self.chunks.grid)

    def _repr_png_(self) -> Any:
        """Showing the object must not start a pass over the image."""
        return super()._repr_png_() if self._digests else None

    def digest(self, targets: list[Target] | None = None) -> Digest:
        """Run the pass if it has not run, or if it is to write maps."""
        if targets or not self._digests:
            with reporting(self.chunks.runner.progress):
                report("Segmenting")
                digest = self._run(targets or [])
            if self.fitted_here and not self._digests:
                doubts = self.model.method.empty_classes(digest.sums[:, 0].tolist())
                object.__setattr__(self, "warnings", self.warnings + doubts)
                warn(self.image.name, doubts)
            self._digests[:] = [digest]
        return self._digests[0]

    @cached_property
    def _step(self) -> int:
        shape, step = np.array(self.image.shape), 1
        while math.prod(-(-shape // step)) * self.n_classes > _PREVIEW_MEMBERSHIPS:
            step += 1
        return step

    def _run(self, targets: list[Target]) -> Digest:
        grid, step = self.chunks.grid, self._step
        task = partial(_digest_chunk, self.centers, step, targets)
        shape = tuple(-(-size // step) for size in grid.shape)
        sums, checksum, thinned = np.zeros(()), 0, {}
        for index, part in zip(grid, self.chunks.map(task, halo=None), strict=True):
            sums, checksum = sums + part.sums, crc32(part.checksum.to_bytes(4), checksum)
            box = (slice(-(-s.start // step), -(-s.stop // step)) for s in grid.core(index))
            where: Any = (..., *box)
            for name, piece in part.thinned.items():
                if name not in thinned:
                    thinned[name] = np.empty(piece.shape[: -len(shape)] + shape, piece.dtype)
                thinned[name][where] = piece
        return Digest(sums, checksum, thinned)


def lazy_result(chunks: Any, method: Method, fitted_here: bool, **rest: Any) -> ChunkedSegmentation:
    """Wrap a `ChunkedImage` whose parts are `Maps`, with the `rest` of a result's fields."""
    grid, source = chunks.grid, chunks.source
    layer = chunks.graph(grid).tasks(chunks.work(_core_maps, grid), grid)
    maps: dict[str, Any] = {
        name: lazy_array(layer, grid, itemgetter(name), one.dtype, one.shape[: -len(grid.shape)])
        for name, one in _core_maps(chunks.example).items()
    }
    bare = replace(grid, halo=0)
    layer = Graph.of(bare, [source.store]).tasks(lambda index: attrgetter("values"), bare)
    data = lazy_array(layer, bare, np.asarray, source.data.dtype, trailing=(source.n_channels,))
    return ChunkedSegmentation(
        copy_as(Image, source, data=data if source.channel_axis else data[..., 0]),
        maps.pop("labels"),
        maps.pop("memberships"),
        maps=maps,
        method=method.name,
        chunks=chunks,
        fitted_here=fitted_here,
        **rest,
    )


def _core_maps(maps: Maps, **more: np.ndarray) -> dict[str, np.ndarray]:
    """Return a chunk's maps without their halo, and without Z for a 2-D image."""
    image = maps.image
    assert image.chunk is not None
    core: Any = (..., 0, *image.core[1:]) if len(image.chunk.index) == 2 else (..., *image.core)
    found = {"labels": maps.labels, "memberships": maps.memberships}
    return {name: array[core] for name, array in (found | image.maps | maps.extra | more).items()}


def _digest_chunk(centers: np.ndarray, step: int, targets: list[Target], part: Maps) -> Digest:
    image = part.image
    assert image.chunk is not None
    values = np.moveaxis(image.chunk.pixels, -1, 0)
    maps, core = _core_maps(part, image=values), image.chunk.grid.core(image.chunk.index)
    labels, memberships = maps["labels"], maps["memberships"]
    for name, at, array in targets:
        if name == "uncertainty":
            array[core] = normalized_entropy(memberships)
        else:
            array[core] = np.minimum(labels, 1) if name == "mask" else maps[name][at]
    kept: Any = (..., *(slice(-side.start % step, None, step) for side in core))
    return Digest(
        class_sums(np.moveaxis(maps["image"], 0, -1), labels, memberships, centers),
        crc32(np.ascontiguousarray(labels).data),
        {name: maps[name][kept].copy() for name in ("image", "labels", "memberships")},
    )
