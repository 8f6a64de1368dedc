"""Figures that show the image itself.

A volume appears as three orthogonal slices, or as a montage if `slices` gives a count.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from fcmseg.colors import color_table
from fcmseg.core.result import Result
from fcmseg.errors import InputError
from fcmseg.figures.canvas import class_colors, figure_of, legend
from fcmseg.figures.mosaic import Tile, mosaic, shown_planes, wrapped
from fcmseg.figures.planes import Plane
from fcmseg.image import Image

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


View = Callable[[Plane], Tile]

_HIGHLIGHT = np.array([255, 0, 200], np.uint8)  # not a label's color


def _mask_of(labels: np.ndarray, plane: Plane) -> np.ndarray | None:
    """Return the mask to outline, which only a medical volume has."""
    return plane.cut(labels) > 0 if plane.box else None


def _overlay_view(result: Result, style: str = "fill", alpha: float = 0.5) -> View:
    from fcmseg.figures.overlay import display_of, paint_plane

    display = display_of(result.image, result.labels)

    def view(plane: Plane) -> Tile:
        if style != "contour":
            pixels = paint_plane(result, plane, display, style, alpha)
            return Tile(pixels, plane, mask=_mask_of(result.labels, plane))
        # Lines are traced on small square pixels, so that they are thin and even.
        longest = np.multiply(plane.cut(result.labels).shape, plane.spacing).max()
        pixel = float(longest / (920 if plane.normal is None else 520))
        lines = paint_plane(result, plane, display, style, alpha, pixel)
        return Tile(lines, replace(plane, spacing=(pixel, pixel)))

    return view


def _image_view(image: Image, labels: np.ndarray) -> View:
    from fcmseg.figures.overlay import as_rgb, display_of

    display, values = display_of(image, labels), image.channels_last()
    return lambda plane: Tile(
        as_rgb(display(plane.cut(values))), plane, mask=_mask_of(labels, plane)
    )


def _map_view(values: np.ndarray, labels: np.ndarray, colormap: str) -> View:
    def view(plane: Plane) -> Tile:
        inside = np.ma.masked_where(plane.cut(labels) == 0, plane.cut(values))
        return Tile(inside, plane, colormap=colormap)

    return view


def _labels_view(labels: np.ndarray, colors: np.ndarray) -> View:
    return lambda plane: Tile(colors[plane.cut(labels)], plane)


def _slices(result: Result, view: View, slices: int | None) -> list[Sequence[Tile]]:
    """One view, with each slice titled by its place."""
    tiles = [
        replace(view(plane), title=plane.title)
        for plane in shown_planes(result.image, result.labels, slices)
    ]
    return wrapped(tiles)


def _side_by_side(views: Sequence[tuple[str, View]], planes: list[Plane]) -> list[Sequence[Tile]]:
    """Several titled views: a row for each if there are several planes."""
    if len(planes) == 1:
        return wrapped([replace(view(planes[0]), title=title) for title, view in views])
    middle = planes[len(planes) // 2]
    return [
        [
            replace(view(plane), title=title if plane is middle else "", corner=plane.position)
            for plane in planes
        ]
        for title, view in views
    ]


def _with_classes(ax: Axes, result: Result) -> Figure:
    legend(ax, result.class_names, class_colors(result))
    return figure_of(ax)


def overview(result: Result, ax: Axes | None = None, *, slices: int | None = None) -> Figure:
    """The image, its classes and their uncertainty."""
    views = [
        ("image", _image_view(result.image, result.labels)),
        (f"classes ({result.method})", _overlay_view(result)),
        ("uncertainty", _map_view(result.uncertainty, result.labels, "magma")),
    ]
    rows = _side_by_side(views, shown_planes(result.image, result.labels, slices))
    return _with_classes(mosaic(rows, result.image, ax, "uncertainty"), result)


def plain(result: Result, ax: Axes | None = None, *, slices: int | None = None) -> Figure:
    """The input alone, on the same slices as the other figures."""
    return figure_of(
        mosaic(_slices(result, _image_view(result.image, result.labels), slices), result.image, ax)
    )


def overlay(
    result: Result,
    ax: Axes | None = None,
    *,
    style: str = "fill",
    alpha: float = 0.5,
    slices: int | None = None,
) -> Figure:
    """The classes over the image. `style` and `alpha` are those of `Segmentation.overlay`."""
    rows = _slices(result, _overlay_view(result, style, alpha), slices)
    return _with_classes(mosaic(rows, result.image, ax), result)


def memberships(result: Result, ax: Axes | None = None, *, slices: int | None = None) -> Figure:
    """A panel for each class, with one color bar."""
    views = [
        (name, _map_view(values, result.labels, "viridis"))
        for name, values in zip(result.class_names, result.memberships, strict=True)
    ]
    rows = _side_by_side(views, shown_planes(result.image, result.labels, slices))
    return figure_of(mosaic(rows, result.image, ax, "membership"))


def uncertainty(result: Result, ax: Axes | None = None, *, slices: int | None = None) -> Figure:
    """The map of `Segmentation.uncertainty`."""
    rows = _slices(result, _map_view(result.uncertainty, result.labels, "magma"), slices)
    return figure_of(mosaic(rows, result.image, ax, "uncertainty"))


def ambiguous(
    result: Result, ax: Axes | None = None, *, below: float = 0.6, slices: int | None = None
) -> Figure:
    """Marks the pixels whose largest membership is under `below`."""
    if not 0 < below <= 1:
        raise InputError(f"below is a membership, so it must be between 0 and 1, not {below}")
    doubtful = (result.memberships.max(axis=0) < below) & (result.labels > 0)
    gray = _overlay_view(result, alpha=0)

    def view(plane: Plane) -> Tile:
        return Tile(np.where(plane.cut(doubtful)[..., None], _HIGHLIGHT, gray(plane).pixels), plane)

    ax = mosaic(_slices(result, view, slices), result.image, ax)
    share = doubtful.mean(where=result.labels > 0)
    legend(ax, [f"no membership reaches {below:g}: {share:.1%} of pixels"], _HIGHLIGHT[None] / 255)
    return figure_of(ax)


def painted(result: Result, ax: Axes | None = None, *, slices: int | None = None) -> Figure:
    """The image with each pixel replaced by its class's center."""
    from fcmseg.figures.overlay import as_rgb, display_of

    colors = as_rgb(display_of(result.image, result.labels)(result.centers[None]))[0]
    view = _labels_view(result.labels, np.pad(colors, ((1, 0), (0, 0))))
    ax = mosaic(_slices(result, view, slices), result.image, ax)
    legend(ax, result.class_names, colors / 255)
    return figure_of(ax)


def labelings(
    image: Image, titled: Mapping[str, np.ndarray], ax: Axes | None = None, *, slices: int | None
) -> Figure:
    """An image, then label images of it."""
    first = next(iter(titled.values()))
    views = [(title, _labels_view(labels, color_table())) for title, labels in titled.items()]
    planes = shown_planes(image, first, slices)
    rows = _side_by_side([("image", _image_view(image, first)), *views], planes)
    return figure_of(mosaic(rows, image, ax))
