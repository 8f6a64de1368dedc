"""Tells inputs apart, so that one never replaces the outputs of another."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from fcmseg.io.detached import files_read
from fcmseg.io.formats import is_zarr
from fcmseg.outputs.disk import checksum, signature
from fcmseg.outputs.record import Record, read_record


def real(path: Path) -> Path:
    """The path without links. Unlike `Path.resolve`, this accepts a link that leads to itself."""
    return Path(os.path.realpath(path))


def identity_of(paths: Sequence[Path]) -> Record:
    """The record's fields for an input that is read from `paths`."""
    try:
        content = content_checksum(paths)
    except OSError:
        content = None  # Reading it reports the cause.
    # A digest, so that no folder or DICOM UID is recorded. A stack that grows stays the same input.
    location = digest(*((os.fspath(real(path.parent)), path.name) for path in paths[:8]))
    return {"checksum": content, "location": location}


def of_frame(identity: Record, frame: int | None) -> Record:
    """The identity of one frame of a time series, given that of its file."""
    if frame is None:
        return identity
    marked = {key: value and f"{value}-t{frame}" for key, value in identity.items()}
    return marked | {"frame": frame}


def belongs_to_another(record: Path, identity: Record) -> bool:
    """A file that was edited keeps its location, and one that was moved keeps its content."""
    earlier = (read_record(record) or {}).get("input")
    keys = ("location", "checksum")
    return bool(earlier and not any(identity[k] and identity[k] == earlier.get(k) for k in keys))


def digest(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:16]


def content_checksum(paths: Sequence[Path]) -> str:
    """A checksum of everything that reading these files or folders depends on."""
    if len(paths) == 1 and is_zarr(paths[0]):
        return signature(paths[0])
    return checksum(_files(paths))


def stamp_of(paths: Sequence[Path]) -> str | None:
    """A digest that changes whenever these inputs are written to, even if the change is undone."""
    try:
        statuses = [file.stat() for file in _files(paths)]
    except OSError:
        return None
    return digest(*((s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in statuses))


def _files(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        if path.is_dir():
            yield from sorted(filter(Path.is_file, path.rglob("*")))
        else:
            yield from (path, *files_read(path))
