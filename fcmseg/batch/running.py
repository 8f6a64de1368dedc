"""Runs the jobs of a batch, so that a bad file costs only itself."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import fcmseg
from fcmseg.batch.finding import Found
from fcmseg.batch.outcome import Outcome, Run, failure
from fcmseg.batch.planning import Job, plan
from fcmseg.batch.pooling import INPUT_ERRORS, MODEL_MARK, fit_pooled, usable
from fcmseg.batch.report import write_report
from fcmseg.batch.settings import BatchSettings
from fcmseg.batch.table import write_table
from fcmseg.io.opening import check_writable
from fcmseg.outputs.identity import digest
from fcmseg.outputs.record import Record, atomic, checksum, sparing_edits, to_json, unclaimed
from fcmseg.outputs.saving import save_result
from fcmseg.runtime.threads import available_cores, using_threads

if TYPE_CHECKING:
    from fcmseg.pipeline.model import Model

# By default only small files run side by side, since each job holds a whole result in memory.
_SMALL_FILE_BYTES = 2**21
_MOST_DEFAULT_JOBS = 8


def run_batch(
    found: Found,
    output: Path,
    settings: BatchSettings,
    on_outcome: Callable[[Outcome], object] = lambda outcome: None,
) -> Run:
    """Segment every input that is not up to date, and write the run's table and report."""
    output.mkdir(parents=True, exist_ok=True)
    jobs = plan(found.sources, output, settings.bids)
    model, shared, errors = _shared_model(jobs, output, settings)

    def work(job: Job, n_threads: int) -> Outcome:
        if job.source in errors:
            return failure(job, errors[job.source])
        try:
            described = job.describe(settings, shared)
            if job.is_done(described):
                job.note_move(described)
                return Outcome(job, "unchanged")
            with using_threads(n_threads):
                _segment_and_save(job, settings, model, described)
        except INPUT_ERRORS as error:
            return failure(job, error)
        return Outcome(job, "done")

    outcomes = []
    for outcome in _spread(work, jobs, settings):
        outcomes.append(outcome)
        on_outcome(outcome)
    if settings.bids:
        _describe_dataset(output / "dataset_description.json")
    table = write_table(outcomes, output)
    return Run(outcomes, table, write_report(outcomes, found.skipped, output))


def _describe_dataset(path: Path) -> None:
    """BIDS tools only index a folder of derivatives that has this file."""
    if not path.exists():
        maker = {"Name": "fcmseg", "Version": fcmseg.__version__}
        fields = {"Name": "fcmseg", "BIDSVersion": "1.10.0", "DatasetType": "derivative"}
        with atomic(path) as stream:
            stream.write(to_json(fields | {"GeneratedBy": [maker]}).encode())


def _segment_and_save(
    job: Job, settings: BatchSettings, model: Model | None, described: Record
) -> None:
    stored = settings.open(job.source, model.n_classes if model else None)
    image = stored or job.source.read()
    options = settings.geometry | settings.label_options(job.source)
    if stored:
        check_writable(stored, settings.format)
        options |= {"n_threads": settings.threads, "progress": settings.progress}
    if model is None:
        result = fcmseg.segment(image, **settings.options, **options)
    else:
        result = model.segment(image, **options)
    save_result(
        result,
        job.folder,
        name=job.names.stem,
        save=settings.save,
        format=settings.format,
        bids=settings.bids,
        source=described,
        thumbnail=job.thumbnail,
    )


def _shared_model(
    jobs: list[Job], output: Path, settings: BatchSettings
) -> tuple[Model | None, str | None, dict]:
    """The model for all jobs, its part of their fingerprints, and the inputs it had to leave."""
    if settings.model is not None:
        return fcmseg.load_model(settings.model), checksum([settings.model]), {}
    if not settings.pooled:
        return None, None, {}
    path, fingerprints = unclaimed(output / "pooled_model.json", MODEL_MARK), []
    for job in jobs:
        with suppress(OSError):  # `usable` reports it
            fingerprints.append(job.describe(settings, None)["fingerprint"])
    if path.exists() and len(fingerprints) == len(jobs):
        shared = digest(fingerprints, checksum([path]))
        if all(job.is_done(job.describe(settings, shared)) for job in jobs):
            return fcmseg.load_model(path), shared, {}
    sources, errors = usable([job.source for job in jobs], settings)
    if not sources:
        return None, None, errors
    model = fit_pooled(sources, settings)
    with sparing_edits(path) as stream:
        stream.write(to_json(model.to_dict()).encode())
    return model, digest(fingerprints, checksum([path])), errors


def _spread(
    work: Callable[..., Outcome], jobs: list[Job], settings: BatchSettings
) -> Iterator[Outcome]:
    """Share the threads among jobs. Kernels and codecs release the GIL, so no process is needed."""
    n_threads = settings.threads or available_cores()
    n_jobs = min(settings.jobs or _default_jobs(jobs), n_threads, len(jobs))
    if n_jobs < 2:
        yield from (work(job, n_threads) for job in jobs)
        return
    from threadpoolctl import threadpool_limits

    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(n_threads // n_jobs))
        pool = ThreadPoolExecutor(n_jobs)
        stack.callback(pool.shutdown, cancel_futures=True)  # Ctrl-C does not wait for the queue.
        yield from pool.map(partial(work, n_threads=n_threads // n_jobs), jobs)


def _default_jobs(jobs: list[Job]) -> int:
    sizes = (int(job.content.partition("-")[0]) for job in jobs if job.content)
    return _MOST_DEFAULT_JOBS if max(sizes, default=0) <= _SMALL_FILE_BYTES else 1
