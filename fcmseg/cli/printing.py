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
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(*(Column(name, justify="right", overflow="fold") for name in columns), box=None)
    for row in rows:
        table.add_row(*map(_cell, row))
    Console(markup=False, emoji=False, highlight=False).print(table)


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
