"""Spreads a batch over the workers of a Dask cluster, a file a task."""

import os
from collections.abc import Callable, Generator
from dataclasses import replace
from pathlib import Path

from fcmseg.batch.outcome import Outcome, failure
from fcmseg.batch.planning import Job
from fcmseg.batch.pooling import INPUT_ERRORS, Shared
from fcmseg.batch.settings import Settings
from fcmseg.batch.working import run_job
from fcmseg.errors import InputError


def on_workers(
    jobs: list[Job], settings: Settings, shared: Shared, here: Callable[[Job], Outcome]
) -> Generator[Outcome]:
    """Yield the outcomes in the order of the jobs.

    An input that needs chunks is run `here`, and sends its chunks to the same workers. If a worker
    dies, Dask gives its job to another, which finds the lock free and clears the unfinished files.
    """
    from distributed import KilledWorker, get_client

    client, n_threads = get_client(), settings.n_threads or 1
    futures = [
        client.submit(run_job, *_portable(job, settings), shared, n_threads, pure=False)
        if _fits_in_a_task(job, settings, shared)
        else None
        for job in jobs
    ]
    for job, future in zip(jobs, futures, strict=True):
        try:
            outcome = future.result() if future else here(job)
        except KilledWorker:
            cause = "each worker that took it died; it may need more memory than they have"
            outcome = failure(job, InputError(cause))
        yield _as_given(outcome, job)


def _fits_in_a_task(job: Job, settings: Settings, shared: Shared) -> bool:
    try:
        return not settings.open(job.source, shared.model.n_classes if shared.model else None)
    except INPUT_ERRORS:
        return False  # It fails here, with the same message as in a local run.


def _portable(job: Job, settings: Settings) -> tuple[Job, Settings]:
    """Make every path absolute, since a worker has a working directory of its own."""
    source = replace(job.source, paths=tuple(path.absolute() for path in job.source.paths))
    files = {role: str(path.absolute()) for role, path in settings.label_files(job.source).items()}
    shown = job.paths_as_given(settings)
    mask = files.get("mask") or settings.mask
    return (
        replace(job, source=source, folder=job.folder.absolute(), shown=shown),
        replace(settings, mask=mask, markers=files.get("markers"), marked=None, progress=False),
    )


def _as_given(outcome: Outcome, job: Job) -> Outcome:
    """Undo `_portable`, so that the tables and messages are those of a local run."""
    error = outcome.error
    if error and not job.source.paths[0].is_absolute():
        error = error.replace(f"{Path.cwd()}{os.sep}", "")
    job = replace(job, names=outcome.job.names, identity=outcome.job.identity)
    return replace(outcome, job=job, error=error)
