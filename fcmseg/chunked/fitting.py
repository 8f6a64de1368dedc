"""Fits and applies one model across the blocks of an image."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fcmseg.chunked.blocks import plan_blocks
from fcmseg.cluster.samples import few_distinct
from fcmseg.core.dataset import Dataset, Scenes, survey
from fcmseg.core.images import Scene
from fcmseg.errors import InputError, check_number, import_extra
from fcmseg.features.scaler import Features, Space
from fcmseg.io.opening import MOST_AUTOMATIC_CLASSES, open_mask
from fcmseg.io.store import StoredImage
from fcmseg.methods import METHODS, Method
from fcmseg.methods.spatial import Spatial
from fcmseg.pipeline.counting import counting_method
from fcmseg.pipeline.model import Model
from fcmseg.pipeline.options import Request
from fcmseg.runtime.memory import bytes_per_pixel, spare_address_space
from fcmseg.training import train

if TYPE_CHECKING:
    from fcmseg.chunked.volume import Volume
    from fcmseg.result import Segmentation


def check_chunkable(name: str, method: Method, features: Features, **arrays: Any) -> None:
    """Refuse before anything is read."""
    why = f"{name} is segmented in chunks, being Dask, Zarr or too large for memory, and"
    if method.halo is None:
        usable = ", ".join(key for key, kind in METHODS.items() if kind.halo is not None)
        raise InputError(f"{why} method {method.name!r} cannot run in chunks; use one of {usable}")
    if not features.pointwise:
        raise InputError(f"{why} {features.kind} features cannot be computed in chunks")
    for option in (option for option, array in arrays.items() if array is not None):
        raise InputError(f"{why} {option} cannot be used in chunks")
    import_extra("dask.array", "dask", f"{name} is too large for memory, so it")


def open_volume(
    image: StoredImage,
    mask: Any,
    method: Method,
    n_classes: int | None,
    n_threads: int | None,
    progress: bool,
) -> Volume:
    from fcmseg.chunked.census import counted
    from fcmseg.chunked.tasks import Runner
    from fcmseg.chunked.volume import Facts, Volume

    if n_threads is not None:
        check_number("n_threads", n_threads, at_least=1, whole=True)
    spare_address_space()
    store = image.store
    size = bytes_per_pixel(store.dtype, store.n_channels, n_classes or MOST_AUTOMATIC_CLASSES)
    asked_for = store.is_dask or image.family == "zarr"
    notes = () if asked_for else ("read in chunks, so the maps are Dask arrays, saved as Zarr",)
    volume = Volume(
        image,
        None if mask is None or mask is False else open_mask(mask, image),
        plan_blocks(store, method.halo or 0, size),
        size,
        Facts(image.name, image.spacing, mask is not None, image.color, notes=notes),
        Runner(n_threads, progress),
    )
    return counted(volume, without_padding=isinstance(method, Spatial))


def fit_volumes(
    volumes: Sequence[Volume],
    method: Method,
    request: Request,
    small: Sequence[Callable[[], Scene]] = (),
) -> tuple[Model, list[Volume]]:
    """The model, and the volumes with their noise measured."""
    from fcmseg.chunked.volume import Volumes

    bare: Dataset = Volumes([volume.for_pass("Sampling", 0) for volume in volumes], small)
    n_classes, glimpse = request.n_classes or 2, volumes[0].glimpse
    if bare.n_images == 1 and glimpse:
        scene = volumes[0].scene_from(glimpse.values)
        if few_distinct(scene.data[0, 0].T, n_classes).shape[1] == n_classes:
            bare = Scenes([lambda: scene], bare.name)
    space = method.adapt(survey(bare, request.features, n_classes))
    filtering = method if request.n_classes else counting_method(method)
    volumes = [_ready(volume, filtering, space) for volume in volumes]
    fitted = Volumes([volume.for_pass("Fitting", method.fitting_halo) for volume in volumes], small)
    return train(fitted, method, request, space=space), volumes


def _ready(volume: Volume, method: Method, space: Space) -> Volume:
    from fcmseg.chunked.census import with_noise

    return with_noise(volume, space) if isinstance(method, Spatial) else volume


def segment_chunked(
    image: StoredImage,
    mask: Any,
    request: Request,
    n_threads: int | None,
    progress: bool,
    **arrays: Any,
) -> Segmentation:
    method = request.method_for(image)
    request.check_mask(method, [mask])
    check_chunkable(image.name, method, request.features, **arrays)
    from fcmseg.chunked.result import lazy_result

    volume = open_volume(image, mask, method, request.n_classes, n_threads, progress)
    model, [volume] = fit_volumes([volume], method, request)
    return replace(lazy_result(volume, model), fitted_here=True)


def fit_chunked(
    large: Iterable[tuple[Any, Any]],
    small: Sequence[Callable[[], Scene]],
    method: Method,
    request: Request,
    n_threads: int | None,
    progress: bool,
) -> Model:
    """Pool some unread images, each with its mask, and others that are loaded whole."""
    volumes = []
    for image, mask in large:
        check_chunkable(image.name, method, request.features)
        volumes.append(open_volume(image, mask, method, request.n_classes, n_threads, progress))
    return fit_volumes(volumes, method, request, small)[0]


def apply_chunked(
    image: StoredImage, mask: Any, model: Model, n_threads: int | None, progress: bool
) -> Segmentation:
    check_chunkable(image.name, model.method, model.space.features)
    from fcmseg.chunked.result import lazy_result

    volume = open_volume(image, mask, model.method, model.n_classes, n_threads, progress)
    blank = np.zeros((1, 1, 1, image.n_channels), image.data.dtype)
    sample = volume.glimpse.values if volume.glimpse else blank
    model = model.checked_against(volume.scene_from(sample), sample)
    return lazy_result(_ready(volume, model.method, model.space), model)
