"""An image as a dataset of blocks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from fcmseg.chunked.blocks import Blocks, Index, plan_blocks
from fcmseg.chunked.glimpse import Glimpse
from fcmseg.chunked.padding import Padding
from fcmseg.chunked.tasks import Graph, Runner, Work
from fcmseg.core.images import Place, Scene, scene_of
from fcmseg.image import Box, Image
from fcmseg.io.store import Pixels, Store, StoredImage

T = TypeVar("T")


@dataclass(frozen=True)
class Facts:
    """What is known of the whole image. Blocks use this, and decide nothing for themselves.

    `frame` is the box that the image would be cropped to in memory, and `share_inside` refers to
    that. `top` is the highest value.
    """

    name: str
    spacing: tuple[float, ...] | None
    masked: bool
    color: bool
    gray_as_rgb: bool = False
    frame: Box | None = None
    share_inside: float | None = None
    top: float | None = None
    noise: Any = None
    notes: tuple[str, ...] = ()

    def scene(
        self,
        place: Place | None,
        padding: Padding | None,
        pixels: Pixels,
        mask: Pixels | None = None,
    ) -> Scene:
        wanted = None
        if mask is not None:
            wanted = (np.nan_to_num(mask.values, posinf=0, neginf=0) != 0).any(-1)
            wanted &= True if mask.valid is None else mask.valid
        data = pixels.values[..., :1] if self.gray_as_rgb else pixels.values
        scene = scene_of(Image(data, -1, valid=pixels.valid, spacing=self.spacing), wanted)
        if padding is not None:
            scene = scene.without(padding.where(scene), "")
        scene = replace(
            scene,
            masked=self.masked,
            color=self.color,
            name=self.name,
            place=place,
            share_inside=self.share_inside if place else None,
            noise=self.noise,
            notes=self.notes,
        )
        if self.top is not None:
            scene.memo["top"] = self.top
        return scene


@dataclass(frozen=True, eq=False)
class Volume:
    """One image, with a scene for each block. `title` is for the progress bar."""

    image: StoredImage
    mask: Store | None
    blocks: Blocks
    pixel_bytes: int
    facts: Facts
    runner: Runner
    padding: dict[Index, Padding] = field(default_factory=dict)
    glimpse: Glimpse | None = None
    title: str = "Fitting"

    @property
    def name(self) -> str:
        return self.facts.name

    @cached_property
    def graph(self) -> Graph:
        return Graph.of(self.blocks, filter(None, (self.image.store, self.mask)))

    def for_pass(self, title: str, halo: int) -> Volume:
        """The same with at most this halo, unless padding was found in the present windows."""
        if self.padding or halo >= self.blocks.halo:
            return replace(self, title=title)
        blocks = plan_blocks(self.image.store, halo, self.pixel_bytes)
        return replace(self, title=title, blocks=blocks)

    def scene_from(self, values: np.ndarray) -> Scene:
        """Loose values (Z, Y, X, channels), read as the image's own are."""
        return replace(self.facts, spacing=None).scene(None, None, Pixels(values))

    def map(self, function: Callable[[Scene], T]) -> Iterator[T]:
        return self.map_each(lambda index: function)

    def map_each(self, function_for: Callable[[Index], Callable[[Scene], T]]) -> Iterator[T]:
        """Like `map`, with each block's own function."""
        return self.runner.run(self.graph, self.work(function_for), self.title)

    def work(self, function_for: Callable[[Index], Callable[[Scene], Any]]) -> Work:
        def for_block(index: Index) -> Callable[..., Any]:
            place = self.blocks.place(index, self.facts.frame)
            load = partial(self.facts.scene, place, self.padding.get(index))
            return partial(_on_scene, function_for(index), load)

        return for_block


def _on_scene(function: Callable[[Scene], T], load: Callable[..., Scene], *windows: Any) -> T:
    return function(load(*windows))


@dataclass(frozen=True)
class Volumes:
    """The `Dataset` of one or more images that share classes. `small` ones are read whole."""

    volumes: Sequence[Volume]
    small: Sequence[Callable[[], Scene]] = ()

    @property
    def name(self) -> str:
        return self.volumes[0].name if self.n_images == 1 else "the images"

    @property
    def n_images(self) -> int:
        return len(self.volumes) + len(self.small)

    def map(self, function: Callable[[Scene], T]) -> Iterator[T]:
        for volume in self.volumes:
            yield from volume.map(function)
        yield from (function(load()) for load in self.small)
