"""The pixels that share one set of classes: one image or many, in memory or in chunks.

All that the pipeline does with them is to change each part, or to map a function over the parts
and add up what it returns.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from fcmseg.cluster.samples import Samples, bin_means, few_distinct, histogram, joined
from fcmseg.core.chunks import Index
from fcmseg.core.images import FeatureImage
from fcmseg.core.steps import SKIP, Stage, Step
from fcmseg.errors import InputError
from fcmseg.kernels.layout import LIMIT
from fcmseg.runtime.threads import report

T = TypeVar("T")

Change = Callable[[Any], Any]

SCALE_SAMPLE_SIZE = 2**12  # the pixels from which the features' scale is taken
CORESET_SIZE = 2**14


class Parts(ABC):
    """One image as a sequence of parts: itself if it is in memory, and else its chunks.

    A part starts as a `MaskedImage`, and `then` turns it into features and at last into maps.
    """

    @property
    @abstractmethod
    def example(self) -> Any:
        """A part that tells what all have in common, such as the dtype. It may be blank."""

    @abstractmethod
    def map(self, function: Callable[[Any], T], halo: int | None = 0) -> Iterable[T]:
        """Call `function` on each part, in a fixed order.

        A chunk comes with at least `halo` further pixels on each side. None asks for the windows
        on which foreground and normalize steps are applied.
        """

    @abstractmethod
    def then_each(self, change_for: Callable[[Index], Change], halo: int | None) -> Self:
        """Do as `then` does, with a function for each chunk's index."""

    def then(self, change: Change, halo: int | None = 0) -> Self:
        """Replace each part by `change(part)`, which looks `halo` pixels around each pixel."""
        return self.then_each(lambda index: change, halo)

    def run(self, steps: Iterable[Step], stage: Stage) -> Self:
        """Measure and apply those of the steps that belong to this stage, one after the other."""
        image = self
        for step in steps:
            if step.stage == stage and (measured := step.measure(image)) is not SKIP:
                image = image.apply(step, measured)
        return image

    def apply(self, step: Step, measured: Any) -> Self:
        return self.then_each(
            lambda at: partial(_apply, step, step.for_chunk(measured, at)), step.halo
        )

    def sampled(self, n_distinct: int) -> Parts:
        """Return the image, or a sample of its values if that saves a pass and has enough."""
        return self


def _apply(step: Step, measured: Any, part: Any) -> Any:
    return step.apply(part, measured)


@dataclass(frozen=True, eq=False)
class InMemory(Parts):
    """An image that is its own only part. Changes are made at once."""

    part: Any

    @property
    def example(self) -> Any:
        return self.part

    def map(self, function: Callable[[Any], T], halo: int | None = 0) -> list[T]:
        return [function(self.part)]

    def then_each(self, change_for: Callable[[Index], Change], halo: int | None) -> Self:
        return replace(self, part=change_for((0, 0, 0))(self.part))


