"""Text for a terminal or a table."""

from __future__ import annotations


def printable(text: str) -> str:
    """Spell out control characters and undecodable bytes, which file names can hold."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def one_line(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "not enough memory; use fewer --jobs, or Zarr input, which is segmented in chunks"
    if isinstance(error, OSError) and error.filename and error.strerror:
        return printable(f"{error.filename}: {error.strerror}")
    return printable(str(error))
