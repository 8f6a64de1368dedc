"""The one console for progress bars, so that a bar inside another is drawn below it."""

from functools import cache

from rich.console import Console


@cache
def stderr_console() -> Console:
    return Console(stderr=True)
