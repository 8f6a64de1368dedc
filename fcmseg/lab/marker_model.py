"""What the `markers` method learns from marked images, and how that gives memberships."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples
from fcmseg.core.images import Indices, MaskedImage, values_at
from fcmseg.errors import InputError
from fcmseg.features.pyramid import Pyramid, fill_outside
from fcmseg.lab.exposure import (
    SAMPLE_SIZE,
    Exposure,
    Levels,
    log_planes,
    match_exposure,
    smoothed_values,
)
from fcmseg.lab.multiscale import FilterBank, count_responses
from fcmseg.lab.prototypes import Prototypes, learn_prototypes

# These were chosen on half of the images of scripts/markers_accuracy.py.
_CONTRAST = 2.4  # standard deviations of the marked values; the features' unit
_COLOR_GAIN = 2.3  # how much more a difference of color counts than one of brightness
_EDGE_LEVEL = 3  # Outlines are moved to the local edge within about 10 pixels.
_EDGE_NOISE = 0.02  # the least spread that a class is assumed to have there
# Blur makes the edge between a dark and a bright class look like a ribbon of a class in between.
# So a class with a small share of a window keeps the values that it has elsewhere.
_THIN = 0.05
# Speckle is smoothed away. A pixel weighs this much beside its neighborhood, divided by its doubt,
# so that a clear dot stays.
_OWN_SAY = 0.02

_MOST_AXES = 8  # More channels are reduced to their principal components.
_MOST_MARKS = 2000  # pixels of one class in one image


@dataclass(frozen=True, eq=False)
class MarkerModel:
    """Prototypes in filter responses, with the exposure of the image on which they were marked.

    Attributes
    ----------
    axes : ndarray, (planes, channels)
        From the log of the channels to brightness and color planes with a contrast of about 1.
    highlights : ndarray, (channels,)
        The log of the first marked image's highlights.
    means, variances : ndarray
        The `Levels` of that image's classes.
    projection, centers, classes : ndarray
        The `Prototypes`.
    agreement : ndarray, (classes,)
        The share of each class's marks that lie nearest to one of its own prototypes.
    """

    axes: np.ndarray
    highlights: np.ndarray
    means: np.ndarray
    variances: np.ndarray
    projection: np.ndarray
    centers: np.ndarray
    classes: np.ndarray
    agreement: np.ndarray

    @property
    def prototypes(self) -> Prototypes:
        return Prototypes(self.projection, self.centers, self.classes.astype(np.intp))

    def to_dict(self) -> dict[str, Any]:
        return {name: array.tolist() for name, array in vars(self).items()}

    @classmethod
    def from_dict(cls, stored: Any) -> MarkerModel:
        """Check what `to_dict` returned. Kernels do not check bounds, so this must."""
        try:
            model = cls(*(np.array(stored[field.name], np.float64) for field in fields(cls)))
            (n_planes, n_channels), (count, width) = model.axes.shape, model.centers.shape
            n_classes = len(model.means)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"learned is not what method 'markers' stores ({error})") from error
        shapes = {
            "highlights": (n_channels,),
            "means": (n_classes, n_planes),
            "variances": (n_classes,),
            "projection": (width, count_responses(n_planes)),
            "classes": (count,),
            "agreement": (n_classes,),
        }
        for name, array in vars(model).items():
            if array.shape != shapes.get(name, array.shape) or not np.isfinite(array).all():
                raise InputError(f"learned[{name!r}] has the wrong shape or is not finite")
        if model.variances.min(initial=0) < 0:
            raise InputError("learned['variances'] must not be negative")
        if not np.array_equal(np.unique(model.classes), np.arange(n_classes)):
            raise InputError("learned['classes'] must give every class a prototype")
        return model

    def exposure_of(self, responses: np.ndarray, kinds: np.ndarray, own: np.ndarray) -> Exposure:
        """Match an image to the marked one. `own` is the log of its highlights."""
        levels, unchanged = Levels(self.means, self.variances), self.axes @ (own - self.highlights)
        return match_exposure(responses, kinds, self.prototypes, levels, unchanged)

    def similarities(self, image: MaskedImage) -> np.ndarray:
        """Return (classes, Z, Y, X) values that are proportional to memberships at m = 2."""
        bank, sample, highlights = _filter(image, self.axes)
        kinds, pixels = bank.kinds, bank.planes
        factors, terms = self.exposure_of(sample, kinds, highlights).of_features(kinds)
        projected, pyramid = bank.project(self.projection * factors), bank.pyramid
        del bank
        samples = Samples(projected.reshape(len(projected), -1))
        to_prototypes = Rule().assign(samples, self.centers - self.projection @ terms)[1]
        del projected, samples
        nearest = np.zeros((len(self.means), *image.shape), np.float32)
        for number, row in zip(self.prototypes.classes, to_prototypes, strict=True):
            np.maximum(nearest[number], row.reshape(image.shape), out=nearest[number])
        del to_prototypes, row
        return _follow_edges(nearest, pixels, pyramid)


class MarkedSample(NamedTuple):
    """The filter responses of one image's marked pixels, and of some others."""

    marked: np.ndarray
    classes: np.ndarray
    unmarked: np.ndarray
    kinds: np.ndarray
    highlights: np.ndarray


