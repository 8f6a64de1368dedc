"""`segment_folder`, and the fit to a folder that `fcmseg fit` makes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Unpack

import numpy as np

from fcmseg.api.request import Request, checked_names
from fcmseg.api.results import Model, load_model
from fcmseg.api.types import ClassCount, FilePath, FitOptions, Spacing
from fcmseg.batch.finding import Found, InputOptions, find_inputs
from fcmseg.batch.marking import with_marked_images
from fcmseg.batch.outcome import Outcome, Run, named_error
from fcmseg.batch.pooled_files import is_model
from fcmseg.batch.pooling import fit_pooled, usable
from fcmseg.batch.running import run_batch
from fcmseg.batch.settings import Settings
from fcmseg.errors import InputError, as_option_error, check_number, import_extra, warn
from fcmseg.io.layout import checked_spacing
from fcmseg.methods import METHODS
from fcmseg.outputs.choices import DEFAULT_SAVE, checked_format, checked_save
from fcmseg.runtime.progress import Progress
from fcmseg.runtime.threads import reporting


class FolderOptions(FitOptions, InputOptions, total=False):
    """The arguments that `segment_folder` and `fit_folder` have in common."""

    mask: FilePath | Literal[False] | None
    markers: FilePath | None
    spacing: Spacing
    unit: str | None
    class_names: Sequence[str] | None
    n_threads: int | None


def segment_folder(
    inputs: FilePath | Iterable[FilePath],
    output: FilePath,
    n_classes: ClassCount = None,
    *,
    pooled: bool = False,
    model: FilePath | None = None,
    objects: bool | Sequence[Mapping[str, Any]] = False,
    save: str | Iterable[str] = DEFAULT_SAVE,
    format: str | None = None,
    bids: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = False,
    on_outcome: Callable[[Outcome], object] = lambda outcome: None,
    **options: Unpack[FolderOptions],
) -> Run:
    """Do what `fcmseg segment` does: write each input's results, the tables and the report.

    Inputs that are up to date are left alone, and a bad one costs only itself. It also takes
    `save`, `format` and `bids` as `Segmentation.save` does, and the arguments of `segment` except
    `channel_axis`, `sample_weight` and `memberships`.

    Parameters
    ----------
    inputs : path or list of paths
        Files, folders, or patterns with * and ?.
    output : path
        The folder to write to.
    pooled : bool
        Fit one set of classes to all inputs.
    model : path
        A saved model to apply, instead of fitting.
    objects : bool or list of dict
        Count and measure objects. Each dict holds the arguments of one `Segmentation.objects`.
    jobs : int
        How many inputs are worked on at once. They share `n_threads`.
    scheduler : str
        The address of a Dask scheduler, whose workers share the files or the chunks.
    on_outcome : callable
        It is called with each input's `Outcome` as soon as that is known.
    mask, markers : path
        A file for all inputs, or a pattern such as "masks/{name}.png".
    recursive : bool
        Look in subfolders too.
    include : list of str
        Take only the files that match one of these patterns.
    combine, register
        Join each folder's files, as `read_image` does.
    time : "frames" or "volume"
        Segment each frame of a time series, or all as the slices of one volume.

    Returns
    -------
    list of Outcome
        Each has its input's `file`, `status`, `error`, `warnings`, `outputs` and `record()`. The
        list itself has the run's `tables`, `report`, `model`, `skipped` and `notes`.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     segment_folder("sample_images/phantom.png", folder, n_classes=3)
    [<Outcome of phantom.png: done>]
    """
    with as_option_error():
        settings = _settings(n_classes, options, pooled, model is not None)
        if not isinstance(model, str | PathLike | None):
            raise InputError("model must be a file; write it with Model.save")
    loaded = None if model is None else load_model(model)
    with as_option_error():
        if loaded and (names := options.get("class_names")) is not None:
            checked_names(names, loaded.n_classes)
        if jobs is not None:
            check_number("jobs", jobs, at_least=1, whole=True)
        settings = replace(
            settings,
            model=None if model is None else Path(model),
            objects=_checked_objects(objects),
            save=_checked_outputs(save, bids, loaded, options),
            format=format and checked_format(format),
            bids=bids,
            progress=progress is True,
        )
    found, settings = _find(inputs, settings, options)
    # On a cluster, many inputs are shared out as files, and a single one as chunks.
    settings = replace(settings, in_chunks=scheduler is not None and len(found.sources) == 1)
    with _connected(scheduler), reporting(progress):
        run = run_batch(found, Path(output), settings, jobs, scheduler is not None, on_outcome)
    for outcome in run:
        warn(outcome.file, outcome.folder_warnings)
    return run


def fit_folder(
    inputs: Iterable[FilePath],
    output: Path,
    n_classes: ClassCount = None,
    *,
    scheduler: str | None = None,
    progress: bool = False,
    on_error: Callable[[str], object],
    **options: Unpack[FolderOptions],
) -> tuple[Model | None, Found]:
    """Save one model of the inputs that can share it. Return it, and those inputs."""
    with as_option_error():
        settings = _settings(n_classes, options, pooled=True, has_model=False)
    if output.exists() and not is_model(output):
        raise InputError(
            f"{output} exists and is not a model; choose another name, such as model.json"
        )
    settings = replace(settings, in_chunks=scheduler is not None, progress=progress)
    found, settings = _find(inputs, settings, options)
    found.sources, errors = usable(found.sources, settings)
    for source, error in errors.items():
        on_error(named_error(source, error))
    if not found.sources:
        return None, found
    with _connected(scheduler):
        model = fit_pooled(found.sources, settings)
    model.save(output)
    return model, found


def _settings(
    n_classes: ClassCount, options: Mapping[str, Any], pooled: bool, has_model: bool
) -> Settings:
    """Refuse a wrong option once, before it fails every input in turn."""
    for unknown in options.keys() - FolderOptions.__optional_keys__:
        raise TypeError(f"got an unexpected keyword argument {unknown!r}")
    fitting = _given(
        {"n_classes": n_classes, **options}, ["n_classes", *FitOptions.__annotations__]
    )
    own = _given(options, ("mask", "markers", "n_threads"))
    if not has_model:
        Request(class_names=options.get("class_names"), **fitting)
    elif fixed := [*fitting, *_given({"pooled": pooled or None, **own}, ("pooled", "markers"))]:
        raise InputError(f"the model already fixes {', '.join(fixed)}; leave that out")
    for name in ("mask", "markers"):
        if own.get(name, False) is not False and not isinstance(own[name], str | PathLike):
            raise InputError(f"for a folder, {name} must be a file or a pattern")
    check_number("n_threads", own.get("n_threads", 1), at_least=1, whole=True)
    common = _given(options, ("spacing", "unit", "class_names"))
    if "spacing" in common:
        common["spacing"] = checked_spacing(sizes := common["spacing"], np.size(sizes), "an image")
    if "class_names" in common:
        common["class_names"] = tuple(common["class_names"])
    return Settings(fitting, common, pooled=pooled, **own)


def _given(options: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: options[name] for name in names if options.get(name) is not None}


def _checked_objects(objects: Any) -> list[Mapping[str, Any]]:
    known = {"label", "min_size", "fill_holes", "split"}
    calls = [{"label": None}] if objects is True else list(objects or ())
    if not all(isinstance(call, Mapping) and call.keys() <= known for call in calls):
        raise InputError(
            f"objects must be True, or a list of dicts with {', '.join(sorted(known))}"
        )
    return calls


def _checked_outputs(
    save: str | Iterable[str], bids: bool, model: Model | None, options: Mapping[str, Any]
) -> tuple[str, ...]:
    """Accept the outputs of any method, since "auto" chooses one for each input."""
    methods: list[Any] = [*METHODS.values(), model.method if model else options.get("method")]
    methods = [method for method in methods if hasattr(method, "findings")]
    maps = [name for method in methods for name in (*method.maps, *method.findings.maps)]
    figures = [name for method in methods for name in method.findings.figures]
    kinds = checked_save(save, maps, figures)
    # BIDS allows no record without the labels that it describes.
    return (*kinds, "labels") if bids and "labels" not in kinds else kinds


def _find(inputs: Any, settings: Settings, options: Mapping[str, Any]) -> tuple[Found, Settings]:
    found = find_inputs(inputs, settings, **_given(options, InputOptions.__annotations__))
    return found, with_marked_images(settings, found)


def _connected(scheduler: str | None) -> AbstractContextManager[object]:
    if scheduler is None:
        return nullcontext()
    return import_extra("distributed", "dask", "a scheduler").Client(scheduler)
