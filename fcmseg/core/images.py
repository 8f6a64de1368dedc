"""An image as the methods see it: always 3-D with channels last, and one mask."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fcmseg.core.crop import Canvas
from fcmseg.errors import InputError
from fcmseg.image import Box, Image
from fcmseg.io.pixels import both_valid, is_gray


@dataclass(frozen=True)
class Place:
    """Where a chunk lies in its volume. Its `core` is what remains without the halo."""

    origin: tuple[int, ...]
    whole: tuple[int, ...]
    core: Box


@dataclass(frozen=True, eq=False)
class Scene:
    """One image, or one chunk of it. A 2-D image has Z = 1.

    Attributes
    ----------
    data : (Z, Y, X, channels), in the input's units and dtype.
    inside : (Z, Y, X) bool, or None if every pixel counts.
    masked : The user chose the mask, so no background is to be detected.
    spacing : The pixel size along Z, Y and X.
    weights, markers, features : The user's arrays, on the same grid.
    gain : What each channel was divided by, to make scans comparable.
    share_inside : For a chunk, the share of its whole volume that is inside.
    noise : For a chunk, the noise of its whole volume.
    notes, maps : What the method has decided and computed so far.
    memo : Derived arrays, kept between the passes over one image.
    """

    data: np.ndarray
    inside: np.ndarray | None = None
    masked: bool = False
    color: bool = False
    spacing: tuple[float, ...] = (1.0, 1.0, 1.0)
    name: str = "the image"
    weights: np.ndarray | None = None
    markers: np.ndarray | None = None
    features: np.ndarray | None = None
    gain: np.ndarray | float = 1.0
    place: Place | None = None
    share_inside: float | None = None
    noise: Any = None
    notes: tuple[str, ...] = ()
    maps: dict[str, np.ndarray] = field(default_factory=dict)
    memo: dict[Any, Any] = field(default_factory=dict, init=False)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape[:3]

    @property
    def core(self) -> Box:
        return self.place.core if self.place else (slice(None),) * 3

    @property
    def n_inside(self) -> int:
        if self.inside is None:
            return math.prod(self.data[self.core].shape[:3])
        return int(np.count_nonzero(self.inside[self.core]))

    def without(self, excluded: np.ndarray, note: str) -> Scene:
        inside = ~excluded if self.inside is None else self.inside & ~excluded
        return replace(self, inside=inside, notes=(*self.notes, note))

    def bounding_box(self) -> Box:
        """The box around the mask, or everything where cropping would gain little."""
        return box_around(self.used_slices())

    def used_slices(self) -> list[np.ndarray]:
        """For each axis, which of its slices hold a pixel that is inside."""
        if self.inside is None:
            return [np.ones(size, bool) for size in self.shape]
        rows, columns = np.asarray(self.inside.any(axis=2)), self.inside.any(axis=(0, 1))
        return [np.asarray(used) for used in (rows.any(axis=1), rows.any(axis=0), columns)]

    def on(self, canvas: Canvas) -> Scene:
        arrays: dict[str, Any] = {
            name: canvas.take(getattr(self, name))
            for name in ("data", "inside", "weights", "markers", "features")
            if getattr(self, name) is not None
        }
        return replace(self, **arrays)

    def positions(self, at: tuple[np.ndarray, ...]) -> np.ndarray:
        """Where some pixels of a chunk come in its whole volume's C order."""
        assert self.place is not None
        return np.ravel_multi_index(
            tuple(np.add(np.transpose(at), self.place.origin).T), self.place.whole
        )

    def sample(self, count: int) -> tuple[np.ndarray, ...]:
        """Indices of about `count` evenly spread pixels inside the mask.

        They depend on the whole volume's shape alone, so its chunks together give the same ones.
        """
        whole = self.place.whole if self.place else self.shape
        total = math.prod(whole)
        share = self.share_inside or (1.0 if self.place else self.n_inside / total)
        draws = min(total, int(count / max(share, 1 / total)))
        origin = np.array(self.place.origin if self.place else (0, 0, 0))[:, None]
        spans = np.array([s.indices(n)[:2] for s, n in zip(self.core, self.shape, strict=True)])
        ends = np.ravel_multi_index(tuple(spans + origin - [0, 1]), whole, mode="clip")
        flat = _one_from_each_stretch(total, draws if 2 * draws < total else total, *ends.tolist())
        at = np.array(np.unravel_index(flat, whole))
        if self.place:
            at -= origin
            at = at[:, ((at >= spans[:, :1]) & (at < spans[:, 1:])).all(axis=0)]
        return tuple(at if self.inside is None else at[:, self.inside[tuple(at)]])


def _one_from_each_stretch(total: int, count: int, first: int, last: int) -> np.ndarray:
    """A number from each of `count` stretches of range(total) that reach from first to last.

    A fixed stride would follow stripes.
    """
    if count == total:
        return np.arange(first, last + 1)
    start, stop = max(first * count // total - 1, 0), min(last * count // total + 2, count)
    edges = (np.arange(start, stop + 1) * (total / count)).astype(np.int64)
    jitter = np.random.Generator(np.random.PCG64(0).advance(start)).random(stop - start)
    return edges[:-1] + (jitter * np.diff(edges)).astype(int)


def box_around(used: list[np.ndarray]) -> Box:
    everything = tuple(slice(0, len(flags)) for flags in used)
    if not used[0].any():
        return everything
    box = tuple(slice(int(at[0]), int(at[-1]) + 1) for at in map(np.flatnonzero, used))
    size = math.prod(side.stop - side.start for side in box)
    return box if size < 0.7 * math.prod(map(len, used)) else everything


def lifted(array: np.ndarray, n_spatial: int) -> np.ndarray:
    return array[(None,) * (3 - n_spatial)]


def scene_of(
    image: Image, mask: np.ndarray | bool | None = None, **arrays: np.ndarray | None
) -> Scene:
    """Combine an image with its mask and the user's `weights`, `markers` and `features`."""
    n_spatial = len(image.shape)
    data = lifted(image.channels_last(), n_spatial)
    data = data.view(np.uint8) if data.dtype == bool else data
    given = {key: lifted(array, n_spatial) for key, array in arrays.items() if array is not None}
    limits = [lifted(m, n_spatial) for m in (image.valid, mask) if isinstance(m, np.ndarray)]
    limits += [_finite(array) for array in (data, given.get("features")) if _has_gaps(array)]
    if (inside := both_valid(*limits)) is not None:
        inside = np.ascontiguousarray(inside)
    # A gray image saved as RGB must give the same result as when saved as gray.
    color = image.color and not is_gray(data, inside)
    spacing = image.spacing or (1.0,) * n_spatial
    return Scene(
        data[..., :1] if image.color and not color else data,
        inside,
        masked=mask is not None,
        color=color,
        spacing=(min(spacing),) * (3 - n_spatial) + tuple(spacing),
        name=image.name,
        weights=given.get("weights"),
        markers=given.get("markers"),
        features=given.get("features"),
    )


def check_shape(image: Image, array: np.ndarray, what: str, channels: bool = False) -> None:
    shape = array.shape[: len(image.shape)] if channels else array.shape
    if shape != image.shape:
        raise InputError(
            f"{image.name}: the {what} has shape {array.shape}, the image {image.shape}"
        )


def _has_gaps(array: np.ndarray | None) -> bool:
    if array is None or array.dtype.kind != "f":
        return False
    return not (np.isfinite(array.min(initial=0)) and np.isfinite(array.max(initial=0)))


def _finite(array: Any) -> np.ndarray:
    return np.logical_and.reduce([np.isfinite(array[..., i]) for i in range(array.shape[-1])])
