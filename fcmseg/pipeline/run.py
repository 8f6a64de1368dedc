"""`segment` and `fit`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from fcmseg.chunked.fitting import fit_chunked, segment_chunked
from fcmseg.cluster.fitting import unconverged
from fcmseg.cluster.loop import MAX_ITER, TOL
from fcmseg.core.crop import Canvas
from fcmseg.core.dataset import Scenes, survey
from fcmseg.core.images import Scene
from fcmseg.errors import InputError, warn
from fcmseg.image import AUTO, Auto, Image
from fcmseg.inputs import load_markers, load_scene, on_image
from fcmseg.io import as_image
from fcmseg.io.joining import listed
from fcmseg.io.opening import open_chunked
from fcmseg.io.store import StoredImage
from fcmseg.methods.base import Method, OneImageMethod
from fcmseg.pipeline.model import Model
from fcmseg.pipeline.options import Request
from fcmseg.result import Segmentation
from fcmseg.runtime.threads import using_threads
from fcmseg.training import train


def segment(
    image: Any,
    n_classes: int | str | None = None,
    *,
    method: str | Method = "auto",
    m: float | None = None,
    mask: Any = None,
    channel_axis: int | Auto | None = AUTO,
    spacing: Any = None,
    unit: str | None = None,
    contrast: str | None = None,
    features: Any = "auto",
    markers: Any = None,
    sample_weight: Any = None,
    init: Any = "k-means++",
    n_init: int = 1,
    max_iter: int = MAX_ITER,
    tol: float = TOL,
    stop: str = "centers",
    random_state: int | None = 0,
    n_threads: int | None = None,
    progress: bool = False,
) -> Segmentation:
    """Split an image into fuzzy classes.

    Parameters
    ----------
    image : path, array, Image, nibabel or PIL image, Dask or Zarr array
        2-D or 3-D; gray, color or multichannel. It is never modified. Dask, Zarr and what would
        not fit in memory are segmented in chunks, and the result's maps are Dask arrays.
    n_classes : int or "auto"
        2 to 255. The default is 3, or the highest number in `markers`.
    method : str or Method
        A name in `fcmseg.methods.METHODS`, or one of those classes with its own parameters.
        "auto" is "mri" for an MR volume and "spatial" for everything else.
    m : float
        The fuzzifier, above 1. The default is 2, or less where many features would collapse at 2.
    mask : array, path, None or False
        Non-zero is inside. With None, "spatial" and "mri" leave out padding; False keeps it.
        NaN, infinite, nodata and transparent pixels are always outside.
    channel_axis : int or None
        For arrays. By default a last axis of 3 or 4 in three dimensions is RGB or RGBA.
    spacing, unit
        The pixel size along each spatial axis, and its unit. They override the file's.
    contrast : "t1", "t2" or "pd"
        Names the three classes of a brain CSF, GM and WM. It refers to the first channel.
    features : str, array or Features
        "raw", "lab", "hsv", "gray", "texture", "deep" or your own array, features last.
        The default is "lab" for color and "raw" otherwise.
    markers : array or path
        A few pixels marked 1 to n, and 0 elsewhere. Labels keep these numbers.
    sample_weight : array
        How much each pixel counts towards the centers.
    init : str, array or callable
        "k-means++", "forgy", "random", "evolution", or centers in the units of `result.centers`.
    n_init : int
        The number of starts. The lowest objective wins.
    max_iter, tol, stop
        The fit ends when the change still to come is under `tol`. For `stop="centers"` that is
        a share of the distance between neighboring centers; for "memberships", a membership.
    random_state : int or None
        Seeds the start.
    n_threads : int
        All cores by default. The result does not depend on it.
    progress : bool
        Show progress on stderr.

    Examples
    --------
    >>> segment(np.array([[0, 1, 9], [1, 10, 10]]), 2).labels
    array([[1, 1, 2],
           [1, 2, 2]], dtype=uint8)
    """
    request = Request.of(
        n_classes, features, method, m, contrast, init, n_init, max_iter, tol, stop, random_state
    )
    stored = open_chunked(image, request.n_classes, channel_axis)
    image = as_image(stored or image, channel_axis=channel_axis, spacing=spacing, unit=unit)
    if isinstance(image, StoredImage):
        arrays = {"markers": markers, "sample_weight": sample_weight}
        result = segment_chunked(image, mask, request, n_threads, progress, **arrays)
        warn(image.name, result.warnings)
        return result
    if markers is not None:
        markers = load_markers(markers, image)
        request = replace(request, n_classes=_marked_count(n_classes, markers, image))
    chosen = request.method_for(image)
    request.check_mask(chosen, [mask])
    with using_threads(n_threads), _activity(progress, f"Segmenting {image.name}"):
        scene, canvas = load_scene(
            image, chosen, request.features, mask, markers=markers, weights=sample_weight
        )
        result = _segment_scene(image, scene, canvas, chosen, request)
    result = replace(result, warnings=result.warnings + _empty_classes(result, chosen))
    warn(image.name, result.warnings)
    return result


def fit(
    images: Iterable[Any],
    n_classes: int | str = 3,
    *,
    method: str | Method = "auto",
    m: float | None = None,
    mask: Any = None,
    channel_axis: int | Auto | None = AUTO,
    spacing: Any = None,
    unit: str | None = None,
    contrast: str | None = None,
    features: Any = "auto",
    init: Any = "k-means++",
    n_init: int = 1,
    max_iter: int = MAX_ITER,
    tol: float = TOL,
    stop: str = "centers",
    random_state: int | None = 0,
    n_threads: int | None = None,
    progress: bool = False,
) -> Model:
    """Fit one set of classes to many images, holding one of them in memory at a time.

    `mask` is one mask for all, or a list with one for each image. The other arguments are those
    of `segment`.
    """
    request = Request.of(
        n_classes, features, method, m, contrast, init, n_init, max_iter, tol, stop, random_state
    )
    sources, masks = with_masks(images, mask)
    read = partial(as_image, channel_axis=channel_axis, spacing=spacing, unit=unit)
    stored = [open_chunked(source, request.n_classes, channel_axis) for source in sources]
    first = read(stored[0] or sources[0])
    chosen, name = request.method_for(first), first.name if len(sources) == 1 else "the images"
    del first
    request.check_mask(chosen, masks)
    if (own := request.features.kind == "own") or isinstance(chosen, OneImageMethod):
        what = "a features array" if own else f"method {chosen.name!r}"
        raise InputError(f"{what} describes one image only, so images cannot share its classes")

    def load(index: int) -> Scene:
        return load_scene(read(sources[index]), chosen, request.features, masks[index])[0]

    with using_threads(n_threads), _activity(progress and not any(stored), f"Fitting {name}"):
        if any(stored):
            large = [(read(image), masks[i]) for i, image in enumerate(stored) if image]
            small = [partial(load, i) for i, image in enumerate(stored) if not image]
            model = fit_chunked(large, small, chosen, request, n_threads, progress)
        else:
            get = cache(load) if len(sources) == 1 else load  # one image is loaded once
            loaders = [partial(get, i) for i in range(len(sources))]
            model = train(Scenes(loaders, name), chosen, request)
    warn(name, model.warnings)
    return model


def with_masks(images: Any, mask: Any) -> tuple[list[Any], Sequence[Any]]:
    """One image or many as a list, and a mask for each."""
    sources = listed(images)
    masks = mask if isinstance(mask, list | tuple) else [mask] * len(sources)
    if not sources or len(masks) != len(sources):
        raise InputError(
            f"fit needs images and a mask for each; got {len(sources)} and {len(masks)}"
        )
    return sources, masks


def _segment_scene(
    image: Image, scene: Scene, canvas: Canvas, method: Method, request: Request
) -> Segmentation:
    dataset = Scenes([lambda: scene], image.name)
    if not isinstance(method, OneImageMethod):
        return train(dataset, method, request, scene).segment_scene(image, scene, canvas)
    least = request.n_classes or 2
    space = survey(dataset, request.features, least)
    found, maps = method.run(scene, space, request.n_classes, request.settings(least))
    names, options = request.class_names(len(found.centers)), request.record(method, space.features)
    model = Model(method, space, found, found.centers, names, options, warnings=unconverged(found))
    return model.result(image, scene, on_image(maps, scene, canvas, image))


def _marked_count(n_classes: Any, markers: np.ndarray, image: Image) -> int:
    numbers = np.unique(markers[markers > 0])
    highest = int(numbers[-1])
    if n_classes is None or n_classes == "auto":
        if highest > max(2 * len(numbers), 16):  # gray levels, as a paint program saves scribbles
            raise InputError(
                f"{image.name}: the markers are {', '.join(map(str, numbers[:8]))}, which would "
                f"give {highest} classes; number them from 1, or give n_classes"
            )
        return max(highest, 2)
    if highest > n_classes:
        raise InputError(
            f"{image.name}: the markers go up to {highest}, but n_classes is {n_classes}"
        )
    return n_classes


def _empty_classes(result: Segmentation, method: Method) -> tuple[str, ...]:
    labels = result.labels.ravel()
    found = np.bincount(labels[:: 1 + len(labels) // 10007], minlength=result.n_classes + 1)
    return method.empty_classes([found[i] or i in labels for i in range(1, len(found))])


def _activity(shown: bool, text: str) -> AbstractContextManager[Any]:
    if not shown:
        return nullcontext()
    from rich.text import Text

    from fcmseg.runtime.console import stderr_console

    return stderr_console().status(Text(text))
