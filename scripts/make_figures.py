"""Remakes the pictures in docs/images from the sample images.

Run as `python scripts/make_figures.py [NAME ...]`; with no name it makes them all.
The photo gallery needs the `deep` extra.
"""

import io
import sys
from functools import cache
from pathlib import Path

import numpy as np
import PIL.Image
from matplotlib.figure import Figure
from photo_gallery import photo_gallery

import fcmseg
from fcmseg.figures.planes import orthogonal_planes
from fcmseg.palette import label_colors

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "sample_images"


@cache
def brain():
    return fcmseg.segment(SAMPLES / "head_t1.nii.gz")


@cache
def coffee():
    return fcmseg.segment(SAMPLES / "coffee.png", 5)


def readme():
    """Inputs above, results below."""
    photo, colors = fcmseg.segment(SAMPLES / "coffee.png", 5, method="regions"), label_colors()
    axial = orthogonal_planes(brain().image, brain().labels)[0]
    scan, tissues = axial.cut(brain().image.data), axial.cut_maps(brain().memberships)
    nuclei = fcmseg.segment(SAMPLES / "nuclei.png", 2)
    objects = nuclei.objects(2)
    tints = np.where(objects.labels > 0, 1 + objects.labels % 9, 0)
    columns = [
        ("raw T1 head", scan, "CSF, GM and WM", (tissues @ colors[1:4]).astype("u1")),
        ("dim and bright nuclei", nuclei.image.data, f"{len(objects)} objects", colors[tints]),
        ("photo", photo.image.data, "regions", photo.overlay(alpha=0.55)),
    ]
    widths = [shown.shape[1] / shown.shape[0] for _, shown, _, _ in columns]
    figure = Figure(figsize=(2.6 * sum(widths), 5.75), layout="constrained")
    for axes, column in zip(figure.subplots(2, 3, width_ratios=widths).T, columns, strict=True):
        for ax, title, picture in zip(axes, column[::2], column[1::2], strict=True):
            ax.imshow(picture, cmap="gray", interpolation="antialiased")
            ax.set_title(title, fontsize=11)
            ax.set_axis_off()
    return figure


def panels(result, kinds, height):
    figure = Figure(figsize=(12, height), layout="constrained")
    for ax, kind in zip(figure.subplots(len(kinds) // 3, 3).flat, kinds, strict=True):
        result.plot(kind, ax=ax)
        if not ax.axison:
            ax.set_title(kind)
    return figure


def compare():
    methods = ["fcm", "hierarchical", "frfcm", "spatial"]
    truth = SAMPLES / "truth" / "phantom.png"
    return fcmseg.compare_methods(SAMPLES / "phantom.png", methods, truth=truth).plot()


PICTURES = {
    "readme.png": readme,
    "overview.jpg": lambda: coffee().plot(),
    "pictures.jpg": lambda: panels(
        coffee(), ["overlay", "contour", "soft", "painted", "uncertainty", "ambiguous"], 6.4
    ),
    "charts.png": lambda: panels(coffee(), ["histogram", "scatter", "convergence"], 3.4),
    "volume.png": lambda: brain().plot("overlay"),
    "memberships.png": lambda: brain().plot("memberships", slices=1),
    "montage.jpg": lambda: brain().plot("montage", slices=8),
    "photos.jpg": photo_gallery,
    "suggest.png": lambda: fcmseg.suggest_classes(SAMPLES / "phantom.png").plot(),
    "compare.png": compare,
}


def main(names):
    folder = ROOT / "docs" / "images"
    folder.mkdir(parents=True, exist_ok=True)
    for name in names or PICTURES:
        buffer = io.BytesIO()
        PICTURES[name]().savefig(buffer, format="png", dpi=110)
        PIL.Image.open(buffer).convert("RGB").save(folder / name, optimize=True, quality=88)
        print(folder / name)


if __name__ == "__main__":
    main(sys.argv[1:])
