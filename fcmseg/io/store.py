"""Pixels that stay where they are, and are read a window at a time."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fcmseg.errors import InputError
from fcmseg.image import AUTO, Auto, Box, Image, both_valid
from fcmseg.io.checks import check_size, decoding, is_from, shape_text
from fcmseg.io.layout import channel_axis_of, checked, n_spare_axes, squeeze_channel

_READ_BYTES = 2**23


class Pixels(NamedTuple):
    """Values with their channels last, and the valid ones if that is not all."""

    values: np.ndarray
    valid: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Store:
    """An image in an array that slices can index.

    Attributes
    ----------
    array : Has `shape` and `dtype`, and `chunks` if it is decoded in pieces.
    spatial : Its axes that are (Z,) Y and X. All others but time are channels.
    alpha : The channel that is not data but opacity.
    has_data : Finds the pixels that do not hold a nodata value.
    conversions : Functions that turn stored values, with channels last, into those of the image.
    time : The axis of time and the index of the frame on it, if one frame is read.
    """

    array: Any
    spatial: tuple[int, ...]
    name: str
    alpha: int | None = None
    has_data: Callable[[np.ndarray], np.ndarray] | None = None
    conversions: tuple[Callable[[np.ndarray], np.ndarray], ...] = ()
    time: tuple[int, int] | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(int(self.array.shape[axis]) for axis in self.spatial)

    @property
    def n_channels(self) -> int:
        one_pixel = self.index((slice(0, 1),) * len(self.spatial))
        return math.prod(box_shape(self.array.shape, one_pixel)) - (self.alpha is not None)

    @property
    def dtype(self) -> np.dtype:
        stored = np.dtype(self.array.dtype).newbyteorder("=")
        return self._converted(np.zeros((1, 1, self.n_channels), stored)).dtype

    @property
    def is_dask(self) -> bool:
        return is_from(self.array, "dask")

    @property
    def grain(self) -> tuple[int, ...]:
        """The spatial shape of the least piece that can be read."""
        sizes = getattr(self.array, "chunksize" if self.is_dask else "chunks", None)
        sizes = sizes or (*(1 for _ in self.array.shape[1:]), self.array.shape[-1])
        return tuple(int(sizes[axis]) for axis in self.spatial)

    def index(self, window: Box) -> Box:
        sides = dict(zip(self.spatial, window, strict=True))
        if self.time is not None:
            axis, frame = self.time
            sides[axis] = slice(frame, frame + 1)
        return tuple(sides.get(axis, slice(None)) for axis in range(len(self.array.shape)))

    def fetch(self, window: Box) -> np.ndarray:
        """The window as it is stored."""
        with decoding(self.name):
            return self.array[self.index(window)]

    def layout(self) -> Store:
        """All that `pixels` needs, which is little to send to a worker."""
        return replace(self, array=None)

    def pixels(self, fetched: np.ndarray) -> Pixels:
        """What `fetch` gave, with channels last."""
        moved = np.moveaxis(np.asanyarray(fetched), self.spatial, range(len(self.spatial)))
        moved = moved.reshape(*moved.shape[: len(self.spatial)], -1)
        values = np.asarray(moved, moved.dtype.newbyteorder("="))
        unmasked: Any = ~np.ma.getmaskarray(moved).any(-1) if np.ma.is_masked(moved) else None
        opaque = None
        if self.alpha is not None:
            values, opaque = np.delete(values, self.alpha, -1), values[..., self.alpha] != 0
        present = self.has_data(values) if self.has_data else None
        return Pixels(self._converted(values), both_valid(unmasked, opaque, present))

    def _converted(self, values: np.ndarray) -> np.ndarray:
        for convert in self.conversions:
            values = convert(values)
        return values


@dataclass(frozen=True, eq=False)
class StoredImage(Image):
    """An image that has not been read. `data` only has its shape and dtype, and holds zeros."""

    store: Store = field(kw_only=True)
    fits_in_memory: bool = field(default=True, kw_only=True)  # with its result

    @classmethod
    def of(cls, store: Store, **attributes: Any) -> StoredImage:
        channels = (store.n_channels,) if store.n_channels > 1 else ()
        blank = np.broadcast_to(np.zeros((), store.dtype), store.shape + channels)
        image = cls(blank, -1 if channels else None, store=store, **attributes)
        checked(image, store.name)
        return image

    def load(self) -> Image:
        """The whole image in memory."""
        store = self.store
        check_size(store.name, self.data.shape)
        values, valid = store.pixels(store.fetch((slice(None),) * len(self.shape)))
        attributes = {each.name: getattr(self, each.name) for each in fields(Image)}
        return replace(Image(**attributes), data=squeeze_channel(values)[0], valid=valid)


def stored_array(
    array: Any, channel_axis: int | Auto | None, name: str = "the image", **attributes: Any
) -> StoredImage:
    """Read a bare array's axes as `as_image` does."""
    shape, axes = tuple(array.shape), list(range(len(array.shape)))
    if any(math.isnan(size) for size in shape):
        raise InputError(f"{name} has chunks of unknown size; call compute_chunk_sizes() on it")
    guessed = channel_axis is AUTO
    if guessed:
        del axes[: n_spare_axes(shape)]
        shape = shape[n_spare_axes(shape) :]
    if (channel_axis := channel_axis_of(shape, channel_axis)) is not None:
        del axes[channel_axis]
    rgba = guessed and channel_axis is not None and shape[-1] == 4
    store = Store(array, tuple(axes), name, alpha=3 if rgba else None)
    return StoredImage.of(store, color=len(axes) == 2 and store.n_channels == 3, **attributes)


