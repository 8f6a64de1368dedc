"""Takes the user's inputs into the pipeline, and an image in memory back out of it.

This is the one place that chooses between memory and chunks.
"""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from fcmseg.cluster.count import MOST_CLASSES
from fcmseg.core.crop import Canvas, bounding_box, pack, used_slices
from fcmseg.core.dataset import Dataset, InMemory
from fcmseg.core.images import MaskedImage
from fcmseg.core.result import Result
from fcmseg.errors import InputError, NeedsWholeImageError, import_extra
from fcmseg.features.scaler import Features
from fcmseg.image import AUTO, Auto, Image
from fcmseg.io import as_image, read_labels, read_mask
from fcmseg.io.checks import MAX_VALUES, is_from
from fcmseg.io.formats import is_zarr
from fcmseg.io.frames import Time
from fcmseg.io.joining import listed
from fcmseg.io.ome_zarr import open_zarr
from fcmseg.io.opening import open_file, open_slice_files
from fcmseg.io.store import StoredImage, stored_array
from fcmseg.pipeline.marks import impose_markers
from fcmseg.pipeline.method import METHODS, Doubts, Maps, Method, halo_of
from fcmseg.runtime.limits import usable_memory
from fcmseg.runtime.progress import Progress

_ALWAYS_FITS = 2**28  # bytes; so little is not worth asking the system about


@dataclass(frozen=True, eq=False)
class Input:
    """One image with the arguments that belong to it, as the user gave them to `segment`."""

    source: Any
    mask: Any = None
    channel_axis: int | Auto | None = AUTO
    spacing: Any = None
    unit: str | None = None
    markers: Any = None
    sample_weight: Any = None

    @property
    def masked(self) -> bool:
        return self.mask is not None and self.mask is not False

    def read(self) -> Image:
        return as_image(
            self.source, channel_axis=self.channel_axis, spacing=self.spacing, unit=self.unit
        )


def many_inputs(images: Any, mask: Any, markers: Any = None, **geometry: Any) -> list[Input]:
    """Pair one image or many with one mask for all, or a list of masks, and their markers."""
    sources = listed(images)
    masks = mask if isinstance(mask, list | tuple) else [mask] * len(sources)
    if not sources or len(masks) != len(sources):
        raise InputError(
            f"fit needs images and a mask for each; got {len(sources)} and {len(masks)}"
        )
    if not isinstance(markers, list | tuple):
        markers = [None] * len(sources) if markers is None else [markers]
    if len(markers) != len(sources):
        raise InputError(
            f"markers belong to one image, so fit needs a list with an entry for each of the "
            f"{len(sources)} images, such as [marks, None]; got {len(markers)}"
        )
    triples = zip(sources, masks, markers, strict=True)
    return [Input(source, own, markers=marks, **geometry) for source, own, marks in triples]


def open_inputs(inputs: Sequence[Input], n_classes: int | None) -> list[Input]:
    """Open the inputs that need chunks. Read another one now only if it is the only one."""
    stored = [open_chunked(one.source, n_classes, one.channel_axis) for one in inputs]
    inputs = [replace(one, source=s) if s else one for one, s in zip(inputs, stored, strict=True)]
    return [replace(inputs[0], source=inputs[0].read())] if len(inputs) == 1 else inputs


def open_chunked(
    source: Any,
    n_classes: Any,
    channel_axis: int | Auto | None = AUTO,
    force: bool = False,
    time: Time = None,
) -> StoredImage | None:
    """Return the unread image if it is to be segmented in chunks, and else None.

    Dask and Zarr always are. NumPy arrays, .npy and TIFF are if the job would not fit in memory,
    or on `force`. `time` chooses from a time series, as in `read_image`.
    """
    large = partial(_too_large, n_classes=n_classes)
    image: StoredImage | None = None
    if isinstance(source, StoredImage):
        return source
    if isinstance(source, np.ndarray):
        image = stored_array(source, channel_axis) if large(source.size, source.dtype) else None
    elif is_from(source, "dask"):
        image, force = stored_array(source, channel_axis), True
    elif is_from(source, "zarr"):
        image, force = open_zarr(source, channel_axis, time), True
    elif isinstance(source, str | os.PathLike) and is_zarr(Path(source)):
        image, force = open_zarr(Path(source), channel_axis, time), True
    elif isinstance(source, str | os.PathLike):
        image = open_file(Path(source), channel_axis, None if force else large, time)
    return image and _if_needed(image, n_classes, force)


def open_stack(paths: Sequence[Path], n_classes: Any, force: bool = False) -> StoredImage | None:
    """Do the same for the slices of one volume."""
    image = open_slice_files(paths)
    return image and _if_needed(image, n_classes, force)


def _if_needed(image: StoredImage, n_classes: Any, force: bool) -> StoredImage | None:
    needed = math.prod(image.shape) * _pixel_bytes(image.data.dtype, image.n_channels, n_classes)
    fits = _fits(needed) and not (image.data.size > MAX_VALUES and image.path is not None)
    return replace(image, fits_in_memory=fits) if force or not fits else None


def _too_large(n_values: int, dtype: np.dtype, n_classes: Any) -> bool:
    """Tell whether so many values may need chunks. They take the most memory if they are gray."""
    return n_values > MAX_VALUES or not _fits(n_values * _pixel_bytes(dtype, 1, n_classes))


def _fits(n_bytes: int) -> bool:
    return n_bytes <= _ALWAYS_FITS or n_bytes <= usable_memory()


def _pixel_bytes(dtype: np.dtype, n_channels: int, n_classes: Any) -> int:
    """Count the input, its features before and after a filter, memberships, labels and masks."""
    count = int(n_classes) if isinstance(n_classes, int | np.integer) else MOST_CLASSES
    return n_channels * (dtype.itemsize + 8) + 4 * count + 3


