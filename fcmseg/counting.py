"""The number of classes in a dataset, for `suggest_classes` and `n_classes="auto"`."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fcmseg.clustering.count import MOST_CLASSES, Count, count_classes
from fcmseg.clustering.samples import Samples
from fcmseg.dataset import SAMPLE_SIZE, Prepared
from fcmseg.methods import MRI, Method, Spatial
from fcmseg.scene import Scene

_SPIKE = 0.002  # of the pixels
_FLAT_SHARE = 0.5  # of the pixels of a drawing
_LINE_CONTRAST = 0.2  # of the range


def counting_method(method: Method) -> Method:
    """Whose filter the count sees. Noise hides peaks, and the published filters invent some."""
    return method if isinstance(method, Spatial) or not method.keeps_units else Spatial()


def count_of(
    data: Prepared, method: Method, random_state: int | None, most: int = MOST_CLASSES
) -> Count:
    if (inks := _inks(data)) is not None:
        return count_classes(inks, most, random_state)
    if (counter := counting_method(method)) is not method:
        data = replace(data, prepare=counter.prepare)
    count = count_classes(data.sketch, most, random_state, _unfiltered(data))
    if isinstance(method, MRI) and count.weak and count.best < 3 <= most:
        return Count(3, True, "no peaks are well separated, so it is a brain's three tissues")
    return count


def _unfiltered(data: Prepared) -> Samples | None:
    """The features before the method's filter, unless clipping or impulses give false peaks."""
    if not data.space.invertible:
        return None
    filtered, values = data.sample()
    at_an_end = [(values == end).sum(axis=0).max() for end in (values.min(0), values.max(0))]
    if max(at_an_end) > 2 + _SPIKE * len(values):
        return None
    return Samples(data.space.from_values(values).T, filtered.weights)


def _inks(data: Prepared) -> Samples | None:
    """A drawing's features without its blended edges, or None if this is no drawing."""
    if not data.space.invertible:
        return None
    count = max(SAMPLE_SIZE // data.dataset.n_images, 16)

    def draw(scene: Scene) -> np.ndarray:
        return _crosses(scene, data.space.channels(scene), count) / data.space.white(scene)

    crosses = np.concatenate(list(data.dataset.map(draw)), axis=-2)
    own, steps = crosses[0, 2], crosses - crosses[:, 2:3]
    flat = ~steps[:, 1:4].any(axis=(0, 1, 3))
    # Not judged on the ground, since a photo may have a clipped one.
    ground = (own == np.median(own[flat], axis=0)).all(axis=1) if flat.any() else flat
    if ground.all() or flat[~ground].mean() < _FLAT_SHARE:
        return None
    least = (_LINE_CONTRAST * np.linalg.norm(np.ptp(own, axis=0))) ** 2
    thin = ((steps[:, 0] * steps[:, 4]).sum(axis=-1) > least).any(axis=0)
    inks = own[flat | thin]
    return Samples(data.space.from_values(inks).T) if np.ptp(inks, axis=0).any() else None


def _crosses(scene: Scene, channels: np.ndarray, count: int) -> np.ndarray:
    """(axes, 5, n, channels): some pixels, each with two more on either side along each axis."""
    at = np.array(scene.sample(count))[:, None, None]
    moved = at + np.eye(3, dtype=int)[..., None, None] * np.arange(-2, 3)[:, None]
    moved = moved.clip(0, np.reshape(scene.shape, (3, 1, 1, 1)) - 1)
    if scene.inside is not None:
        moved = np.where(scene.inside[tuple(moved)], moved, at)
    return channels[tuple(moved)].astype(np.float64)
