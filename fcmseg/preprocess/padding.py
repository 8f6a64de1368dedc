"""Padding: a solid area of one value that reaches the border and meets noisy data abruptly.

The corners of a CT slice, the outside of a stripped skull and the black fill of a scanned slide are
padding. An overexposed sky, a zeroed ground between objects and a drawing's paper are not.
"""

import math
from dataclasses import dataclass
from functools import lru_cache, partial, reduce
from typing import Any, NamedTuple

import numpy as np

from fcmseg.core.chunks import Index
from fcmseg.core.dataset import Parts
from fcmseg.core.images import MaskedImage
from fcmseg.core.steps import SKIP, Step
from fcmseg.filters import window_maximum
from fcmseg.preprocess.border_areas import Areas, join_areas, label_areas, select_areas

_LINES = 192  # along each axis, shared among the channels
_MORE_IN_VOLUME = 4  # times as many lines
_SLACK = 3  # levels by which dither or compression may move black padding
_MET = 6  # pixels that are read after the fill: two blended ones, and four for slopes and bends
_FEWEST = 8  # pixels in a line, and lines that meet data, for a median to mean anything
# The rest lie between the figures of padded CT, MR and slide images and those of images that only
# look padded: clipped noise, clipped slopes and zeroed grounds.
_LEAST_BORDER = 0.15  # of the lines start on the fill
# Above this share between the data, the area is the ground on which scattered objects lie.
_MOST_BETWEEN, _MOST_BETWEEN_IF_EXACT = 0.3, 0.6
_MOST_RETURNS = 0.25  # of the pixels after the fill have its value again; clipped noise has more
_ABRUPT = 1.6  # The first step is this many times the next ones. On a clipped slope it is half.
_NO_FADING = 1.2  # Three quarters of the first steps exceed the typical rise by this factor.
# In a blended edge, the data settle this many steps from the fill, and this share of the first
# pixels is under this share of their level.
_SETTLED, _LEAST_BLENDED, _BLEND = 8, 0.2, 0.7


class Fill(NamedTuple):
    """The padding's value, how far it may stray, and whether it is blended into the next pixels."""

    value: float
    slack: float
    blended: bool


class Padding(NamedTuple):
    """The fill, the share of the image that it takes, and which of its areas reach the border."""

    fill: Fill
    share: float
    areas: Any  # for each chunk's index, or for one chunk


def _areas_of(fill: Fill, part: MaskedImage) -> Areas:
    return label_areas(_filled(part, fill), part.chunk)


def _filled(image: MaskedImage, fill: Fill) -> np.ndarray:
    """Return the pixels of the fill's value. What is already outside continues their areas."""
    equal = np.ascontiguousarray(_equals(_brightest(image.data), fill.value, fill.slack))
    return equal if image.mask is None else equal | ~image.mask


def _brightest(data: np.ndarray) -> np.ndarray:
    """Return each pixel's highest channel, which is 0 only for black."""
    return reduce(np.maximum, np.moveaxis(data, -1, 0))


def _equals(values: np.ndarray, value: float, slack: float) -> np.ndarray:
    if values.dtype == np.float64 and value:  # Interpolating a constant changes its last bits.
        slack += 4 * abs(np.spacing(value))
    return (values >= value - slack) & (values <= value + slack) if slack else values == value


def _gather_lines(image: Parts) -> list[np.ndarray]:
    """Return a spread of whole lines (n, length) along each axis, with NaN outside the mask."""
    shape = image.example.whole_shape
    starts = _line_starts(shape, image.example.n_channels)
    lines = {axis: np.empty((at.shape[1], shape[axis])) for axis, at in starts.items()}
    for pieces in image.map(line_pieces):
        for axis, where, values in pieces:
            lines[axis][where] = values
    return list(lines.values())


