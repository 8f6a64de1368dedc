"""The map from an image's values to the features that are clustered, and back."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fcmseg.cluster.samples import class_means, few_distinct
from fcmseg.core.dataset import SCALE_SAMPLE_SIZE, Dataset, check_distinct, count_distinct
from fcmseg.core.images import FeatureImage, Indices, MaskedImage, exclude, to_planes
from fcmseg.errors import InputError, check_choice, check_fields, check_number, choice, number
from fcmseg.features import color
from fcmseg.features.bit_depth import Peak, check_pooled
from fcmseg.features.color import STAINS, stain_amount
from fcmseg.features.deep import DEFAULT_MODEL, deep_patches, pinned_revision
from fcmseg.features.ridges import ridge_planes
from fcmseg.features.texture import texture_planes
from fcmseg.image import white_level

KINDS = ("auto", "raw", "lab", "hsv", "gray", *STAINS, "ridges", "texture", "deep", "own")
_POINTWISE: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "lab": color.to_lab,
    "hsv": color.to_hsv_cone,
    "gray": color.to_gray,
    **{stain: partial(stain_amount, stain) for stain in STAINS},
}


@dataclass(frozen=True)
class Features:
    """What to cluster, for `segment(features=...)`.

    Parameters
    ----------
    kind : str
        "raw", "lab", "hsv" or "gray"; a stain, "hematoxylin", "eosin" or "dab"; "ridges" for thin
        lines; "texture" or "deep"; or "own", which clusters `array`. "auto" is "lab" for color and
        "raw" otherwise. Under a stain and "ridges", the last class has the most of it.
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
    revision : str or None
        For "deep": the model's commit, tag or branch on the hub. The default model is pinned to one
        commit. Results and stored models record the commit that was used.

    Examples
    --------
    >>> Features("lab", scaling="zscore", pca=2).pca
    2
    """

    kind: str = "auto"
    scaling: str | None = choice(None, ("zscore", "minmax"))
    pca: int | None = number(None, at_least=1, whole=True)
    position: float = number(0.0, at_least=0)
    model: str = DEFAULT_MODEL
    array: np.ndarray | None = field(default=None, repr=False, compare=False)
    revision: str | None = None

    def __post_init__(self) -> None:
        if self.array is not None:
            object.__setattr__(self, "kind", "own")
        check_choice("features", self.kind, KINDS)
        check_fields(self)

    @classmethod
    def of(cls, features: Any) -> Features:
        """Accept what `segment` takes as `features`: a name, an array, or these options."""
        if isinstance(features, Features):
            return features
        if isinstance(features, Mapping):
            return cls(**features)
        if isinstance(features, str) or features is None:
            return cls(features or "auto")
        return cls(array=np.asarray(features))

    def parameters(self) -> dict[str, Any]:
        stored = {"kind": self.kind, "scaling": self.scaling, "position": float(self.position)}
        stored["pca"] = self.pca and int(self.pca)
        return stored | (
            {"model": str(self.model), "revision": self.revision} if self.kind == "deep" else {}
        )

    @property
    def pointwise(self) -> bool:
        """Whether a pixel's features can be computed without its neighbors."""
        return self.kind not in ("ridges", "texture", "deep", "own")

    @property
    def movable(self) -> bool:
        """Whether a pixel has the same features wherever it lies."""
        return self.pointwise and not self.position


