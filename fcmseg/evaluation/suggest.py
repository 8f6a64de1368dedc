"""Help in choosing the number of classes."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from fcmseg.api.request import Request
from fcmseg.api.types import (
    ChannelAxis,
    FeaturesLike,
    ImageLike,
    Mask,
    Spacing,
)
from fcmseg.cluster.count import MOST_CLASSES, Count, condensed
from fcmseg.cluster.fitting import safe_fuzzifier
from fcmseg.cluster.samples import Samples
from fcmseg.cluster.validity import DIRECTIONS, Ratings, rate_counts
from fcmseg.errors import InputError, check_choice, check_number
from fcmseg.figures import indices
from fcmseg.figures.canvas import figure_of
from fcmseg.image import AUTO
from fcmseg.io import as_image
from fcmseg.pipeline import stages
from fcmseg.pipeline.method import Method, OneImageMethod
from fcmseg.pipeline.sources import Input
from fcmseg.runtime.stored import jsonable
from fcmseg.runtime.threads import using_threads

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Suggestion(Count):
    """A recommended number of classes, with the usual validity indices as second opinions.

    Attributes
    ----------
    best : int
        The recommendation; what `n_classes="auto"` takes.
    weak : bool
        Other counts are about as defensible.
    reason : str
        The evidence, in words.
    m : float
        The fuzzifier of the fits behind the indices.
    notes : tuple of str
        What was decided from the data, such as padding that was left out.
    """

    m: float
    notes: tuple[str, ...]
    _coreset: Samples = field(repr=False)
    _most: int = field(repr=False)
    _random_state: int | None = field(repr=False)

    @cached_property
    def _ratings(self) -> Ratings:
        rng = np.random.default_rng(self._random_state)
        return rate_counts(condensed(self._coreset, rng), self._most, self.m, rng)

    @property
    def table(self) -> list[dict[str, Any]]:
        """A row for each count, with `n_classes` and every index. Computed on first use."""
        columns = self._ratings.columns
        return [
            {"n_classes": count} | {name: float(values[i]) for name, values in columns.items()}
            for i, count in enumerate(self._ratings.counts)
        ]

    @property
    def choices(self) -> dict[str, int | None]:
        """The count that each index prefers."""
        return {index: self._ratings.choice(index) for index in DIRECTIONS}

    def plot(self, kind: str = "all", ax: Axes | None = None) -> Figure:
        """Draw "all", one index by its name, or the "silhouettes" of the recommended count."""
        check_choice("kind", kind, ("all", "silhouettes", *DIRECTIONS))
        if kind == "all" and ax is None:
            return indices.all_indices(self._ratings, self.best, str(self))
        if kind in ("all", "silhouettes"):  # one Axes has room for one panel
            count = min(self.best, self._ratings.counts[-1])
            return figure_of(indices.silhouettes(self._ratings, count, ax))
        return figure_of(indices.index_curve(self._ratings, kind, self.best, ax))

    def to_dict(self) -> dict[str, Any]:
        """JSON values, with None for an index that is undefined or infinite."""
        names = ("best", "weak", "reason", "m", "notes", "choices", "table")
        return jsonable({name: getattr(self, name) for name in names})


def suggest_classes(
    image: ImageLike,
    max_classes: int = MOST_CLASSES,
    *,
    method: str | Method = "auto",
    m: float | None = None,
    mask: Mask = None,
    channel_axis: ChannelAxis = AUTO,
    spacing: Spacing = None,
    features: FeaturesLike = "auto",
    random_state: int | None = 0,
    n_threads: int | None = None,
) -> Suggestion:
    """Recommend from 2 to `max_classes` classes, by counting the peaks of the image's values.

    The values are those of the pixels that `method` would cluster, after its bias correction and
    with the noise smoothed. The arguments that are not listed here are those of `segment`.

    Parameters
    ----------
    max_classes : int
        2 to 64.

    Returns
    -------
    Suggestion

    Examples
    --------
    >>> bands = np.random.default_rng(0).normal(np.repeat([0, 50, 100], 30), 3, (90, 90))
    >>> suggest_classes(bands).best
    3
    """
    check_number("max_classes", max_classes, at_least=2, at_most=64, whole=True)
    request = Request("auto", features, method=method, m=m, random_state=random_state)
    given = Input(as_image(image, channel_axis=channel_axis, spacing=spacing), mask)
    if isinstance(chosen := request.method_for([given], None), OneImageMethod):
        raise InputError(f"method {chosen.name!r} has a count of its own: use n_classes='auto'")
    with using_threads(n_threads):
        count, ready, coreset = stages.count(stages.Job([given]), request, max_classes)
    notes = next(iter(ready.images)).example.notes + ready.notes
    m = chosen.m if chosen.m and chosen.m > 1 else safe_fuzzifier(coreset)
    return Suggestion(
        count.best, count.weak, count.reason, m, notes, coreset, max_classes, random_state
    )
