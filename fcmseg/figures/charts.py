"""Figures of a result's values and of its fit."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from fcmseg.core.result import Result
from fcmseg.errors import InputError
from fcmseg.figures.canvas import FONT_SIZE, chart, class_colors, figure_of, legend
from fcmseg.image import Image, white_level

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


_BINS = 128


def _some_pixels(labels: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
    """The index of up to `count` labeled pixels, the same on every call."""
    inside = np.flatnonzero(labels)
    if len(inside) == 0:
        raise InputError("there is nothing to plot: every pixel is excluded")
    if len(inside) > count:
        inside = inside[np.random.default_rng(0).integers(len(inside), size=count)]
    return np.unravel_index(inside, labels.shape)


def _coordinates(image: Image, values: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """(n, channels) values as they are plotted, which is CIELAB for a photo, and their names."""
    if image.color:
        from skimage.color import rgb2lab

        names = ["lightness L*", "a* (green to red)", "b* (blue to yellow)"]
        return rgb2lab(values[:, :3].astype(float) / white_level(image.data)), names
    names = [f"channel {channel}" for channel in range(image.n_channels)]
    return values.astype(float), names if len(names) > 1 else ["pixel value"]


def _check_channels(channels: tuple[int, ...], names: list[str]) -> None:
    if not set(channels) <= set(range(len(names))):
        raise InputError(f"channels run from 0 to {len(names) - 1}, so {channels} cannot be shown")


def _bin_edges(values: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Edges that span the centers but not hot pixels, and do not beat against whole numbers."""
    ends = np.percentile(values, [0.05, 99.95])
    low, high = np.nanmin([*ends, *centers]), np.nanmax([*ends, *centers])
    if np.array_equal(values, values.round()):
        width = max(1.0, np.ceil((high - low) / _BINS))
        return np.floor(low) - 0.5 + width * np.arange((high - low + 1) // width + 2)
    return np.histogram_bin_edges([low, high], _BINS)


def histogram(result: Result, ax: Axes | None = None, *, channel: int = 0) -> Figure:
    """The histogram stacked by class, the centers, and each class's mean membership by value.

    The curves are measured, so they also hold for methods that look at neighbors. A photo's
    channels are L*, a* and b*.
    """
    where = _some_pixels(result.labels, 500_000)
    values, names = _coordinates(result.image, result.image.channels_last()[where])
    _check_channels((channel,), names)
    values, centers = values[:, channel], _coordinates(result.image, result.centers)[0][:, channel]
    labels, edges = result.labels[where], _bin_edges(values, centers)
    counts = np.histogram(values, edges)[0]
    enough = counts >= min(5, counts.max())
    middles = (edges[1:] + edges[:-1])[enough] / 2
    ax = chart(ax, names[channel], "pixels (%)")
    curves = chart(ax.twinx(), "", "mean membership")
    curves.spines["right"].set_visible(True)
    colors, floor = class_colors(result), np.zeros(len(counts))
    for i, color in enumerate(colors):
        top = floor + 100 * np.histogram(values[labels == i + 1], edges)[0] / len(values)
        ax.stairs(top, edges, baseline=floor, fill=True, color=color, alpha=0.45, linewidth=0)
        floor = top
        mass = np.histogram(values, edges, weights=result.memberships[i][where].astype(float))[0]
        curves.plot(middles, mass[enough] / counts[enough], color=0.85 * color, linewidth=1.6)
        curves.axvline(centers[i], color=0.85 * color, linestyle=":", linewidth=1)
    ax.set(xlim=(edges[0], edges[-1]), ylim=(0, 1.25 * floor.max()))
    curves.set_ylim(0, 1.02)
    legend(ax, result.class_names, colors, above=True)
    return figure_of(ax)


def scatter(
    result: Result, ax: Axes | None = None, *, channels: tuple[int, int] | None = None
) -> Figure:
    """A sample of the pixels in two channels, colored by class, with the centers.

    A photo shows lightness against whichever of a* and b* varies more. A gray image shows each
    pixel against its neighbor, so that noise spreads across the diagonal.
    """
    where, data = _some_pixels(result.labels, 6000), result.image.channels_last()
    points, names = _coordinates(result.image, data[where])
    centers = _coordinates(result.image, result.centers)[0]
    if len(names) == 1:
        beside = (*where[:-1], np.minimum(where[-1] + 1, result.labels.shape[-1] - 1))
        neighbors = np.where(result.labels[beside] > 0, data[beside][:, 0], np.nan)
        points, centers = np.column_stack([points, neighbors]), centers[:, [0, 0]]
        names.append("value of the next pixel")
    x, y = channels or (0, 1 + int(points[:, 1:].var(axis=0).argmax()))
    _check_channels((x, y), names)
    ax, colors = chart(ax, names[x], names[y]), class_colors(result)
    own = colors[result.labels[where] - 1]
    ax.scatter(points[:, x], points[:, y], s=5, c=own, alpha=0.5, linewidths=0, rasterized=True)
    ax.scatter(centers[:, x], centers[:, y], s=110, c=colors, marker="X", edgecolors="black")
    legend(ax, result.class_names, colors, above=True)
    return figure_of(ax)


def convergence(result: Result, ax: Axes | None = None) -> Figure:
    """The objective at each iteration."""
    ax = chart(ax, "iteration", "objective")
    steps = np.arange(1, len(result.objective) + 1)
    ax.plot(steps, result.objective, marker="o" if len(steps) < 60 else "", ms=3, color="0.2")
    ax.locator_params(axis="x", integer=True)
    ending = "converged" if result.converged else "not converged"
    title = f"{result.method}: {ending} after {result.n_iter} iterations"
    ax.set_title(title, fontsize=FONT_SIZE, parse_math=False)
    return figure_of(ax)
