"""The whole job from image to result, and the two calls that start it: `segment` and `fit`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from fcmseg.cluster.fitting import unconverged
from fcmseg.cluster.loop import MAX_ITER, TOL
from fcmseg.core.dataset import Dataset
from fcmseg.errors import InputError, warn
from fcmseg.features.scaler import FeatureScaler, fit_scaler
from fcmseg.image import AUTO, Auto
from fcmseg.methods.base import Method, OneImageMethod, TrainingData
from fcmseg.methods.markers import count_marked_classes
from fcmseg.pipeline.counting import choose_count, data_for_counting
from fcmseg.pipeline.model import Model, check_shareable, fit_model
from fcmseg.pipeline.options import Options
from fcmseg.pipeline.sources import (
    Input,
    encode_and_denoise,
    find_foreground,
    load_dataset,
    many_inputs,
    normalize,
    open_inputs,
)
from fcmseg.pipeline.strips import features_in_strips
from fcmseg.result import LabelsOnly, Segmentation
from fcmseg.runtime.progress import Progress
from fcmseg.runtime.threads import report, reporting, using_threads


def run_pipeline(
    inputs: Sequence[Input],
    options: Options,
    n_threads: int | None,
    progress: Progress,
    wanted: Literal["model", "labels", "memberships"],
) -> tuple[Model, Any]:
    """Fit one set of classes to the inputs. If more is `wanted`, also return the result.

    Each line works on images in memory, images in chunks and a mix of both.
    """
    report("Reading")
    inputs = open_inputs(inputs, options.count)
    marked = any(given.markers is not None for given in inputs)
    method = options.method_for(inputs[0].read(), all(given.masked for given in inputs), marked)
    images = load_dataset(inputs, method, options.features, options.count, n_threads, progress)
    if marked:
        count = count_marked_classes(images, options.n_classes and options.count)
        options = replace(options, n_classes=count)
    n_classes = options.count  # None if it is to be chosen

    report("Finding the foreground")
    images = find_foreground(images, method)
    method, notes = method.decide(images, options.features, n_classes)

    report("Normalizing")
    images = normalize(images, method, options.features)

    report("Scaling")
    scaler, images = fit_scaler(images, options.features, n_classes or 2)
    scaler = method.adjust_scaler(scaler)
    if isinstance(method, OneImageMethod):
        return _segment_alone(images, method, scaler, options)

    report("Computing features")
    if wanted == "labels":
        images = images.each(partial(features_in_strips, method, scaler))
    data = TrainingData(encode_and_denoise(images, method, scaler), scaler, n_classes or 2)

    report("Fitting")
    if n_classes is None:
        n_classes, notes = _automatic_count(images, data, method, options, notes)
    model = fit_model(data, method, n_classes, options, notes, marked)
    if wanted == "model":
        warn(images.name, model.warnings)
        return model, None

    report("Segmenting")
    maps = model.maps_of(data.features, wanted == "memberships")
    del data  # The features make room for the full-size maps.
    return model, model.result(maps, fitted_here=True)


def _automatic_count(
    images: Dataset, data: TrainingData, method: Method, options: Options, notes: tuple[str, ...]
) -> tuple[int, tuple[str, ...]]:
    count = choose_count(data_for_counting(images, data, method), method)
    note = f"chose {count}" + "; one more is for outliers" * method.n_outlier_classes
    return count.best + method.n_outlier_classes, (*notes, note)


def _segment_alone(
    images: Dataset, method: OneImageMethod, scaler: FeatureScaler, options: Options
) -> tuple[Model, Segmentation]:
    report("Segmenting")
    [image], settings = images, options.fit_settings(options.count or 2)
    found, maps = method.segment(image.example, scaler, options.count, settings)
    names, used = options.class_names(len(found.centers)), options.to_dict(method, scaler.features)
    model = Model(method, scaler, found, found.centers, names, used, warnings=unconverged(found))
    return model, model.result(image.then(lambda part: maps), fitted_here=True)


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
    progress: Progress = False,
    memberships: bool = True,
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
        "auto" is "markers" if there are markers, "mri" for an MR volume, and else "spatial".
    m : float
        The fuzzifier, above 1. The default is 2, or less where many features would collapse at 2.
    mask : array, path, None or False
        Non-zero is inside. With None, "spatial" and "mri" leave out padding; False keeps it.
        NaN, infinite, nodata and transparent pixels are always outside.
    channel_axis : int or None
        For arrays. By default a last axis of 3 or 4 in three dimensions is RGB or RGBA.
    spacing : float or sequence of float
        The pixel size along each spatial axis. It overrides the file's.
    unit : str
        The unit of the spacing, such as "um".
    contrast : "t1", "t2", "pd" or "flair"
        States that the first channel is a brain scan of this contrast, and raises an error if it
        is not. Without it, the tissues are named only if the scan fits the atlas.
    features : str, array or Features
        "raw", "lab", "hsv", "gray", "hematoxylin", "eosin", "dab", "ridges", "texture", "deep" or
        your own array, features last. The default is "lab" for color and "raw" otherwise.
    markers : array or path
        A few pixels marked 1 to n, and 0 elsewhere. Labels keep these numbers, and
        `result.model` gives other images the same classes.
    sample_weight : array
        How much each pixel counts towards the centers.
    init : str, array or callable
        "k-means++", "forgy", "random", "evolution", or centers in the units of `result.centers`.
    n_init : int
        The number of starts. The lowest objective wins.
    max_iter : int
        The most iterations. Reaching them gives a warning.
    tol : float
        The fit ends when the change still to come is under this.
    stop : "centers" or "memberships"
        Whether `tol` is a share of the distance between neighboring centers, or a membership.
    random_state : int or None
        Seeds the start. The default method needs no seed.
    n_threads : int
        All cores by default. The result does not depend on it.
    progress : bool or callable
        True shows a bar on stderr. A function is called as `progress(stage, done, total)` when a
        stage begins, and several times a second while it lasts. `done` and `total` count the
        images or chunks of a pass; `total` is None where there is nothing to count. To cancel,
        raise an exception in it: the call ends with that exception.
    memberships : bool
        False keeps only the labels and the summary. Under most methods, a large image then takes
        far less memory, and no more for many classes than for few.

    Returns
    -------
    Segmentation
        The labels, memberships and centers, with notes on what was decided from the data.

    Examples
    --------
    >>> import numpy as np
    >>> segment(np.array([[0, 1, 9], [1, 10, 10]]), 2).labels
    array([[1, 1, 2],
           [1, 2, 2]], dtype=uint8)
    """
    options = Options(
        n_classes, method, m, contrast, features, init, n_init, max_iter, tol, stop, random_state
    )
    given = Input(image, mask, channel_axis, spacing, unit, markers, sample_weight)
    with using_threads(n_threads), reporting(progress):
        wanted: Any = "memberships" if memberships else "labels"
        result = run_pipeline([given], options, n_threads, progress, wanted)[1]
        result = result if memberships else LabelsOnly.of(result)
    warn(result.image.name, result.warnings)
    return result