def load_dataset(
    inputs: Sequence[Input],
    method: Method,
    features: Features,
    n_classes: int | None,
    n_threads: int | None = None,
    progress: Progress = False,
) -> Dataset:
    """Turn the result of `open_inputs` into images with their masks.

    Those that fit in memory are loaded again for each pass, unless there is just one.
    """
    images: list[Any] = []
    for one in inputs:
        if isinstance(one.mask, bool | np.bool_):
            if one.mask:
                raise InputError("mask must be an array, a path, None or False")
            one = replace(one, mask=False)
        if isinstance(one.source, StoredImage):
            _check_chunkable(one, method, features)
            from fcmseg.pipeline.chunks.image import ChunkedImage

            size = _pixel_bytes(one.source.data.dtype, one.source.n_channels, n_classes)
            images.append(
                ChunkedImage.open(one.read(), one.mask, method, size, n_threads, progress)
            )
        else:
            images.append(partial(_load, one, features) if inputs[1:] else _load(one, features))
    return Dataset(images, "the images" if inputs[1:] else images[0].source.name)


def _check_chunkable(given: Input, method: Method, features: Features) -> None:
    name, obstacle = given.source.name, None
    if halo_of(method) is None:
        usable = ", ".join(
            sorted(key for key, kind in METHODS.items() if halo_of(kind()) is not None)
        )
        obstacle = f"method {method.name!r} cannot run in chunks; use one of {usable}"
    elif not features.pointwise:
        obstacle = f"{features.kind} features cannot be computed in chunks"
    elif given.markers is not None:
        obstacle = "markers cannot be used in chunks"
    elif given.sample_weight is not None:
        obstacle = "sample_weight cannot be used in chunks"
    if obstacle:
        if given.source.fits_in_memory:
            obstacle += ". It fits in memory, so pass it as an array or through read_image"
        raise NeedsWholeImageError(
            f"{name} is segmented in chunks, being Dask, Zarr or too large for memory, and "
            + obstacle
        )
    import_extra("dask.array", "dask", f"{name} is too large for memory, so it")


def _load(given: Input, features: Features) -> LoadedImage:
    image, arrays = given.read(), {}
    mask, notes = read_mask(given.mask, image) if given.masked else (given.mask, ())
    if given.markers is not None:
        markers = read_labels(given.markers, image, "markers")
        if markers.min() < 0 or not 1 <= markers.max() <= 255 or (markers % 1).any():
            raise InputError(
                f"{image.name}: markers must be 0 (unmarked) and some numbers from 1 to 255"
            )
        arrays["markers"] = markers.astype(np.uint8)
    if given.sample_weight is not None:
        weights = np.asarray(given.sample_weight, np.float64)
        _check_shape(image, weights.shape, "sample_weight")
        if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
            raise InputError(
                f"{image.name}: sample_weight must be finite, 0 or more, and not all 0"
            )
        arrays["weights"] = (weights / weights.max()).astype(np.float32)
    if features.array is not None:
        _check_shape(image, features.array.shape[: len(image.shape)], "features array")
        arrays["features"] = features.array.reshape(*image.shape, -1)
    noted = replace(image, notes=image.notes + notes)
    return LoadedImage(MaskedImage.of(noted, mask, **arrays), image)


def _check_shape(image: Image, shape: tuple[int, ...], what: str) -> None:
    if shape != image.shape:
        raise InputError(f"{image.name}: the {what} has shape {shape}, the image {image.shape}")


@dataclass(frozen=True, eq=False)
class LoadedImage(InMemory):
    """An input in memory. `canvas` says where its pixels lie in the `source`, once it is cropped.

    `ChunkedImage` has the same three methods.
    """

    source: Image
    canvas: Canvas | None = None

    def cropped(self) -> Self:
        """Cut the image down to the box around its mask."""
        if self.part.mask is None or not (box := bounding_box(used_slices(self.part.mask))):
            return self
        return replace(self.then(Canvas(box).take), canvas=Canvas(box))

    def packed(self, reach: int | None) -> Self:
        """Lay the patches of a sparse mask `reach` pixels apart. None leaves them in place."""
        if self.part.mask is None or reach is None or not (canvas := pack(self.part.mask, reach)):
            return self
        return replace(self.then(canvas.take), canvas=canvas.within(self.canvas))

    def result(self, method: Method, doubts: Doubts, **fields: Any) -> Result:
        """Put the `Maps` back onto the input's grid, and wrap them with the result's `fields`."""
        maps: Maps = self.part
        if maps.image.markers is not None:
            impose_markers(maps)
        shape = self.source.shape

        def restored(array: np.ndarray, outside: float = 0) -> np.ndarray:
            if self.canvas is not None:
                array = self.canvas.put(array, (1, *shape)[-3:], outside)
            return array.reshape(*array.shape[:-3], *shape)

        # Each cropped map is dropped as soon as it is restored, to keep the peak of memory down.
        extra = {
            name: restored(source.pop(name), method.maps.get(name, 0))
            for source in (maps.image.maps, maps.extra)
            for name in list(source)
        }
        fields["warnings"] += doubts(_present(maps.labels, len(maps.memberships)))
        labels, memberships = restored(maps.labels), restored(maps.memberships)
        return Result(self.source, labels, memberships, maps=extra, method=method.name, **fields)


def _present(labels: np.ndarray, n_classes: int) -> list[bool]:
    """Tell which labels occur. A sample finds the common ones, and only the others are searched."""
    flat = labels.ravel()
    found = np.bincount(flat[:: 1 + len(flat) // 10007], minlength=n_classes + 1)
    return [bool(found[label] or label in flat) for label in range(1, n_classes + 1)]
