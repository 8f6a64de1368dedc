"""The options of one call that say how to fit."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fcmseg.cluster.fitting import FitSettings
from fcmseg.cluster.loop import MAX_ITER, TOL
from fcmseg.errors import InputError, check_number
from fcmseg.features.scaler import Features
from fcmseg.pipeline.method import Method
from fcmseg.pipeline.sources import Input

DEFAULT_CLASSES = 3


@dataclass(frozen=True, eq=False)
class Options(ABC):
    """Arguments of `fcmseg.segment`. They are checked before anything is read."""

    n_classes: Any = None
    features: Any = "auto"
    init: Any = "k-means++"
    n_init: int = 1
    max_iter: int = MAX_ITER
    tol: float = TOL
    stop: str = "centers"
    random_state: int | None = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "features", Features.of(self.features))
        if self.n_classes is not None and self.count is not None:
            check_number("n_classes", self.n_classes, at_least=2, at_most=255, whole=True)
            object.__setattr__(self, "n_classes", int(self.n_classes))
        if not isinstance(self.init, str) and not callable(self.init):
            centers = np.array(self.init, np.float64, ndmin=1)
            if centers.ndim > 2 or not np.isfinite(centers).all():
                raise InputError("init must be finite centers of shape (n_classes, n_channels)")
            object.__setattr__(self, "init", centers.reshape(len(centers), -1))
        self.fit_settings(self.count or 2)

    @property
    def count(self) -> int | None:
        """The number of classes, or None if it is to be chosen from the data."""
        if isinstance(self.n_classes, str) and self.n_classes == "auto":
            return None
        return DEFAULT_CLASSES if self.n_classes is None else self.n_classes

    def fit_settings(self, n_classes: int) -> FitSettings:
        stopping = self.max_iter, self.tol, self.stop
        return FitSettings(n_classes, self.init, self.n_init, *stopping, self.random_state)

    @abstractmethod
    def method_for(self, inputs: Sequence[Input], n_classes: int | None) -> Method:
        """Return the method for these inputs, with its parameters."""
