"""The JSON in which a model is stored, and its schema.

To store another field, add it to a struct below with a default for older files, to `encode`, and
to `decode`. Parameters of methods and of `Features` need nothing here: their classes check them.
"""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct

from fcmseg.cluster.loop import Fit
from fcmseg.errors import InputError
from fcmseg.features.scaler import Features, FeatureScaler
from fcmseg.methods import METHODS, Method, make_method
from fcmseg.runtime.stored import Finite, Positive, validate
from fcmseg.version import __version__

FORMAT = "fcmseg-model"
FORMAT_VERSION = 2

_SIZES = ("eta", "cost", "width", "priors")  # The arrays of `Fit.state` that cannot be negative.

# The parameters that models in format 1 lack, with the values under which those were fitted.
_VERSION_1_DEFAULTS: dict[str, dict[str, Any]] = {
    "spatial": {"padding": "exact", "shading": "none", "tone": "linear", "hot_pixels": True},
    "mri": {"atlas": False, "weak_fields": False},
}

_Matrix = list[list[Finite]]


class _Header(Struct):
    format: Literal["fcmseg-model"]
    format_version: Annotated[int, Meta(ge=1)]


class _Space(Struct):
    features: dict[str, Any]
    n_channels: Annotated[int, Meta(ge=1)]
    whites: dict[str, Positive]
    input_range: tuple[Finite, Positive]
    offset: Annotated[list[Finite], Meta(min_length=1)]
    scale: list[Positive]
    rotation: _Matrix | None = None
    dtypes: tuple[str, ...] = ()


class _Fit(Struct):
    centers: _Matrix
    objective: tuple[Finite, ...]
    converged: bool
    state: dict[str, list[Any]]  # Each array has a row for each class.


class _Model(_Header):
    method: dict[str, Any]
    class_names: Annotated[tuple[str, ...], Meta(min_length=2, max_length=255)]
    values: _Matrix
    space: _Space
    fit: _Fit
    options: dict[str, Any]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    checksum: str | None = None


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
        "checksum": _checksum(scaler, fit, values),
    }


def decode(parsed: Any) -> dict[str, Any]:
    """Check the JSON values, and return the fields of their `Model`. An error names the field."""
    if (version := validate(parsed, _Header).format_version) > FORMAT_VERSION:
        raise InputError(f"its `format_version` is {version}, which needs a newer fcmseg")
    stored = validate(parsed, _Model)
    n_classes = len(stored.class_names)
    method, scaler = _decode_method(stored.method, version), _decode_scaler(stored.space)
    fit = _decode_fit(stored.fit, n_classes, method, scaler)
    values = _array("values", stored.values, (n_classes, scaler.n_channels))
    if stored.checksum != _checksum(scaler, fit, values):
        _check_values(values, method, scaler, fit, edited=stored.checksum is not None)
    plain = {key: getattr(stored, key) for key in ("class_names", "options", "notes", "warnings")}
    return {"method": method, "scaler": scaler, "fit": fit, "values": values, **plain}


def _decode_method(stored: dict[str, Any], version: int) -> Method:
    parameters = dict(stored)
    name = validate(parameters.pop("name", None), str, "method.name")
    if version == 1:
        parameters = _VERSION_1_DEFAULTS.get(name, {}) | parameters
    # Methods check their numbers, but any text would pass for a switch that is on.
    for field in fields(METHODS.get(name, Method)):
        is_switch = version > 1 and field.type in ("bool", bool)
        if is_switch and parameters.get(field.name, True) not in (True, False):
            raise InputError(f"expected true or false in the field `method.{field.name}`")
    try:
        with _field("method"):
            return make_method(name, **parameters)
    except InputError as error:
        if name in METHODS:
            raise
        raise InputError(
            f"its method {name!r} is unknown (the field `method.name`); first import the module "
            "that passes it to fcmseg.methods.register"
        ) from error


