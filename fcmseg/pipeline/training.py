"""The features that a method fits its centers to."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import numpy as np

from fcmseg.cluster.fitting import FitSettings, fit_centers
from fcmseg.cluster.loop import Fit
from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples, joined
from fcmseg.core.dataset import CORESET_SIZE, Coreset, Dataset, build_coreset, coreset_piece
from fcmseg.core.images import FeatureImage
from fcmseg.features.scaler import FeatureScaler

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The features of all pixels that a method fits its centers to."""

    features: Dataset
    scaler: FeatureScaler
    n_classes: int
    _built: list[Coreset] = field(default_factory=list, init=False)

    @property
    def coreset(self) -> Samples:
        """Weighted samples that stand for all pixels: a fine histogram, or a spread of pixels."""
        return self._coreset.samples

    @property
    def sample_size(self) -> int:
        """The pixels that each image gives to the coreset. Many classes get more."""
        return self.features.share(max(CORESET_SIZE, min(1024 * self.n_classes, 4 * CORESET_SIZE)))

    def fit(self, rule: Rule, settings: FitSettings) -> Fit:
        """Converge on the coreset, and then on every pixel if the rule's sums add up."""
        exact = partial(self.sums, rule) if rule.additive and not self._coreset.exact else None
        return fit_centers(rule, self.coreset, settings, exact)

    def sums(self, rule: Rule, centers: np.ndarray) -> np.ndarray:
        """Sweep once over every pixel."""
        return sum(self.features.map(lambda part: rule.sums(part.samples(), centers)), np.zeros(()))

    def sample(self) -> tuple[Samples, np.ndarray]:
        """Return a weighted sample of the features, and the same pixels' values (n, channels)."""
        count, scaler = self.sample_size, self.scaler

        def draw(part: FeatureImage) -> tuple[Samples, np.ndarray]:
            at = part.image.sample(count)
            return part.sample_at(at), scaler.values_at(part.image, at)

        features, values = zip(*self.features.map(draw), strict=True)
        return joined(features), np.vstack(values)

    def map_with_coreset(self, function: Callable[[FeatureImage], T], halo: int) -> list[T]:
        """Call `function` on each part, and build the coreset in the same pass if it is not built.

        Each pass over chunks or a folder has to denoise them again.
        """
        if self._built:
            return list(self.features.map(function, halo))
        answers, piece_of = [], partial(coreset_piece, self.sample_size)

        def pieces() -> Iterator[Any]:
            for piece, answer in self.features.map(
                lambda part: (piece_of(part), function(part)), halo
            ):
                answers.append(answer)
                yield piece

        self._built.append(build_coreset(self.features, pieces(), self.n_classes))
        return answers

    @property
    def _coreset(self) -> Coreset:
        if not self._built:
            self.map_with_coreset(lambda part: None, 0)
        return self._built[0]