@dataclass(frozen=True, eq=False)
class Dataset:
    """Images that share classes. Each is a `Parts`, or a function that loads one.

    Those functions are called again in each pass, so memory does not grow with a folder.
    """

    images: Sequence[Any]
    name: str

    @classmethod
    def of(cls, part: Any, name: str) -> Dataset:
        """Make a dataset of one image in memory."""
        return cls([InMemory(part)], name)

    def __len__(self) -> int:
        return len(self.images)

    def __iter__(self) -> Iterator[Any]:
        for done, image in enumerate(self.images):
            if len(self) > 1:
                report(done=done, total=len(self))
            yield image() if callable(image) else image

    def map(self, function: Callable[[Any], T], halo: int | None = 0) -> Iterator[T]:
        """Call `function` on each part of each image."""
        for image in self:
            yield from image.map(function, halo)
            del image  # before the next one is loaded

    def each(self, change: Change) -> Dataset:
        """Replace each image by `change(image)`: now, or whenever it is loaded."""
        changed = [
            partial(_load, change, one) if callable(one) else change(one) for one in self.images
        ]
        return Dataset(changed, self.name)

    def then(self, change: Change, halo: int | None = 0) -> Dataset:
        """Replace each part of each image by `change(part)`."""
        return self.each(lambda image: image.then(change, halo))

    def share(self, total: int) -> int:
        """Return how many pixels each image gives to a sample of about `total`."""
        return max(total // len(self), 16)


def _load(change: Change, load: Callable[[], Parts]) -> Parts:
    return change(load())


class Coreset(NamedTuple):
    """Weighted samples that stand for all pixels. If `exact`, no pass can improve a fit to them."""

    samples: Samples
    exact: bool


class _Piece(NamedTuple):
    """One part's histogram, or else its samples with their positions in the whole image."""

    n_inside: int
    of_chunk: bool
    bins: Any = None
    samples: Any = None
    positions: Any = None


def build_coreset(features: Dataset, pieces: Iterable[_Piece], n_classes: int) -> Coreset:
    """Join what `coreset_piece` gives for each part of the features."""
    bins, drawn, n_pixels, in_chunks = None, [], 0, True
    for piece in pieces:
        n_pixels, in_chunks = n_pixels + piece.n_inside, in_chunks and piece.of_chunk
        if piece.bins is None:
            drawn.append(piece)
        else:
            bins = piece.bins if bins is None else bins + piece.bins
    binned = [] if bins is None else [bin_means(bins)]
    samples = joined([*binned, *(piece.samples for piece in drawn)])
    # The bins are within `tol`, so it would not pay to read all chunks again.
    exact = in_chunks and not drawn if binned else len(samples) == n_pixels
    if in_chunks and drawn and len(features) == 1:  # in the order that they have in memory
        x = samples.x[:, np.argsort(np.hstack([piece.positions for piece in drawn]))]
        samples = Samples(x, np.full(len(samples), n_pixels / max(len(samples), 1)))
    samples = samples.select(samples.w > 0)
    if count_distinct([samples.x], n_classes) == n_classes:
        return Coreset(samples, exact)
    rare = list(features.map(partial(_distinct_features, n_classes)))
    check_distinct(f"{features.name} (after filtering and weighting)", rare, n_classes)
    return Coreset(joined([samples, *map(Samples, rare)]), False)


def coreset_piece(count: int, features: FeatureImage) -> _Piece:
    """Reduce a part to a fine histogram if it has one feature, else to `count` pixels an image."""
    image = features.image
    piece = _Piece(image.n_inside, image.chunk is not None)
    if len(features.planes) == 1 and (piece.of_chunk or piece.n_inside > count // 4):
        return piece._replace(bins=histogram(features.samples()))
    at = image.sample(count)
    in_whole = tuple(np.array(at) + np.array(image.origin)[:, None])
    positions = np.ravel_multi_index(in_whole, image.whole_shape) if image.chunk else None
    return piece._replace(samples=features.sample_at(at), positions=positions)


def _distinct_features(limit: int, features: FeatureImage) -> np.ndarray:
    samples = features.samples()
    return few_distinct(samples.x[:, (samples.x[0] <= LIMIT) & (samples.w > 0)], limit)


def count_distinct(parts: list[np.ndarray], limit: int) -> int:
    """Count up to `limit` different columns in arrays (features, n). One row stands for gray."""
    width = max(map(len, parts))
    columns = np.hstack([np.broadcast_to(part, (width, part.shape[1])) for part in parts])
    return few_distinct(columns, limit).shape[1]


def check_distinct(name: str, parts: list[np.ndarray], n_classes: int) -> None:
    """Refuse data that have fewer different values than there are classes."""
    found = count_distinct(parts, n_classes)
    if found == 0:
        raise InputError(
            f"{name}: no pixel to segment; the mask is empty or all values are missing"
        )
    if found == 1 < n_classes:
        raise InputError(f"{name}: is constant; every pixel to segment has the same value")
    if found < n_classes:
        raise InputError(
            f"{name}: has only {found} distinct values, too few for {n_classes} classes"
        )
