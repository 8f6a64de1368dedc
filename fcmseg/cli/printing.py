"""What the commands print. Users' text is never read as markup or as control codes."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

from fcmseg.runtime.messages import cell, printable


def say(text: str) -> None:
    print(printable(text))


def complain(text: str, kind: str = "error") -> None:
    print(printable(f"{kind}: {text}"), file=sys.stderr)


def print_json(value: Any) -> None:
    from fcmseg.runtime.stored import to_json

    print(to_json(value))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print right-aligned columns. Importing rich for this would add a twentieth to a short run."""
    lines = [list(map(cell, row)) for row in (columns, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.rjust, line, widths)))
