"""Padding: a solid area of one exact value that reaches the border and meets noisy data abruptly.

The corners of a CT slice and the outside of a stripped skull are padding. A clipped background
and the ground of a noise-free drawing are not.
"""

from __future__ import annotations

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fcmseg.core.chunks import Index
from fcmseg.core.dataset import Parts
from fcmseg.core.images import MaskedImage
from fcmseg.core.steps import SKIP, Step
from fcmseg.preprocess.border_areas import Areas, join_areas, label_areas, select_areas

_LINES = 192  # along each axis
_MOST_BETWEEN = 0.6  # Above this, the area is the ground on which scattered objects lie.


class Fill(NamedTuple):
    """The padding's value, and whether resampling has blended it into the next pixels."""

    value: float
    blended: bool


class Padding(NamedTuple):
    """The fill, the share of the image that it takes, and which of its areas reach the border."""

    fill: Fill
    share: float
    areas: Any  # for each chunk's index, or for one chunk


class LeaveOutPadding(Step):
    """Take the padding of a gray image out of its mask, unless the user has chosen the mask."""

    stage, halo = "foreground", 1

    def measure(self, image: Parts) -> Padding | object:
        if image.example.mask_given or image.example.n_channels != 1:
            return SKIP
        if (fill := padding_fill(*_gather_lines(image))) is None:
            return SKIP
        areas, n_pixels = join_areas(image.map(partial(_areas_of, fill.value), halo=None))
        return Padding(fill, n_pixels / math.prod(image.example.whole_shape), areas)

    def for_chunk(self, measured: Padding, index: Index) -> Padding:
        return measured._replace(areas=measured.areas[index])

    def apply(self, part: MaskedImage, measured: Padding) -> MaskedImage:
        from scipy import ndimage

        fill, share, areas = measured
        where = select_areas(filled_with(part, fill.value), areas)
        note = f"left out padding of value {fill.value:g} ({share:.0%} of the image)"
        return part.without(ndimage.maximum_filter(where, 3) if fill.blended else where, note)


def _areas_of(value: float, part: MaskedImage) -> Areas:
    return label_areas(filled_with(part, value), part.chunk)


def filled_with(image: MaskedImage, value: float) -> np.ndarray:
    """Return the pixels of this value. What is already outside continues their areas."""
    equal = np.ascontiguousarray(_equals(image.data[..., 0], value))
    return equal if image.mask is None else equal | ~image.mask


def _equals(values: np.ndarray, value: float) -> np.ndarray:
    """Interpolating a constant in double precision changes its last bits."""
    if values.dtype != np.float64 or not value:
        return values == value
    slack = 4 * abs(np.spacing(value))
    return (values >= value - slack) & (values <= value + slack)


def _gather_lines(image: Parts) -> list[np.ndarray]:
    """Return a spread of whole lines (n, length) along each axis, with NaN outside the mask."""
    shape = image.example.whole_shape
    starts = {axis: _line_starts(shape, axis) for axis in range(3) if shape[axis] > 1}
    lines = {axis: np.empty((at.shape[1], shape[axis])) for axis, at in starts.items()}
    for pieces in image.map(partial(_line_pieces, starts)):
        for axis, where, values in pieces:
            lines[axis][where] = values
    return list(lines.values())


def _line_starts(shape: tuple[int, ...], axis: int) -> np.ndarray:
    """Return the indices (2, n) on the other two axes of the lines that run along `axis`."""
    face = np.delete(shape, axis)
    count = min(_LINES * (4 if face.min() > 1 else 1), face.prod())
    chosen = np.sort(np.random.default_rng(0).choice(face.prod(), count, False))
    return np.array(np.unravel_index(chosen, face))


def _line_pieces(starts: dict[int, np.ndarray], part: MaskedImage) -> list[tuple[int, Any, Any]]:
    """Return, for each axis, where the lines cross this part, and their values there."""
    core, pieces = part.data[part.core][..., 0], []
    first = np.add(part.origin, [side.start or 0 for side in part.core])
    for axis, at in starts.items():
        at = at - np.delete(first, axis)[:, None]
        crossing = ((at >= 0) & (at < np.delete(core.shape, axis)[:, None])).all(axis=0)
        index = tuple(at[:, crossing])
        values = np.moveaxis(core, axis, -1)[index].astype(np.float64)
        if part.mask is not None:
            values[~np.moveaxis(part.mask[part.core], axis, -1)[index]] = np.nan
        pieces.append((axis, np.s_[crossing, first[axis] : first[axis] + core.shape[axis]], values))
    return pieces


def padding_fill(*lines: np.ndarray) -> Fill | None:
    """Walk inwards along lines (n, length) from both ends, and look at what the flat run meets."""
    walks = [walk for along in lines if along.shape[1] > 8 for walk in (along, along[:, ::-1])]
    if not walks:
        return None
    starts = np.hstack(
        [walk[np.arange(len(walk)), np.isfinite(walk).argmax(axis=1)] for walk in walks]
    )
    values, counts = np.unique(starts[np.isfinite(starts)], return_counts=True)
    if not len(values) or counts.max() < 0.15 * len(starts):
        return None
    value = values[counts.argmax()]
    walks = [np.where(_equals(walk, value), value, walk) for walk in walks]
    if _between_objects(walks, value) > _MOST_BETWEEN:
        return None
    met = np.vstack([_after_run(walk, value) for walk in walks]) - value
    met = met[np.isfinite(met).all(axis=1)]
    if len(met) < 8 or (met[:, 1:] == 0).mean() > 0.25:  # clipped noise keeps falling back
        return None
    # Resampling blends a pixel or two. So does a clipped blur, but clipping leaves 0, not less.
    first, level = np.abs(met[:, 0]), np.abs(met[:, 3])
    settled = np.median(level) > 8 * np.median(np.abs(met[:, 4] - met[:, 3]))
    if blended := bool(value < 0 and settled and (first < 0.7 * level).mean() > 0.2):
        met = met[:, 2:]
    jump = np.median(np.abs(met[:, 0]))
    bends = np.abs(np.diff(met, 2))
    noisy = (bends > 1e-9 * jump).mean() > 0.5 and (np.diff(met) != 0).mean() > 0.5
    # A clipped slope leaves the flat value no faster than it goes on.
    onward = np.median(np.abs(np.diff(met[:, :3])))
    return Fill(float(value), blended) if noisy and jump > 1.6 * onward else None


def _between_objects(walks: list[np.ndarray], value: float) -> float:
    """Return the share of `value` between each line's first and last other pixel."""
    data = [(walk != value) & np.isfinite(walk) for walk in walks[::2]]
    begun = partial(np.logical_or.accumulate, axis=1)
    spanned = sum((begun(one) & begun(one[:, ::-1])[:, ::-1]).sum() for one in data)
    return 1 - sum(one.sum() for one in data) / max(spanned, 1)


def _after_run(walk: np.ndarray, value: float) -> np.ndarray:
    """Return the six pixels that follow each leading run of `value`."""
    ends = ((walk != value) & np.isfinite(walk)).argmax(axis=1)
    rows = np.flatnonzero((ends >= 2) & (ends + 6 <= walk.shape[1]))
    rows = rows[walk[rows, ends[rows] - 1] == value]
    return walk[rows[:, None], ends[rows, None] + np.arange(6)]
