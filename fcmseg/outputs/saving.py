"""Writes a result's files and its record."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from isal.isal_zlib import crc32

import fcmseg
from fcmseg.errors import InputError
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
from fcmseg.outputs.record import Record, read_record, record_path
from fcmseg.outputs.replacing import check_free, commit
from fcmseg.outputs.volumes import tissue_volumes
from fcmseg.runtime.threads import parallel_map, using_threads

if TYPE_CHECKING:
    from fcmseg.measure.objects import Objects
    from fcmseg.result import Segmentation


def save_result(
    result: Segmentation,
    folder: str | PathLike[str],
    *,
    name: str | None = None,
    save: str | Iterable[str] = DEFAULT_SAVE,
    format: str | None = None,
    bids: bool = False,
    objects: Objects | Sequence[Objects] = (),
) -> list[Path]:
    """Write a result into a folder, and return the files' paths with the record last.

    Parameters
    ----------
    name : str, optional
        What the files' names start with. By default the input's name, or "image", made
        unique if another input has its outputs in the folder.
    save : str or list of str
        Any of "labels", "memberships", "overlay", "uncertainty", "mask", the method's further
        maps, and figures such as "histogram" or "histogram.pdf".
    format : {"png", "tif", "nii.gz", "nii", "npy", "zarr"}, optional
        By default it follows the input. "zarr" is for a result that is computed in chunks.
    bids : bool
        Use BIDS names.
    objects : Objects or list of Objects
        What `result.objects` returned. Each gives an image of numbers and a CSV table.
    """
    folder, image, kinds = Path(folder), result.image, checked_save(save, result.maps)
    home = image.path and Path(os.path.abspath(image.path))  # noqa: PTH100 (keeps links)
    source = _source_of(result, home)
    choices = (
        [Names(name, bids)] if name else name_choices(home, folder, bids, frame_ending(image.frame))
    )
    with reserved(folder, choices, None if name else source) as names:
        found = objects if isinstance(objects, Sequence) else [objects]
        return write_result(result, folder, names, kinds, format, source, objects=found)


def write_result(
    result: Segmentation,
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
        overlay = outlined(result.overlay(), objects) if "overlay" in kinds or thumbnail else None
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


def _source_of(result: Segmentation, home: Path | None) -> Record:
    if home is None:
        return {"paths": [], "checksum": result.pixel_checksum(), "location": None}
    identity = of_frame(identity_of(result.image.parts or [home]), result.image.frame)
    return {"paths": [str(result.image.path)], **identity}


def _in_format(result: Any, format: str | None) -> tuple[Segmentation, str]:
    """A chunked result is written as Zarr, or first computed whole if another format is wanted."""
    format = format and checked_format(format)
    if isinstance(result.labels, np.ndarray):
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


def _describe(result: Any, source: Record) -> Record:
    image, whole = result.image, isinstance(result.labels, np.ndarray)
    labels = np.ascontiguousarray(result.labels if whole else result.digest().checksum)
    fit = crc32(labels.data, crc32(result.objective.tobytes()))
    return {
        "fcmseg_version": fcmseg.__version__,
        "input": source,
        "shape": [int(side) for side in image.shape],
        "spacing": image.spacing,
        "unit": image.unit,
        "method": result.method,
        "m": float(result.m),
        "options": result.options,
        "n_classes": result.n_classes,
        "centers": result.centers.tolist(),
        "classes": result.summary(),
        **({"volumes_ml": volumes} if (volumes := tissue_volumes(result)) else {}),
        "n_iter": int(result.n_iter),
        "converged": bool(result.converged),
        "objective": float(result.objective[-1]) if len(result.objective) else None,
        "notes": result.notes,
        "warnings": result.warnings,
        "fit_checksum": f"{crc32(result.centers.tobytes(), fit):08x}",
    }