@lru_cache(4)
def _line_starts(shape: tuple[int, ...], n_channels: int) -> dict[int, np.ndarray]:
    """Return, for each axis, the indices (2, n) on the other two of the lines that run along it."""
    starts = {}
    for axis in (axis for axis in range(3) if shape[axis] > 1):
        face = np.delete(shape, axis)
        count = min(_LINES // n_channels * (_MORE_IN_VOLUME if face.min() > 1 else 1), face.prod())
        chosen = np.sort(np.random.default_rng(0).choice(face.prod(), count, False))
        starts[axis] = np.array(np.unravel_index(chosen, face))
    return starts


def line_pieces(part: MaskedImage) -> list[tuple[int, Any, Any]]:
    """Return, for each axis, where the lines cross this part, and their values there."""
    core, pieces = part.data[part.core], []
    first = np.add(part.origin, [side.start or 0 for side in part.core])
    for axis, at in _line_starts(part.whole_shape, part.n_channels).items():
        at = at - np.delete(first, axis)[:, None]
        sides = np.delete(core.shape[:3], axis)[:, None]
        crossing = np.flatnonzero(((at >= 0) & (at < sides)).all(axis=0))
        index = tuple(at[:, crossing])
        values = _brightest(np.moveaxis(core, axis, 2)[index]).astype(np.float64)
        if part.mask is not None:
            values[~np.moveaxis(part.mask[part.core], axis, -1)[index]] = np.nan
        pieces.append((axis, np.s_[crossing, first[axis] : first[axis] + core.shape[axis]], values))
    return pieces


def padding_fill(lines: list[np.ndarray], slack: float, exact: bool) -> Fill | None:
    """Walk inwards along lines (n, length) from both ends, and look at what the flat run meets."""
    walks = [
        walk for along in lines if along.shape[1] > _FEWEST for walk in (along, along[:, ::-1])
    ]
    if not walks:
        return None
    starts = np.hstack(
        [walk[np.arange(len(walk)), np.isfinite(walk).argmax(axis=1)] for walk in walks]
    )
    values, counts = np.unique(starts[np.isfinite(starts)], return_counts=True)
    if not len(values):
        return None
    value = values[counts.argmax()]
    value = 0.0 if abs(value) <= slack / 2 else value
    # A quiet ground above 0 is a camera's, and so is data.
    if (slack and value > 0) or (np.abs(starts - value) <= slack).mean() < _LEAST_BORDER:
        return None
    walks = [np.where(_equals(walk, value, slack), value, walk) for walk in walks]
    if _between_objects(walks, value) > (_MOST_BETWEEN_IF_EXACT if exact else _MOST_BETWEEN):
        return None
    met = np.vstack([_after_run(walk, value) for walk in walks]) - value
    met = met[np.isfinite(met).all(axis=1)]
    if len(met) < _FEWEST or (met[:, 1:] == 0).mean() > _MOST_RETURNS:
        return None
    # Resampling blends a pixel or two. So does a clipped blur, but clipping leaves 0, not less.
    first, level = np.abs(met[:, 0]), np.abs(met[:, 3])
    settled = np.median(level) > _SETTLED * np.median(np.abs(met[:, 4] - met[:, 3]))
    if blended := bool(value < 0 and settled and (first < _BLEND * level).mean() > _LEAST_BLENDED):
        met = met[:, 2:]
    return Fill(float(value), slack, blended) if _is_cut_off(met, slack, exact) else None


def _is_cut_off(met: np.ndarray, slack: float, exact: bool) -> bool:
    """Tell whether the pixels (walks, n) after the fill are noisy data that start at once."""
    jumps, steps = np.abs(met[:, 0]) - slack, np.abs(np.diff(met))
    bends = np.abs(np.diff(met, 2))
    # Data must be noisier than the fill, or that is only the darkest class.
    noisy = (bends > 1e-9 * np.median(jumps)).mean() > 0.5 and (steps > slack / 2).mean() > 0.5
    # A clipped slope leaves the flat value no faster than it goes on.
    abrupt = np.median(jumps) > _ABRUPT * np.median(steps[:, :2])
    # An overexposed sky is abrupt where it meets a dark object, but fades elsewhere.
    rise = np.median(np.abs(met[:, 1]) - np.abs(met[:, 0]))
    return bool(noisy and abrupt and (exact or np.quantile(jumps, 0.25) > _NO_FADING * rise))


def _between_objects(walks: list[np.ndarray], value: float) -> float:
    """Return the share of `value` between each line's first and last other pixel."""
    data = [(walk != value) & np.isfinite(walk) for walk in walks[::2]]
    begun = partial(np.logical_or.accumulate, axis=1)
    spanned = sum((begun(one) & begun(one[:, ::-1])[:, ::-1]).sum() for one in data)
    return 1 - sum(one.sum() for one in data) / max(spanned, 1)


def _after_run(walk: np.ndarray, value: float) -> np.ndarray:
    """Return the pixels that follow each leading run of `value`."""
    ends = ((walk != value) & np.isfinite(walk)).argmax(axis=1)
    rows = np.flatnonzero((ends >= 2) & (ends + _MET <= walk.shape[1]))
    rows = rows[walk[rows, ends[rows] - 1] == value]
    return walk[rows[:, None], ends[rows, None] + np.arange(_MET)]


@dataclass(frozen=True)
class LeaveOutPadding(Step):
    """Take an image's padding out of its mask, unless the user has chosen the mask.

    `exact` looks only for one exact value in a gray image, and asks for less evidence of it. That
    suits a scan that a program has masked.
    """

    stage, halo = "foreground", 1
    survey = staticmethod(line_pieces)

    exact: bool = True

    def measure(self, image: Parts) -> Padding | object:
        example = image.example
        if example.mask_given or (example.n_channels > 1 and (self.exact or not example.color)):
            return SKIP
        lines = _gather_lines(image)
        fill = padding_fill(lines, 0, self.exact)
        if fill is None and not self.exact and example.data.dtype.kind in "iu":
            fill = padding_fill(lines, _SLACK, self.exact)
        # White or a color around a picture is more often paper or glass.
        if fill is None or (example.color and fill.value):
            return SKIP
        areas, n_pixels = join_areas(image.map(partial(_areas_of, fill), halo=None))
        return Padding(fill, n_pixels / math.prod(example.whole_shape), areas)

    def for_chunk(self, measured: Padding, index: Index) -> Padding:
        return measured._replace(areas=measured.areas[index])

    def apply(self, part: MaskedImage, measured: Padding) -> MaskedImage:
        fill, share, areas = measured
        where = select_areas(_filled(part, fill), areas)
        note = f"left out padding of value {fill.value:g} ({share:.0%} of the image)"
        return part.without(window_maximum(where, (3, 3, 3)) if fill.blended else where, note)
