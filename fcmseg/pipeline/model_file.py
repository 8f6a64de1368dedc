"""The JSON in which a model is stored."""

from __future__ import annotations

from typing import Any

import numpy as np

from fcmseg import __version__
from fcmseg.cluster.loop import Fit
from fcmseg.errors import InputError
from fcmseg.features.scaler import Features, FeatureScaler
from fcmseg.methods import METHODS, Method, make_method

FORMAT = "fcmseg-model"
FORMAT_VERSION = 2


def encode(
    method: Method,
    scaler: FeatureScaler,
    fit: Fit,
    values: np.ndarray,
    class_names: tuple[str, ...],
    options: dict[str, Any],
    notes: tuple[str, ...],
    warnings: tuple[str, ...],
) -> dict[str, Any]:
    """Turn the fields of a `Model` into JSON values."""
    if (known := METHODS.get(method.name, type(method))).__qualname__ != type(method).__qualname__:
        raise InputError(
            f"{type(method).__name__} needs a name of its own, or its model would load as "
            f"{known.__name__}"
        )
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "fcmseg_version": __version__,
        "method": {"name": method.name, **method.parameters()},
        "class_names": list(class_names),
        "values": values.tolist(),
        "space": {
            "features": scaler.features.parameters(),
            "n_channels": scaler.n_channels,
            "whites": scaler.whites,
            "dtypes": list(scaler.dtypes),
            "input_range": list(scaler.input_range),
            "offset": scaler.offset.tolist(),
            "scale": scaler.scale.tolist(),
            "rotation": None if scaler.rotation is None else scaler.rotation.tolist(),
        },
        "fit": {
            "centers": fit.centers.tolist(),
            "objective": list(fit.objective),
            "converged": bool(fit.converged),
            "state": {name: rows.tolist() for name, rows in fit.state.items()},
        },
        "options": options,
        "notes": list(notes),
        "warnings": list(warnings),
    }


def decode(stored: dict[str, Any]) -> dict[str, Any]:
    """Check the JSON values, and return the fields of their `Model`."""
    if stored["format"] != FORMAT:
        raise InputError(f"its format is {stored['format']!r}")
    if stored["format_version"] not in (1, FORMAT_VERSION):
        raise InputError(f"format version {stored['format_version']!r} is unknown to this release")
    names = tuple(map(str, stored["class_names"]))
    if not 2 <= len(names) <= 255:
        raise InputError(f"it has {len(names)} classes")
    scaler, fit = _decode_scaler(stored["space"]), stored["fit"]
    width = len(scaler.offset if scaler.rotation is None else scaler.rotation)
    centers = _numbers(fit, "centers", len(names), None if scaler.features.position else width)
    state = {name: _numbers(fit["state"], name, len(names), ...) for name in fit["state"]}
    objective, parameters = tuple(_numbers(fit, "objective", None)), dict(stored["method"])
    if stored["format_version"] == 1 and parameters["name"] in METHODS:
        parameters = {**METHODS[parameters["name"]].former_defaults, **parameters}
    return {
        "method": _decode_method(parameters.pop("name"), parameters),
        "scaler": scaler,
        "fit": Fit(centers, objective, bool(fit["converged"]), state),
        "values": _numbers(stored, "values", len(names), scaler.n_channels),
        "class_names": names,
        "options": dict(stored["options"]),
        "notes": tuple(map(str, stored["notes"])),
        "warnings": tuple(map(str, stored["warnings"])),
    }


def _decode_method(name: str, parameters: dict[str, Any]) -> Method:
    try:
        return make_method(name, **parameters)
    except InputError as error:
        if name in METHODS:
            raise
        raise InputError(
            f"its method {name!r} is unknown; first import the module that passes it to "
            "fcmseg.methods.register"
        ) from error


def _decode_scaler(stored: dict[str, Any]) -> FeatureScaler:
    features, n_channels = Features(**stored["features"]), int(stored["n_channels"])
    widths = {"raw": n_channels, "lab": 3, "hsv": 3, "gray": 1}
    offset = _numbers(stored, "offset", widths.get(features.kind))
    scale = _numbers(stored, "scale", len(offset))
    whites = {str(dtype): float(white) for dtype, white in stored["whites"].items()}
    low, span = _numbers(stored, "input_range", 2)
    if not all(0 < value < np.inf for value in (*scale, *whites.values(), span)):
        raise InputError("its scales and white levels must be positive")
    rotation = _numbers(stored, "rotation", features.pca, len(offset)) if features.pca else None
    dtypes = tuple(map(str, stored.get("dtypes", ())))
    return FeatureScaler(features, n_channels, whites, (low, span), offset, scale, rotation, dtypes)


def _numbers(stored: dict[str, Any], key: str, *shape: Any) -> np.ndarray:
    """Return a finite array of this shape, in which None is any length and ... any further axes."""
    array = np.array(stored[key], np.float64)
    wanted = shape[:-1] + (None,) * (array.ndim - len(shape) + 1) if ... in shape else shape
    fits = array.ndim == len(wanted) and all(
        want in (None, size) for want, size in zip(wanted, array.shape, strict=True)
    )
    if not fits or not np.isfinite(array).all():
        raise InputError(f"{key!r} has the wrong shape or is not finite")
    return array
