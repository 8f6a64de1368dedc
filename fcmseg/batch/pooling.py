"""The model that all jobs of a run share: one that the user gave, or a fit to all inputs."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from fcmseg.api.calls import fit
from fcmseg.api.results import Model, load_model
from fcmseg.batch.planning import Job
from fcmseg.batch.pooled_files import pooled_models
from fcmseg.batch.settings import Settings
from fcmseg.batch.source import Source
from fcmseg.core.images import MaskedImage
from fcmseg.errors import InputError
from fcmseg.io import read_labels
from fcmseg.outputs.disk import checksum, checksum_of
from fcmseg.outputs.identity import digest
from fcmseg.runtime.messages import one_line
from fcmseg.runtime.stored import to_json

# What one input can raise without being a fault of ours.
INPUT_ERRORS = (ValueError, OSError, MemoryError)


def usable(
    sources: list[Source], settings: Settings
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


def fit_pooled(sources: list[Source], settings: Settings) -> Model:
    options = settings.options | settings.common
    options["mask"] = [settings.mask_of(source) for source in sources]
    if settings.markers:
        options["markers"] = [settings.label_files(source).get("markers") for source in sources]
        if not any(options["markers"]):
            raise InputError("no image that has markers could be read")
    return settings.call_on(sources, partial(fit, **options, n_threads=settings.n_threads))


def _kind(source: Source, settings: Settings) -> str:
    if stored := settings.open(source):
        return "in color" if stored.color else _channels(stored.n_channels)
    image = source.read()
    mask = read_labels(settings.mask_of(source), image) if settings.mask else None
    masked = MaskedImage.of(image, mask)
    if not masked.n_inside:
        raise InputError("has no pixels to segment")
    return "in color" if masked.color else _channels(masked.n_channels)


def _channels(count: int) -> str:
    return "gray" if count == 1 else f"of {count} channels"


@dataclass(frozen=True)
class Shared:
    """A model, or none if each input gets its own classes.

    Attributes
    ----------
    checksum : str
        That of the model's file.
    inputs : str
        A digest of the inputs of a pooled fit.
    content : bytes
        The file of a pooled fit. It is written after the labels, so that a run that fails does
        not replace the model behind the earlier labels.
    """

    model: Model | None = None
    checksum: str | None = None
    inputs: str | None = None
    content: bytes | None = None


def shared_model(
    jobs: list[Job], output: Path, settings: Settings
) -> tuple[Shared, dict[Source, InputError]]:
    """Return the model for all jobs, and the error of each input that had to be left out of it."""
    if settings.model is not None:
        known = checksum([settings.model])  # first, so that a change meanwhile causes a rerun
        return Shared(load_model(settings.model), known), {}
    if not settings.pooled:
        return Shared(), {}
    fingerprints = []
    for job in jobs:
        with suppress(OSError):  # `usable` reports it
            fingerprints.append(job.describe(settings)["fingerprint"])
    inputs = digest(fingerprints)
    for known, path in pooled_models(output).items() if len(fingerprints) == len(jobs) else ():
        if all(job.is_done(job.describe(settings, known, inputs)) for job in jobs):
            return Shared(load_model(path), known, inputs, path.read_bytes()), {}
    sources, errors = usable([job.source for job in jobs], settings)
    if not sources:
        return Shared(), errors
    model = fit_pooled(sources, settings)
    content = to_json(model.to_dict()).encode()
    return Shared(model, checksum_of([content]), inputs, content), errors
