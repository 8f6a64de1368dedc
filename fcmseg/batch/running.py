"""Runs the jobs of a batch, so that a bad file costs only itself."""

from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from contextvars import Context
from dataclasses import replace
from functools import partial
from pathlib import Path

from fcmseg.batch import index
from fcmseg.batch.cluster import on_workers
from fcmseg.batch.finding import Found
from fcmseg.batch.outcome import Outcome, Run, failure
from fcmseg.batch.outliers import flag_outliers
from fcmseg.batch.planning import Job, plan
from fcmseg.batch.pooled_files import pooled_models, save_pooled
from fcmseg.batch.pooling import Shared, shared_model
from fcmseg.batch.report import write_report
from fcmseg.batch.results import read_results
from fcmseg.batch.settings import Settings
from fcmseg.batch.table import write_objects, write_recipe_tables, write_table
from fcmseg.batch.working import run_job
from fcmseg.outputs.bids import describe_dataset
from fcmseg.runtime.threads import available_cores, report

# By default only small files run side by side, since each job holds a whole result in memory.
_SMALL_FILE_BYTES = 2**21
_MOST_DEFAULT_JOBS = 8


def run_batch(
    found: Found,
    output: Path,
    settings: Settings,
    n_jobs: int | None,
    on_cluster: bool,
    on_outcome: Callable[[Outcome], object],
) -> Run:
    """Segment every input that is not up to date, and write the folder's tables and report."""
    output.mkdir(parents=True, exist_ok=True)
    jobs = plan(found.sources, output, settings.bids)
    shared, errors = shared_model(jobs, output, settings)

    def work(job: Job, n_threads: int) -> Outcome:
        # A new context keeps one input's stages out of the folder's progress.
        return Context().run(run_job, job, settings, shared, n_threads)

    usable = [job for job in jobs if job.source not in errors]
    if on_cluster:
        here = partial(work, n_threads=settings.n_threads or available_cores())
        finished = on_workers(usable, settings, shared, here)
    else:
        finished = _spread(work, usable, settings, n_jobs)
    outcomes: list[Outcome] = []
    report("Segmenting", 0, len(jobs))
    with closing(finished):
        for job in jobs:
            error = errors.get(job.source)
            outcomes.append(failure(job, error) if error else next(finished))
            on_outcome(outcomes[-1])
            report(done=len(outcomes), total=len(jobs))
    with index.lock(output):
        return _sum_up(outcomes, found, output, settings, shared)


def _sum_up(
    outcomes: list[Outcome], found: Found, output: Path, settings: Settings, shared: Shared
) -> Run:
    """Write the files that describe the whole folder, with the results of other runs in it."""
    entries = index.update(output, outcomes, found.listings)
    model = None
    if shared.content and not all(outcome.error for outcome in outcomes):
        model = save_pooled(output, shared.content, entries)
    results, failures = read_results(output, entries)
    if settings.bids:
        describe_dataset(output, (name for result in results for name in result.record["files"]))
    flag_outliers(results)
    failures = sorted({*failures, *((o.file, o.error) for o in outcomes if o.error)})
    tables = (
        write_table(results, pooled_models(output), output),
        *write_recipe_tables(results, output),
        write_objects(results, output),
    )
    page = write_report(results, failures, found.skipped, output)
    added = {output / r.path: r.warnings[len(r.record["warnings"]) :] for r in results}
    run = Run(replace(o, folder_warnings=tuple(added.get(o.job.record, ()))) for o in outcomes)
    run.tables, run.report, run.model = list(filter(None, tables)), page, model
    run.skipped, run.notes = found.skipped, found.notes
    return run


def _spread(
    work: Callable[..., Outcome], jobs: list[Job], settings: Settings, n_jobs: int | None
) -> Generator[Outcome]:
    """Share the threads among jobs. Kernels and codecs release the GIL, so no process is needed."""
    n_threads = settings.n_threads or available_cores()
    n_jobs = min(n_jobs or _default_jobs(jobs), n_threads, len(jobs))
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