def box_shape(shape: tuple[int, ...], box: Box) -> tuple[int, ...]:
    return tuple(len(range(size)[side]) for size, side in zip(shape, box, strict=True))


@dataclass(frozen=True)
class RawFile:
    """An uncompressed array in a file. A memory map would count against `ulimit -v` in full."""

    path: Path
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype
    fortran: bool = False

    def __post_init__(self) -> None:
        if self.path.stat().st_size < self.offset + math.prod(self.shape) * self.dtype.itemsize:
            raise OSError(f"the file is too short for {shape_text(self.shape)} values")

    @property
    def chunks(self) -> tuple[int, ...]:
        """Rows are read whole."""
        fastest = 0 if self.fortran else len(self.shape) - 1
        return tuple(size if axis == fastest else 1 for axis, size in enumerate(self.shape))

    def __getitem__(self, box: Box) -> np.ndarray:
        order = -1 if self.fortran else 1
        shape = self.shape[::order]
        spans = [range(n)[side] for n, side in zip(shape, box[::order], strict=True)]
        out = np.empty([len(span) for span in spans], self.dtype)
        strides = [math.prod(shape[axis + 1 :]) * out.itemsize for axis in range(len(shape))]
        # One read for each index of the axes before `split`, which keeps the reads small.
        fitting = (a for a, span in enumerate(spans) if len(span) * strides[a] <= _READ_BYTES)
        split = next(fitting, len(shape) - 1)
        piece = np.empty((len(spans[split]), *shape[split + 1 :]), self.dtype)
        with self.path.open("rb") as file:
            for at in np.ndindex(out.shape[:split]):
                first = [span[i] for span, i in zip(spans, (*at, 0), strict=False)]
                file.seek(self.offset + sum(map(math.prod, zip(first, strides, strict=False))))
                target = out[at] if out[at].shape == piece.shape else piece
                if file.readinto(target.reshape(-1).view(np.uint8).data) < piece.nbytes:
                    raise OSError("the file ends inside its pixels")
                if target is piece:
                    out[at] = piece[:, *box[::order][split + 1 :]]
        return out.T if self.fortran else out
