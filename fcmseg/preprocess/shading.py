"""Uneven light and haze, removed by a top-hat filter whose width comes from the image.

The background is a morphological opening under bright objects, or a closing over dark ones
(Serra 1982). It is found on a thumbnail. Its window is the narrowest that leaves the image's edges
out of the background, so that objects stay whole however large they are. It is removed only if the
classes then come out clearly better. docs/lab-images.md has the equations.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from fcmseg.cluster.candidates import OUTLIERS, density_cells, split_start, without_far
from fcmseg.cluster.quality import Neighborhoods, Quality, edge_agreement, nearest, separation
from fcmseg.cluster.samples import Samples
from fcmseg.cluster.tone import SquareRoot
from fcmseg.core.dataset import Dataset, Parts
from fcmseg.core.images import MaskedImage
from fcmseg.core.steps import Step
from fcmseg.image import white_level
from fcmseg.preprocess.thumbnail import (
    Thumbnail,
    crosses,
    enlarged,
    side_by_side,
    window_maximum,
    window_sum,
)

MODES = ("subtract", "divide")
OBJECTS = ("bright", "dark")

_SAMPLES = 2**12  # blocks on which a background is judged
_MOST_IMAGES = 16  # of a pooled folder, evenly spread
# These were chosen on real lab images, and on photos that must be left alone.
_WIDTHS = (7, 11, 15, 23, 31, 45, 63, 91)  # in blocks
_WIDTH_COST = 0.045  # The next wider window must leave out this much more of the edges.
_CLEAR = 0.95  # Classes with this separation need no help.
_MOST_EDGES = 1 / 3  # A background that still holds more of them is the subject.
# How many times better the classes must come out. Little is asked for two gray classes of which one
# is a flat ground. Anywhere else, a wide area may well be a class.
_GAIN_ON_GROUND, _GAIN = 1.1, 1.8
_FLAT = 1 / 8  # of the objects' height; on a flat ground, half of the image stays under this
_LEAST_SCORE = 0.025  # Noise and texture score less, with or without their background.
_MOST_HUE = 0.1  # Light changes the brightness. A background that changes color is the subject.


@dataclass(frozen=True)
class RemoveShading(Step):
    """Bring each image's background to one `level`.

    Parameters
    ----------
    mode : "subtract" or "divide"
        Haze adds to the image, and uneven light multiplies it.
    objects : "bright" or "dark"
    width : float
        In pixels of the finest spacing. Anything narrower is an object.
    level : float
        The mean of the channels. For color, white is 255 at any bit depth.
    """

    stage, halo = "normalize", 0

    mode: str
    objects: str
    width: float
    level: float

    def measure(self, image: Parts) -> tuple[np.ndarray, np.ndarray]:
        """Return the background's brightness on the thumbnail, and its color."""
        view = _View.of(image)
        background = view.background(self.objects, self.width)
        return background, view.color(background)[0]

    def apply(self, part: MaskedImage, measured: tuple[np.ndarray, np.ndarray]) -> MaskedImage:
        (background, color), level = measured, self.level * _unit(part)
        # The type stays, since white levels and a model's checks of the bit depth go by it.
        out = np.empty_like(part.data, order="C")
        limits = np.iinfo(out.dtype) if out.dtype.kind in "iu" else None
        with np.errstate(all="ignore"):  # Excluded pixels may hold anything.
            for box, field in enlarged(background, part):
                values = corrected(part.data[box], field[..., None], level, self.mode, color)
                out[box] = np.rint(values).clip(limits.min, limits.max) if limits else values
        return replace(part, data=out)

    def __str__(self) -> str:
        done = "subtracted" if self.mode == "subtract" else "divided by"
        return (
            f"{done} the uneven background of {self.objects} objects that are under "
            f"{self.width:.0f} pixels wide"
        )


def corrected(
    values: np.ndarray, background: np.ndarray, level: float, mode: str, color: np.ndarray | float
) -> np.ndarray:
    """Return the values as they would be on an even background of this level."""
    if mode == "subtract":
        return values - (background - level) * color
    return values * np.divide(level, background, out=np.ones_like(background), where=background > 0)


def _unit(image: MaskedImage) -> float:
    """Put color of any depth on the 8-bit scale, where it can be pooled with gray."""
    return white_level(image.data, image.usual_top) / 255 if image.color else 1.0


