"""Padding: a solid area of one exact value that reaches the border and meets noisy data abruptly.

The corners of a CT slice and the outside of a stripped skull are padding. A clipped background
and the ground of a noise-free drawing are not.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from fcmseg.core.images import Scene

_LINES = 192  # along each axis
_MOST_BETWEEN = 0.6  # Above this, the area is the ground on which scattered objects lie.


class Fill(NamedTuple):
    """The padding's value, and whether resampling has blended it into the next pixels."""

    value: float
    blended: bool

    def with_rim(self, area: np.ndarray) -> np.ndarray:
        from scipy import ndimage

        return ndimage.maximum_filter(area, 3) if self.blended else area


def find_padding(scene: Scene) -> tuple[np.ndarray, float] | None:
    """Where a gray scene is padding, and the value there."""
    if scene.data.shape[-1] != 1:
        return None
    if (fill := padding_fill(*border_lines(scene))) is None:
        return None
    return fill.with_rim(reaching_border(filled_with(scene, fill.value))), fill.value


def filled_with(scene: Scene, value: float) -> np.ndarray:
    """The pixels of this value. What is already outside continues their areas."""
    equal = np.ascontiguousarray(_equals(scene.data[..., 0], value))
    return equal if scene.inside is None else equal | ~scene.inside


def _equals(values: np.ndarray, value: float) -> np.ndarray:
    """Interpolating a constant in double precision changes its last bits."""
    if values.dtype != np.float64 or not value:
        return values == value
    slack = 4 * abs(np.spacing(value))
    return (values >= value - slack) & (values <= value + slack)


def reaching_border(area: np.ndarray) -> np.ndarray:
    """The connected parts of a 3-D area that touch the border."""
    from scipy import ndimage

    area = np.ascontiguousarray(area)
    parts, count = ndimage.label(area)
    at_border = np.zeros(count + 1, bool)
    for axis in np.flatnonzero(np.array(parts.shape) > 1):
        at_border[parts.take([0, -1], axis)] = True
    at_border[0] = False
    return area if at_border[1:].all() else at_border[parts]


def border_lines(scene: Scene) -> list[np.ndarray]:
    """For each axis, a spread of whole lines through the image, with NaN outside the mask."""
    lines = []
    for axis in np.flatnonzero(np.array(scene.shape) > 1):
        at = line_indices(scene.shape, int(axis))
        lines.append(lines_at(scene, int(axis), at))
    return lines


def lines_at(scene: Scene, axis: int, at: tuple[np.ndarray, ...]) -> np.ndarray:
    values = np.moveaxis(scene.data[..., 0], axis, -1)[at].astype(np.float64)
    if scene.inside is not None:
        values[~np.moveaxis(scene.inside, axis, -1)[at]] = np.nan
    return values


def line_indices(shape: tuple[int, ...], axis: int) -> tuple[np.ndarray, ...]:
    """The indices on the other two axes of the lines that run along `axis`."""
    face = np.delete(shape, axis)
    count = min(_LINES * (4 if face.min() > 1 else 1), face.prod())
    return np.unravel_index(
        np.sort(np.random.default_rng(0).choice(face.prod(), count, False)), face
    )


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
    """The share of `value` between each line's first and last other pixel."""
    data = [(walk != value) & np.isfinite(walk) for walk in walks[::2]]
    begun = partial(np.logical_or.accumulate, axis=1)
    spanned = sum((begun(one) & begun(one[:, ::-1])[:, ::-1]).sum() for one in data)
    return 1 - sum(one.sum() for one in data) / max(spanned, 1)


def _after_run(walk: np.ndarray, value: float) -> np.ndarray:
    """The six pixels that follow each leading run of `value`."""
    ends = ((walk != value) & np.isfinite(walk)).argmax(axis=1)
    rows = np.flatnonzero((ends >= 2) & (ends + 6 <= walk.shape[1]))
    rows = rows[walk[rows, ends[rows] - 1] == value]
    return walk[rows[:, None], ends[rows, None] + np.arange(6)]
