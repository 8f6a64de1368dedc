"""A bank of filters at several scales: values, edges, ridges, texture and local contrast.

Each response is computed and kept at the coarsest level of a pyramid that can hold it. A linear
projection of all responses therefore costs little more than one of the finest few.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from fcmseg.core.images import Indices
from fcmseg.features.pyramid import Pyramid, derivatives
from fcmseg.kernels.pyramid import orientation

N_LEVELS = 6  # smoothing with a sigma of about 1, 2, 5, 9, 18 and 37 pixels
_DETAIL_LEVELS = 4  # those with edges, ridges and texture
_ORIENTED_LEVELS = 2
_CONTRAST_LEVELS = (2, 3, 4)

# These factors make each kind of response about as large as the step of value that causes it. They
# were chosen on half of the images of scripts/markers_accuracy.py. Stored models depend on every
# number in this file.
_DERIVATIVE_GAIN, _TEXTURE_GAIN, _RANGE_GAIN, _DEVIATION_GAIN = 2.5, 4.0, 1.6, 0.53
# Local contrast fades out where the range is below these: a share of the image's contrast, and a
# multiple of the noise. Else the noise of an empty area would look like objects.
_LEAST_RANGE, _NOISE_RANGE = 0.25, 12.0
_BLOCK = 2**14  # pixels that are projected at a time, so that they stay in the cache


class Kind(IntEnum):
    """How a response changes when the image is multiplied by a gain and shifted by an offset."""

    VALUE = 0  # by both
    AMPLITUDE = 1  # by the gain
    RELATIVE = 2  # by neither


Response = tuple[Kind, int, np.ndarray]  # with its level in the pyramid, and its planes


@dataclass(frozen=True, eq=False)
class FilterBank:
    """The responses of one image. Values come first, channel by channel for each scale."""

    pyramid: Pyramid
    responses: tuple[Response, ...]

    @staticmethod
    def of(planes: np.ndarray, spacing: Sequence[float], sample: Indices) -> FilterBank:
        """Filter (channels, Z, Y, X) planes with a contrast of about 1.

        All channels are smoothed. The other filters see the first, which should be the brightness.
        Its noise is measured at the pixels of `sample`.
        """
        pyramid = Pyramid(planes.shape[1:], spacing, N_LEVELS + 1)
        sharp = [planes]
        for level in range(N_LEVELS - 1):
            sharp.append(pyramid.reduce(sharp[-1], level, level + 1))
        smooth = [pyramid.blur(image, level) for level, image in enumerate(sharp)]
        responses = [(Kind.VALUE, 0, planes)]
        responses += [(Kind.VALUE, level, image) for level, image in enumerate(smooth)]
        for level in range(_DETAIL_LEVELS):
            responses += _details(pyramid, sharp[level][:1], smooth[level][:1], level)
        for level in range(_ORIENTED_LEVELS):
            responses.append(_orientation(pyramid, sharp[level][0], level))
        noise = np.median(np.abs(planes[0][sample] - smooth[0][0][sample]))
        least = float(np.hypot(_LEAST_RANGE, _NOISE_RANGE * noise))
        pixels = (planes[:1] + smooth[0][:1]) / 2  # less noisy, and nearly as sharp
        responses += _local_contrast(pyramid, pixels, sharp[1][:1], smooth, least)
        return FilterBank(pyramid, tuple(responses))

    @property
    def planes(self) -> np.ndarray:
        """What was filtered."""
        return self.responses[0][2]

    @property
    def kinds(self) -> np.ndarray:
        return np.concatenate([[kind] * len(planes) for kind, _, planes in self.responses])

    def at(self, pixels: Indices) -> np.ndarray:
        """Return the responses at some pixels, as (n, features)."""
        at = np.array(pixels, np.float64)
        return np.concatenate([self.pyramid.values_at(p, k, at) for _, k, p in self.responses]).T

    def project(self, matrix: np.ndarray) -> np.ndarray:
        """Return `matrix` (k, features) times the responses of every pixel, as (k, Z, Y, X)."""
        levels = np.concatenate([[level] * len(planes) for _, level, planes in self.responses])
        out = np.zeros((len(matrix), *self.pyramid.shapes[levels.max() + 1]), np.float32)
        for level in range(levels.max(), -1, -1):
            out = self.pyramid.expand(out, level + 1, level)
            flat, weights = out.reshape(len(out), -1), matrix[:, levels == level].astype(np.float32)
            own = [p.reshape(len(p), -1) for _, at, p in self.responses if at == level]
            for start in range(0, flat.shape[1], _BLOCK):
                block = np.s_[:, start : start + _BLOCK]
                flat[block] += weights @ np.concatenate([planes[block] for planes in own])
        return out


def count_responses(n_channels: int) -> int:
    shared = 8 * _DETAIL_LEVELS + 2 * _ORIENTED_LEVELS + 2 * len(_CONTRAST_LEVELS)
    return (N_LEVELS + 1) * n_channels + shared


def _details(
    pyramid: Pyramid, sharp: np.ndarray, smooth: np.ndarray, level: int
) -> Iterator[Response]:
    """Yield the edges, valleys and ridges of one scale, and how rough the surroundings are."""
    shapes = derivatives(smooth[0], pyramid.units[level])
    shapes *= np.array([1, 1, -1], np.float32)[:, None, None, None] * _DERIVATIVE_GAIN
    np.maximum(shapes, 0, out=shapes)
    yield Kind.AMPLITUDE, level, shapes
    yield Kind.AMPLITUDE, level + 3, pyramid.reduce(shapes, level, level + 3)
    roughness = pyramid.reduce(np.abs(sharp - smooth), level, level + 1) * _TEXTURE_GAIN
    yield Kind.AMPLITUDE, level + 1, pyramid.blur(roughness, level + 1)
    yield Kind.AMPLITUDE, level + 3, pyramid.reduce(roughness, level + 1, level + 3)


def _orientation(pyramid: Pyramid, plane: np.ndarray, level: int) -> Response:
    """Measure how much more a slice varies down than across, and likewise for the diagonals."""
    differences = np.empty((2, *plane.shape), np.float32)
    orientation(np.pad(plane, [(0, 0), (1, 1), (1, 1)], mode="edge"), differences)
    local = pyramid.reduce(differences, level, level + 2)
    return Kind.AMPLITUDE, level + 2, pyramid.blur(local, level + 2)


def _local_contrast(
    pyramid: Pyramid, pixels: np.ndarray, halved: np.ndarray, smooth: list[np.ndarray], least: float
) -> Iterator[Response]:
    """Compare each pixel with the range (Bernsen 1986) and the spread (Niblack 1986) nearby.

    These find the outline of a faint object and of a bright one at the same value.
    """
    extremes, squares = np.concatenate([halved, -halved]), halved**2
    for level in _CONTRAST_LEVELS:
        extremes = pyramid.reduce(extremes, level - 1, level, maximum=True)
        squares = pyramid.reduce(squares, level - 1, level)
        high, minus_low = pyramid.blur(pyramid.blur(extremes, level, maximum=True), level)
        mean = smooth[level][0]
        deviation = np.sqrt(np.maximum(pyramid.blur(squares, level)[0] - mean**2, 0))
        middles = np.stack([(high - minus_low) / 2, mean])
        span = high + minus_low
        gains = np.stack(
            [
                _RANGE_GAIN * span / (span**2 + least**2),
                _DEVIATION_GAIN * deviation / (deviation**2 + (least / 4) ** 2),
            ]
        )
        contrast = pyramid.expand(-middles, level)
        contrast += pixels
        contrast *= pyramid.expand(gains, level)
        yield Kind.RELATIVE, 0, contrast
