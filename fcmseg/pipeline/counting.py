"""The number of classes in a dataset, for `suggest_classes` and `n_classes="auto"`."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fcmseg.cluster.count import MOST_CLASSES, Count, count_classes
from fcmseg.cluster.samples import Samples, few_distinct, joined
from fcmseg.core.dataset import Dataset
from fcmseg.core.images import FeatureImage, MaskedImage
from fcmseg.features.scaler import FeatureScaler
from fcmseg.pipeline.method import Method
from fcmseg.pipeline.training import TrainingData
from fcmseg.preprocess.smoothing import Denoise

_SPIKE = 0.002  # of the pixels
_FLAT_SHARE = 0.35  # of the pixels of a drawing, even as a JPEG
_LINE_CONTRAST = 0.2  # of the range
_MOST_EDGES = 0.5  # of the pixels; more are the image, and not its edges
_STEEP = 8.03  # times the usual step between neighbors; not whole, or integers would tie


def data_for_counting(images: Dataset, data: TrainingData, method: Method) -> TrainingData:
    """Return the features on which classes are counted: for most methods, those of `Denoise`.

    Noise hides peaks, and the published filters invent some. A few exact values have no noise.
    """
    if any(step.kept_for_counting for step in method.steps):
        return data
    plain = replace(data, features=images.then(data.scaler.encode))
    if few_distinct(plain.coreset.x, MOST_CLASSES + 1).shape[1] <= MOST_CLASSES:
        return plain
    return replace(data, features=plain.features.each(lambda one: one.run([Denoise()], "denoise")))


def choose_count(data: TrainingData, method: Method, most: int = MOST_CLASSES) -> Count:
    """Count the classes in the result of `data_for_counting`."""
    samples, unfiltered = _evidence(data) if data.scaler.invertible else (data.coreset, None)
    return method.adjust_count(count_classes(samples, most, unfiltered), most)


def _evidence(data: TrainingData) -> tuple[Samples, Samples | None]:
    """The features without blended edges: after the filter and, if that is of use, before it."""
    parts, *pieces = zip(
        *data.features.map(partial(_draw, data.scaler, data.sample_size)), strict=True
    )
    filtered, (raw, smooth) = joined(parts), (np.concatenate(p, axis=-2) for p in pieces)
    if not filtered.w.all():  # The user's weights may leave nothing of a sample.
        return data.coreset, None
    values, inks = raw[0, 2], _inks(raw / (np.abs(raw).max() or 1))
    kept = ~_on_slopes(smooth) if inks is None else inks
    if kept.mean() < 1 - _MOST_EDGES or not np.ptp(values[kept], axis=0).any():
        inks, kept = None, np.ones_like(kept)
    plain = Samples(data.scaler.from_values(values).T, filtered.weights).select(kept)
    if inks is not None:
        return plain, None
    # Clipping and impulses make false peaks at the ends.
    at_an_end = max((values == end).sum(axis=0).max() for end in (values.min(0), values.max(0)))
    filtered = data.coreset if kept.mean() > 1 - _SPIKE else filtered.select(kept)
    return filtered, None if at_an_end > 2 + _SPIKE * len(values) else plain


def _draw(
    scaler: FeatureScaler, count: int, features: FeatureImage
) -> tuple[Samples, np.ndarray, np.ndarray]:
    """Some pixels' features, and their crosses before and after the filter."""
    image, at = features.image, features.image.sample(count)
    raw = _crosses(image, scaler.channels(image), at) / scaler.white(image)
    return features.sample_at(at), raw, _crosses(image, np.moveaxis(features.planes, 0, -1), at)


def _inks(crosses: np.ndarray) -> np.ndarray | None:
    """A drawing's flat areas and thin lines, or None if this is no drawing."""
    values, steps = crosses[0, 2], crosses - crosses[:, 2:3]
    flat: Any = ~steps[:, 1:4].any(axis=(0, 1, 3))
    # Not judged on the ground, since a photo may have a clipped one.
    ground = (values == np.median(values[flat], axis=0)).all(axis=1) if flat.any() else flat
    if ground.all() or flat[~ground].mean() < _FLAT_SHARE:
        return None
    # Sharp resampling and JPEG leave faint flat ripples beside an edge.
    far = np.linalg.norm(steps, axis=-1).max(axis=(0, 1))
    size = np.linalg.norm(np.ptp(values, axis=0))
    flat &= (far == 0) | (far > _LINE_CONTRAST * size)
    least = (_LINE_CONTRAST * size) ** 2
    return flat | ((steps[:, 0] * steps[:, 4]).sum(axis=-1) > least).any(axis=0)


def _on_slopes(crosses: np.ndarray) -> np.ndarray:
    """The pixels that lie between their neighbors, on a slope too steep for noise."""
    values = crosses[0, 2]
    before, after = crosses[:, 1] - values, crosses[:, 3] - values
    usual = np.median(np.linalg.norm(after, axis=-1).max(axis=0))
    rise = np.linalg.norm(after - before, axis=-1)
    between = (before * after).sum(axis=-1) < -0.1 * rise**2  # and not just beside a sharp edge
    steep = np.any((rise > _STEEP * usual) & between, axis=0)
    # A rare class beyond the others is mostly rim, and would vanish.
    low, high = np.quantile(values, [0.01, 0.99], axis=0, method="nearest")
    return steep & ((low <= values) & (values <= high)).all(axis=1)


def _crosses(
    image: MaskedImage, channels: np.ndarray, pixels: tuple[np.ndarray, ...]
) -> np.ndarray:
    """(axes, 5, n, channels): some pixels, each with two more on either side along each axis."""
    at = np.array(pixels)[:, None, None]
    moved = at + np.eye(3, dtype=int)[..., None, None] * np.arange(-2, 3)[:, None]
    moved = moved.clip(0, np.reshape(image.shape, (3, 1, 1, 1)) - 1)
    if image.mask is not None:
        moved = np.where(image.mask[tuple(moved)], moved, at)
    return channels[tuple(moved)].astype(np.float64)
