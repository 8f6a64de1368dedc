"""Padding: a solid area of one exact value that reaches the border and meets noisy data abruptly.

The corners of a CT slice and the outside of a stripped skull are padding. A clipped background
and the ground of a noise-free drawing are not.
"""

from __future__ import annotations

import numpy as np

from fcmseg.scene import Scene

_LINES = 192  # along each axis


def find_padding(scene: Scene) -> tuple[np.ndarray, float] | None:
    """Where a gray scene is padding, and the value there."""
    if scene.data.shape[-1] != 1:
        return None
    value = padding_value(*border_lines(scene))
    if value is None:
        return None
    equal = scene.data[..., 0] == value
    if scene.inside is not None:  # what is already outside continues the border
        equal |= ~scene.inside
    return reaching_border(equal), float(value)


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
        values = np.moveaxis(scene.data[..., 0], axis, -1)[at].astype(np.float64)
        if scene.inside is not None:
            values[~np.moveaxis(scene.inside, axis, -1)[at]] = np.nan
        lines.append(values)
    return lines


def line_indices(shape: tuple[int, ...], axis: int) -> tuple[np.ndarray, ...]:
    """The indices on the other two axes of the lines that run along `axis`."""
    face = np.delete(shape, axis)
    count = min(_LINES * (4 if face.min() > 1 else 1), face.prod())
    return np.unravel_index(
        np.sort(np.random.default_rng(0).choice(face.prod(), count, False)), face
    )


def padding_value(*lines: np.ndarray) -> float | None:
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
    met = np.vstack([_after_run(walk, value) for walk in walks]) - value
    met = met[np.isfinite(met).all(axis=1)]
    if len(met) < 8 or (met[:, 1:] == 0).mean() > 0.25:  # clipped noise keeps falling back
        return None
    jump = np.median(np.abs(met[:, 0]))
    bends = np.abs(np.diff(met, 2))
    noisy = (bends > 1e-9 * jump).mean() > 0.5 and (np.diff(met) != 0).mean() > 0.5
    # A clipped slope leaves the flat value no faster than it goes on.
    onward = np.median(np.abs(np.diff(met[:, :3])))
    return value if noisy and jump > 1.6 * onward else None


def _after_run(walk: np.ndarray, value: float) -> np.ndarray:
    """The six pixels that follow each leading run of `value`."""
    ends = ((walk != value) & np.isfinite(walk)).argmax(axis=1)
    rows = np.flatnonzero((ends >= 2) & (ends + 6 <= walk.shape[1]))
    rows = rows[walk[rows, ends[rows] - 1] == value]
    return walk[rows[:, None], ends[rows, None] + np.arange(6)]
