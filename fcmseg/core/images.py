"""The two forms in which the steps see an image: its values, and then its features."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from fcmseg.cluster.samples import Samples
from fcmseg.core.chunks import Chunk
from fcmseg.image import Box, Image, both_valid, is_gray, usual_top
from fcmseg.kernels.layout import LIMIT, OUTSIDE
from fcmseg.runtime.slabs import slabs_of
from fcmseg.runtime.threads import parallel_map

# The indices of some pixels: one array for each of Z, Y and X.
Indices = tuple[np.ndarray, ...]

_BLOCK = 2**18  # values converted at a time, so that temporaries stay in the cache


@dataclass(frozen=True, eq=False)
class MaskedImage:
    """An image, or one chunk of it, with three spatial axes and one mask. A 2-D image has Z = 1.

    A step never changes one in place. It returns `dataclasses.replace(image, ...)`.

    Attributes
    ----------
    data : ndarray, (Z, Y, X, channels)
        The values. They start in the input's units and dtype.
    mask : ndarray of bool, (Z, Y, X), or None
        True at the pixels to segment. None means all of them.
    mask_given : bool
        The user or an earlier step has settled the mask, so no step should look for a background.
    color : bool
        The channels are red, green and blue, and they differ somewhere.
    spacing : tuple of float
        The pixel size along Z, Y and X.
    affine : ndarray or None
        4x4, from the indices of `data` to RAS coordinates, for a medical volume in memory.
    weights, markers : ndarray, (Z, Y, X), or None
        The user's sample weights and markers.
    features : ndarray, (Z, Y, X, features), or None
        Features that are no function of a pixel's own value, such as texture or the user's.
    gain : float or ndarray
        What a step has divided each channel by. The centers are multiplied by it again.
    chunk : Chunk or None
        Where a chunk lies in its image. None for a whole image.
    image_rows : ndarray or None
        For a chunk or a sample, the `row_maxima` of the image that it comes from.
    notes, warnings : tuple of str
        What steps have decided from the data, and their reasons for doubt.
    maps : dict of ndarray, (..., Z, Y, X)
        Further maps that steps have made. They reach `result.maps`.
    subject : object
        What a recipe's step has found in the image, for its later steps and its `Findings`. The
        recipe chooses the type, and the engine never looks into it.
    """

    data: np.ndarray
    mask: np.ndarray | None = None
    mask_given: bool = False
    color: bool = False
    spacing: tuple[float, ...] = (1.0, 1.0, 1.0)
    name: str = "the image"
    affine: np.ndarray | None = None
    weights: np.ndarray | None = None
    markers: np.ndarray | None = None
    features: Any = None
    gain: np.ndarray | float = 1.0
    chunk: Chunk | None = None
    image_rows: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    maps: dict[str, np.ndarray] = field(default_factory=dict)
    subject: object = None

    @classmethod
    def of(cls, image: Image, mask: np.ndarray | bool | None = None, **arrays: Any) -> MaskedImage:
        """Combine an image with its mask, and with the user's weights, markers and features."""
        lift = (None,) * (3 - len(image.shape))
        data = image.channels_last()[lift]
        data = data.view(np.uint8) if data.dtype == bool else data
        given = {key: array[lift] for key, array in arrays.items() if array is not None}
        limits = [limit[lift] for limit in (image.valid, mask) if isinstance(limit, np.ndarray)]
        limits += [_finite(array) for array in (data, given.get("features")) if _has_gaps(array)]
        if (inside := both_valid(*limits)) is not None:
            inside = np.ascontiguousarray(inside)
        # A gray image saved as RGB must give the same result as when saved as gray.
        color = image.color and not is_gray(data, inside)
        spacing = image.spacing or (1.0,) * len(image.shape)
        return cls(
            data[..., :1] if image.color and not color else data,
            inside,
            mask_given=mask is not None,
            color=color,
            spacing=(min(spacing),) * len(lift) + tuple(spacing),
            name=image.name,
            affine=None if lift else image.affine,
            notes=image.notes,
            **given,
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape[:3]

    @property
    def n_channels(self) -> int:
        return self.data.shape[-1]

    @property
    def core(self) -> Box:
        """The index of the pixels that count: all, or a chunk's without its halo."""
        return self.chunk.core if self.chunk else (slice(None),) * 3

    @property
    def whole_shape(self) -> tuple[int, ...]:
        """The shape of the image that this is a chunk of, or its own."""
        return self.chunk.frame_shape if self.chunk else self.shape

    @property
    def origin(self) -> tuple[int, ...]:
        """Where `data[0, 0, 0]` lies in an image of `whole_shape`."""
        return self.chunk.origin if self.chunk else (0, 0, 0)

    @cached_property
    def n_inside(self) -> int:
        """The number of pixels in the core that are inside the mask."""
        if self.mask is None:
            return math.prod(self.data[self.core].shape[:3])
        return int(np.count_nonzero(self.mask[self.core]))

    @cached_property
    def row_maxima(self) -> np.ndarray:
        """The highest value inside the whole image's mask at each Y, or 0 if all are lower."""
        if self.image_rows is not None:
            return self.image_rows
        inside = True if self.mask is None else self.mask[..., None]
        return self.data.max(axis=(0, 2, 3), initial=0, where=inside).astype(np.float64)

    @property
    def max_value(self) -> float:
        return float(self.row_maxima.max(initial=0))

    @property
    def usual_top(self) -> float:
        """The same without a few stray pixels. It sets the white level."""
        return usual_top(self.row_maxima)

    def without(self, excluded: np.ndarray, note: str) -> MaskedImage:
        """Take these pixels out of the mask, and note why."""
        mask = ~excluded if self.mask is None else self.mask & ~excluded
        return replace(self, mask=mask, notes=(*self.notes, note))

    def sample(self, count: int) -> Indices:
        """Return the indices of about `count` evenly spread pixels inside the mask.

        They depend on the whole image's shape alone, so its chunks together give the same ones.
        """
        whole, total = self.whole_shape, math.prod(self.whole_shape)
        share = self.chunk.share_inside if self.chunk else self.n_inside / total
        draws = min(total, int(count / max(share, 1 / total)))
        origin = np.array(self.origin)[:, None]
        spans = np.array([s.indices(n)[:2] for s, n in zip(self.core, self.shape, strict=True)])
        ends = np.ravel_multi_index(tuple(spans + origin - [0, 1]), whole, mode="clip")
        flat = _stratified(total, draws if 2 * draws < total else total, *ends.tolist())
        if not self.chunk:
            return np.unravel_index(
                flat if self.mask is None else flat[self.mask.take(flat)], whole
            )
        at = np.array(np.unravel_index(flat, whole)) - origin
        at = at[:, ((at >= spans[:, :1]) & (at < spans[:, 1:])).all(axis=0)]
        return tuple(at if self.mask is None else at[:, self.mask[tuple(at)]])


def _stratified(total: int, count: int, first: int, last: int) -> np.ndarray:
    """Cut range(total) into `count` strata, and draw a number from each that meets first..last.

    A fixed stride would follow stripes.
    """
    if count == total:
        return np.arange(first, last + 1)
    start, stop = max(first * count // total - 1, 0), min(last * count // total + 2, count)
    edges = (np.arange(start, stop + 1) * (total / count)).astype(np.int64)
    jitter = np.random.Generator(np.random.PCG64(0).advance(start)).random(stop - start)
    return edges[:-1] + (jitter * np.diff(edges)).astype(int)


def _has_gaps(array: np.ndarray | None) -> bool:
    if array is None or array.dtype.kind != "f":
        return False
    ends = np.min, np.max
    return not np.isfinite(parallel_map(lambda end: end(array, initial=0), ends)).all()


def _finite(array: Any) -> np.ndarray:
    return np.logical_and.reduce([np.isfinite(array[..., i]) for i in range(array.shape[-1])])


@dataclass(frozen=True, eq=False)
class FeatureImage:
    """The features that are clustered, in the layout that the kernels read.

    Attributes
    ----------
    planes : ndarray of float32, (features, Z, Y, X)
        Near unit scale. Pixels outside the mask hold the huge value `OUTSIDE`. A step may
        overwrite them.
    image : MaskedImage
        What they were computed from.
    noise : float
        The standard deviation of the noise that a step has smoothed away, if one has.
    """

    planes: np.ndarray
    image: MaskedImage
    noise: float = 0.0

    def samples(self, halo: bool = False) -> Samples:
        """Return every pixel in C order. Those of a chunk's halo come only on request."""
        box = (slice(None),) * 3 if halo else self.image.core
        weights = self.image.weights
        return Samples(
            self.planes[:, *box].reshape(len(self.planes), -1),
            None if weights is None else weights[box].ravel(),
        )

    def sample(self, count: int) -> Samples:
        """Return about `count` pixels inside the mask, weighted to stand for all of them."""
        return self.sample_at(self.image.sample(count))

    def sample_at(self, at: Indices) -> Samples:
        """Do the same for pixels that `MaskedImage.sample` has already drawn."""
        weights = self.image.weights
        each = np.full(len(at[0]), self.image.n_inside / max(len(at[0]), 1))
        return Samples(values_at(self.planes, at), each if weights is None else each * weights[at])


def values_at(planes: np.ndarray, at: Sequence[np.ndarray]) -> np.ndarray:
    """Return the features (p, n) of the pixels with these indices along Z, Y and X."""
    if not planes.flags.c_contiguous:
        return planes[:, at[0], at[1], at[2]]
    flat = np.ravel_multi_index(tuple(at), planes.shape[1:])
    return planes.reshape(len(planes), -1).take(flat, axis=1)  # several times as fast


def to_planes(
    values: np.ndarray, offset: np.ndarray | float = 0.0, scale: np.ndarray | float = 1.0
) -> np.ndarray:
    """Return (values - offset) / scale as float32 planes. The values have their channels last."""
    depth, height, width, p = values.shape
    planes = np.empty((p, depth, height, width), np.float32)
    narrow = values.dtype.itemsize <= 2 or values.dtype == np.float32
    # Wider types are centered before they are narrowed, or a large offset would swallow them.
    work: Any = np.float32 if narrow and _fits_float32(scale) else np.float64
    offsets, scales = (
        np.broadcast_to(a, p).astype(work).reshape(p, 1, 1, 1) for a in (offset, scale)
    )
    rows = max(1, _BLOCK // (p * width))
    slices = max(1, rows // height)
    blocks = [
        np.s_[z : z + slices, y : y + rows]
        for z in range(0, depth, slices)
        for y in range(0, height, rows)
    ]

    def convert(block: Box) -> None:
        with np.errstate(all="ignore"):  # excluded pixels may hold anything
            out = planes[:, *block]
            part = out if work is np.float32 else np.empty(out.shape)
            part[...] = np.moveaxis(values[block], -1, 0)
            if offsets.any():
                part -= offsets
            np.divide(part, scales, out=out, casting="same_kind")
            if values.dtype.kind == "f" or not narrow:
                np.clip(out, -LIMIT, LIMIT, out=out)

    parallel_map(convert, blocks)
    return planes


def _fits_float32(scale: np.ndarray | float) -> bool:
    return bool(np.min(scale) > 1e-30 and np.max(scale) < 1e30)


def exclude(planes: np.ndarray, inside: np.ndarray | None) -> np.ndarray:
    """Write `OUTSIDE` into the planes wherever the mask is false."""
    if inside is not None:
        parallel_map(
            lambda at: np.copyto(planes[:, *at], OUTSIDE, where=~inside[at]), slabs_of(inside)
        )
    return planes


def crosses(image: MaskedImage, count: int) -> np.ndarray:
    """Return the flat indices (1 + neighbors, n) of sampled pixels and their nearest neighbors.

    A pixel stands in for a neighbor that is outside the image or the mask.
    """
    shape, mask, at = image.shape, image.mask, image.sample(count)
    own = np.ravel_multi_index(at, shape)
    rows = [own]
    for axis in (axis for axis in range(3) if image.whole_shape[axis] > 1 or axis == 2):
        stride = math.prod(shape[axis + 1 :])
        rows += [own - stride * (at[axis] > 0), own + stride * (at[axis] < shape[axis] - 1)]
    flat = np.array(rows)
    return flat if mask is None else np.where(mask.ravel()[flat], flat, own)


def side_by_side(pieces: Sequence[np.ndarray]) -> np.ndarray:
    """Join values (..., 1 + neighbors, n) at the `crosses` of several images.

    Where a flat image is pooled with a volume, its pixels stand in for the neighbors that it lacks.
    """
    rows = np.arange(max(piece.shape[-2] for piece in pieces))
    return np.concatenate([one[..., rows * (rows < one.shape[-2]), :] for one in pieces], axis=-1)