@dataclass(frozen=True, eq=False)
class FeatureScaler:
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
        """Whether features can be turned back into channel values."""
        plain = self.rotation is None and not self.features.position
        return plain and self.features.kind in ("raw", "lab")

    @property
    def largest_white(self) -> float:
        return max(self.whites.values(), default=1.0)

    def unit(self, image: MaskedImage) -> float:
        """Return the length of a feature unit: in the input's units, or in Lab's for "lab"."""
        if self.features.scaling or not self.invertible:
            return 1.0
        raw = self.scale[0] * self.white(image) * np.mean(image.gain)
        return 100.0 if self.features.kind == "lab" else float(raw)

    def white(self, image: MaskedImage) -> float:
        """Return the white level. The stored one keeps a dark image from passing for fewer bits."""
        if not self.whites:
            return 1.0
        stored = self.whites.get(image.data.dtype.name, 0.0)
        own = _own_white(image)
        return own if own > stored and image.usual_top >= 2 * stored else stored

    def channels(self, image: MaskedImage) -> np.ndarray:
        """Return the image's values, with gray repeated as RGB under a color model."""
        found = image.n_channels
        if found != self.n_channels and not (self.whites and found == 1):
            raise InputError(
                f"{image.name}: has {found} channel(s), but the classes have {self.n_channels}"
            )
        return np.broadcast_to(image.data, (*image.shape, self.n_channels))

    def unscaled(self, image: MaskedImage, at: Indices) -> np.ndarray:
        """Return the features of some pixels before offset and scale, as (features, n)."""
        if self.features.kind == "deep":
            return self.with_context(image).features.projected().at(at).astype(np.float64)
        if not self.features.pointwise:
            return self._derived(image)[at].T.astype(np.float64)
        return self._convert(self.values_at(image, at)).T

    def with_context(self, image: MaskedImage) -> MaskedImage:
        """Attach the features that are not pointwise, so that they are computed only once."""
        if image.features is not None or self.features.kind not in ("ridges", "texture", "deep"):
            return image
        low, span = (0.0, self.white(image)) if self.whites else self.input_range
        planes = to_planes(self.channels(image), low, span)
        if self.features.kind == "deep":
            model = self.features.model, self.features.revision
            return replace(image, features=deep_patches(planes, image.mask, *model))
        if self.features.kind == "ridges":
            gray = color.to_gray(planes)[0] if self.whites else planes.mean(axis=0) + low / span
            planes = ridge_planes(gray, image.mask, image.spacing)
        else:
            planes = texture_planes(color.to_lab(planes) if self.whites else planes, image.mask)
        return replace(image, features=np.moveaxis(planes, 0, -1))

    def encode(self, image: MaskedImage) -> FeatureImage:
        """Compute the scaled features of every pixel."""
        kind, white = self.features.kind, self.white(image)
        if kind == "raw":
            planes = to_planes(self.channels(image), self.offset * white, self.scale * white)
        elif self.features.pointwise:
            planes = _POINTWISE[kind](to_planes(self.channels(image), 0.0, white))
            if self.offset.any() or (self.scale != 1).any():
                planes = to_planes(np.moveaxis(planes, 0, -1), self.offset, self.scale)
        else:
            planes = to_planes(self._derived(image), self.offset, self.scale)
        if self.rotation is not None:
            planes = np.tensordot(self.rotation.astype(np.float32), exclude(planes, image.mask), 1)
        if self.features.position:
            planes = np.concatenate([planes, self.features.position * _coordinates(image)])
        return FeatureImage(exclude(planes, image.mask), image)

    def from_values(self, values: np.ndarray) -> np.ndarray:
        """Turn rows of channel values, over white, into features. This needs `invertible`."""
        return (self._convert(values) - self.offset) / self.scale

    def to_values(self, centers: np.ndarray) -> np.ndarray:
        unscaled = centers * self.scale + self.offset
        return color.from_lab(unscaled) if self.features.kind == "lab" else unscaled

    def label_order(self, values: np.ndarray, centers: np.ndarray | None = None) -> np.ndarray:
        """Sort centers, given as channel values over white, by lightness or the first channel.

        If the feature is an amount of stain or of lines, the `centers` in its units decide.
        """
        if centers is not None and self.features.kind in (*STAINS, "ridges"):
            sign = 1 if self.rotation is None else self.rotation[0, 0]
            return np.argsort(sign * centers[:, 0], kind="stable")
        keys = color.to_lab(np.array(values.T, np.float32, order="C")) if self.whites else values.T
        return np.lexsort(keys[::-1])

    def mean_values(self, image: MaskedImage, at: Indices, weights: np.ndarray) -> np.ndarray:
        """Return each class's mean over white, from the `weights` (classes, n) of some pixels."""
        if image.weights is not None:
            weights = weights * image.weights[at]
        return class_means(weights.astype(np.float64), self.values_at(image, at))

    def values_at(self, image: MaskedImage, at: Indices) -> np.ndarray:
        """Return the channel values of some pixels, over white, as (n, channels)."""
        return self.channels(image)[at] / self.white(image)

    def scaled_to(self, unscaled: np.ndarray) -> FeatureScaler:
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
        scaler = replace(self, offset=offset, scale=np.where(scale > 0, scale, 1.0))
        if self.features.pca is None:
            return scaler
        check_number("pca", self.features.pca, at_most=len(unscaled), whole=True)
        covariance = np.atleast_2d(np.cov(unscaled / scaler.scale[:, None]))
        axes = np.linalg.eigh(covariance)[1].T[::-1][: self.features.pca]
        return replace(scaler, rotation=np.ascontiguousarray(axes))

    def _convert(self, values: np.ndarray) -> np.ndarray:
        if self.features.kind == "raw":
            return values.astype(np.float64)
        planes = np.array(values.T, np.float32, order="C")
        return _POINTWISE[self.features.kind](planes).T.astype(np.float64)

    def _derived(self, image: MaskedImage) -> np.ndarray:
        """Return the features that are not pointwise, channels last."""
        features = self.with_context(image).features
        if features is None:
            raise InputError(f"{image.name}: these classes need the features as an array")
        deep = self.features.kind == "deep"
        return np.moveaxis(features.projected().planes(), 0, -1) if deep else features


