"""Writes maps as Zarr. A missing chunk reads as zeros, so no folder is named until it is whole."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from isal.isal_zlib import crc32

from fcmseg.chunked import ome
from fcmseg.errors import InputError
from fcmseg.palette import label_colors
from fcmseg.record import set_aside

# A folder's name, and its map: the name of a stack, and the index in that.
Wanted = Mapping[str, tuple[str, tuple[int, ...]]]
# What an earlier record lists: names, each with its signature unless that run was cut short.
Owned = Mapping[str, str | None]


@contextmanager
def staged(result: Any, folder: Path, wanted: Wanted, owned: Owned) -> Iterator[None]:
    """Write a chunked result's maps in one pass, under hidden names that last for this block."""
    if not wanted:
        yield
        return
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


def swap(folder: Path, old: Owned, new: Wanted, keep_others: bool) -> dict[str, str | None]:
    """Put the staged maps in place of the old ones. Returns the signatures of all that remain."""
    kept = {name: known for name, known in old.items() if keep_others and name not in new}
    for name in old.keys() - kept.keys():
        _retire(folder / name, old[name])
    return kept | {name: signature(_part(folder / name).rename(folder / name)) for name in new}


def earlier_folders(folder: Path, owned: Owned) -> dict[str, str | None]:
    return {n: s for n, s in owned.items() if n.endswith(".zarr") and (folder / n).is_dir()}


def _retire(path: Path, written: str | None) -> None:
    """Remove an earlier run's map, or set it aside if it was edited."""
    if written in (None, signature(path)):
        doomed = path.with_name(f".{path.name}.old")  # Half removed, it would still open.
        shutil.rmtree(doomed, ignore_errors=True)
        shutil.rmtree(path.rename(doomed))
    else:
        set_aside(path)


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