@dataclass(frozen=True, eq=False)
class _View:
    """One image's thumbnail, and the blocks of it on which backgrounds are judged."""

    thumbnail: Thumbnail
    unit: float
    gray_type: str | None
    count: int

    @classmethod
    def of(cls, image: Parts, count: int = _SAMPLES) -> _View:
        example = image.example
        gray_type = None if example.color else example.data.dtype.name
        return cls(Thumbnail.of(image), _unit(example), gray_type, count)

    @cached_property
    def brightness(self) -> np.ndarray:
        values = self.thumbnail.values
        return values @ np.full(values.shape[-1], 1 / values.shape[-1])

    @cached_property
    def at(self) -> np.ndarray:
        """The flat indices (1 + neighbors, n) of the sampled blocks."""
        return crosses(MaskedImage(self.thumbnail.values, self.thumbnail.valid), self.count)

    @cached_property
    def middle(self) -> float:
        return float(np.median(self.brightness.take(self.at[0]))) if self.at.size else 0.0

    @cached_property
    def span(self) -> float:
        return (
            float(np.abs(self.brightness[self.thumbnail.valid] - self.middle).max(initial=0)) or 1
        )

    @cached_property
    def scaled(self) -> np.ndarray:
        """The brightness less `middle` and over `span`, which float32 can hold at any scale."""
        return ((self.brightness - self.middle) / self.span).clip(-1, 1).astype(np.float32)

    def envelope(self, objects: str, width: float) -> np.ndarray:
        """Return the opening under bright objects or the closing over dark ones, as `scaled`."""
        sign, valid = (1 if objects == "bright" else -1), self.thumbnail.valid
        window, array = self.thumbnail.window(width), sign * self.scaled
        for _ in range(2):  # The erosion, and then the dilation.
            array = window_maximum(
                -array if valid.all() else np.where(valid, -array, -np.inf), window
            )
        return sign * array

    def background(self, objects: str, width: float) -> np.ndarray:
        """Return the mean of two smoothed envelopes. The wider one spares the largest objects."""
        valid, total = self.thumbnail.valid, 0.0
        for each in (width, 2 * width):
            window = self.thumbnail.window(each / 2)
            sums = window_sum(np.where(valid, self.envelope(objects, each), 0), window)
            total = total + sums / np.maximum(window_sum(valid, window), 1)
        return self.middle + self.span * np.asarray(total) / 2

    def color(self, background: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the background's channels over their mean, and how much that color varies.

        The variation is in units of the variation of the background's brightness.
        """
        values, own = self.thumbnail.values, self.at[0]
        values, level = values.reshape(-1, values.shape[-1])[own], background.take(own)
        if values.shape[1] == 1 or not len(own):
            return np.ones(1), 0.0
        distances = np.abs(values.mean(axis=1) - level)
        values = values[distances <= np.median(distances)]
        if not values.mean() > 0 or not level.std():
            return np.ones(1), np.inf
        color = values.mean(axis=0) / values.mean()
        others = values - values.mean(axis=1, keepdims=True) * color
        return color, float(np.sqrt(np.mean(others**2)) / level.std())

    def least_hue(self) -> float:
        """Return about the least that `color` can find, without knowing the background."""
        values = self.thumbnail.values
        values = values.reshape(-1, values.shape[-1])[self.at[0]]
        level = values.mean(axis=1, keepdims=True)
        if values.shape[1] == 1 or not level.std() or not (level > 0).any():
            return 0.0
        color = np.median((values / np.where(level > 0, level, np.inf)), axis=0)
        return float(np.sqrt(np.median(((values - level * color) ** 2).mean(axis=1))) / level.std())


def find_shading(
    images: Dataset,
    n_classes: int | None,
    modes: Sequence[str],
    objects: Sequence[str],
    width: float | None,
    required: bool,
) -> RemoveShading | None:
    """Choose one correction for all images, among these `modes` and kinds of `objects`.

    Return None if they are better left alone, unless a correction is `required`. A `width` of None
    is taken from the images.
    """
    chosen = replace(images, images=images.images[:: -(-len(images) // _MOST_IMAGES)])
    views = [_View.of(image, chosen.share(_SAMPLES)) for image in chosen]
    views = [view for view in views if view.at.size]
    # Gray images of several types may have several scales, which a correction must not hide.
    if not views or (not required and len({view.gray_type for view in views} - {None}) > 1):
        return None
    if not required and np.median([view.least_hue() for view in views]) > _MOST_HUE:
        return None  # Most photos end here, and save the search.
    values = side_by_side([view.brightness.take(view.at) / view.unit for view in views])
    if not 0 < np.ptp(values) < np.inf:
        return None
    edges = Neighborhoods(values[None] / np.ptp(values)).edges
    # A quick split may miss one class, so other counts may explain the image as it is.
    counts = sorted({max(n_classes - 1, 2), n_classes}) if n_classes else [2, 3, 4]
    plain = [quality for count in counts for quality in _qualities(values, edges, count)]
    if not required and (not plain or plain[0].separation > _CLEAR):
        return None
    rated = [
        (_score(_qualities(even, edges, n_classes or 2)), step, even)
        for kind, each, share in _narrowest(views, edges, objects, width)
        if required or share <= _MOST_EDGES
        for step, even in _corrections(views, values, modes, kind, each, required)
    ]
    if not rated:
        return None
    score, step, even = max(rated, key=lambda row: row[0])
    gray = any(view.thumbnail.values.shape[-1] == 1 for view in views)
    gain = _GAIN_ON_GROUND if gray and n_classes == 2 and _is_flat(even[0], step) else _GAIN
    return step if required or score > max(gain * _score(plain), _LEAST_SCORE) else None


def _corrections(
    views: list[_View],
    values: np.ndarray,
    modes: Sequence[str],
    objects: str,
    width: float,
    required: bool,
) -> Iterator[tuple[RemoveShading, np.ndarray]]:
    """Yield the step for each mode that can be used, and the sampled `values` after it."""
    pairs = [(view, view.background(objects, width)) for view in views]
    if required or np.median([view.color(field)[1] for view, field in pairs]) <= _MOST_HUE:
        under = side_by_side([field.take(view.at) / view.unit for view, field in pairs])
        level = float(np.median(under[0]))
        for mode in [mode for mode in modes if mode == "subtract" or under.min() > 0] or modes:
            step = RemoveShading(mode, objects, width, level)
            yield step, corrected(values, under, level, mode, 1.0)


def _is_flat(values: np.ndarray, step: RemoveShading) -> bool:
    """Tell whether most of the corrected values lie close to the background."""
    heights = values if step.objects == "bright" else -values
    low, middle, high = np.quantile(heights, [0.1, 0.5, 1 - OUTLIERS])
    return bool(middle - low <= _FLAT * (high - low))


def _narrowest(
    views: list[_View], edges: np.ndarray, objects: Sequence[str], width: float | None
) -> list[tuple[str, float, float]]:
    """Return the objects, the width and the share of the edges that the background then holds.

    A wider window holds fewer edges, but follows the light less closely. Both kinds of objects are
    returned if they do about equally well.
    """
    steps = np.hstack([np.ptp(view.scaled.take(view.at), axis=0) for view in views])
    # Squared, so that the many faint edges of noise and texture count for little.
    weights = edges**2 / ((edges**2).sum() or 1)
    thumbnail = views[0].thumbnail
    block = thumbnail.steps[np.array(thumbnail.valid.shape) > 1].min()
    # A window must fit into the image a few times.
    sides = [side for side in _WIDTHS if side <= max(thumbnail.valid.shape) / 2.5] or _WIDTHS[:1]
    widths = [width] if width else [float(side * block) for side in sides]
    best: dict[str, tuple[float, float, float]] = {}
    least = np.inf
    for (rank, each), kind in product(enumerate(widths), objects):
        if rank * _WIDTH_COST < least:
            kept = np.hstack([np.ptp(v.envelope(kind, each).take(v.at), axis=0) for v in views])
            share = float(weights @ np.minimum(kept / np.where(steps, steps, 1), 1))
            row = share + rank * _WIDTH_COST, each, share
            best[kind], least = min(best.get(kind, row), row), min(least, row[0])
    return [(kind, *row[1:]) for kind, row in best.items() if row[0] < least + _WIDTH_COST]


def _qualities(values: np.ndarray, edges: np.ndarray, n_classes: int) -> Iterator[Quality]:
    """Rate a quick split of values (1 + neighbors, n), as they are and on their square root."""
    x = ((values - values.min()) / (np.ptp(values) or 1))[None].astype(np.float32)
    for scaled in (x, SquareRoot.of(Samples(x[:, 0]))[0](x)):
        samples = density_cells(Samples(scaled[:, 0]))[0] if np.ptp(scaled[:, 0]) else None
        if samples and len(samples) >= n_classes:
            centers = split_start(without_far(samples, OUTLIERS, n_classes), n_classes)
            agreement = max(edge_agreement(nearest(scaled, centers), edges), 0)
            yield Quality(separation(samples, centers), agreement)


def _score(qualities: Iterable[Quality]) -> float:
    """The edges weigh more here than among fits, since shading may itself separate two classes."""
    return max((one.contrast() * one.edge_agreement**2 for one in qualities), default=0.0)