def fit(
    images: Iterable[Any],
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
    init: Any = "k-means++",
    n_init: int = 1,
    max_iter: int = MAX_ITER,
    tol: float = TOL,
    stop: str = "centers",
    random_state: int | None = 0,
    n_threads: int | None = None,
    progress: Progress = False,
) -> Model:
    """Fit one set of classes to many images, holding one of them in memory at a time.

    The arguments that are not listed here are those of `segment`.

    Parameters
    ----------
    images : list
        Anything that `segment` takes as an image, or functions that return one.
    mask : array, path, list, None or False
        One mask for all, or a list with one for each image.
    markers : list
        For each image, its markers as `segment` takes them, or None. The classes are learned from
        them, and keep their numbers.

    Returns
    -------
    Model
        Its `segment` gives any image these classes, and its `save` stores them.

    Examples
    --------
    >>> import numpy as np
    >>> model = fit([np.array([[1, 1, 5]]), np.array([[5, 9, 9]])], 3, method="fcm")
    >>> model.centers.round().ravel().tolist()
    [1.0, 5.0, 9.0]
    """
    options = Options(
        n_classes, method, m, contrast, features, init, n_init, max_iter, tol, stop, random_state
    )
    check_shareable(options.method_for(None))
    if options.features.kind == "own":
        raise InputError("a features array describes one image only, so images cannot share it")
    inputs = many_inputs(
        images, mask, markers, channel_axis=channel_axis, spacing=spacing, unit=unit
    )
    with using_threads(n_threads), reporting(progress):
        return run_pipeline(inputs, options, n_threads, progress, "model")[0]
