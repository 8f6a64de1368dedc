"""`segment` and `fit`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Unpack

from fcmseg.api.request import Request, restored
from fcmseg.api.results import Model, Segmentation, check_shareable, segmentation
from fcmseg.api.types import (
    ChannelAxis,
    ClassCount,
    FeaturesLike,
    FitOptions,
    ImageLike,
    LabelsLike,
    Mask,
    Spacing,
    Start,
)
from fcmseg.cluster.loop import MAX_ITER, TOL
from fcmseg.errors import InputError, warn
from fcmseg.image import AUTO
from fcmseg.pipeline import stages
from fcmseg.pipeline.method import Method
from fcmseg.pipeline.sources import Input, many_inputs
from fcmseg.runtime.progress import Progress
from fcmseg.runtime.threads import reporting, using_threads


def segment(
    image: ImageLike,
    n_classes: ClassCount = None,
    *,
    method: str | Method = "auto",
    m: float | None = None,
    parameters: Mapping[str, Any] | None = None,
    mask: Mask = None,
    channel_axis: ChannelAxis = AUTO,
    spacing: Spacing = None,
    unit: str | None = None,
    contrast: str | None = None,
    features: FeaturesLike = "auto",
    markers: LabelsLike | None = None,
    sample_weight: LabelsLike | None = None,
    class_names: Sequence[str] | None = None,
    init: Start = "k-means++",
    n_init: int = 1,
    max_iter: int = MAX_ITER,
    tol: float = TOL,
    stop: Literal["centers", "memberships"] = "centers",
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
        2 to 255. The default is 3, or the highest number in `markers`. "auto" gives the same
        result as the number that it chooses.
    method : str or Method
        A name in `fcmseg.methods.METHODS`, or one of those classes with its own parameters.
        "auto" is "markers" if there are markers, "mri" for an MR volume, and else "spatial".
    m : float
        The fuzzifier, above 1. The default is 2, or less where many features would collapse at 2.
    parameters : dict
        The method's own parameters, such as `{"strength": 2}`.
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
    class_names : sequence of str
        A name for each label, which also sets `n_classes`. Names change no class's meaning.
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
    given = Input(
        image, restored(mask), channel_axis, spacing, unit, *map(restored, (markers, sample_weight))
    )
    request = Request(
        *(n_classes, features, init, n_init, max_iter, tol, stop, random_state),
        method=method,
        m=m,
        parameters=parameters,
        contrast=contrast,
        class_names=class_names,
    )
    job = stages.Job([given], n_threads, progress, labels_only=not memberships)
    with using_threads(n_threads), reporting(progress):
        classes, maps = stages.fit(job, request, assign=True)
        model = Model.of(classes, request.repeating(classes), class_names)
        return segmentation(job, model, classes, maps, fitted_here=True)


def fit(
    images: Iterable[ImageLike] | ImageLike,
    n_classes: ClassCount = None,
    *,
    mask: Mask | Sequence[Mask] = None,
    channel_axis: ChannelAxis = AUTO,
    spacing: Spacing = None,
    unit: str | None = None,
    markers: LabelsLike | Sequence[LabelsLike | None] | None = None,
    class_names: Sequence[str] | None = None,
    n_threads: int | None = None,
    progress: Progress = False,
    **options: Unpack[FitOptions],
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
    request = Request(n_classes, class_names=class_names, **options)
    check_shareable(request.method_for((), request.count))
    if request.features.kind == "own":
        raise InputError("a features array describes one image only, so images cannot share it")
    geometry = {"channel_axis": channel_axis, "spacing": spacing, "unit": unit}
    job = stages.Job(many_inputs(images, mask, markers, **geometry), n_threads, progress)
    with using_threads(n_threads), reporting(progress):
        classes = stages.fit(job, request, assign=False)[0]
    warn("the images", classes.warnings)
    return Model.of(classes, request.repeating(classes), class_names)
