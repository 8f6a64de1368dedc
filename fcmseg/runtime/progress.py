"""Tells a callback or a progress bar how far a call has come."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

#: Called as `callback(stage, done, total)`. `total` is None where the amount of work is unknown.
Callback = Callable[[str, int, int | None], object]
Progress = bool | Callback

_INTERVAL = 0.1  # seconds between two calls that bring no news


class Reporter:
    """Remembers the last report, so that it can be repeated while a stage goes on."""

    def __init__(self, callback: Callback) -> None:
        self.callback, self.sent = callback, 0.0
        self.state: tuple[str, int, int | None] = ("", 0, None)

    def update(self, stage: str | None, done: int, total: int | None) -> None:
        self.state, self.sent = (stage or self.state[0], done, total), time.monotonic()
        self.callback(*self.state)

    def repeat(self) -> None:
        if time.monotonic() > self.sent + _INTERVAL:
            self.update(*self.state)


@contextmanager
def reporter_for(progress: Progress) -> Iterator[Reporter]:
    if callable(progress):
        yield Reporter(progress)
        return
    import rich.progress

    with rich.progress.Progress(console=_console(), transient=True) as bar:
        task = bar.add_task("", total=None)

        def show(stage: str, done: int, total: int | None) -> None:
            nonlocal task
            if not done:  # A task cannot go back to an unknown total.
                bar.remove_task(task)
                task = bar.add_task(stage, total=total)
            bar.update(task, completed=done, total=total)

        yield Reporter(show)


@cache
def _console() -> Any:
    """Return the one console, so that a bar inside another is drawn below it."""
    from rich.console import Console

    return Console(stderr=True)
