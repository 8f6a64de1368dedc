"""From napari's layers to the arguments of `fcmseg.segment`, and from a result back to layers."""

from typing import Any

import napari
import numpy as np
from napari.utils import Colormap, DirectLabelColormap

import fcmseg

MADE_HERE = "fcmseg"  # the key in the metadata of a result's layers
_PLACEMENT = ("scale", "translate", "rotate", "shear", "affine", "units")


def image_arguments(layer: Any) -> dict[str, Any]:
    """Return the pixels, channel axis and spacing of an image layer."""
    if layer.ndim > 3:
        raise fcmseg.InputError(
            f"{layer.name} has {layer.ndim} axes; split it by time or channel with Split Stack"
        )
    spacing = np.abs(layer.scale)
    return {
        "image": layer.data[0] if layer.multiscale else layer.data,
        "channel_axis": -1 if layer.rgb else None,
        "spacing": None if (spacing == 1).all() else tuple(spacing.tolist()),
    }


def markers_of(layer: Any, image: Any) -> np.ndarray:
    """Copy the painted labels, since the user may paint on while the fit runs."""
    corners = np.vstack([np.zeros(image.ndim), np.diag(image.level_shapes[0][: image.ndim])])
    if layer.ndim != image.ndim or not all(
        np.allclose(layer.world_to_data(image.data_to_world(at)), at, atol=0.5) for at in corners
    ):
        raise fcmseg.InputError(f"{layer.name} does not lie on {image.name}; press New markers")
    if not (markers := np.array(layer.data)).any():
        raise fcmseg.InputError(f"{layer.name} is empty; paint a few strokes of each class")
    return markers


def add_markers(viewer: napari.Viewer, image: Any) -> Any:
    """Add an empty labels layer on the image's grid, ready for painting."""
    empty = np.zeros(image.level_shapes[0][: image.ndim], np.uint8)
    options = {
        "colormap": _label_colormap(fcmseg.palette.label_colors()),
        "opacity": 1.0,
        **_placement(image),
    }
    layer = viewer.add_labels(empty, name=f"{image.name} markers", **options)
    layer.mode, layer.brush_size = "paint", 3
    return layer


def show_result(viewer: napari.Viewer, image: Any, result: fcmseg.Segmentation) -> None:
    """Put the labels and hidden memberships just above the image, in place of earlier ones."""
    selected = list(viewer.layers.selection)
    for old in [one for one in viewer.layers if one.metadata.get(MADE_HERE) == image.unique_id]:
        viewer.layers.remove(old)
    shared = {"metadata": {MADE_HERE: image.unique_id}, **_placement(image)}
    colors = result.colors / 255
    layers = [
        napari.layers.Image(
            result.memberships[index],
            name=f"{image.name}: {name}",
            rgb=False,
            colormap=Colormap([(0, 0, 0), colors[index + 1]], name=f"fcmseg {name}"),
            contrast_limits=(0, 1),
            blending="additive",
            visible=False,
            **shared,
        )
        for index, name in enumerate(result.class_names)
    ]
    options = {"colormap": _label_colormap(result.colors), "opacity": 0.4, **shared}
    layers.append(napari.layers.Labels(result.labels, name=f"{image.name}: labels", **options))
    above = viewer.layers.index(image) + 1 if image in viewer.layers else len(viewer.layers)
    for offset, layer in enumerate(layers):
        viewer.layers.insert(above + offset, layer)
    viewer.layers.selection = [one for one in selected if one in viewer.layers]  # to paint on


def _placement(image: Any) -> dict[str, Any]:
    return {name: getattr(image, name) for name in _PLACEMENT}


def _label_colormap(table: np.ndarray) -> DirectLabelColormap:
    colors: dict[int | None, Any] = dict(enumerate(table / 255))
    return DirectLabelColormap(color_dict={**colors, 0: "transparent", None: "transparent"})
