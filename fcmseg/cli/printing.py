"""What the commands print. Users' text is never read as markup or as control codes."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from fcmseg.runtime.messages import printable


def say(text: str) -> None:
    print(printable(text))


def complain(text: str, kind: str = "error") -> None:
    print(printable(f"{kind}: {text}"), file=sys.stderr)


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def print_json(value: Any) -> None:
    from fcmseg.outputs.record import to_json

    print(to_json(value))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print right-aligned columns. Importing rich for this would add a twentieth to a short run."""
    lines = [list(map(_cell, row)) for row in (columns, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.rjust, line, widths)))


@contextmanager
def progress_bar(total: int) -> Iterator[Callable[[], None]]:
    """A function that advances a bar on stderr, which only a terminal gets."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.progress import MofNCompleteColumn, Progress, SpinnerColumn

    from fcmseg.runtime.console import stderr_console

    columns = (SpinnerColumn("line"), *Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=stderr_console(), transient=True) as progress:
        task = progress.add_task("Segmenting", total=total)
        yield lambda: progress.advance(task)


def _cell(value: Any) -> str:
    if isinstance(value, list | tuple):
        return " ".join(map(_cell, value))
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
    return "-" if value is None else printable(str(value))
