"""Text for a terminal or a table."""

from typing import Any


def printable(text: str) -> str:
    """Spell out control characters and undecodable bytes, which file names can hold."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def one_line(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "not enough memory; use fewer --jobs, or Zarr input, which is segmented in chunks"
    if isinstance(error, OSError) and error.filename and error.strerror:
        return printable(f"{error.filename}: {error.strerror}")
    return printable(str(error))


def cell(value: Any) -> str:
    """Write a value of a table with about four digits."""
    if isinstance(value, list | tuple):
        return " ".join(map(cell, value))
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
    return "-" if value is None else printable(str(value))


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
