"""The map from an image's values to the features that are clustered, and back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fcmseg.core.images import Scene
from fcmseg.errors import InputError, check_choice, check_number
from fcmseg.features import color
from fcmseg.features.deep import Patches, deep_patches
from fcmseg.features.grid import Grid, exclude, to_planes
from fcmseg.features.texture import texture_planes
from fcmseg.image import white_level

KINDS = ("auto", "raw", "lab", "hsv", "gray", "texture", "deep", "own")
_POINTWISE: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "lab": color.to_lab,
    "hsv": color.to_hsv_cone,
    "gray": color.to_gray,
}


@dataclass(frozen=True)
class Features:
    """What to cluster, for `segment(features=...)`.

    Parameters
    ----------
    kind : "raw", "lab", "hsv", "gray", "texture", "deep", "own" or "auto"
        "auto" is "lab" for color and "raw" otherwise. "own" clusters `array`.
    scaling : "zscore", "minmax" or None
        Rescale each feature on its own. None keeps their relative sizes.
    pca : int or None
        Keep this many principal components.
    position : float
        Add the pixel's coordinates. At 1, crossing the image counts as much as the range of
        the widest feature.
    model : str
        For "deep": a name on the Hugging Face hub, or a folder.
    array : ndarray
        For "own": the image's spatial shape, with features on an optional last axis.
    """

    kind: str = "auto"
    scaling: str | None = None
    pca: int | None = None
    position: float = 0.0
    model: str = "facebook/dinov2-small"
    array: np.ndarray | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.array is not None:
            object.__setattr__(self, "kind", "own")
        check_choice("features", self.kind, KINDS)
        check_number("position", self.position, at_least=0)
        if self.scaling is not None:
            check_choice("scaling", self.scaling, ("zscore", "minmax"))
        if self.pca is not None:
            check_number("pca", self.pca, at_least=1, whole=True)

    def parameters(self) -> dict[str, Any]:
        stored = {"kind": self.kind, "scaling": self.scaling, "position": float(self.position)}
        stored["pca"] = self.pca and int(self.pca)
        return stored | ({"model": str(self.model)} if self.kind == "deep" else {})

    @property
    def pointwise(self) -> bool:
        """A pixel's features depend on its own value alone."""
        return self.kind not in ("texture", "deep", "own")


