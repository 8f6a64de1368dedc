"""The figure behind a suggested number of classes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from fcmseg.cluster.validity import DIRECTIONS, Ratings
from fcmseg.colors import color_table
from fcmseg.figures.canvas import FONT_SIZE, chart, new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SURNAMES = {"xie_beni", "fukuyama_sugeno", "davies_bouldin", "calinski_harabasz", "dunn"}


def index_curve(ratings: Ratings, index: str, best: int, ax: Axes | None = None) -> Axes:
    """One index by count. A ring marks its own choice, and a band the recommendation."""
    ax = chart(ax, "classes", "")
    ax.axvspan(best - 0.3, best + 0.3, color="0.88", linewidth=0)
    values, choice = ratings.columns[index], ratings.choice(index)
    line, ring = color_table()[1:3] / 255
    ax.plot(ratings.counts, values, marker="o", markersize=3, color=line)
    if choice is not None:
        ax.plot(choice, values[ratings.counts.index(choice)], "o", ms=9, mfc="none", mec=ring)
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    name = index.replace("_", "-").title() if index in _SURNAMES else index.replace("_", " ")
    ax.set_title(f"{name} {'↑' if DIRECTIONS[index] > 0 else '↓'}", fontsize=FONT_SIZE)
    return ax


def silhouettes(ratings: Ratings, count: int, ax: Axes | None = None) -> Axes:
    """The sorted silhouettes of each class's sampled pixels, and their mean."""
    ax = chart(ax, "silhouette", "class")
    labels, values = ratings.silhouettes[count]
    start, middles = 0.0, []
    for label, color in enumerate(color_table()[1 : count + 1] / 255, 1):
        own = np.sort(values[labels == label])[::-1]
        ax.fill_betweenx(start + np.arange(len(own)), own, color=color, linewidth=0.5)
        middles.append(start + len(own) / 2)
        start += len(own) + len(values) / 40
    ax.axvline(values.mean(), color="0.2", linestyle="--", linewidth=1)
    ax.set_yticks(middles, [str(label) for label in range(1, count + 1)])
    ax.set(xlim=(min(values.min(), 0), 1), ylim=(start, -len(values) / 40))
    ax.set_title(f"silhouettes of {count} classes", fontsize=FONT_SIZE)
    return ax


def all_indices(ratings: Ratings, best: int, title: str) -> Figure:
    """Every curve, with the silhouettes of the recommended count beside them."""
    figure = new_figure(11.5, 6)
    grid = figure.add_gridspec(3, 5)
    for place, index in enumerate(DIRECTIONS):
        ax = index_curve(ratings, index, best, figure.add_subplot(grid[divmod(place, 4)]))
        if place < 8:
            ax.set_xlabel("")
    silhouettes(ratings, min(best, ratings.counts[-1]), figure.add_subplot(grid[:, 4]))
    figure.suptitle(title, fontsize=FONT_SIZE + 2, parse_math=False)
    return figure
