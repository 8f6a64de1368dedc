"""Lays slices out in one Axes at their true size, so that any figure fits a user's `ax`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from fcmseg.errors import InputError
from fcmseg.figures.canvas import FONT_SIZE, OUTLINE, figure_of, new_figure
from fcmseg.figures.planes import Plane, orthogonal_planes, parallel_planes
from fcmseg.image import Image

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_PIXELS = 2000  # along one side; a 7-inch figure at 300 dpi shows no more


@dataclass(frozen=True)
class Tile:
    """An RGB picture of a plane, or a map from 0 to 1 with a color map's name.

    The outline of `mask` is drawn over it, and the text `corner` is written at its top left.
    """

    pixels: np.ndarray
    plane: Plane
    title: str = ""
    colormap: str | None = None
    mask: np.ndarray | None = None
    corner: str = ""

    @property
    def size(self) -> np.ndarray:
        """Height and width, in the unit of the spacing."""
        return np.multiply(self.pixels.shape[:2], self.plane.spacing)


def shown_planes(image: Image, labels: np.ndarray, slices: int | None) -> list[Plane]:
    """The orthogonal planes, or this many parallel ones. Huge planes skip pixels."""
    if slices is None:
        planes = orthogonal_planes(image, labels)
    elif slices >= 1:
        planes = parallel_planes(image, labels, slices)
    else:
        raise InputError(f"slices must be 1 or more, not {slices}")
    return [_thinned(plane, labels.shape) for plane in planes]


def _thinned(plane: Plane, shape: tuple[int, ...]) -> Plane:
    down, across = (math.ceil(shape[axis] / _MOST_PIXELS) for axis in plane.axes)
    steps = (plane.steps[0] * down, plane.steps[1] * across)
    return replace(plane, steps=steps, spacing=(plane.spacing[0] * down, plane.spacing[1] * across))


def wrapped(tiles: Sequence[Tile], most: int = 4) -> list[Sequence[Tile]]:
    """Rows of about equal length."""
    most = max(most, round(math.sqrt(len(tiles))))
    columns = math.ceil(len(tiles) / math.ceil(len(tiles) / most))
    return [tiles[start : start + columns] for start in range(0, len(tiles), columns)]


def mosaic(
    rows: Sequence[Sequence[Tile]], image: Image, ax: Axes | None, colorbar: str | None = None
) -> Axes:
    """Draw rows of tiles, a scale bar if the spacing is known, and a bar for the color map."""
    # The data coordinates count the image's columns, so a single tile can be drawn over.
    pixel = image.spacing[rows[0][0].plane.axes[1]] if image.spacing else 1.0
    heights = [max(tile.size[0] for tile in row) / pixel for row in rows]
    widths = [
        max(row[i].size[1] for row in rows if i < len(row)) / pixel for i in range(len(rows[0]))
    ]
    inches = min(2.6 + 1.9 * len(widths), 9) if len(widths) > 1 else 5.2
    scale = min(inches / sum(widths), (9 if len(rows) > 1 else 5) / sum(heights))
    if ax is not None:  # Titles need their inches however small the user's axes are.
        room = ax.get_position(original=True).size * figure_of(ax).get_size_inches()
        scale = min(room[0] / sum(widths), max(room[1] - 0.26 * len(rows), 0.5) / sum(heights))
    titled = any(tile.title for row in rows for tile in row)
    gap, title_gap = 0.05 / scale, (0.26 if titled else 0.05) / scale
    lefts = np.cumsum([0, *(width + gap for width in widths)]) - 0.5
    tops = np.cumsum([0, *(height + title_gap for height in heights)]) - 0.5
    if ax is None:
        width, height = lefts[-1] * scale + 0.8 * bool(colorbar), tops[-1] * scale + 0.45
        ax = new_figure(max(width, 3), height).add_subplot()
    for row, top, height in zip(rows, tops, heights, strict=False):
        for tile, left, width in zip(row, lefts, widths, strict=False):
            _draw_tile(ax, tile, pixel, (left, top, width, height))
    ax.set(xlim=(-0.5, lefts[-1] - gap), ylim=(tops[-1] - title_gap, -0.5), aspect="equal")
    ax.set_axis_off()
    if titled:
        ax.set_title(" ", fontsize=FONT_SIZE)  # keeps room for the first row's titles
    if image.spacing is not None and image.unit:
        _scale_bar(ax, widths[0] * pixel, pixel, image.unit)
    if colorbar:
        _colorbar(ax, colorbar, 0.12 / scale / lefts[-1])
    return ax


def _draw_tile(ax: Axes, tile: Tile, pixel: float, cell: tuple[float, ...]) -> None:
    from matplotlib.patches import Rectangle
    from matplotlib.patheffects import withStroke

    left, top, width, height = cell
    x, y = left + width / 2, top + height / 2
    half_height, half_width = tile.size / pixel / 2
    extent = x - half_width, x + half_width, y + half_height, y - half_height
    ax.add_patch(Rectangle((left, top), width, height, facecolor="black", lw=0, zorder=-1))
    ax.imshow(
        tile.pixels,
        cmap=tile.colormap,
        vmin=0,
        vmax=1,
        origin="upper",
        extent=extent,
        # Smoothing an enlarged slice would blend the colors of classes.
        interpolation="nearest" if max(tile.pixels.shape) < 400 else "antialiased",
    )
    if tile.mask is not None:
        _outline(ax, tile.mask, extent)
    text: dict = {"textcoords": "offset points", "annotation_clip": False, "parse_math": False}
    if tile.title:
        ax.annotate(tile.title, (x, top), (0, 3), ha="center", va="bottom", size=FONT_SIZE, **text)
    if tile.plane.sides:
        text |= {"color": "white", "va": "center", "size": FONT_SIZE - 1}
        text["path_effects"] = [withStroke(linewidth=1.5, foreground="black")]
        ax.annotate(tile.plane.sides[0], (left, y), (2, 0), ha="left", **text)
        ax.annotate(tile.plane.sides[1], (left + width, y), (-2, 0), ha="right", **text)
        if tile.corner:
            ax.annotate(tile.corner, (left, top), (2, -6), ha="left", **text)


def _outline(ax: Axes, mask: np.ndarray, extent: tuple[float, ...]) -> None:
    """Trace a mask that is shown at this extent."""
    if min(mask.shape) < 2 or mask.all() or not mask.any():
        return
    rows, columns = ((np.arange(size) + 0.5) / size for size in mask.shape)
    left, right, bottom, top = extent
    x, y = left + columns * (right - left), top + rows * (bottom - top)
    ax.contour(x, y, mask, [0.5], colors=[np.divide(OUTLINE, 255)], linewidths=0.6)


def _scale_bar(ax: Axes, tile_width: float, pixel: float, unit: str) -> None:
    from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

    decade = 10.0 ** math.floor(math.log10(tile_width / 3.5))
    length = max(step * decade for step in (1, 2, 5) if step * decade <= tile_width / 3.499)
    bar = AnchoredSizeBar(
        ax.transData,
        length / pixel,
        f"{length:g} {'µm' if unit == 'um' else unit}",
        "lower left",
        pad=0.25,
        borderpad=0.2,
        color="white",
        label_top=True,
        fontproperties={"size": FONT_SIZE - 2},
    )
    bar.patch.set(facecolor="black", alpha=0.6, linewidth=0)
    bar.txt_label.get_children()[0].set_parse_math(False)
    ax.add_artist(bar)


def _colorbar(ax: Axes, label: str, width: float) -> None:
    place = ax.inset_axes((1 + width, 0, width, 1))
    bar = figure_of(ax).colorbar(ax.images[-1], cax=place)
    bar.set_label(label, size=FONT_SIZE)
    place.tick_params(labelsize=FONT_SIZE - 1)