@dataclass(frozen=True, eq=False)
class Space:
    """Everything that fixes the features' scale, so that other images get the same ones.

    A feature is `rotation @ ((value - offset) / scale)`. Color values are first divided by their
    white level. `whites` holds one for each dtype that was fitted; gray data have none, and
    reach texture and deep features as `(value - input_range[0]) / input_range[1]`.
    `dtypes` are those of the fitted gray or multichannel images.
    """

    features: Features
    n_channels: int
    whites: dict[str, float] = field(default_factory=dict)
    input_range: tuple[float, float] = (0.0, 1.0)
    offset: np.ndarray = field(default_factory=lambda: np.zeros(1))
    scale: np.ndarray = field(default_factory=lambda: np.ones(1))
    rotation: np.ndarray | None = None
    dtypes: tuple[str, ...] = ()

    @property
    def invertible(self) -> bool:
        plain = self.rotation is None and not self.features.position
        return plain and self.features.kind in ("raw", "lab")

    @property
    def largest_white(self) -> float:
        return max(self.whites.values(), default=1.0)

    def unit(self, scene: Scene) -> float:
        """The length of one feature unit: in the input's units for "raw", in Lab's for "lab"."""
        if self.features.scaling or not self.invertible:
            return 1.0
        raw = self.scale[0] * self.white(scene) * np.mean(scene.gain)
        return 100.0 if self.features.kind == "lab" else float(raw)

    def white(self, scene: Scene) -> float:
        """The stored level, so that a dark image is not mistaken for one of a lower bit depth."""
        if not self.whites:
            return 1.0
        stored = self.whites.get(scene.data.dtype.name, 0.0)
        own = own_white(scene)
        return own if own > stored and top_of(scene) >= 2 * stored else stored

    def channels(self, scene: Scene) -> np.ndarray:
        """The scene's values, with gray repeated as RGB under a color model."""
        found = scene.data.shape[-1]
        if found != self.n_channels and not (self.whites and found == 1):
            raise InputError(
                f"{scene.name}: has {found} channel(s), but the classes have {self.n_channels}"
            )
        return np.broadcast_to(scene.data, (*scene.shape, self.n_channels))

    def unscaled(self, scene: Scene, at: tuple[np.ndarray, ...]) -> np.ndarray:
        """The features of some pixels before offset and scale, as (features, n)."""
        if self.features.kind == "deep":
            return self.patches(scene).folded().at(at).astype(np.float64)
        if not self.features.pointwise:
            return self._derived(scene)[at].T.astype(np.float64)
        return self._convert(self.channels(scene)[at] / self.white(scene)).T

    def patches(self, scene: Scene) -> Patches:
        """What the pretrained model makes of the scene, before it is spread over the pixels."""
        key = ("patches", self.features.model)
        if key not in scene.memo:
            planes = self._unit_planes(scene)
            scene.memo[key] = deep_patches(planes, scene.inside, self.features.model)
        return scene.memo[key]

    def encode(self, scene: Scene) -> Grid:
        kind, white = self.features.kind, self.white(scene)
        if kind == "raw":
            planes = to_planes(self.channels(scene), self.offset * white, self.scale * white)
        elif self.features.pointwise:
            planes = _POINTWISE[kind](to_planes(self.channels(scene), 0.0, white))
            if self.offset.any() or (self.scale != 1).any():
                planes = to_planes(np.moveaxis(planes, 0, -1), self.offset, self.scale)
        else:
            planes = to_planes(self._derived(scene), self.offset, self.scale)
        if self.rotation is not None:
            planes = np.tensordot(
                self.rotation.astype(np.float32), exclude(planes, scene.inside), 1
            )
        if self.features.position:
            planes = np.concatenate([planes, self.features.position * _coordinates(scene)])
        return Grid(exclude(planes, scene.inside), scene)

    def from_values(self, values: np.ndarray) -> np.ndarray:
        """Rows of channel values (over white) as rows of features. Needs `invertible`."""
        return (self._convert(values) - self.offset) / self.scale

    def to_values(self, centers: np.ndarray) -> np.ndarray:
        unscaled = centers * self.scale + self.offset
        return color.from_lab(unscaled) if self.features.kind == "lab" else unscaled

    def scaled_to(self, unscaled: np.ndarray) -> Space:
        """Choose offset, scale and rotation from a sample of the `unscaled` features."""
        # Values that occur in the data, so that narrow types subtract them without rounding.
        ranks = (np.array([0, 0.005, 0.5, 0.995, 1]) * (unscaled.shape[1] - 1)).astype(int)
        least, low, middle, high, most = np.sort(unscaled)[:, ranks].T
        if self.features.scaling == "zscore":
            offset, scale = unscaled.mean(axis=1), unscaled.std(axis=1)
            scale = scale * ((high - low) / np.where(scale > 0, scale, 1)).max()
        elif self.features.scaling == "minmax":
            offset, scale = middle, most - least
        elif self.features.kind in ("lab", "hsv"):
            offset, scale = np.zeros(3), np.ones(3)
        else:
            widest = (high - low).max() or (most - least).max() or np.abs(middle).max()
            offset, scale = middle, np.full(len(middle), widest)
        space = replace(self, offset=offset, scale=np.where(scale > 0, scale, 1.0))
        if self.features.pca is None:
            return space
        check_number("pca", self.features.pca, at_most=len(unscaled), whole=True)
        covariance = np.atleast_2d(np.cov(unscaled / space.scale[:, None]))
        axes = np.linalg.eigh(covariance)[1].T[::-1][: self.features.pca]
        return replace(space, rotation=np.ascontiguousarray(axes))

    def _convert(self, values: np.ndarray) -> np.ndarray:
        if self.features.kind == "raw":
            return values.astype(np.float64)
        planes = np.array(values.T, np.float32, order="C")
        return _POINTWISE[self.features.kind](planes).T.astype(np.float64)

    def _derived(self, scene: Scene) -> np.ndarray:
        """Features that need the pixel's surroundings, channels last."""
        if self.features.kind == "own":
            if scene.features is None:
                raise InputError(f"{scene.name}: these classes need the features as an array")
            return scene.features
        if self.features not in scene.memo:
            scene.memo[self.features] = np.moveaxis(self._neighborhood_planes(scene), 0, -1)
        return scene.memo[self.features]

    def _neighborhood_planes(self, scene: Scene) -> np.ndarray:
        if self.features.kind == "deep":
            return self.patches(scene).folded().planes()
        planes = self._unit_planes(scene)
        return texture_planes(color.to_lab(planes) if self.whites else planes, scene.inside)

    def _unit_planes(self, scene: Scene) -> np.ndarray:
        low, span = (0.0, self.white(scene)) if self.whites else self.input_range
        return to_planes(self.channels(scene), low, span)


def own_white(scene: Scene) -> float:
    return 255.0 if scene.data.dtype == np.uint8 else white_level(scene.data, top_of(scene))


def top_of(scene: Scene) -> float:
    """The highest value inside, or 0."""
    if "top" not in scene.memo:
        inside = True if scene.inside is None else scene.inside[..., None]
        scene.memo["top"] = float(scene.data.max(initial=0, where=inside))
    return scene.memo["top"]


def _coordinates(scene: Scene) -> np.ndarray:
    """Physical positions as planes, in units of the longest side."""
    whole = scene.place.whole if scene.place else scene.shape
    origin = scene.place.origin if scene.place else (0, 0, 0)
    steps = np.array(scene.spacing) / (np.array(whole) * scene.spacing).max()
    axes = np.indices(scene.shape, np.float32)
    return np.stack(
        [
            (axes[a] + origin[a] - whole[a] / 2) * np.float32(steps[a])
            for a in range(3)
            if whole[a] > 1
        ]
    )
