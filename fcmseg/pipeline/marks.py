"""Semi-supervised fits: a few pixels whose class the user has marked."""

from dataclasses import replace

import numpy as np

from fcmseg.cluster.fitting import FitSettings, spread_out
from fcmseg.cluster.samples import Samples
from fcmseg.core.dataset import Dataset
from fcmseg.core.images import FeatureImage, MaskedImage, values_at
from fcmseg.errors import InputError
from fcmseg.pipeline.method import Maps


def marked_pixels(image: MaskedImage) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    """Return the indices of the marked pixels inside the mask, and their classes from 0."""
    assert image.markers is not None
    at = np.nonzero(image.markers if image.mask is None else image.markers * image.mask)
    if not len(at[0]):
        raise InputError(f"{image.name}: no marked pixel lies inside the mask")
    return at, image.markers[at].astype(np.intp) - 1


def anchored(
    settings: FitSettings, marked: Samples, classes: np.ndarray, rest: Samples
) -> FitSettings:
    """Start each class at the mean of its marked samples, and tie it to them.

    The marks of every class weigh as much as all other data, however long its scribble is.
    """
    c, w = settings.n_classes, marked.w
    counts = np.bincount(classes, w, c)
    known = counts > 0
    means = np.stack([np.bincount(classes, w * x, c) for x in marked.x], axis=1, dtype=float)
    means[known] /= counts[known, None]
    rng = np.random.default_rng(settings.random_state)
    means[~known] = spread_out(rest, means[known], c, rng)[known.sum() :]
    weights = (known * rest.w.sum())[:, None]
    return replace(settings, init=means, anchors=np.hstack([weights * means, weights]))


def marked_samples(features: Dataset) -> tuple[Samples, np.ndarray]:
    """Return the features of the marked pixels of all images, and their classes from 0."""

    def draw(part: FeatureImage) -> tuple[np.ndarray, np.ndarray] | None:
        if part.image.markers is None:
            return None
        at, classes = marked_pixels(part.image)
        return values_at(part.planes, at), classes

    values, classes = zip(*filter(None, features.map(draw)), strict=True)
    return Samples(np.hstack(values)), np.concatenate(classes)


def anchored_on_pixels(
    settings: FitSettings, features: FeatureImage, coreset: Samples
) -> FitSettings:
    return anchored(settings, *marked_samples(Dataset.of(features, "")), coreset)


def impose_markers(maps: Maps) -> None:
    """Give each marked pixel its class, with a membership of 1."""
    at, classes = marked_pixels(maps.image)
    maps.labels[at] = classes + 1
    maps.memberships[:, at[0], at[1], at[2]] = np.arange(len(maps.memberships))[:, None] == classes


def count_marked_classes(images: Dataset, n_classes: int | None) -> int:
    """Return the number of classes that the markers imply, or check the given one against them."""
    found = images.map(
        lambda image: () if image.markers is None else image.markers[image.markers > 0]
    )
    numbers = np.unique(np.concatenate(list(found))).astype(int)
    highest = int(numbers.max(initial=0))
    if n_classes is None:
        if highest > max(2 * len(numbers), 16):  # gray levels, as a paint program saves scribbles
            raise InputError(
                f"{images.name}: the markers are {', '.join(map(str, numbers[:8]))}, which would "
                f"give {highest} classes; number them from 1, or give n_classes"
            )
        return max(highest, 2)
    if highest > n_classes:
        raise InputError(
            f"{images.name}: the markers go up to {highest}, but n_classes is {n_classes}"
        )
    return n_classes
