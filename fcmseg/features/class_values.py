"""Describes classes by the image's own values, and puts them in label order."""

from __future__ import annotations

import numpy as np

from fcmseg.core.images import Scene
from fcmseg.features import color
from fcmseg.features.scaler import Space


def class_means(weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The mean of `rows` (n, p) under each row of `weights` (classes, n)."""
    weights = weights + 1e-30
    return weights @ rows / weights.sum(axis=1, keepdims=True)


def brightness_order(values: np.ndarray, is_color: bool) -> np.ndarray:
    """The label order of centers given as channel values (over white, for color)."""
    keys = color.to_lab(np.array(values.T, np.float32, order="C")) if is_color else values.T
    return np.lexsort(keys[::-1])


def class_values(
    scene: Scene, space: Space, at: tuple[np.ndarray, ...], weights: np.ndarray
) -> np.ndarray:
    """Centers as channel values over white, from the `weights` (classes, n) of some pixels."""
    if scene.weights is not None:
        weights = weights * scene.weights[at]
    return class_means(weights.astype(np.float64), space.channels(scene)[at] / space.white(scene))
