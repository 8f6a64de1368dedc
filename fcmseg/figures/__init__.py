"""Figures of a result. They need no display and leave matplotlib's settings alone."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from fcmseg.core.result import Result
from fcmseg.errors import InputError
from fcmseg.figures import charts, pictures

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


#: Name -> function(result, ax=None, **options). Listing them does not import matplotlib.
FIGURES: dict[str, Callable[..., Figure]] = {
    "overview": pictures.overview,
    "image": pictures.plain,
    "overlay": pictures.overlay,
    "contour": partial(pictures.overlay, style="contour"),
    "soft": partial(pictures.overlay, style="soft"),
    "montage": partial(pictures.overlay, slices=12),
    "memberships": pictures.memberships,
    "uncertainty": pictures.uncertainty,
    "ambiguous": pictures.ambiguous,
    "painted": pictures.painted,
    "histogram": charts.histogram,
    "scatter": charts.scatter,
    "convergence": charts.convergence,
}


def draw(kind: str, result: Result, ax: Axes | None = None, **options: Any) -> Figure:
    """Draw the figure of this name."""
    own = result.findings.figures if result.findings else ()
    if kind in own:
        return getattr(result.findings, kind)(ax, **options)
    if not isinstance(kind, str) or kind not in FIGURES:
        raise InputError(f"unknown figure {kind!r}: use one of {', '.join([*FIGURES, *own])}")
    known = list(inspect.signature(FIGURES[kind]).parameters)[2:]
    for option in options.keys() - known:
        raise InputError(
            f"figure {kind!r} has no option {option!r}; it takes {', '.join(known) or 'none'}. "
            "For a size or title, change the figure that is returned, or pass ax="
        )
    return FIGURES[kind](result, ax, **options)
