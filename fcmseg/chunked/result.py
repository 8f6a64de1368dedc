"""A segmentation whose maps are computed on demand."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from operator import attrgetter, itemgetter
from typing import Any

import dask
import numpy as np
from isal.isal_zlib import crc32

from fcmseg.chunked.blocks import Index
from fcmseg.chunked.tasks import lazy_array
from fcmseg.chunked.volume import Volume
from fcmseg.core.dataset import prepared_grid
from fcmseg.core.images import Scene
from fcmseg.errors import warn
from fcmseg.features.grid import Grid
from fcmseg.image import Box, Image
from fcmseg.measure.summary import class_sums, normalized_entropy
from fcmseg.methods.base import Maps, Method
from fcmseg.pipeline.model import Model
from fcmseg.result import Segmentation

_PREVIEW_MEMBERSHIPS = 3 * 2**21

# Where each block puts a map: a key of `_block_maps`, an index into that, and a Zarr array.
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

    volume: Volume = field(kw_only=True)
    model: Model = field(kw_only=True)
    fitted_here: bool = field(default=False, kw_only=True)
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
        """The whole result in memory."""
        lazy = self.image.data, self.labels, self.memberships, self.maps
        data, labels, memberships, maps = dask.compute(*lazy)
        arrays = {"labels": labels, "memberships": memberships, "maps": maps}
        return Segmentation(
            **_fields(self, Segmentation, image=replace(self.image, data=data), **arrays)
        )

    def preview(self) -> Segmentation:
        """Every few pixels along each axis, as a result in memory. Pictures are drawn from it."""
        thinned, steps = self.digest().thinned, self._steps
        data = thinned["image"] if self.image.channel_axis else thinned["image"][0]
        spacing = self.image.spacing or ((1.0,) * len(steps) if len(set(steps)) > 1 else None)
        image = replace(
            self.image,
            data=np.moveaxis(data, 0, -1) if self.image.channel_axis else data,
            spacing=spacing and tuple(np.multiply(spacing, steps).tolist()),
        )
        maps = {name: thinned[name] for name in ("labels", "memberships")}
        return Segmentation(**_fields(self, Segmentation, image=image, maps={}, **maps))

    def overlay(self, style: str = "fill", alpha: float = 0.5) -> np.ndarray:
        return self.preview().overlay(style, alpha)

    def plot(self, kind: str = "overview", ax: Any = None, **options: Any) -> Any:
        return self.preview().plot(kind, ax, **options)

    def pixel_checksum(self) -> str:
        return dask.base.tokenize(self.volume.image.store.array)

    def _repr_png_(self) -> Any:
        """Showing the object must not start a pass over the image."""
        return super()._repr_png_() if self._digests else None

    def digest(self, targets: list[Target] | None = None) -> Digest:
        """Run the pass if it has not run, or if it is to write maps."""
        if targets or not self._digests:
            digest = self._run(targets or [])
            if self.fitted_here and not self._digests:
                self._report(self.model.method.empty_classes(digest.sums[:, 0].tolist()))
            self._digests[:] = [digest]
        return self._digests[0]

    def _report(self, doubts: tuple[str, ...]) -> None:
        object.__setattr__(self, "warnings", self.warnings + doubts)
        warn(self.image.name, doubts)

    @cached_property
    def _steps(self) -> tuple[int, ...]:
        shape, step = np.array(self.image.shape), 1
        while math.prod(-(-shape // step)) * self.n_classes > _PREVIEW_MEMBERSHIPS:
            step += 1
        return (step,) * len(shape)

    def _run(self, targets: list[Target]) -> Digest:
        volume, steps = replace(self.volume, title="Segmenting"), self._steps
        blocks, maps_of = volume.blocks, _maps_of(self.model, self.image)
        parts = volume.map_each(
            lambda at: partial(
                _digest_block, maps_of, self.centers, steps, targets, blocks.core(at)
            )
        )
        shape = tuple(-(-size // step) for size, step in zip(blocks.shape, steps, strict=True))
        sums, checksum, thinned = np.zeros(()), 0, {}
        for index, part in zip(blocks, parts, strict=True):
            sums, checksum = sums + part.sums, crc32(part.checksum.to_bytes(4), checksum)
            for name, piece in part.thinned.items():
                if name not in thinned:
                    thinned[name] = np.empty(piece.shape[: -len(shape)] + shape, piece.dtype)
                _part(thinned[name], _thinned_box(blocks.core(index), steps))[...] = piece
        return Digest(sums, checksum, thinned)


def lazy_result(volume: Volume, model: Model) -> ChunkedSegmentation:
    stored, blocks = volume.image, volume.blocks
    # A few blank pixels show which maps the method gives, and whether the model suits the image.
    corner = np.minimum((1, *stored.shape)[-3:], 2)
    scene = volume.scene_from(np.zeros((*corner, stored.n_channels), stored.data.dtype))
    maps_of = _maps_of(model, stored)
    layer = volume.graph.tasks(volume.work(lambda index: maps_of), blocks)
    lazy = {
        name: lazy_array(
            layer, blocks, itemgetter(name), one.dtype, one.shape[: -len(blocks.shape)]
        )
        for name, one in maps_of(scene).items()
        if name != "image"
    }
    maps: Any = Maps(lazy.pop("labels"), lazy.pop("memberships"), lazy)  # type: ignore[arg-type]
    plain = model.result(_lazy_image(volume), scene, maps)
    return ChunkedSegmentation(**_fields(plain, Segmentation), volume=volume, model=model)


def _fields(source: Any, kind: Any, **changes: Any) -> dict[str, Any]:
    return {each.name: getattr(source, each.name) for each in fields(kind)} | changes


def _lazy_image(volume: Volume) -> Image:
    stored, bare = volume.image, replace(volume.blocks, halo=0)
    graph = replace(volume, blocks=bare, mask=None).graph
    layer = graph.tasks(lambda index: attrgetter("values"), bare)
    data = lazy_array(layer, bare, np.asarray, stored.data.dtype, trailing=(stored.n_channels,))
    return Image(**_fields(stored, Image, data=data if stored.channel_axis else data[..., 0]))


def _maps_of(model: Model, image: Image) -> Callable[[Scene], dict[str, np.ndarray]]:
    return partial(_block_maps, model, len(image.shape), image.n_channels)


def _block_maps(model: Model, n_axes: int, n_channels: int, scene: Scene) -> dict[str, np.ndarray]:
    """The image and the maps of a block without its halo. Their last axes are the spatial ones."""
    method, core = model.method, scene.core
    grid = prepared_grid(scene, model.space, method.prepare)
    del scene.memo["planes"]
    values = scene.data[core]
    if type(method).assign is Method.assign:  # which looks at no neighbors
        grid = Grid(np.ascontiguousarray(grid.planes[:, *core]), Scene(values))
        core = grid.scene.core
    maps = method.assign(grid, model.fit)
    found = {"labels": maps.labels, "memberships": maps.memberships, **maps.extra}
    found = {name: _part(array, core) for name, array in found.items()}
    found["image"] = np.broadcast_to(np.moveaxis(values, -1, 0), (n_channels, *values.shape[:3]))
    return {name: array if n_axes == 3 else array[..., 0, :, :] for name, array in found.items()}


def _digest_block(
    maps_of: Callable[[Scene], dict[str, np.ndarray]],
    centers: np.ndarray,
    steps: tuple[int, ...],
    targets: list[Target],
    core: Box,
    scene: Scene,
) -> Digest:
    maps = maps_of(scene)
    labels, memberships = maps["labels"], maps["memberships"]
    for name, at, array in targets:
        array[core] = normalized_entropy(memberships) if name == "uncertainty" else maps[name][at]
    kept = [slice(-side.start % step, None, step) for side, step in zip(core, steps, strict=True)]
    return Digest(
        class_sums(np.moveaxis(maps["image"], 0, -1), labels, memberships, centers),
        crc32(np.ascontiguousarray(labels).data),
        {name: _part(maps[name], kept).copy() for name in ("image", "labels", "memberships")},
    )


def _part(array: Any, box: Iterable[slice]) -> np.ndarray:
    return array[..., *box]


def _thinned_box(core: Box, steps: Index) -> Box:
    return tuple(slice(-(-s.start // k), -(-s.stop // k)) for s, k in zip(core, steps, strict=True))
