"""Chooses the recipe for a call, and records the arguments that repeat it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fcmseg.brain.contrasts import TISSUES, is_mr_volume
from fcmseg.brain.mri import for_contrast
from fcmseg.errors import InputError, check_choice
from fcmseg.image import AUTO
from fcmseg.methods import MRI, Markers, Method, Spatial, make_method
from fcmseg.pipeline.classes import Classes
from fcmseg.pipeline.method import OneImageMethod
from fcmseg.pipeline.options import Options
from fcmseg.pipeline.sources import Input

_LOST = " that was not saved>"


class Unsaved(str):
    """Stands in `options` for an array or a function. JSON gets the text, and a call the value."""

    value: Any

    @classmethod
    def of(cls, value: Any) -> Self:
        text = cls(f"<{getattr(value, '__name__', type(value).__name__)}{_LOST}")
        text.value = value
        return text


def restored(argument: Any) -> Any:
    """Return the value behind an `Unsaved`, or any other argument as it is."""
    if isinstance(argument, Unsaved):
        return argument.value
    if isinstance(argument, str) and argument.endswith(_LOST):
        raise InputError(f"these options came from JSON, and hold {argument}; give it again")
    return argument


@dataclass(frozen=True, eq=False, kw_only=True)
class Request(Options):
    """The options of a fit, with those that choose its method and name its classes."""

    method: str | Method = "auto"
    m: float | None = None
    parameters: Mapping[str, Any] | None = None
    contrast: str | None = None
    class_names: Sequence[str] | None = None

    def __post_init__(self) -> None:
        for name in ("features", "init"):
            object.__setattr__(self, name, restored(getattr(self, name)))
        if self.contrast is not None:
            object.__setattr__(self, "contrast", str(self.contrast).lower())
            check_choice("contrast", self.contrast, TISSUES)
            if self.count is None:
                object.__setattr__(self, "n_classes", 3)
        if self.parameters and self.method == "auto":
            raise InputError("parameters belong to one method, so name that method too")
        super().__post_init__()
        if self.class_names is not None:
            names = checked_names(self.class_names, self.n_classes and self.count)
            object.__setattr__(self, "n_classes", len(names))
        self.method_for((), self.count)

    def method_for(self, inputs: Sequence[Input], n_classes: int | None) -> Method:
        method = self._default_method(inputs) if self.method == "auto" else self.method
        if not isinstance(method, Method):
            method = make_method(method, **self.parameters or {})
        elif self.parameters:
            method = replace(method, **self.parameters)
        if self.m is not None:
            method = replace(method, m=self.m)
        return for_contrast(method, self.contrast, n_classes, all(one.masked for one in inputs))

    def _default_method(self, inputs: Sequence[Input]) -> Method:
        if self.contrast is not None:
            return MRI()
        if self.features.kind == "auto" and any(one.markers is not None for one in inputs):
            return Markers()
        if self.features.kind == "ridges":  # This feature sets its own scale.
            return Spatial(tone="linear")
        return MRI() if inputs and is_mr_volume(inputs[0].read()) else Spatial()

    def repeating(self, classes: Classes) -> dict[str, Any]:
        """Return the arguments of `segment` that fit these classes again, as JSON values."""
        parameters, features, init = classes.method.parameters(), classes.scaler.features, self.init
        if not isinstance(init, str):
            init = Unsaved.of(init) if callable(init) else init.tolist()
        own_count = self.count is None and isinstance(classes.method, OneImageMethod)
        return {
            "n_classes": "auto" if own_count else classes.n_classes,
            "method": classes.method.name,
            "m": parameters.pop("m"),
            "parameters": parameters,
            "features": features.parameters() if features.array is None else Unsaved.of(features),
            "contrast": self.contrast,
            "init": init,
            "n_init": int(self.n_init),
            "max_iter": int(self.max_iter),
            "tol": float(self.tol),
            "stop": self.stop,
            "random_state": None if self.random_state is None else int(self.random_state),
        }


def checked_names(class_names: Sequence[str], n_classes: int | None) -> tuple[str, ...]:
    names = tuple(class_names) if isinstance(class_names, list | tuple | np.ndarray) else ()
    if len({name for name in names if isinstance(name, str) and name}) < max(len(names), 2):
        raise InputError(
            f"class names must be a list of two or more different names; got {class_names!r}"
        )
    if n_classes not in (None, len(names)):
        raise InputError(f"there are {n_classes} classes, but {len(names)} class names")
    return tuple(map(str, names))


def image_arguments(given: Input) -> dict[str, Any]:
    """Return the arguments of `segment` that were given for one image, as JSON values."""
    arguments = {} if given.channel_axis is AUTO else {"channel_axis": given.channel_axis}
    plain: dict[str, Any] = {"spacing": np.asarray(given.spacing).tolist(), "unit": given.unit}
    for name in ("mask", "markers", "sample_weight"):
        value = getattr(given, name)
        if isinstance(value, str | os.PathLike):
            plain[name] = os.fspath(value)
        elif value is not None:
            plain[name] = value if value is False else Unsaved.of(value)
    return arguments | {name: value for name, value in plain.items() if value is not None}
