"""The threads of one call, and the reports of its progress.

Kernels run on several threads, with results that do not depend on how many.
"""

import math
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from fcmseg.errors import check_number
from fcmseg.runtime.limits import cpu_quota
from fcmseg.runtime.progress import Progress, Reporter, reporter_for

T = TypeVar("T")

_PIECES_A_THREAD = 8  # so that a thread that is held up, or has the dearer part, does fewer

# The pool belongs to one call. A global pool hangs after fork, and Numba's `parallel=True`
# aborts in forked children and under Dask's threads.
_team: ContextVar[tuple[ThreadPoolExecutor, int] | None] = ContextVar("team", default=None)
_progress: ContextVar[Reporter | None] = ContextVar("progress", default=None)


def available_cores() -> int:
    """Return the cores that this process may run on, within its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(cores or 1, cpu_quota()))


@contextmanager
def using_threads(n_threads: int | None) -> Iterator[None]:
    """Let `parallel_map` use this many threads. None keeps an outer choice, or takes every core."""
    if n_threads is None and _team.get() is not None:
        yield
        return
    if n_threads is not None:
        check_number("n_threads", n_threads, at_least=1, whole=True)
    count = n_threads or available_cores()
    with _one_blas_thread, ThreadPoolExecutor(max(count - 1, 1), "fcmseg") as pool:
        token = _team.set((pool, count))
        try:
            yield
        finally:
            _team.reset(token)


class _OneBlasThread:
    """Holds BLAS to one thread while any call runs. The setting belongs to the whole process.

    Our matrices are too small to gain from its threads, which spin when the cores are busy.
    """

    def __init__(self) -> None:
        self.lock, self.n_calls, self.limits = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self.lock:
            if not self.n_calls:
                self.limits.enter_context(_blas("scipy.linalg" in sys.modules).limit(limits=1))
            self.n_calls += 1

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.n_calls -= 1
            if not self.n_calls:
                self.limits.close()


@cache
def _blas(with_scipy: bool) -> Any:
    """Find the loaded BLAS libraries, which is slow. SciPy brings one of its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


_one_blas_thread = _OneBlasThread()
if hasattr(os, "register_at_fork"):  # A child would inherit a lock that another thread holds.
    _lock = _one_blas_thread.lock
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


@contextmanager
def reporting(progress: Progress) -> Iterator[None]:
    """Send what `report` is told to a callback or, for True, to a bar on stderr."""
    if not progress:
        yield
        return
    with reporter_for(progress) as reporter:
        token = _progress.set(reporter)
        try:
            yield
        finally:
            _progress.reset(token)


def report(stage: str | None = None, done: int = 0, total: int | None = None) -> None:
    """Say that a stage begins, or how many images or chunks of its present pass are done."""
    if reporter := _progress.get():
        reporter.update(stage, done, total)


def thread_count() -> int:
    """Return the threads that the present call may use."""
    return team[1] if (team := _team.get()) else 1


def parallel_map(function: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
    """Return `function(item)` for each item. A thread that is done helps the others.

    Outside `using_threads`, and inside `function`, everything runs on the calling thread. An error
    is raised once no thread is at work any more.
    """
    if reporter := _progress.get():
        reporter.repeat()  # All long work comes by here, so the caller can cancel it.
    team, numbered = _team.get(), list(enumerate(items))
    if team is None or (count := min(team[1], len(numbered))) < 2:
        return [function(item) for _, item in numbered]
    results: list[Any] = [None] * len(numbered)
    shares = [deque(numbered[span]) for span in cut(len(numbered), count)]

    def work(own: deque[tuple[int, Any]]) -> None:
        token = _team.set((team[0], 1))
        try:
            for index, item in _own_then_others(own, shares):
                results[index] = function(item)
        finally:
            for share in shares:
                share.clear()  # After an error, the other threads find nothing left.
            _team.reset(token)

    helpers = [team[0].submit(work, share) for share in shares[1:]]
    try:
        work(shares[0])
    finally:
        wait(started := [helper for helper in helpers if not helper.cancel()])
    for helper in started:
        helper.result()
    return results


def _own_then_others(own: deque[T], shares: list[deque[T]]) -> Iterator[T]:
    """Others' items are taken from the far end. Two threads on one fresh page both clear it."""
    for take in (own.popleft, *(share.pop for share in shares)):
        with suppress(IndexError):
            while True:
                yield take()


def cut(total: int, count: int) -> list[slice]:
    """Cut range(total) into this many spans of about equal length."""
    return [slice(total * i // count, total * (i + 1) // count) for i in range(count)]


def in_parallel(task: Callable[[int, int], T], total: int, grain: int = 1) -> list[T]:
    """Cut range(total) into spans of at least `grain` items, and call `task(start, stop)` on each.

    The cuts depend on the number of threads, so the task's effect must not depend on them.
    """
    threads = thread_count()
    count = min(total // grain, _PIECES_A_THREAD * threads) if threads > 1 else 1
    count = count // threads * threads or max(count, 1)
    return parallel_map(lambda span: task(span.start, span.stop), cut(total, count))
