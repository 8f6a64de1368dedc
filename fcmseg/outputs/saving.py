"""Writes a result's files and its record."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from isal.isal_zlib import crc32

from fcmseg.colors import hex_colors
from fcmseg.core.result import Findings, NotKept, Result, Row
from fcmseg.errors import InputError
from fcmseg.figures.overlay import overlay as draw_overlay
from fcmseg.io.opening import check_writable
from fcmseg.outputs.bids import sidecar
from fcmseg.outputs.choices import DEFAULT_SAVE, checked_format, checked_save, extension_for
from fcmseg.outputs.disk import staged, unfinished
from fcmseg.outputs.files import (
    Writer,
    map_files,
    map_writer,
    other_writers,
    sidecar_writers,
    write_stores,
    write_thumbnail,
)
from fcmseg.outputs.identity import identity_of, of_frame, real
from fcmseg.outputs.names import Names, frame_ending, name_choices, reserved
from fcmseg.outputs.objects import describe_objects, object_writers, outlined
from fcmseg.outputs.record import Record, Tables, read_record, record_path
from fcmseg.outputs.replacing import check_free, commit
from fcmseg.runtime.stored import jsonable, validate
from fcmseg.runtime.threads import parallel_map, using_threads
from fcmseg.version import __version__

if TYPE_CHECKING:
    from fcmseg.measure.objects import Objects


def save_result(
    result: Result,
    folder: Path,
    name: str | None,
    save: str | Iterable[str] | None,
    format: str | None,
    bids: bool,
    objects: Sequence[Objects],
) -> list[Path]:
    """Do the work of `Segmentation.save`, which describes the arguments."""
    if save is None:
        kept = not isinstance(result.memberships, NotKept)
        save = [kind for kind in DEFAULT_SAVE if kept or kind != "memberships"]
    image, offered = result.image, result.findings or Findings
    kinds = checked_save(save, [*result.maps, *offered.maps], offered.figures)
    home = image.path and Path(os.path.abspath(image.path))  # noqa: PTH100 (keeps links)
    source = _source_of(result, home)
    choices = (
        [Names(name, bids)] if name else name_choices(home, folder, bids, frame_ending(image.frame))
    )
    with reserved(folder, choices, None if name else source) as names:
        return write_result(result, folder, names, kinds, format, source, objects=objects)


def write_result(
    result: Result,
    folder: Path,
    names: Names,
    kinds: tuple[str, ...],
    format: str | None,
    source: Record,
    *,
    objects: Sequence[Objects] = (),
    thumbnail: Path | None = None,
    inputs: Iterable[Path] = (),
    verify: Callable[[], object] = lambda: None,
) -> list[Path]:
    """Do the work of `save_result`, under names that the caller has `reserved`.

    `source` is what the record says about the input, and `thumbnail` is where a small JPEG of the
    overlay goes. `inputs` are further files that were read, and must stay as they are. `verify` is
    called once all files are written, and may raise to discard them.
    """
    image, (result, extension) = result.image, _in_format(result, format)
    path, maps = record_path(folder, names.record), list(map_files(result, kinds, names, extension))
    stores, maps = (maps, []) if extension == "zarr" else ([], maps)
    check_free(path, (store.name for store in stores))  # before a pass that may take hours
    with using_threads(None), ExitStack() as stack:
        stack.enter_context(staged(folder / store.name for store in stores))
        write_stores(result, folder, stores)
        overlay = None
        if "overlay" in kinds or thumbnail:
            overlay = outlined(draw_overlay(result.preview()), objects)
        fields = _describe(result, source)
        # Figures and the overlay are the slowest files, so they start first.
        writers = dict(other_writers(result, kinds, names, overlay))
        writers |= {file.name: map_writer(result, file) for file in maps}
        if objects:
            fields["objects"] = describe_objects(objects, names, extension)
            writers.update(object_writers(objects, fields["objects"], image, extension))
        if names.bids:
            fields |= (metadata := sidecar(names.stem, image.spacing, image.unit))
            writers.update(sidecar_writers(maps, metadata))
        written = [*(store.name for store in stores), *writers]
        earlier = read_record(path) or {"files": {}}
        used = _used_as_inputs(folder, written, earlier, [image.path, *inputs])
        tasks = {folder / file: writer for file, writer in writers.items()}
        if thumbnail and overlay is not None:
            tasks[thumbnail] = partial(write_thumbnail, overlay)
        stack.enter_context(staged(tasks))
        _write_all(tasks)
        verify()
        commit(path, written, *_with_earlier(fields, earlier), release=used)
        if thumbnail:
            unfinished(thumbnail).replace(thumbnail)
    return [*(folder / file for file in written), path]


def _used_as_inputs(
    folder: Path, written: list[str], earlier: Record, inputs: list[Path | None]
) -> list[str]:
    """The earlier outputs that are inputs now, such as a mask that the user has corrected."""
    read = set(map(real, filter(None, inputs)))
    used = [name for name in (*written, *earlier["files"]) if real(folder / name) in read]
    if used and used[0] in written:
        raise InputError(f"{folder / used[0]} is an input, and would be overwritten")
    return used


def _with_earlier(fields: Record, earlier: Record) -> tuple[Record, set[str]]:
    """The record, and the earlier files that stay: saving one more map does not remove the rest."""
    if _identity(earlier) != _identity(fields):
        return fields, set()
    objects = earlier.get("objects", ())
    if "objects" not in fields:
        return fields | ({"objects": objects} if objects else {}), set(earlier["files"])
    outdated = {kind[key] for kind in objects for key in ("image", "table")}
    return fields, set(earlier["files"]) - outdated


def _identity(record: Record) -> tuple[Any, ...]:
    """What the files depend on. Sums over the pixels may differ in their last digits."""
    keys = "name", "hard_size", "unit"
    classes = [[row[key] for key in keys] for row in record.get("classes", ())]
    return record.get("fit_checksum"), classes


def _source_of(result: Result, home: Path | None) -> Record:
    if home is None:
        return {"paths": [], "checksum": _pixel_checksum(result), "location": None}
    identity = of_frame(identity_of(result.image.parts or [home]), result.image.frame)
    return {"paths": [str(result.image.path)], **identity}


def _pixel_checksum(result: Result) -> str:
    if result.chunks is None:
        return f"{crc32(np.ascontiguousarray(result.image.data).data):08x}"
    from dask.base import tokenize

    return tokenize(result.chunks.source.store.array)


def _in_format(result: Result, format: str | None) -> tuple[Result, str]:
    """A chunked result is written as Zarr, or first computed whole if another format is wanted."""
    format = format and checked_format(format)
    if result.chunks is None:
        if format == "zarr":
            raise InputError(
                f"{result.image.name}: only what is segmented in chunks is saved as zarr: "
                "Zarr, Dask, and TIFF or .npy under --format zarr"
            )
        return result, extension_for(result.image, format)
    check_writable(result.chunks.source, format)
    return (result, "zarr") if format in (None, "zarr") else _in_format(result.compute(), format)


def _write_all(tasks: dict[Path, Writer]) -> None:
    """Write under the unfinished names, on every thread, since the encoders release the GIL."""

    def write(path: Path) -> None:
        with unfinished(path).open("wb") as stream:
            tasks[path](stream)

    parallel_map(write, tasks)


def _describe(result: Result, source: Record) -> Record:
    image = result.image
    labels = np.ascontiguousarray(result.digest().checksum if result.chunks else result.labels)
    files = ("mask", "markers")  # The record's `input` names those.
    fit = crc32(labels.data, crc32(result.objective.tobytes()))
    return {
        "fcmseg_version": __version__,
        "input": source,
        "shape": [int(side) for side in image.shape],
        "spacing": image.spacing,
        "unit": image.unit,
        "method": result.method,
        "m": float(result.m),
        "options": {key: value for key, value in result.options.items() if key not in files},
        "n_classes": result.n_classes,
        "centers": result.centers.tolist(),
        "classes": result.summary(),
        "meanings": result.meanings,
        "colors": hex_colors(result.colors[1 : result.n_classes + 1]),
        "size_column": result.size_column,
        "own_scale": result.own_scale,
        "tables": _checked_tables(result.findings.tables()) if result.findings else {},
        "n_iter": int(result.n_iter),
        "converged": bool(result.converged),
        "objective": float(result.objective[-1]) if len(result.objective) else None,
        "notes": result.notes,
        "warnings": result.warnings,
        "fit_checksum": f"{crc32(result.centers.tobytes(), fit):08x}",
    }


def _checked_tables(tables: dict[str, list[Row]]) -> Record:
    """Return a recipe's tables in plain values. A Dask array of one number is computed."""
    for name in tables:
        if not name.isidentifier() or name.lower() in ("summary", "objects"):
            raise InputError(
                f"a table's name must be an identifier, but not summary or objects; got {name!r}"
            )
    plain = {
        name: [{key: np.asarray(cell).tolist() for key, cell in row.items()} for row in rows]
        for name, rows in tables.items()
    }
    validate(plain := jsonable(plain), Tables, "tables")
    return plain
