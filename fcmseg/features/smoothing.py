"""Averages each pixel with the neighbors that differ from it by no more than noise."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from fcmseg.features.noise import Noise
from fcmseg.threads import in_parallel

HALO = 14  # 2 pixels each for the guide, the first pass, up to 4 later passes, and the vote

_ANY = 1e11  # a reach that takes in all data, but no excluded pixel
K = dict(gs=0.8, h=6.2, gate=12.0, s=1.5, h2=4.4, self=0.6, vote=350)


def smooth(
    planes: np.ndarray, spacing: tuple[float, ...], noise: Noise, strength: float
) -> np.ndarray:
    """Denoise planes (features, Z, Y, X), which may be overwritten.

    Similarity is judged on a lightly blurred guide, whose noise is lower than the image's.
    Every reach is a multiple of the noise, so a clean image stays as it is.
    """
    sigma = strength * noise.sigma
    if sigma < 1e-4 * noise.span or sigma < 1e-12:
        return planes
    steps = _steps(planes.shape[1:], spacing)
    guide, spare, guide_noise = _guide(planes, steps)
    offsets, closeness = _window(steps)
    _average(
        planes, guide, offsets, closeness, K["gate"] * sigma, K["h"] * guide_noise * sigma, spare
    )
    smoothed, spare = spare, guide
    # Where noise still matters beside the span, average further. Elsewhere that only costs detail.
    left = sigma * _noise_left(closeness)
    for done in range(int(np.clip(100 * left / max(noise.span, sigma) - 1, 0, 4))):
        _average(smoothed, smoothed, offsets, closeness, _ANY, K["h2"] * left * 0.85**done, spare)
        smoothed, spare = spare, smoothed
    return smoothed


def vote(planes: np.ndarray, spacing: tuple[float, ...], sigma: float, centers: np.ndarray) -> None:
    """Where noise leaves a pixel's class in doubt, let its neighbors' classes decide. In place.

    An outvoted pixel is moved just across the class boundary, so its memberships stay soft.
    """
    from fcmseg.kernels.smoothing import follow_neighbors, nearest_and_contested

    p, *shape = planes.shape
    offsets, closeness = _window(_steps(planes.shape[1:], spacing))
    penalty = K["vote"] * (sigma * _noise_left(closeness)) ** 2 / p
    v = np.array(centers, np.float32, order="C")
    labels, contested = np.empty((2, *shape), np.uint8)
    flat = planes.reshape(p, -1), v, penalty, labels.ravel(), contested.ravel()
    in_parallel(partial(nearest_and_contested, *flat), labels.size, 2**15)
    inputs = planes, v, labels, contested, offsets, closeness.astype(np.float32), penalty
    _over_rows(partial(follow_neighbors, *inputs), planes)


def blur(planes: np.ndarray, spacing: tuple[float, ...]) -> np.ndarray:
    """A light linear blur that ignores excluded pixels."""
    return _guide(planes, _steps(planes.shape[1:], spacing))[0]


def _steps(shape: tuple[int, ...], spacing: tuple[float, ...]) -> np.ndarray:
    """The spacing in units of the finest; very large along an axis of one pixel."""
    steps = np.where(np.array(shape) > 1, spacing, 1e3 * max(spacing))
    return steps / steps.min()


def _guide(planes: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The blurred planes, a spare array of their shape, and the share of noise that is left."""
    buffers = [np.empty_like(planes), np.empty_like(planes)]
    guide, noise_left = planes, 1.0
    for axis in np.flatnonzero((steps < 3) | (steps == steps.min())):
        bell = np.exp(-0.5 * (np.array([-1, 0, 1]) * steps[axis] / K["gs"]) ** 2)
        bell /= bell.sum()
        # Blurring and adding back the blurred residual keeps the contrast of thin sheets.
        taps = (2 * np.pad(bell, 1) - np.convolve(bell, bell))[[2, 0, 1, 3, 4]]
        offsets = np.zeros((5, 3), np.int64)
        offsets[:, axis] = 0, -2, -1, 1, 2
        _average(guide, guide, offsets, taps, _ANY, _ANY, buffers[0])
        guide, noise_left = buffers[0], noise_left * float(np.linalg.norm(taps))
        buffers.reverse()
    return guide, buffers[0], noise_left


def _window(steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The offsets within 2.5 of the finest steps, nearest first, and their weights."""
    offsets = np.mgrid[-2:3, -2:3, -2:3].reshape(3, -1).T
    squared = ((offsets * steps) ** 2).sum(axis=1)
    order = np.argsort(squared, kind="stable")[: (squared <= 6.25).sum()]
    closeness = np.exp(-0.5 * squared[order] / K["s"] ** 2)
    closeness[0] = K["self"]  # a pixel always resembles itself, which would overrate its own noise
    return offsets[order], closeness


def _noise_left(closeness: np.ndarray) -> float:
    """The share of the noise after a pass. Similarity weights leave more than a plain mean."""
    return 1.3 * float(np.linalg.norm(closeness) / closeness.sum())


def _over_rows(task: Callable[[int, int], None], planes: np.ndarray) -> None:
    _, depth, height, width = planes.shape
    in_parallel(task, depth * height, 1 + 2**14 // width)


def _average(
    x: np.ndarray,
    guide: np.ndarray,
    offsets: np.ndarray,
    closeness: np.ndarray,
    x_reach: float,
    guide_reach: float,
    out: np.ndarray,
) -> None:
    from fcmseg.kernels.smoothing import average_similar

    inputs = (
        x,
        guide,
        offsets,
        closeness.astype(np.float32),
        float(x_reach),
        float(guide_reach),
        out,
    )
    _over_rows(partial(average_similar, *inputs), x)
