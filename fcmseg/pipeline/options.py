"""The options of one call, checked once."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fcmseg.brain.contrasts import TISSUES
from fcmseg.cluster.fitting import FitSettings
from fcmseg.cluster.loop import MAX_ITER, TOL
from fcmseg.errors import InputError, check_choice, check_number
from fcmseg.features.scaler import Features
from fcmseg.image import Image
from fcmseg.methods import Method, default_method, make_method

DEFAULT_CLASSES = 3


@dataclass(frozen=True, eq=False)
class Options:
    """The arguments of `fcmseg.segment` that say how to fit. They are checked before reading."""

    n_classes: Any = None
    method: str | Method = "auto"
    m: float | None = None
    contrast: str | None = None
    features: Any = "auto"
    init: Any = "k-means++"
    n_init: int = 1
    max_iter: int = MAX_ITER
    tol: float = TOL
    stop: str = "centers"
    random_state: int | None = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "features", Features.of(self.features))
        if self.n_classes is not None and not self._is_automatic:
            check_number("n_classes", self.n_classes, at_least=2, at_most=255, whole=True)
            object.__setattr__(self, "n_classes", int(self.n_classes))
        if not isinstance(self.init, str) and not callable(self.init):
            centers = np.array(self.init, np.float64, ndmin=1)
            if centers.ndim > 2 or not np.isfinite(centers).all():
                raise InputError("init must be finite centers of shape (n_classes, n_channels)")
            object.__setattr__(self, "init", centers.reshape(len(centers), -1))
        if self.contrast is not None:
            object.__setattr__(self, "contrast", str(self.contrast).lower())
            check_choice("contrast", self.contrast, TISSUES)
            if self.count not in (3, None):
                raise InputError("contrast names three tissues, so n_classes must be 3")
            object.__setattr__(self, "n_classes", 3)
        self.fit_settings(self.count or 2)
        self.method_for(None)

    @property
    def count(self) -> int | None:
        """The number of classes, or None if it is to be chosen from the data."""
        return None if self._is_automatic else self.n_classes or DEFAULT_CLASSES

    @property
    def _is_automatic(self) -> bool:
        return isinstance(self.n_classes, str) and self.n_classes == "auto"

    def fit_settings(self, n_classes: int) -> FitSettings:
        stopping = self.max_iter, self.tol, self.stop
        return FitSettings(n_classes, self.init, self.n_init, *stopping, self.random_state)

    def method_for(self, image: Image | None, masked: bool = True, marked: bool = False) -> Method:
        """Return the method with its parameters. `masked` says that every image has a mask."""
        method = self.method
        if method == "auto":
            method = default_method(image, self.contrast, self.features.kind, marked)
        if not isinstance(method, Method):
            method = make_method(method)
        if self.m is not None:
            method = replace(method, m=self.m)
        return method.for_job(self.count, self.contrast, masked)

    def class_names(self, n_classes: int) -> tuple[str, ...]:
        if self.contrast is not None:
            return TISSUES[self.contrast]
        return tuple(f"class {label}" for label in range(1, n_classes + 1))

    def to_dict(self, method: Method, features: Features) -> dict[str, Any]:
        """Return the options as JSON values, with the method and features that were used."""
        parameters, init = method.parameters(), self.init
        if callable(init):
            init = getattr(init, "__name__", type(init).__name__)
        return {
            "n_classes": self.count or "auto",
            "method": method.name,
            "m": parameters.pop("m"),
            "parameters": parameters,
            "features": features.parameters(),
            "contrast": self.contrast,
            "init": init if isinstance(init, str) else init.tolist(),
            "n_init": int(self.n_init),
            "max_iter": int(self.max_iter),
            "tol": float(self.tol),
            "stop": self.stop,
            "random_state": None if self.random_state is None else int(self.random_state),
        }
