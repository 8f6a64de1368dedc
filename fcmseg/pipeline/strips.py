"""Segments an image in memory a strip at a time, so that its memberships are never held whole.

This serves `memberships=False`. The labels and centers are the same as without it.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np

from fcmseg.core.chunks import Chunk, ChunkGrid, Index
from fcmseg.core.crop import Canvas
from fcmseg.core.dataset import Change, Parts
from fcmseg.core.images import FeatureImage, MaskedImage
from fcmseg.core.result import NotKept, Result
from fcmseg.core.summary import class_sums
from fcmseg.features.scaler import FeatureScaler
from fcmseg.image import Image
from fcmseg.pipeline.method import Doubts, Maps, Method, halo_of
from fcmseg.pipeline.sources import LoadedImage

T = TypeVar("T")

_STRIP_PIXELS = 2**20
_STRIP_HALOS = 8  # A strip is at least this many halos thick.


def features_in_strips(method: Method, scaler: FeatureScaler, image: Any) -> Any:
    """Cut an image before its features are computed, if those would be its largest arrays.

    They are then computed twice, to fit and to assign. That pays for a flat image with several
    channels. A fit to a sample of them is the same, to the bit, however the image is cut.
    """
    if not isinstance(image, LoadedImage) or not (method.fits_on_sample and scaler.invertible):
        return image
    part = image.part
    if part.shape[0] > 1 or part.n_channels == 1 or part.weights is not None:
        return image
    # A step's halo ends where its effect has faded. Twice as far, it has none.
    return _cut(image, method, 2 * (halo_of(method) or 0))


def maps_in_strips(method: Method, image: Any) -> Any:
    """Cut an image whose features are ready."""
    # A subclass of the features may carry further arrays, which would not be cut.
    if not isinstance(image, LoadedImage) or type(image.part) is not FeatureImage:
        return image
    return _cut(image, method, 2 * (method.neighborhood or 0))


def _cut(image: LoadedImage, method: Method, halo: int) -> Parts:
    whole = _image_of(image.part)
    if halo_of(method) is None or method.maps or whole.markers is not None:
        return image
    size, axis = list(whole.shape), int(np.argmax(whole.shape[:2]))
    size[axis] = max(_STRIP_PIXELS * size[axis] // math.prod(size), _STRIP_HALOS * halo, 2)
    grid = ChunkGrid(whole.shape, tuple(size), halo)
    return Strips(image, grid) if len(grid) > 2 else image


def _image_of(part: MaskedImage | FeatureImage) -> MaskedImage:
    return part.image if isinstance(part, FeatureImage) else part


@dataclass(frozen=True, eq=False)
class Strips(Parts):
    """An image in memory, and the changes that are made anew on each of its strips in each pass."""

    whole: LoadedImage
    grid: ChunkGrid
    changes: tuple[Callable[[Index], Change], ...] = ()

    @property
    def source(self) -> Image:
        return self.whole.source

    @cached_property
    def example(self) -> Any:
        return self._changed(ChunkGrid(self.grid.shape, (2, 2, 2)), (0, 0, 0))

    def map(self, function: Callable[[Any], T], halo: int | None = 0) -> Iterator[T]:
        return (function(self._changed(self.grid, index)) for index in self.grid)

    def then_each(self, change_for: Callable[[Index], Change], halo: int | None) -> Self:
        return replace(self, changes=(*self.changes, change_for))

    def result(self, method: Method, doubts: Doubts, **fields: Any) -> Result:
        """Keep each strip's labels, and its sums for the table of classes."""
        source, canvas = self.source, self.whole.canvas
        shape = (1, *source.shape)[-3:]
        values = source.channels_last().reshape(*shape, -1)
        values = values if canvas is None else canvas.take_array(values)
        labels = np.empty(self.grid.shape, np.uint8)

        def keep(maps: Maps) -> np.ndarray:
            assert maps.image.chunk is not None
            own, place = maps.image.core, self.grid.core(maps.image.chunk.index)
            labels[place] = maps.labels[own]
            flat = 0 if len(labels) == 1 else slice(None)  # The sums go by slabs of the first axis.
            memberships = maps.memberships[:, *own][:, flat]
            return class_sums(
                values[place][flat], labels[place][flat], memberships, fields["centers"]
            )

        sums = sum(self.map(keep), np.zeros(()))
        fields["warnings"] += doubts(sums[:, 0].tolist())
        labels = (labels if canvas is None else canvas.put(labels, shape)).reshape(source.shape)
        memberships: Any = NotKept(sums)
        return Result(source, labels, memberships, method=method.name, **fields)

    def _changed(self, grid: ChunkGrid, index: Index) -> Any:
        part, window = self.whole.part, grid.window(index)
        image = whole = _image_of(part)
        chunk = Chunk(grid, index, share_inside=whole.n_inside / math.prod(whole.shape))
        if not isinstance(image.features, np.ndarray):  # Deep ones lie on a grid of their own.
            image = replace(image, features=None)
        strip = replace(Canvas(window).take(image), chunk=chunk)
        if isinstance(part, FeatureImage):
            part = replace(part, planes=part.planes[:, *window].copy(), image=strip)
        else:
            part = replace(strip, image_rows=whole.row_maxima)
        for change_for in self.changes:
            part = change_for(index)(part)
        return part