def fit_scaler(
    images: Dataset, features: Features, n_classes: int
) -> tuple[FeatureScaler, Dataset]:
    """Check that the images can be split into the classes, and fix the scale of their features.

    Also return the images, which now hold any texture or deep features that this computed.
    """
    count = images.share(SCALE_SAMPLE_SIZE)
    sampled = images.each(lambda image: image.sampled(n_classes)) if len(images) == 1 else images
    # The top of gray data matters only where they are converted, or pooled with others.
    with_top = len(images) > 1 or features.kind in ("lab", "hsv")
    parts = list(sampled.map(partial(_describe, features, count, n_classes, with_top)))
    scaler = _unscaled_for(parts, features, images.name)
    check_distinct(images.name, [part.distinct for part in parts], n_classes)
    values = [part.values for part in parts]
    if (
        features.kind != "own"
        and count_distinct([rows.T for rows in values], n_classes) < n_classes
    ):
        values += [part.distinct.T for part in parts]  # Rare values must then set the scale.
    if scaler.features.pointwise:
        drawn = (MaskedImage(rows[None, None]) for rows in values if len(rows))
        unscaled = [scaler.unscaled(image, image.sample(image.n_inside)) for image in drawn]
    else:
        low, high = np.quantile(np.vstack([rows[:, :1] for rows in values]), [0.005, 0.995])
        scaler = replace(scaler, input_range=(float(low), float(high - low) or 1.0))
        images = images.then(scaler.with_context)
        unscaled = list(images.map(lambda image: scaler.unscaled(image, image.sample(count))))
    return scaler.scaled_to(np.hstack(unscaled)), images


class _Description(NamedTuple):
    """What the scaler needs to know of one image or chunk."""

    name: str
    color: bool
    dtype: str
    white: float
    top: float
    values: np.ndarray  # a sample, (n, channels)
    distinct: np.ndarray  # (features, at most n_classes)


def _describe(
    features: Features, count: int, n_classes: int, with_top: bool, image: MaskedImage
) -> _Description:
    at, source = image.sample(count), image.features if features.kind == "own" else image.data
    values, distinct = image.data[at], few_distinct(source[at].T, n_classes)
    if distinct.shape[1] < n_classes:
        source, mask = source[image.core], image.mask
        rows = source.reshape(-1, source.shape[-1]) if mask is None else source[mask[image.core]]
        distinct = few_distinct(rows.T, n_classes)
    white = _own_white(image) if image.color or with_top else 1.0
    top = image.max_value if with_top and not image.color else 0.0
    dtype = image.data.dtype.name
    return _Description(image.name, image.color, dtype, white, top, values, distinct)


def _unscaled_for(parts: list[_Description], features: Features, name: str) -> FeatureScaler:
    """Check that all parts are of one kind, and settle their features and white levels."""
    n_channels, kind = max(part.values.shape[1] for part in parts), features.kind
    is_color = any(part.color for part in parts) or (n_channels == 1 and kind in ("lab", "hsv"))
    for part in parts:
        if (found := part.values.shape[1]) != n_channels and not (is_color and found == 1):
            raise InputError(f"{part.name}: has {found} channel(s), but others have {n_channels}")
    if kind == "auto" or (kind == "gray" and n_channels == 1):
        features = replace(features, kind="lab" if is_color else "raw")
    elif kind in ("lab", "hsv", "gray", *STAINS) and not is_color:
        raise InputError(f"{name}: features={kind!r} needs an RGB image")
    elif kind == "deep":
        features = replace(
            features, revision=pinned_revision(str(features.model), features.revision)
        )
    dtypes = tuple(dict.fromkeys(part.dtype for part in parts))
    if is_color:
        whites = {dtype: max(p.white for p in parts if p.dtype == dtype) for dtype in dtypes}
        return FeatureScaler(features, 3, whites)
    if len(dtypes) > 1:
        check_pooled([(Peak.of(part.values, part.top), part.name, part.dtype) for part in parts])
    return FeatureScaler(features, n_channels, dtypes=dtypes)


def _own_white(image: MaskedImage) -> float:
    return 255.0 if image.data.dtype == np.uint8 else white_level(image.data, image.usual_top)


def _coordinates(image: MaskedImage) -> np.ndarray:
    """Return physical positions as planes, in units of the longest side."""
    whole, origin = image.whole_shape, image.origin
    steps = np.array(image.spacing) / (np.array(whole) * image.spacing).max()
    axes = np.indices(image.shape, np.float32)
    return np.stack(
        [
            (axes[a] + origin[a] - whole[a] / 2) * np.float32(steps[a])
            for a in range(3)
            if whole[a] > 1
        ]
    )
