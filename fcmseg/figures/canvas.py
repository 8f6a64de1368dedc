"""What all figures share: a place to draw, class colors and the legend."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

import numpy as np

from fcmseg.core.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FONT_SIZE = 9
OUTLINE = (80, 255, 120)  # of a volume's mask. It is none of the first labels' colors.
_LEGEND_ENTRIES = 20


def new_figure(width: float, height: float) -> Figure:
    """A figure outside pyplot, so that it needs no backend and no closing. Sizes are in inches."""
    from fcmseg.figures.notebook import NotebookFigure

    return NotebookFigure(figsize=(width, height), dpi=150, layout="constrained")


def figure_of(ax: Axes) -> Figure:
    return cast("Figure", ax.figure.figure)  # twice, to get out of a subfigure


def chart(ax: Axes | None, x: str, y: str) -> Axes:
    """The user's axes or new ones, labeled."""
    if ax is None:
        ax = new_figure(5.6, 3.8).add_subplot()
    ax.set_xlabel(x, fontsize=FONT_SIZE, parse_math=False)
    ax.set_ylabel(y, fontsize=FONT_SIZE, parse_math=False)
    ax.tick_params(labelsize=FONT_SIZE - 1)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def class_colors(result: Result) -> np.ndarray:
    """Return the colors (n_classes, 3), from 0 to 1."""
    return result.colors[1 : result.n_classes + 1] / 255


def legend(ax: Axes, names: Sequence[str], colors: np.ndarray, above: bool = False) -> None:
    """Swatches under the axes, or above them, where they cover nothing."""
    from matplotlib.patches import Patch

    shown = list(names[:_LEGEND_ENTRIES])
    handles = [Patch(facecolor=color, edgecolor="0.3", lw=0.4) for color in colors[: len(shown)]]
    if len(names) > len(shown):
        shown[-1], handles[-1] = f"and {len(names) - len(shown) + 1} more", Patch(visible=False)
    entry_inches = 0.4 + 0.065 * max(map(len, shown))
    room = ax.get_position(original=True).width * figure_of(ax).get_figwidth()
    columns = min(max(1, int(1.15 * room / entry_inches)), len(shown))
    order = sorted(range(len(shown)), key=lambda i: i % columns)  # matplotlib fills by column
    box = ax.legend(
        [handles[i] for i in order],
        [shown[i] for i in order],
        loc="lower center" if above else "upper center",
        bbox_to_anchor=(0.5, float(above)),
        ncols=columns,
        frameon=False,
        fontsize=FONT_SIZE,
        handlelength=1,
        handletextpad=0.4,
        columnspacing=1.2,
        borderaxespad=0.2,
    )
    for text in box.get_texts():
        text.set_parse_math(False)
