"""Semi-supervised fits: a few pixels whose class the user has marked."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fcmseg.cluster.fitting import FitSettings
from fcmseg.cluster.samples import Samples
from fcmseg.cluster.seeding import spread_out
from fcmseg.core.images import Scene
from fcmseg.errors import InputError
from fcmseg.features.grid import Grid, values_at


def marked_pixels(scene: Scene) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    """The indices of the marked pixels inside the mask, and their classes from 0."""
    assert scene.markers is not None
    at = np.nonzero(scene.markers if scene.inside is None else scene.markers * scene.inside)
    if not len(at[0]):
        raise InputError(f"{scene.name}: no marked pixel lies inside the mask")
    return at, scene.markers[at].astype(np.intp) - 1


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


def anchored_on_pixels(settings: FitSettings, grid: Grid, sketch: Samples) -> FitSettings:
    at, classes = marked_pixels(grid.scene)
    return anchored(settings, Samples(values_at(grid.planes, at)), classes, sketch)


def impose_markers(scene: Scene, labels: np.ndarray, memberships: np.ndarray) -> None:
    at, classes = marked_pixels(scene)
    labels[at] = classes + 1
    memberships[:, at[0], at[1], at[2]] = np.arange(len(memberships))[:, None] == classes
