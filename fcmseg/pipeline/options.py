"""The options of one call, checked once."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fcmseg.cluster.fitting import FitSettings
from fcmseg.cluster.loop import MAX_ITER, TOL
from fcmseg.cluster.seeding import searching
from fcmseg.errors import InputError, check_choice, check_number
from fcmseg.features.scaler import Features
from fcmseg.image import Image
from fcmseg.methods import Method, make_method
from fcmseg.methods.mri import MRI, TISSUES, is_mr_volume


@dataclass(frozen=True, eq=False)
class Request:
    """See `fcmseg.segment`. Here `n_classes` is None for an automatic count."""

    n_classes: int | None
    features: Features
    method: str | Method = "auto"
    m: float | None = None
    contrast: str | None = None
    init: Any = "k-means++"
    n_init: int = 1
    max_iter: int = MAX_ITER
    tol: float = TOL
    stop: str = "centers"
    random_state: int | None = 0

    @classmethod
    def of(cls, n_classes: Any = None, features: Any = "auto", *args: Any, **more: Any) -> Request:
        """From the arguments as a user gives them."""
        if isinstance(n_classes, str) and n_classes == "auto":
            n_classes = None
        elif n_classes is None:
            n_classes = 3
        return cls(n_classes, as_features(features), *args, **more)

    def __post_init__(self) -> None:
        if self.n_classes is not None:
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
            if self.n_classes not in (3, None):
                raise InputError("contrast names three tissues, so n_classes must be 3")
            object.__setattr__(self, "n_classes", 3)
        # A wrong option should fail before any file is read.
        self.settings(self.n_classes or 2)
        self.method_for(None)

    def settings(self, n_classes: int) -> FitSettings:
        init = searching(self.init) if callable(self.init) else self.init
        return FitSettings(
            n_classes, init, self.n_init, self.max_iter, self.tol, self.stop, self.random_state
        )

    def method_for(self, image: Image | None) -> Method:
        method = self.method
        if method == "auto":
            mr = self.contrast is not None or (image is not None and is_mr_volume(image))
            method = "mri" if mr else "spatial"
        if not isinstance(method, Method):
            method = make_method(method)
        if self.m is not None:
            method = replace(method, m=self.m)
        if isinstance(method, MRI):
            return replace(
                method,
                n_tissues=method.n_tissues or self.n_classes,
                brain_only=method.brain_only or self.contrast is not None,
            )
        return method

    def check_mask(self, method: Method, masks: Iterable[Any]) -> None:
        """Only `mri` can tell whether a scan is of the brain alone."""
        unmasked = any(mask is None or mask is False for mask in masks)
        if self.contrast is not None and unmasked and not isinstance(method, MRI):
            raise InputError(f"with method {method.name!r}, contrast needs a brain mask")

    def class_names(self, n_classes: int) -> tuple[str, ...]:
        if self.contrast is not None:
            return TISSUES[self.contrast]
        return tuple(f"class {label}" for label in range(1, n_classes + 1))

    def record(self, method: Method, features: Features) -> dict[str, Any]:
        """The options as JSON values."""
        parameters, init = method.parameters(), self.init
        if not isinstance(init, str):
            init = (
                getattr(init, "__name__", type(init).__name__) if callable(init) else init.tolist()
            )
        return {
            "n_classes": self.n_classes or "auto",
            "method": method.name,
            "m": parameters.pop("m"),
            "parameters": parameters,
            "features": features.parameters(),
            "contrast": self.contrast,
            "init": init,
            "n_init": int(self.n_init),
            "max_iter": int(self.max_iter),
            "tol": float(self.tol),
            "stop": self.stop,
            "random_state": None if self.random_state is None else int(self.random_state),
        }


def as_features(features: Any) -> Features:
    if isinstance(features, Features):
        return features
    if isinstance(features, str) or features is None:
        return Features(features or "auto")
    return Features(array=np.asarray(features))
