"""Writing files so that a kill, a full disk or a second run loses nothing."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import chain, count
from pathlib import Path
from typing import BinaryIO

from isal.isal_zlib import crc32


def unfinished(path: Path) -> Path:
    """Where `path` is written. The name is fixed, so that a rerun clears what a killed run left."""
    return path.with_name(f".{path.name}.part")


@contextmanager
def staged(paths: Iterable[Path]) -> Iterator[None]:
    """Clear the unfinished versions of these files and folders, before the block and after it."""
    parts = [unfinished(path) for path in paths]
    for part in parts:
        part.parent.mkdir(parents=True, exist_ok=True)
        _discard(part)
    try:
        yield
    finally:
        for part in parts:
            _discard(part)


@contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    """A stream that becomes `path` only once it is whole."""
    with staged([path]):
        with unfinished(path).open("wb") as stream:
            yield stream
        unfinished(path).replace(path)


def locked(path: Path) -> AbstractContextManager[object]:
    """Wait until no other process or thread works on `path`. A kill releases the lock."""
    from filelock import FileLock

    (folder := path.parent / ".fcmseg").mkdir(parents=True, exist_ok=True)
    return FileLock(folder / f"{path.name}.lock")


def checksum_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.checksum")


@contextmanager
def sparing_edits(path: Path) -> Iterator[BinaryIO]:
    """`atomic`, for a file that no record lists. A version that the user edited is set aside."""
    written = checksum_path(path)
    with staged([path, written]):
        with unfinished(path).open("wb") as stream:
            yield stream
        unfinished(written).write_text(signature(unfinished(path)))
        if path.exists() and written.exists() and written.read_text() not in ("", signature(path)):
            path.rename(edited_name(path))
        written.unlink(missing_ok=True)
        for file in (path, written):
            unfinished(file).replace(file)


def edited_name(path: Path) -> Path:
    """A free name under which to keep the user's version of a file."""
    spare = (path.with_name(f"{path.name}.edited{n if n > 1 else ''}") for n in count(1))
    return next(name for name in spare if not name.exists())


def remove(path: Path) -> None:
    """Remove a file or a Zarr store. Half removed under its own name, a store would still open."""
    if path.is_dir():
        _discard(doomed := path.with_name(f".{path.name}.old"))
        path = path.rename(doomed)
    _discard(path)


def checksum(paths: Iterable[Path]) -> str:
    """The total size and CRC-32 of these files. It detects a change, but not tampering."""
    return checksum_of(block for path in paths for block in _blocks(path))


def checksum_of(blocks: Iterable[bytes]) -> str:
    size = value = 0
    for block in blocks:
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


def unclaimed(path: Path, is_ours: Callable[[Path], object]) -> Path:
    """`path`, or a name beside it if another program's file is already there."""
    others = (path.with_stem(f"{path.stem}_fcmseg{n if n > 1 else ''}") for n in count(1))
    return next(p for p in chain([path], others) if not p.exists() or is_ours(p))


def _blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            yield block


def _discard(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