def _decode_scaler(stored: _Space) -> FeatureScaler:
    with _field("space.features"):
        features = Features(**stored.features)
        if features.kind in ("auto", "own"):
            raise InputError(f"a model cannot have {features.kind!r} features")
    with _field("space.whites"):
        if stored.n_channels != 3 if stored.whites else features.kind in ("lab", "hsv", "gray"):
            raise InputError("color needs white levels and `n_channels` of 3")
    widths = {"raw": stored.n_channels, "lab": 3, "hsv": 3, "gray": 1}
    offset = _array("space.offset", stored.offset, (widths.get(features.kind),))
    scale, rotation = _array("space.scale", stored.scale, offset.shape), None
    if features.pca:
        rotation = _array("space.rotation", stored.rotation, (features.pca, len(offset)))
    plain = (features, stored.n_channels, stored.whites, stored.input_range)
    return FeatureScaler(*plain, offset, scale, rotation, stored.dtypes)


def _decode_fit(stored: _Fit, n_classes: int, method: Method, scaler: FeatureScaler) -> Fit:
    width = len(scaler.offset if scaler.rotation is None else scaler.rotation)
    centers = _array("fit.centers", stored.centers, (n_classes, None))
    # Position adds a coordinate for each axis of the image.
    if centers.shape[1] - width not in ((1, 2, 3) if scaler.features.position else (0,)):
        raise InputError("`fit.centers` and `space` differ in their number of features")
    # What the rules of fcmseg's own methods store. Kernels do not check bounds, so this must.
    shapes = {
        **dict.fromkeys(_SIZES, (n_classes,)),
        **dict.fromkeys(("black", "direction"), centers.shape),
        "covariances": (*centers.shape, centers.shape[1]),
    }
    state = {}
    for name, rows in stored.state.items():
        field = f"fit.state.{name}"
        state[name] = _array(field, rows, shapes.get(name, (n_classes, ...)))
        with _field(field):
            if name in _SIZES and state[name].min() < 0:
                raise InputError("a value is negative")
            if name == "covariances":
                np.linalg.cholesky(state[name])
    if ("black" in state) != ("direction" in state):
        raise InputError("`black` and `direction` belong together in the field `fit.state`")
    try:
        method.rule(state)
    except KeyError as error:
        raise InputError(f"its `method` needs {error} in the field `fit.state`") from error
    return Fit(centers, stored.objective, stored.converged, state)


def _check_values(
    values: np.ndarray, method: Method, scaler: FeatureScaler, fit: Fit, edited: bool
) -> None:
    """Tables show `values`, but the labels come from `fit.centers`, so the two must agree."""
    if scaler.invertible and method.rule(fit.state).keeps_units:
        with np.errstate(all="ignore"):
            implied = scaler.to_values(fit.centers)
            edited = not np.allclose(values, implied, rtol=0, atol=1e-4 * np.ptp(implied) + 1e-300)
    if edited:
        raise InputError(
            "`values` does not agree with `fit.centers` and `space`, which decide the labels; "
            "undo the edit, or fit again"
        )


def _checksum(scaler: FeatureScaler, fit: Fit, values: np.ndarray) -> str:
    """Reveal edits where centers cannot be turned back into values. Editors may drop digits."""
    rotation = () if scaler.rotation is None else scaler.rotation
    arrays = (values, fit.centers, scaler.offset, scaler.scale, rotation, scaler.features.position)
    numbers = " ".join(f"{x + 0.0:.7g}" for array in arrays for x in np.ravel(array).tolist())
    return f"{zlib.crc32(f'{scaler.features.kind} {numbers}'.encode()):08x}"


def _array(field: str, rows: Any, shape: tuple[Any, ...]) -> np.ndarray:
    """Return a finite array of this shape, in which None is any length and ... any further axes."""
    with _field(field):
        array = np.array(rows, np.float64)
        if ... in shape:
            shape = shape[:-1] + (None,) * (array.ndim - len(shape) + 1)
        pairs = zip(shape, array.shape, strict=False)
        if array.ndim != len(shape) or any(wanted not in (None, size) for wanted, size in pairs):
            wanted = tuple(size or "any" for size in shape)
            raise InputError(
                f"`class_names` and `space` call for the shape {wanted}, but it is {array.shape}"
            )
        if not np.isfinite(array).all():
            raise InputError("a value is not finite")
    return array


@contextmanager
def _field(name: str) -> Iterator[None]:
    """Name the field in an error from the class or function that checks it."""
    try:
        yield
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f"{error} in the field `{name}`") from error
