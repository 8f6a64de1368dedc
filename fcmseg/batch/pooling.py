"""Fits one model to many inputs, holding one of them in memory at a time."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import fcmseg
from fcmseg.batch.pooled_files import is_model
from fcmseg.batch.settings import BatchSettings
from fcmseg.batch.source import Source
from fcmseg.core.images import MaskedImage
from fcmseg.errors import InputError, NeedsWholeImageError
from fcmseg.io import as_image, read_labels
from fcmseg.runtime.messages import one_line

if TYPE_CHECKING:
    from fcmseg.pipeline.model import Model

# What one input can raise without being a fault of ours.
INPUT_ERRORS = (ValueError, OSError, MemoryError)


def usable(
    sources: list[Source], settings: BatchSettings
) -> tuple[list[Source], dict[Source, InputError]]:
    """The inputs that can share a model, and the error of each that cannot."""
    kinds, errors = {}, {}
    for source in sources:
        try:
            kinds[source] = _kind(source, settings)
        except INPUT_ERRORS as error:
            errors[source] = InputError(one_line(error))  # A traceback would hold the pixels.
    usual = max(counts := Counter(kinds.values()), key=counts.__getitem__, default="")
    for source, kind in kinds.items():
        if kind != usual and (kind, usual) != ("gray", "in color"):  # Gray is a color too.
            errors[source] = InputError(f"is {kind}, but the other images are {usual}")
    return [source for source in kinds if source not in errors], errors


def fit_pooled(sources: list[Source], settings: BatchSettings) -> Model:
    options = dict(settings.options)
    if settings.mask is not None:
        options["mask"] = settings.mask and [source.fill(settings.mask) for source in sources]
    if settings.markers:
        options["markers"] = [settings.label_files(source).get("markers") for source in sources]
        if not any(options["markers"]):
            raise InputError("no image that has markers could be read")

    def fit_to(opened: list[Any]) -> Model:
        readers = [stored or source.read for stored, source in zip(opened, sources, strict=True)]
        running: Any = {
            "n_threads": settings.threads,
            "progress": settings.progress and any(opened),
        }
        return settings.named(fcmseg.fit(readers, **running, **settings.geometry, **options))

    opened = [settings.open(source) for source in sources]
    try:
        return fit_to(opened)
    except NeedsWholeImageError:
        return fit_to([None if one and settings.may_load(one) else one for one in opened])


def check_model_path(path: Path) -> None:
    if path.exists() and not is_model(path):
        raise InputError(
            f"{path} exists and is not a model; choose another name, such as model.json"
        )


def _kind(source: Source, settings: BatchSettings) -> str:
    if stored := settings.open(source):
        return "in color" if stored.color else _channels(stored.n_channels)
    image = as_image(source.read(), **settings.geometry)
    mask = read_labels(source.fill(settings.mask), image) != 0 if settings.mask else None
    masked = MaskedImage.of(image, mask)
    if not masked.n_inside:
        raise InputError("has no pixels to segment")
    return "in color" if masked.color else _channels(masked.n_channels)


def _channels(count: int) -> str:
    return "gray" if count == 1 else f"of {count} channels"
