"""The run record NAME.json, and writing files so that nothing of the user's is lost.

A record lists the files that belong to it. Only those are ever replaced or removed.
"""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

from isal.isal_zlib import crc32

from fcmseg.errors import InputError
from fcmseg.runtime.jsonable import jsonable

FORMAT = "fcmseg-run"
FORMAT_VERSION = 1

Record = dict[str, Any]

_MARK = f'"format": "{FORMAT}"'


def unfinished(path: Path) -> Path:
    """Where `path` is written. The name is fixed, so that a rerun clears what a killed run left."""
    return path.with_name(f".{path.name}.part")


@contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    """A stream that becomes `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = unfinished(path)
    partial.unlink(missing_ok=True)
    try:
        with partial.open("wb") as stream:
            yield stream
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def checksum_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.checksum")


@contextmanager
def sparing_edits(path: Path) -> Iterator[BinaryIO]:
    """`atomic`, for a file that no record lists. A version that the user edited is set aside."""
    written = checksum_path(path)
    with atomic(path) as stream:
        yield stream
        if path.exists() and written.exists() and written.read_text() not in ("", signature(path)):
            _set_aside(path)
        written.unlink(missing_ok=True)
    written.write_text(signature(path))


def checksum(paths: Iterable[Path]) -> str:
    """The total size and CRC-32 of these files. It detects a change, but not tampering."""
    size = value = 0
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                size, value = size + len(block), crc32(block, value)
    return f"{size}-{value:08x}"


def signature(path: Path) -> str:
    """A file's checksum. A folder may hold hundreds of gigabytes, so its listing stands for it."""
    if not path.is_dir():
        return checksum([path])
    size = value = 0
    for file in filter(Path.is_file, path.rglob("*")):
        status = file.stat()
        entry = (file.relative_to(path).as_posix(), status.st_size, status.st_mtime_ns)
        size, value = size + status.st_size, value ^ crc32(ascii(entry).encode())
    return f"{size}-{value:08x}"


def starts_with(path: Path, mark: str) -> bool:
    """Whether the mark is among the file's first bytes."""
    try:
        with path.open("rb") as file:
            return mark.encode() in file.read(200)
    except OSError:
        return False


def unclaimed(path: Path, mark: str) -> Path:
    """`path`, or a name beside it if a file without our mark is already there."""
    others = (path.with_stem(f"{path.stem}_fcmseg{n if n > 1 else ''}") for n in count(1))
    return next(p for p in chain([path], others) if not p.exists() or starts_with(p, mark))


def record_path(folder: Path, name: str) -> Path:
    return unclaimed(folder / f"{name}.json", _MARK)


def read_record(path: Path) -> Record | None:
    """The record at `path`, or None if there is none."""
    if not starts_with(path, _MARK):
        return None
    try:
        record = json.loads(path.read_bytes())
        record["files"] = {n: s for n, s in record["files"].items() if _is_plain(n)}
        return record if record["format_version"] <= FORMAT_VERSION else _too_new(path)
    except (json.JSONDecodeError, UnicodeError, LookupError, TypeError, AttributeError):
        return None


def write_record(path: Path, fields: Record) -> None:
    record = {"format": FORMAT, "format_version": FORMAT_VERSION, **fields}
    with atomic(path) as stream:
        stream.write(to_json(record).encode() + b"\n")


def to_json(value: Any) -> str:
    """Strict JSON: NaN and infinity become null."""
    return json.dumps(jsonable(value), indent=2)


def check_free(path: Path, names: Iterable[str]) -> dict[str, str | None]:
    """Refuse names that others have taken. Returns what the record at `path` lists."""
    owned = (read_record(path) or {"files": {}})["files"]
    for name in names:
        if name not in owned and path.with_name(name).exists():
            raise InputError(
                f"{path.with_name(name)} exists, and no record says that fcmseg wrote it; "
                "move it, or choose another output folder"
            )
    return owned


def claim(path: Path, names: list[str], fields: Record, keep_others: bool) -> dict[str, Any]:
    """Make way for these files beside the record at `path`, and note that they are ours.

    The record's other files are removed unless `keep_others`. Returns those that stay.
    """
    owned = check_free(path, names)
    present = {name: known for name, known in owned.items() if path.with_name(name).exists()}
    kept = {name: known for name, known in present.items() if keep_others and name not in names}
    # From here on, a kill leaves an unfinished record that still lists every file of ours.
    write_record(path, {**fields, "complete": False, "files": dict.fromkeys(names) | present})
    for name in present.keys() - kept.keys():
        _retire(path.with_name(name), present[name])
    if present:
        write_record(path, {**fields, "complete": False, "files": dict.fromkeys(names) | kept})
    return kept


def _retire(path: Path, written: str | None) -> None:
    """Remove an earlier output. One that the user has edited gets a name that says so."""
    if (path.is_dir() and path.suffix != ".zarr") or written not in (None, signature(path)):
        _set_aside(path)
    elif path.is_dir():
        doomed = path.with_name(f".{path.name}.old")  # Half removed, it would still open.
        shutil.rmtree(doomed, ignore_errors=True)
        shutil.rmtree(path.rename(doomed))
    else:
        path.unlink()


def _set_aside(path: Path) -> None:
    spare = (path.with_name(f"{path.name}.edited{n if n > 1 else ''}") for n in count(1))
    path.rename(next(name for name in spare if not name.exists()))


def _is_plain(name: str) -> bool:
    return Path(name).name == name and name not in ("", "..")


def _too_new(path: Path) -> NoReturn:
    raise InputError(f"{path} was written by a newer fcmseg; upgrade, or choose another folder")
