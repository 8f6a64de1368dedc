"""A segmentation whose maps are computed on demand."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np
from isal.isal_zlib import crc32

from fcmseg.core.result import Digest, Result, Target, copy_as
from fcmseg.core.summary import class_sums, normalized_entropy
from fcmseg.image import Image
from fcmseg.pipeline.chunks.planning import plan_stored_chunks
from fcmseg.pipeline.chunks.tasks import Graph, lazy_array
from fcmseg.pipeline.method import Doubts, Maps, Method
from fcmseg.runtime.threads import report, reporting

_PREVIEW_MEMBERSHIPS = 3 * 2**21


class _Passes:
    """The `Chunks` of a result. `summary`, pictures and `save` share one pass over the image."""

    def __init__(self, image: Any, centers: np.ndarray, doubts: Doubts) -> None:
        self.image, self.centers, self.doubts = image, centers, doubts
        self.source, self.stored_shape = image.source, plan_stored_chunks(image.grid)
        self.digested: Digest | None = None
        self.step, shape = 1, np.array(image.grid.shape)
        while math.prod(-(-shape // self.step)) * len(centers) > _PREVIEW_MEMBERSHIPS:
            self.step += 1

    def digest(self, targets: Sequence[Target] = ()) -> Digest:
        if targets or self.digested is None:
            with reporting(self.image.runner.progress):
                report("Segmenting")
                self.digested = self._run(targets)
        return self.digested

    def _run(self, targets: Sequence[Target]) -> Digest:
        grid, step = self.image.grid, self.step
        task = partial(_digest_chunk, self.centers, step, targets)
        shape = tuple(-(-size // step) for size in grid.shape)
        sums, checksum, thinned = np.zeros(()), 0, {}
        for index, part in zip(grid, self.image.map(task, halo=None), strict=True):
            sums, checksum = sums + part.sums, crc32(part.checksum.to_bytes(4), checksum)
            box = (slice(-(-s.start // step), -(-s.stop // step)) for s in grid.core(index))
            where: Any = (..., *box)
            for name, piece in part.thinned.items():
                if name not in thinned:
                    thinned[name] = np.empty(piece.shape[: -len(shape)] + shape, piece.dtype)
                thinned[name][where] = piece
        return Digest(sums, checksum, thinned, self.doubts(sums[:, 0].tolist()))


def lazy_result(chunks: Any, method: Method, doubts: Doubts, **rest: Any) -> Result:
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
    return Result(
        copy_as(Image, source, data=data if source.channel_axis else data[..., 0]),
        maps.pop("labels"),
        maps.pop("memberships"),
        maps=maps,
        method=method.name,
        chunks=_Passes(chunks, rest["centers"], doubts),
        **rest,
    )


def _core_maps(maps: Maps, **more: np.ndarray) -> dict[str, np.ndarray]:
    """Return a chunk's maps without their halo, and without Z for a 2-D image."""
    image = maps.image
    assert image.chunk is not None
    core: Any = (..., 0, *image.core[1:]) if len(image.chunk.index) == 2 else (..., *image.core)
    found = {"labels": maps.labels, "memberships": maps.memberships}
    return {name: array[core] for name, array in (found | image.maps | maps.extra | more).items()}


def _digest_chunk(centers: np.ndarray, step: int, targets: Sequence[Target], part: Maps) -> Digest:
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
