"""Uneven light and haze, removed by a top-hat filter whose width comes from the image.

The background is a morphological opening under bright objects, or a closing over dark ones
(Serra 1982). It is found on a thumbnail. Its window is the narrowest that leaves the image's edges
out of the background, so that objects stay whole however large they are. It is removed only if the
classes then come out clearly better. docs/lab-images.md has the equations.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import product
from typing import NamedTuple

import numpy as np

from fcmseg.cluster.candidates import OUTLIERS, density_cells, split_start, without_far
from fcmseg.cluster.quality import Neighborhoods, Quality, edge_agreement, nearest, separation
from fcmseg.cluster.samples import Samples
from fcmseg.cluster.tone import Root
from fcmseg.core.dataset import Dataset, Parts
from fcmseg.core.images import MaskedImage, crosses, side_by_side
from fcmseg.core.steps import SKIP, Step
from fcmseg.filters import window_maximum
from fcmseg.image import white_level
from fcmseg.lab.thumbnail import Thumbnail, block_sums, enlarged, window_mean

MODES = ("subtract", "divide")
OBJECTS = ("bright", "dark")

_SAMPLES = 2**12  # blocks on which a background is judged
_PAIRS = 2**10  # pixels on which the hue is first judged
_MOST_IMAGES = 16  # of a pooled folder, evenly spread
# These were chosen on real lab images, and on photos that must be left alone.
_WIDTHS = (7, 11, 15, 23, 31, 45, 63, 91)  # in blocks
_WIDEST = 0.4  # of the longest side, so that a window fits into the image a few times
_WIDTH_COST = 0.045  # The next wider window must leave out this much more of the edges.
_CLEAR = 0.95  # Classes with this separation need no help.
# How many times better the classes must come out. Little is asked for two gray classes of which one
# is a flat ground. Anywhere else, a wide area may well be a class.
_GAIN_ON_GROUND, _GAIN = 1.1, 1.8
_GAIN_PER_RANGE = 3  # if the background may be the subject; its range is in objects' heights
_GROUND = 0.1  # the quantile from which the objects' height is measured
_FLAT = 1 / 8  # of the objects' height; on a flat ground, half of the image stays under this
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
    survey = staticmethod(block_sums)

    mode: str
    objects: str
    width: float
    level: float

    def measure(self, image: Parts) -> tuple[np.ndarray, np.ndarray] | object:
        """Return the background's brightness on the thumbnail, and its color."""
        if self.mode not in MODES or not self.width:  # `find_shading` has not chosen yet.
            return SKIP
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

    def unscaled(self, scaled: np.ndarray) -> np.ndarray:
        """Undo `scaled`, and put the result on the scale that all images share."""
        return (self.middle + self.span * scaled.astype(np.float64)) / self.unit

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
            total = total + window_mean(self.envelope(objects, each), valid, window)
        return self.middle + self.span * np.asarray(total) / 2

    def color(self, background: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the background's channels over their mean, and how much that color varies.

        The variation is in units of the variation of the background's brightness.
        """
        channels, own = self.thumbnail.values, self.at[0]
        channels = channels.reshape(-1, channels.shape[-1])
        if channels.shape[1] == 1 or not len(own):
            return np.ones(1), 0.0
        values, level = channels[own], background.take(own)
        distances = np.abs(values.mean(axis=1) - level)
        ground = distances <= np.median(distances)
        if not values[ground].mean() > 0 or not level.std():
            return np.ones(1), np.inf
        color = values[ground].mean(axis=0) / values[ground].mean()
        other = _off_color(channels[self.at[-2:, ground]], color).mean()
        return color, float(np.sqrt(max(other, 0)) / level.std())


class _Window(NamedTuple):
    """An envelope at the sampled blocks, and the cost of its window."""

    cost: float
    objects: str
    width: float
    envelope: np.ndarray
    span: float


class _Correction(NamedTuple):
    """A step, the corrected values at the sampled blocks, and its background's range."""

    step: RemoveShading
    even: np.ndarray
    span: float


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
    count, pairs = chosen.share(_SAMPLES), chosen.share(_PAIRS)
    if not required and np.median([_least_hue(image, pairs) for image in chosen]) > _MOST_HUE:
        return None  # Most photos end here, and save the search.
    views = [view for image in chosen if (view := _View.of(image, count)).at.size]
    # Gray images of several types may have several scales, which a correction must not hide.
    if not views or (not required and len({view.gray_type for view in views} - {None}) > 1):
        return None
    values = side_by_side([view.brightness.take(view.at) / view.unit for view in views])
    if not 0 < np.ptp(values) < np.inf:
        return None
    edges = Neighborhoods(values[None] / np.ptp(values)).edges
    rate = partial(_qualities, edges, n_classes or 2)
    # A quick split may miss one class, so other counts may explain the image as it is.
    counts = sorted({max(n_classes - 1, 2), n_classes}) if n_classes else [2, 3, 4]
    plain = cache(lambda count: list(_qualities(edges, count, values)))
    if not required and (not plain(counts[0]) or plain(counts[0])[0].separation > _CLEAR):
        return None

    def beats_plain(score: float) -> bool:
        return score > 0 and all(_score(one) < score for each in counts for one in plain(each))

    two_gray = n_classes == 2 and any(view.thumbnail.values.shape[-1] == 1 for view in views)

    def promising(window: _Window) -> bool:
        """Tell whether subtracting the unsmoothed envelope comes near the gain that is needed.

        Its score is multiplied by `_GAIN` first, since smoothing improves it. Most windows fail
        even so, and their backgrounds are then never computed.
        """
        even = values - window.envelope
        gain = _least_gain(window.objects, even, window.span, two_gray)
        return any(beats_plain(_score(one) * _GAIN / gain) for one in rate(even))

    rated = [
        (max(map(_score, rate(one.even)), default=0), one)
        for window in _narrowest(views, edges, objects, width)
        if required or promising(window)
        for one in _corrections(views, values, modes, window, required)
    ]
    if not rated:
        return None
    score, best = max(rated, key=lambda row: row[0])
    gain = _least_gain(best.step.objects, best.even, best.span, two_gray)
    return best.step if required or beats_plain(score / gain) else None


def _least_hue(image: Parts, count: int) -> float:
    """Return about the least hue that `_View.color` can find, from a few pixels."""
    if image.example.n_channels == 1:
        return 0.0
    pairs = np.concatenate(list(image.map(partial(_pairs_of, count), halo=1)), axis=1)
    level = pairs.mean(axis=2, keepdims=True)
    if not (level > 0).any() or not level.std():
        return 0.0
    color = np.median(pairs[0] / np.where(level[0] > 0, level[0], np.inf), axis=0)
    return float(np.sqrt(max(np.median(_off_color(pairs, color)), 0)) / level.std())


def _off_color(pairs: np.ndarray, color: np.ndarray) -> np.ndarray:
    """Return the squared distance from `color` of pairs (2, n, channels) of nearby pixels.

    The product of two pixels leaves their noise out, where the square of one would not.
    """
    return (pairs - pairs.mean(axis=2, keepdims=True) * color).prod(axis=0).mean(axis=1)


def _pairs_of(count: int, part: MaskedImage) -> np.ndarray:
    """Return the values (2, n, channels) to the left and to the right of some pixels."""
    return part.data[np.unravel_index(crosses(part, count)[-2:], part.shape)].astype(float)


def _corrections(
    views: list[_View], values: np.ndarray, modes: Sequence[str], window: _Window, required: bool
) -> Iterator[_Correction]:
    """Yield the correction for each mode that can be used."""
    pairs = [(view, view.background(window.objects, window.width)) for view in views]
    if required or np.median([view.color(field)[1] for view, field in pairs]) <= _MOST_HUE:
        pieces = [field.take(view.at) / view.unit for view, field in pairs]
        under, span = side_by_side(pieces), _span(pieces)
        level = float(np.median(under[0]))
        for mode in [mode for mode in modes if mode == "subtract" or under.min() > 0] or modes:
            step = RemoveShading(mode, window.objects, window.width, level)
            yield _Correction(step, corrected(values, under, level, mode, 1.0), span)


def _least_gain(objects: str, even: np.ndarray, span: float, two_gray_classes: bool) -> float:
    """Return how many times better the classes must come out.

    An image with no flat ground must gain more, since its background may be the subject.
    """
    heights = -even[0] if objects == "dark" else even[0]
    low, median, high = np.quantile(heights, [_GROUND, 0.5, 1 - OUTLIERS])
    height = high - low
    if median - low <= _FLAT * height:
        return _GAIN_ON_GROUND if two_gray_classes else _GAIN
    return max(_GAIN, 1 + _GAIN_PER_RANGE * float(span / (height or 1)))


def _span(backgrounds: list[np.ndarray]) -> float:
    """Return a background's usual range within one image. Pooled images may differ by more."""
    ends = [_GROUND / 2, 1 - _GROUND / 2]
    return float(np.median([np.ptp(np.quantile(one[0], ends)) for one in backgrounds]))


def _narrowest(
    views: list[_View], edges: np.ndarray, objects: Sequence[str], width: float | None
) -> list[_Window]:
    """Return the best window for each kind of objects, unless the other kind's is much better.

    A wider window holds fewer edges, but follows the light less closely.
    """
    steps = np.hstack([np.ptp(view.scaled.take(view.at), axis=0) for view in views])
    # Squared, so that the many faint edges of noise and texture count for little.
    weights = edges**2 / ((edges**2).sum() or 1)
    thumbnail = views[0].thumbnail
    block = thumbnail.steps[np.array(thumbnail.valid.shape) > 1].min()
    fitting = [side for side in _WIDTHS if side <= _WIDEST * max(thumbnail.valid.shape)]
    widths = [width] if width else [float(side * block) for side in fitting or _WIDTHS[:1]]
    best: dict[str, _Window] = {}
    least = np.inf
    for (rank, each), kind in product(enumerate(widths), objects):
        if rank * _WIDTH_COST < least:
            scaled = [view.envelope(kind, each).take(view.at) for view in views]
            kept = np.hstack([np.ptp(one, axis=0) for one in scaled])
            share = float(weights @ np.minimum(kept / np.where(steps, steps, 1), 1))
            cost = share + rank * _WIDTH_COST
            if kind not in best or cost < best[kind].cost:
                pieces = list(map(_View.unscaled, views, scaled))
                best[kind] = _Window(cost, kind, each, side_by_side(pieces), _span(pieces))
                least = min(least, cost)
    return [window for window in best.values() if window.cost < least + 2 * _WIDTH_COST]


def _qualities(edges: np.ndarray, n_classes: int, values: np.ndarray) -> Iterator[Quality]:
    """Rate a quick split of values (1 + neighbors, n), as they are and on their square root."""
    x = ((values - values.min()) / (np.ptp(values) or 1))[None].astype(np.float32)
    for root in (False, True):
        scaled = Root.of(Samples(x[:, 0]))[0](x) if root else x
        samples = density_cells(Samples(scaled[:, 0]))[0] if np.ptp(scaled[:, 0]) else None
        if samples and len(samples) >= n_classes:
            centers = split_start(without_far(samples, OUTLIERS, n_classes), n_classes)
            agreement = max(edge_agreement(nearest(scaled, centers), edges), 0)
            yield Quality(separation(samples, centers), agreement)


def _score(quality: Quality) -> float:
    """The edges weigh more here than among fits, since shading may itself separate two classes."""
    return quality.contrast() * quality.edge_agreement**2
