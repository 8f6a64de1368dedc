"""Turns what the user passed into a scene, and a method's maps into the user's result."""

from __future__ import annotations

from typing import Any

import numpy as np

from fcmseg.core.crop import Canvas, canvas_for
from fcmseg.core.images import Scene, check_shape, scene_of
from fcmseg.errors import InputError
from fcmseg.features.scaler import Features
from fcmseg.image import Image
from fcmseg.io import read_labels
from fcmseg.methods.base import Maps, Method
from fcmseg.methods.markers import impose_markers


def load_scene(
    image: Image,
    method: Method,
    features: Features,
    mask: Any = None,
    *,
    markers: np.ndarray | None = None,
    weights: Any = None,
) -> tuple[Scene, Canvas]:
    """The corrected scene, shrunk to its mask, and where its pixels lie in the image."""
    if isinstance(mask, bool | np.bool_):
        if mask:
            raise InputError("mask must be an array, a path, None or False")
        mask = False
    elif mask is not None:
        mask = read_labels(mask, image, "mask") != 0
    if weights is not None:
        weights = np.asarray(weights, np.float64)
        check_shape(image, weights, "sample_weight")
        if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
            raise InputError(
                f"{image.name}: sample_weight must be finite, 0 or more, and not all 0"
            )
        weights = (weights / weights.max()).astype(np.float32)
    if (own := features.array) is not None:
        check_shape(image, own, "features array", channels=True)
        own = own.reshape(*image.shape, -1)
    scene = scene_of(image, mask, markers=markers, weights=weights, features=own)
    scene = method.restrict(scene)
    reach = method.halo if features.pointwise and not features.position else None
    canvas = canvas_for(scene.inside, scene.bounding_box(), reach)
    return method.correct(scene.on(canvas)), canvas


def load_markers(markers: Any, image: Image) -> np.ndarray:
    marks = read_labels(markers, image, "markers")
    if marks.min() < 0 or not 1 <= marks.max() <= 255 or (marks % 1).any():
        raise InputError(
            f"{image.name}: markers must be 0 (unmarked) and some numbers from 1 to 255"
        )
    return marks.astype(np.uint8)


def on_image(maps: Maps, scene: Scene, canvas: Canvas, image: Image) -> Maps:
    """The maps of a shrunk scene, on the whole image. `maps` is used up."""
    if scene.markers is not None:
        impose_markers(scene, maps.labels, maps.memberships)
    whole = (1,) * (3 - len(image.shape)) + image.shape

    def placed(array: np.ndarray, fill: float = 0) -> np.ndarray:
        leading = array.shape[:-3]
        if array.shape[-3:] != whole:
            part, array = array, np.zeros((*leading, *whole), array.dtype)
            if fill:
                array.fill(fill)
            canvas.put(part, array)
        return array.reshape(*leading, *image.shape)

    # Each small map is dropped as soon as it is placed, to keep the peak of memory down.
    # A gain of 1 outside keeps `image / bias_field` finite.
    extra = {
        name: placed(source.pop(name), fill=name == "bias_field")
        for source in (maps.extra, scene.maps)
        for name in list(source)
    }
    return Maps(placed(maps.labels), placed(maps.memberships), extra)
