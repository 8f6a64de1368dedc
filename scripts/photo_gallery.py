"""The gallery of docs/photos.md. `make_figures.py` saves it. Needs the `deep` extra."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from skimage.segmentation import find_boundaries

import fcmseg

SAMPLES = Path(__file__).parents[1] / "sample_images"
# Strokes as (marker, top, bottom, left, right).
STROKES = {
    "coffee.png": [
        (1, 20, 380, 20, 25),
        (1, 20, 380, 560, 565),
        (2, 200, 330, 130, 135),
        (2, 345, 350, 200, 320),
        (3, 40, 260, 285, 290),
    ],
    "chelsea.png": [(1, 20, 240, 435, 440), (2, 40, 45, 100, 330), (3, 108, 113, 155, 190)],
}


def _outlined(result: fcmseg.Segmentation) -> np.ndarray:
    picture = result.overlay(alpha=0.4)
    picture[find_boundaries(result.labels)] = 255
    return picture


def _panels(name: str) -> dict[str, np.ndarray]:
    image = fcmseg.read_image(SAMPLES / name)
    markers = np.zeros(image.shape, np.uint8)
    for marker, top, bottom, left, right in STROKES[name]:
        markers[top:bottom, left:right] = marker
    plain = fcmseg.segment(image, "auto", method="regions")
    deep = fcmseg.segment(image, "auto", method="regions", features="deep")
    marked = _outlined(fcmseg.segment(image, method="regions", markers=markers))
    marked[markers > 0] = 0
    return {
        name: image.data,
        f"regions: {plain.n_classes} found": _outlined(plain),
        "their uncertainty": plain.uncertainty,
        "fcm, 5 classes": fcmseg.segment(image, 5, method="fcm").overlay(alpha=0.6),
        f"regions, deep: {deep.n_classes} found": _outlined(deep),
        "regions from markers (black)": marked,
    }


def photo_gallery() -> Figure:
    figure = Figure(figsize=(10.5, 10.2), layout="constrained")
    panels = [panel for name in STROKES for panel in _panels(name).items()]
    for ax, (title, picture) in zip(figure.subplots(4, 3).flat, panels, strict=True):
        ax.imshow(picture, cmap="magma", vmin=0, vmax=1)
        ax.set_title(title, fontsize=11)
        ax.set_axis_off()
    return figure