def choose_axes(image: MaskedImage, at: Indices, classes: np.ndarray, n: int) -> np.ndarray:
    """Return the brightness and color axes for `n` channels, scaled by the marks' contrast."""
    sample = image.sample(SAMPLE_SIZE)
    logs = log_planes(image, sample, n)[0]
    marked, weights = values_at(logs, at), 1 / np.bincount(classes)[classes]
    spread = np.sqrt(np.mean([np.cov(row, aweights=weights, ddof=0) for row in marked]))
    others = values_at(logs, sample).astype(np.float64)
    if len(np.unique(classes)) == 1 or spread < 1e-6:
        spread = np.sqrt(others.var(axis=1).mean()) or 1.0
    if n <= _MOST_AXES:  # a cosine basis: for RGB, red against blue and green against both
        colors = np.cos(np.outer(np.arange(1, n), np.arange(n) + 0.5) * np.pi / n) * np.sqrt(2 / n)
    else:
        colors = np.linalg.eigh(np.cov(others - others.mean(axis=0)))[1].T[:-_MOST_AXES:-1]
    axes = np.vstack([np.full(n, 1 / n), colors * _COLOR_GAIN / np.sqrt(n)])
    return axes / (_CONTRAST * spread)


def sample_marks(
    image: MaskedImage, at: Indices, classes: np.ndarray, axes: np.ndarray
) -> MarkedSample:
    bank, unmarked, highlights = _filter(image, axes)
    groups = (np.flatnonzero(classes == number) for number in np.unique(classes))
    rng = np.random.default_rng(0)
    kept = np.concatenate([np.sort(rng.permutation(group)[:_MOST_MARKS]) for group in groups])
    marked = bank.at(tuple(index[kept] for index in at))
    return MarkedSample(marked, classes[kept], unmarked, bank.kinds, highlights)


def learn_model(samples: Sequence[MarkedSample], axes: np.ndarray) -> MarkerModel:
    """Learn from all marks. Further images are first matched to the exposure of the first."""
    others = samples[1:]
    model = _learn(samples, axes, [Exposure(1.0, np.zeros(len(axes)))] * len(samples))
    if not others:
        return model
    exposures = [model.exposure_of(one.unmarked, one.kinds, one.highlights) for one in others]
    return _learn(samples, axes, [Exposure(1.0, np.zeros(len(axes))), *exposures])


def _learn(
    samples: Sequence[MarkedSample], axes: np.ndarray, exposures: Sequence[Exposure]
) -> MarkerModel:
    pairs, kinds = list(zip(samples, exposures, strict=True)), samples[0].kinds
    marked = np.vstack([exposure.apply(one.marked, kinds) for one, exposure in pairs])
    unmarked = np.vstack([exposure.apply(one.unmarked, kinds) for one, exposure in pairs])
    classes = np.concatenate([one.classes for one in samples])
    prototypes = learn_prototypes(marked, classes, unmarked)
    # A few marks of each class are added, since the sample may miss a rare one.
    few = np.concatenate([np.flatnonzero(classes == c)[:2] for c in range(classes.max() + 1)])
    values = smoothed_values(np.vstack([unmarked, marked[few]]), len(axes))
    found = np.concatenate([prototypes.classify(unmarked), classes[few]])
    levels = Levels.of(values, found, classes.max() + 1)
    agreement = np.bincount(classes, prototypes.classify(marked) == classes) / np.bincount(classes)
    return MarkerModel(axes, samples[0].highlights, *levels, *prototypes, agreement)


def _filter(image: MaskedImage, axes: np.ndarray) -> tuple[FilterBank, np.ndarray, np.ndarray]:
    """Return an image's filter responses, a sample of them, and the log of its highlights."""
    at = image.sample(min(SAMPLE_SIZE, max(image.n_inside // 16, SAMPLE_SIZE // 3)))
    logs, highlights = log_planes(image, at, axes.shape[1])
    planes = np.einsum("pc,c...->p...", axes.astype(np.float32), logs)
    del logs
    bank = FilterBank.of(fill_outside(planes, image.mask, image.spacing), image.spacing, at)
    return bank, bank.at(at), highlights


def _follow_edges(similarities: np.ndarray, pixels: np.ndarray, pyramid: Pyramid) -> np.ndarray:
    """Weigh each class by how common it is nearby, and by the pixel's likeness to it there.

    Wide filters blur an outline, and marks seldom touch one. This step of local clustering (Li et
    al. 2011) moves it onto the edge. Where classes differ only by texture, it just smooths.
    """

    def local(values: np.ndarray) -> np.ndarray:
        return pyramid.blur(pyramid.reduce(values, 0, _EDGE_LEVEL), _EDGE_LEVEL)

    members = np.square(np.square(similarities))
    members /= members.sum(axis=0) + np.float32(1e-30)
    shares = local(members) + np.float32(1e-6)
    means = []
    for own, share in zip(members, shares, strict=True):
        sums = local(pixels * own)
        overall = sums.sum(axis=(1, 2, 3), keepdims=True) / share.sum()
        means.append((sums + _THIN * overall) / (share + _THIN))
    costs = members  # Its memory is used again.
    for cost, mean in zip(costs, means, strict=True):
        differences = pyramid.expand(mean, _EDGE_LEVEL) - pixels
        np.einsum("f...,f...->...", differences, differences, out=cost)
    least = costs.min(axis=0, keepdims=True)
    costs -= least
    # The likeness is a Gaussian's square root: a full one would let noise through.
    costs *= pyramid.expand(-1 / (4 * (local(least) + _EDGE_NOISE**2)), _EDGE_LEVEL)
    similarities *= np.exp(np.maximum(costs, -8, out=costs), out=costs)
    similarities *= pyramid.expand(np.sqrt(shares), _EDGE_LEVEL)
    similarities /= similarities.sum(axis=0)
    smoothed = pyramid.blur(similarities, 0)
    smoothed += similarities * (_OWN_SAY / (1.001 - similarities.max(axis=0)))
    return smoothed
