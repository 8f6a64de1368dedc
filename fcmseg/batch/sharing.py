"""The model that all jobs of a run share: one that the user gave, or a pooled fit."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import fcmseg
from fcmseg.batch.planning import Job
from fcmseg.batch.pooled_files import pooled_models
from fcmseg.batch.pooling import fit_pooled, usable
from fcmseg.batch.settings import BatchSettings
from fcmseg.batch.source import Source
from fcmseg.errors import InputError
from fcmseg.outputs.disk import checksum, checksum_of
from fcmseg.outputs.identity import digest
from fcmseg.outputs.record import to_json

if TYPE_CHECKING:
    from fcmseg.pipeline.model import Model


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
    jobs: list[Job], output: Path, settings: BatchSettings
) -> tuple[Shared, dict[Source, InputError]]:
    """Return the model for all jobs, and the error of each input that had to be left out of it."""
    if settings.model is not None:
        known = checksum([settings.model])  # first, so that a change meanwhile causes a rerun
        return Shared(fcmseg.load_model(settings.model), known), {}
    if not settings.pooled:
        return Shared(), {}
    fingerprints = []
    for job in jobs:
        with suppress(OSError):  # `usable` reports it
            fingerprints.append(job.describe(settings)["fingerprint"])
    inputs = digest(fingerprints)
    for known, path in pooled_models(output).items() if len(fingerprints) == len(jobs) else ():
        if all(job.is_done(job.describe(settings, known, inputs)) for job in jobs):
            return Shared(fcmseg.load_model(path), known, inputs, path.read_bytes()), {}
    sources, errors = usable([job.source for job in jobs], settings)
    if not sources:
        return Shared(), errors
    model = fit_pooled(sources, settings)
    content = to_json(model.to_dict()).encode()
    return Shared(model, checksum_of([content]), inputs, content), errors
