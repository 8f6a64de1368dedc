"""The number of classes in a dataset, for `suggest_classes` and `n_classes="auto"`."""

from __future__ import annotations

from fcmseg.clustering.count import MOST_CLASSES, Count, count_classes
from fcmseg.clustering.samples import Samples
from fcmseg.dataset import Prepared

_SPIKE = 0.002  # of the pixels


def count_of(data: Prepared, random_state: int | None, most: int = MOST_CLASSES) -> Count:
    return count_classes(data.sketch, most, random_state, _unfiltered(data))


def _unfiltered(data: Prepared) -> Samples | None:
    """The features before the method's filter, unless clipping or impulses give false peaks."""
    if not data.space.invertible:
        return None
    filtered, values = data.sample()
    at_an_end = [(values == end).sum(axis=0).max() for end in (values.min(0), values.max(0))]
    if max(at_an_end) > 2 + _SPIKE * len(values):
        return None
    return Samples(data.space.from_values(values).T, filtered.weights)
