"""Makes images that were taken with different exposures look alike to a set of prototypes.

Values are taken to a logarithm, on which a change of exposure is a shift. What remains is a shift
for each channel and one change of contrast. They are found by matching the classes of the image to
those of the marked image, so the answer does not depend on how much there is of each class.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fcmseg.core.images import Indices, MaskedImage, to_planes
from fcmseg.lab.multiscale import Kind
from fcmseg.lab.prototypes import Prototypes

SAMPLE_SIZE = 3000  # the pixels from which an image's exposure is found

# These were chosen on half of the images of scripts/markers_accuracy.py, and on crops of them.
_KNEE = 0.1  # of the highlights. Below it the logarithm is nearly linear, or noise would blow up.
_HIGHLIGHTS = 0.999
_MOST_GAIN = 2.0  # More would turn the noise of an empty image into objects.
_RARE = 0.01  # A class with less than this share of an image says little about its exposure.
_ABSENT = 0.15  # of the marked contrast; an image with less holds one class
_NOISE_SPAN = 2.2  # the range of smoothed white noise, over the spread of what was smoothed away
_ROUNDS, _SETTLED = 5, 0.003  # The rounds end when under this share of pixels change class.


def log_planes(image: MaskedImage, at: Indices, n_channels: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the log of each channel over its highlights, and the log of those highlights.

    These are measured at the pixels `at`. A gray image is repeated to give `n_channels`.
    """
    sample = np.sort(image.data[at].T.astype(np.float64, order="C"))
    black, extent = np.minimum(sample[:, 0], 0), np.ptp(sample, axis=1)
    # Under a huge offset, float32 would round the contrast away.
    black = np.where(extent > 0, np.maximum(black, sample[:, 0] - 1000 * extent), black)
    span = sample[:, int(_HIGHLIGHTS * sample.shape[1])] - black
    span = np.where(span > 0, span, max(image.max_value, 0) - black)  # few bright pixels, or none
    span = np.where(span > 0, span, 1.0)
    planes = to_planes(image.data, black - _KNEE * span, span)
    np.log(np.maximum(planes, _KNEE, out=planes), out=planes)
    return np.broadcast_to(planes, (n_channels, *image.shape)), np.resize(np.log(span), n_channels)


class Levels(NamedTuple):
    """Each class's mean in each channel, and its variance in the first."""

    means: np.ndarray
    variances: np.ndarray

    @staticmethod
    def of(values: np.ndarray, classes: np.ndarray, n_classes: int) -> Levels:
        counts = np.maximum(np.bincount(classes, minlength=n_classes), 1)
        means = np.array([np.bincount(classes, own, n_classes) / counts for own in values.T]).T
        squares = np.square(values[:, 0] - means[:, 0].take(classes))
        return Levels(means, np.bincount(classes, squares, n_classes) / counts)

    def pooled(self, weights: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the mean and the first channel's variance of a mixture of these classes."""
        mean = weights @ self.means
        return mean, float(weights @ (np.square(self.means[:, 0] - mean[0]) + self.variances))


class Exposure(NamedTuple):
    """The image's values times `gain`, plus `shift`, are comparable with the marked image's."""

    gain: float
    shift: np.ndarray

    def of_features(self, kinds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the factor and the term for each response of a `FilterBank`."""
        terms = np.zeros(len(kinds))
        terms[kinds == Kind.VALUE] = np.resize(self.shift, np.sum(kinds == Kind.VALUE))
        return np.where(kinds == Kind.RELATIVE, 1.0, self.gain), terms

    def apply(self, responses: np.ndarray, kinds: np.ndarray) -> np.ndarray:
        factors, terms = self.of_features(kinds)
        return responses * factors + terms


def smoothed_values(responses: np.ndarray, n_channels: int) -> np.ndarray:
    """Pick the lightly smoothed channels out of rows of a `FilterBank`."""
    return responses[:, n_channels : 2 * n_channels]


def match_exposure(
    responses: np.ndarray,
    kinds: np.ndarray,
    prototypes: Prototypes,
    reference: Levels,
    unchanged: np.ndarray,
) -> Exposure:
    """Find the exposure under which sampled `responses` lie closest to the prototypes.

    Classifying and matching the classes' levels alternate, from two starts. `unchanged` is the
    shift that is right if the image was taken as the marked one was.
    """
    values, fits = smoothed_values(responses, len(unchanged)), []
    if _is_flat(responses, reference):  # It is all of one class: the nearest, as it was taken.
        mean = values.mean(axis=0)
        nearest = np.square(reference.means - mean - unchanged).sum(axis=1).argmin()
        return Exposure(1.0, reference.means[nearest] - mean)
    # The projection is linear, so each kind of response is projected once, before the rounds.
    fixed = (prototypes.projection * (kinds == Kind.RELATIVE)).astype(np.float32) @ responses.T
    scaled = (prototypes.projection * (kinds != Kind.RELATIVE)).astype(np.float32) @ responses.T
    for shift in (unchanged, reference.means.mean(axis=0) - values.mean(axis=0)):
        exposure, before = Exposure(1.0, shift), np.full(len(values), -1)
        for _ in range(_ROUNDS):
            terms = prototypes.projection @ exposure.of_features(kinds)[1]
            classes, cost = prototypes.nearest(exposure.gain * scaled + fixed + terms[:, None])
            if np.mean(classes != before) < _SETTLED:
                break
            exposure, before = _matched(values, classes, reference), classes
        fits.append((cost, exposure))
    return min(fits, key=lambda fit: fit[0])[1]


def _matched(values: np.ndarray, classes: np.ndarray, reference: Levels) -> Exposure:
    """Match the mean and the spread of the classes that are present, each with equal weight."""
    shares = np.bincount(classes, minlength=len(reference.means)) / len(classes)
    weights = shares / (shares + _RARE)
    weights /= weights.sum()
    wanted, wanted_variance = reference.pooled(weights)
    found, variance = Levels.of(values, classes, len(weights)).pooled(weights)
    gain = min(max((wanted_variance / (variance + 1e-12)) ** 0.5, 1 / _MOST_GAIN), _MOST_GAIN)
    return Exposure(gain, wanted - gain * found)


def _is_flat(responses: np.ndarray, reference: Levels) -> bool:
    """Tell whether an image lacks the difference of values that the marked classes have."""
    n_channels = reference.means.shape[1]
    values, contrast = smoothed_values(responses, n_channels), np.ptp(reference.means, axis=0)
    rank = int(_HIGHLIGHTS * len(values))
    low, high = np.sort(values.T)[:, [-1 - rank, rank]].T
    noise = _NOISE_SPAN * np.std(responses[:, :n_channels] - values, axis=0)
    by_value = np.square(contrast).sum() > 4 * reference.variances.max()  # and not by texture
    span = np.linalg.norm(np.maximum(high - low - noise, 0))
    return bool(by_value and span < _ABSENT * np.linalg.norm(contrast))
