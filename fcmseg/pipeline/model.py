"""A fitted set of classes that can segment further images."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fcmseg import __version__
from fcmseg.cluster.loop import Fit
from fcmseg.core.crop import Canvas
from fcmseg.core.dataset import SURVEY_SIZE, prepared_grid
from fcmseg.core.images import Scene
from fcmseg.errors import InputError, warn
from fcmseg.features.bit_depth import Peak, scale_doubts
from fcmseg.features.scaler import Features, Space, top_of
from fcmseg.image import AUTO, Auto, Image
from fcmseg.inputs import load_scene, on_image
from fcmseg.io import as_image
from fcmseg.io.opening import open_chunked
from fcmseg.io.store import StoredImage
from fcmseg.methods import Method, make_method
from fcmseg.methods.base import Maps
from fcmseg.outputs.record import atomic, to_json
from fcmseg.result import Segmentation
from fcmseg.runtime.threads import using_threads

FORMAT = "fcmseg-model"
FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What `fit` and `load_model` return.

    `fit.centers` are in the units of `space`. `values` are the same centers as channel values,
    over white for color and over each scan's gain under `mri`.
    """

    method: Method
    space: Space
    fit: Fit
    values: np.ndarray
    class_names: tuple[str, ...]
    options: dict[str, Any]
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def n_classes(self) -> int:
        return len(self.values)

    @property
    def centers(self) -> np.ndarray:
        """(n_classes, n_channels), in the fitted images' units, or relative to each under `mri`."""
        return self.values * self.space.largest_white

    @property
    def converged(self) -> bool:
        return self.fit.converged

    def __repr__(self) -> str:
        return f"<Model: {self.n_classes} classes, method {self.method.name!r}>"

    def segment(
        self,
        image: Any,
        *,
        mask: Any = None,
        channel_axis: int | Auto | None = AUTO,
        spacing: Any = None,
        unit: str | None = None,
        n_threads: int | None = None,
        progress: bool = False,
    ) -> Segmentation:
        """Segment an image into these classes. The arguments are those of `fcmseg.segment`."""
        stored = open_chunked(image, self.n_classes, channel_axis)
        image = as_image(stored or image, channel_axis=channel_axis, spacing=spacing, unit=unit)
        if isinstance(image, StoredImage):
            from fcmseg.chunked.fitting import apply_chunked

            return apply_chunked(image, mask, self, n_threads, progress)
        with using_threads(n_threads):
            scene, canvas = load_scene(image, self.method, self.space.features, mask)
            model = self.checked_against(scene, scene.data[scene.sample(SURVEY_SIZE)])
            return model.segment_scene(image, scene, canvas)

    def checked_against(self, scene: Scene, sample: np.ndarray) -> Model:
        """The model, with a warning if the scene and its `sample` seem to be on another scale."""
        self.space.channels(scene)  # Other channels are the plainer error.
        centers, dtype = self.values * self.space.white(scene), scene.data.dtype.name
        doubts = scale_doubts(
            scene.name, dtype, Peak.of(sample, top_of(scene)), self.space.dtypes, centers
        )
        warn(scene.name, doubts, depth=1)
        return replace(self, warnings=self.warnings + doubts)

    def segment_scene(self, image: Image, scene: Scene, canvas: Canvas) -> Segmentation:
        maps = self.method.assign(prepared_grid(scene, self.space, self.method.prepare), self.fit)
        del scene.memo["planes"]
        return self.result(image, scene, on_image(maps, scene, canvas, image))

    def result(self, image: Image, scene: Scene, maps: Maps) -> Segmentation:
        centers = self.values * self.space.white(scene) * scene.gain
        if centers.shape[1] != image.n_channels:  # gray saved as RGB, or gray under a color model
            centers = np.repeat(centers.mean(axis=1, keepdims=True), image.n_channels, axis=1)
        return Segmentation(
            image,
            maps.labels,
            maps.memberships,
            centers,
            self.class_names,
            self.method.name,
            float(self.method.m or 2),
            self.fit.n_iter,
            self.fit.converged,
            np.array(self.fit.objective) * self.method.cost_unit(self.space.unit(scene)),
            self.options,
            scene.notes + self.notes,
            self.warnings,
            maps.extra,
        )

    def to_dict(self) -> dict[str, Any]:
        space, fit = self.space, self.fit
        return {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "fcmseg_version": __version__,
            "method": {"name": self.method.name, **self.method.parameters()},
            "class_names": list(self.class_names),
            "values": self.values.tolist(),
            "space": {
                "features": space.features.parameters(),
                "n_channels": space.n_channels,
                "whites": space.whites,
                "dtypes": list(space.dtypes),
                "input_range": list(space.input_range),
                "offset": space.offset.tolist(),
                "scale": space.scale.tolist(),
                "rotation": None if space.rotation is None else space.rotation.tolist(),
            },
            "fit": {
                "centers": fit.centers.tolist(),
                "objective": list(fit.objective),
                "converged": bool(fit.converged),
                "state": {name: rows.tolist() for name, rows in fit.state.items()},
            },
            "options": self.options,
            "notes": list(self.notes),
            "warnings": list(self.warnings),
        }

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as JSON."""
        with atomic(Path(path)) as stream:
            stream.write(to_json(self.to_dict()).encode())


def load_model(path: str | PathLike[str]) -> Model:
    """Read a model that `Model.save` or `fcmseg fit` wrote."""
    try:
        return model_from_dict(json.loads(Path(path).read_bytes()))
    except KeyError as error:
        raise InputError(f"{path}: not a valid fcmseg model: {error} is missing") from error
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: not a valid fcmseg model: {error}") from error


def model_from_dict(stored: dict[str, Any]) -> Model:
    if stored["format"] != FORMAT:
        raise InputError(f"its format is {stored['format']!r}")
    if stored["format_version"] != FORMAT_VERSION:
        raise InputError(f"format version {stored['format_version']!r} is unknown to this release")
    names = tuple(map(str, stored["class_names"]))
    if not 2 <= len(names) <= 255:
        raise InputError(f"it has {len(names)} classes")
    space, fit = _space_from_dict(stored["space"]), stored["fit"]
    width = len(space.offset if space.rotation is None else space.rotation)
    centers = _numbers(fit, "centers", len(names), None if space.features.position else width)
    state = {name: _numbers(fit["state"], name, len(names), ...) for name in fit["state"]}
    return Model(
        make_method(**stored["method"]),
        space,
        Fit(centers, tuple(_numbers(fit, "objective", None)), bool(fit["converged"]), state),
        _numbers(stored, "values", len(names), space.n_channels),
        names,
        dict(stored["options"]),
        tuple(map(str, stored["notes"])),
        tuple(map(str, stored["warnings"])),
    )


def _space_from_dict(stored: dict[str, Any]) -> Space:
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
    return Space(features, n_channels, whites, (low, span), offset, scale, rotation, dtypes)


def _numbers(stored: dict[str, Any], key: str, *shape: Any) -> np.ndarray:
    """A finite array of this shape, in which None is any length and ... any further axes."""
    array = np.array(stored[key], np.float64)
    wanted = shape[:-1] + (None,) * (array.ndim - len(shape) + 1) if ... in shape else shape
    fits = array.ndim == len(wanted) and all(
        want in (None, size) for want, size in zip(wanted, array.shape, strict=True)
    )
    if not fits or not np.isfinite(array).all():
        raise InputError(f"{key!r} has the wrong shape or is not finite")
    return array
