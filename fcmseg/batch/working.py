"""Segments one input and saves its outputs, unless they are up to date."""

from dataclasses import replace
from typing import Any

from fcmseg.api.calls import segment
from fcmseg.api.request import Request
from fcmseg.api.results import Model, Segmentation
from fcmseg.batch.outcome import Outcome, failure
from fcmseg.batch.planning import Job
from fcmseg.batch.pooling import INPUT_ERRORS, Shared
from fcmseg.batch.settings import Settings
from fcmseg.core.result import Findings
from fcmseg.errors import InputError, NeedsWholeImageError
from fcmseg.io.opening import check_writable
from fcmseg.io.store import StoredImage
from fcmseg.outputs.identity import stamp_of
from fcmseg.outputs.names import reserved
from fcmseg.outputs.record import read_record
from fcmseg.outputs.saving import write_result
from fcmseg.runtime.threads import using_threads

_FROM_LABELS = {"labels", "mask", "overlay"}


class _ChangedError(InputError):
    """The input or its mask was written to while it was being segmented."""


def run_job(job: Job, settings: Settings, shared: Shared, n_threads: int) -> Outcome:
    """Do a job. If its input changes meanwhile, the result is discarded and made once more."""
    try:
        with using_threads(n_threads):
            try:
                return _attempt(job := job.refreshed(), settings, shared)
            except _ChangedError:
                return _attempt(job := job.refreshed(), settings, shared)
    except INPUT_ERRORS as error:
        return failure(job, error)


def _attempt(job: Job, settings: Settings, shared: Shared) -> Outcome:
    label_files = list(settings.label_files(job.source).values())
    stamps = job.stamp, stamp_of(label_files)

    def verify() -> None:
        if stamps != (stamp_of(job.source.paths), stamp_of(label_files)):
            raise _ChangedError("it keeps changing; run this again once it is fully written")

    described = job.describe(settings, shared.checksum, shared.inputs)
    with reserved(job.folder, job.name_choices(), job.identity) as names:
        job = replace(job, names=names)
        if job.is_done(described):
            job.note_move(described)
            return Outcome(job, "unchanged")
        fault = (read_record(job.record) or {}).get("fault")
        result = _segment(job, settings, shared.model)
        # The same classes may be asked for twice, by label and by name.
        found = (result.objects(**options) for options in settings.objects)
        objects = list({kind.classes: kind for kind in found}.values())
        outputs = (job.folder, names, settings.save, settings.format, described)
        write_result(
            result,
            *outputs,
            objects=objects,
            thumbnail=job.thumbnail,
            inputs=label_files,
            verify=verify,
        )
    return Outcome(job, "done", repair=fault and f"{fault}. It was set aside and made anew")


def _segment(job: Job, settings: Settings, model: Model | None) -> Segmentation:
    options = settings.common | {"mask": settings.mask_of(job.source)}
    options["memberships"] = _needs_memberships(settings, model)
    if model is None:
        options |= settings.options | settings.label_files(job.source)

    def segment_one(images: list[Any], **running: Any) -> Segmentation:
        [image] = images
        if isinstance(image, StoredImage):
            if settings.objects:
                raise NeedsWholeImageError(f"{image.name}: objects cannot be found in chunks")
            check_writable(image, settings.format)
        return (model.segment if model else segment)(image, **options, **running)

    return settings.call_on([job.source], segment_one, model.n_classes if model else None)


def _needs_memberships(settings: Settings, model: Model | None) -> bool:
    """Objects and most outputs read the memberships, and a recipe's tables may."""
    method = model.method if model else Request(**settings.options).method_for((), 3)
    offers_more = method.findings is not Findings
    return bool(offers_more or settings.objects or {*settings.save} - _FROM_LABELS)
