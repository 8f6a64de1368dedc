"""The number of classes behind `n_classes="auto"`."""

from __future__ import annotations

from fcmseg.clustering.samples import Samples


def choose_count(sketch: Samples, m: float, random_state: int | None) -> int:
    raise NotImplementedError
