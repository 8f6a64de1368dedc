"""Tells inputs apart, so that one never replaces the outputs of another."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from fcmseg.io.formats import is_zarr, split_name
from fcmseg.outputs.record import Record, checksum, read_record, signature

# A header's voxels are in a file of the same name with one of these suffixes.
_RAW = (".raw", ".raw.gz", ".zraw")
_COMPANIONS = {
    ".hdr": (".img",),
    ".hdr.gz": (".img.gz",),
    ".nhdr": _RAW,
    ".mhd": _RAW,
}


def identity_of(paths: Sequence[Path]) -> Record:
    """The record's fields for an input that is read from `paths`."""
    try:
        content = content_checksum(paths)
    except OSError:
        content = None  # Reading it reports the cause.
    # A digest, so that no folder or DICOM UID is recorded. A stack that grows stays the same input.
    location = digest(*((os.fspath(path.parent.resolve()), path.name) for path in paths[:8]))
    return {"checksum": content, "location": location}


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
    files: list[Path] = []
    for path in paths:
        files += sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]
        files += filter(Path.exists, companions(path))
    return checksum(files)


def companions(path: Path) -> list[Path]:
    name, suffix = split_name(path)
    endings = _COMPANIONS.get(suffix, ())
    upper = path.suffix.isupper()
    return [path.with_name(name + (ending.upper() if upper else ending)) for ending in endings]
