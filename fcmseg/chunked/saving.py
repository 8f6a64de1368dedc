"""Writes maps as Zarr. A missing chunk reads as zeros, so no folder is named until it is whole."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from isal.isal_zlib import crc32

from fcmseg.chunked import ome
from fcmseg.errors import InputError
from fcmseg.palette import label_colors

if TYPE_CHECKING:
    from fcmseg.chunked.result import ChunkedSegmentation

# A folder's name, and its map: the name of a stack, and the index in that.
Wanted = Mapping[str, tuple[str, tuple[int, ...]]]


@contextmanager
def staged(
    result: ChunkedSegmentation, folder: Path, wanted: Wanted, owned: Mapping[str, str | None]
) -> Iterator[None]:
    """Write the maps in one pass, under hidden names that last until the block ends."""
    for name in wanted:
        if name not in owned and (folder / name).exists():
            raise InputError(f"{folder / name} is not fcmseg's; move it, or choose another folder")
    parts = [_part(folder.absolute() / name) for name in wanted]
    chunks, targets = result.volume.blocks.stored_chunks(), []
    try:
        for part, (stack, at) in zip(parts, wanted.values(), strict=True):
            shutil.rmtree(part, ignore_errors=True)  # what a killed run left
            colors = label_colors()[: result.n_classes + 1] if stack == "labels" else None
            targets.append((stack, at, ome.create(part, result.image, chunks, colors)))
        result.digest(targets)
        yield
    finally:
        for part in parts:
            shutil.rmtree(part, ignore_errors=True)


def publish(path: Path) -> str:
    """Give a staged map its name, and return its signature."""
    return signature(_part(path).rename(path))


def retire(path: Path, written: str | None) -> None:
    """Remove an earlier run's map, or set it aside if it was edited."""
    if written in (None, signature(path)):
        shutil.rmtree(path.rename(path.with_name(f".{path.name}.old")))
    else:
        spare = (path.with_name(f"{path.name}.edited{n if n > 1 else ''}") for n in count(1))
        path.rename(next(name for name in spare if not name.exists()))


def signature(folder: Path) -> str:
    """Changes when a file in the folder does, without reading hundreds of gigabytes."""
    size = value = 0
    for file in filter(Path.is_file, folder.rglob("*")):
        status = file.stat()
        entry = (file.relative_to(folder).as_posix(), status.st_size, status.st_mtime_ns)
        size, value = size + status.st_size, value ^ crc32(ascii(entry).encode())
    return f"{size}-{value:08x}"


def _part(path: Path) -> Path:
    return path.with_name(f".{path.name}.part")
