"""Writes one result's files, and the record that describes them."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from isal.isal_zlib import crc32

import fcmseg
from fcmseg.chunked import saving
from fcmseg.chunked.opening import check_writable
from fcmseg.errors import InputError
from fcmseg.image import Image
from fcmseg.io.formats import split_name, writer_of
from fcmseg.io.picture import encode_png
from fcmseg.palette import label_colors
from fcmseg.record import Record, atomic, checksum, claim, read_record, record_path, write_record
from fcmseg.threads import in_parallel, using_threads

if TYPE_CHECKING:
    from fcmseg.result import Segmentation

DEFAULT_SAVE = ("labels", "memberships", "overlay")

# What `save` calls a stack of maps, and what each map's file is called.
_CLASS_MAPS = {
    "memberships": "membership",
    "fractions": "fraction",
    "typicalities": "typicality",
    "lower": "lower",
    "upper": "upper",
}
_MEASURED_MAPS = ("bias_field", "corrected")  # These do not run from 0 to 1.
_MAPS = ("labels", "overlay", "uncertainty", *_CLASS_MAPS, *_MEASURED_MAPS)
_FIGURE_FORMATS = ("png", "pdf", "svg")
_THUMBNAIL_SIZE = (480, 240)
_matplotlib = threading.Lock()  # Its text layout is not thread-safe.

Writer = Callable[[BinaryIO], object]


def save_result(
    result: Segmentation,
    folder: str | PathLike[str],
    *,
    name: str | None = None,
    save: str | Iterable[str] = DEFAULT_SAVE,
    format: str | None = None,
    bids: bool = False,
    source: Record | None = None,
    thumbnail: Path | None = None,
) -> list[Path]:
    """Write a result into a folder, and return the files' paths with the record last.

    Parameters
    ----------
    name : str, optional
        What the files' names start with. By default the input's name, or "image".
    save : str or list of str
        Any of "labels", "memberships", "overlay", "uncertainty", the method's further maps, and
        figures such as "histogram" or "histogram.pdf".
    format : {"png", "tif", "nii.gz", "nii", "npy", "zarr"}, optional
        By default it follows the input. "zarr" is for a result that is computed in chunks.
    bids : bool
        Use BIDS names.
    source : dict, optional
        What the record says about the input.
    thumbnail : Path, optional
        Where to put a small JPEG of the overlay.
    """
    folder, image, kinds = Path(folder), result.image, checked_save(save)
    names = Names(name, bids) if name else _default_names(image, folder, bids)
    result, extension = _in_format(result, format)
    path = record_path(folder, names.record)
    earlier = read_record(path) or {"files": {}}
    stores = dict(_stores(result, kinds, names)) if extension == "zarr" else {}
    with using_threads(None), saving.staged(result, folder, stores, earlier["files"]):
        overlay = result.overlay() if "overlay" in kinds or thumbnail else None
        writers = dict(_writers(result, kinds, names, extension, overlay))
        fields = _describe(result, source)
        same_fit = earlier.get("fit_checksum") == fields["fit_checksum"]
        written = [*stores, *writers]
        if image.path and image.path.resolve() in {(folder / n).resolve() for n in written}:
            raise InputError(f"{image.path} is the input, and would be overwritten")
        old_stores = saving.earlier_folders(folder, earlier["files"])
        kept = claim(path, [*written, *old_stores], fields, keep_others=same_fit)
        kept |= saving.swap(folder, old_stores, stores, keep_others=same_fit)
        tasks = {folder / file: writer for file, writer in writers.items()}
        if thumbnail and overlay is not None:
            tasks[thumbnail] = partial(_write_thumbnail, overlay)
        sums = _write_all(tasks)
    files = kept | {file: sums[folder / file] for file in writers}
    write_record(path, {**fields, "complete": True, "files": files})
    return [*(folder / file for file in written), path]


def checked_save(save: str | Iterable[str]) -> tuple[str, ...]:
    """The outputs that `save` names, as a list or with commas."""
    words = save.split(",") if isinstance(save, str) else save
    kinds = tuple(dict.fromkeys(word.strip() for word in words if word.strip()))
    for kind in kinds:
        if kind not in _MAPS:
            from fcmseg.figures import FIGURES

            figure, _, extension = kind.partition(".")
            if figure not in FIGURES or extension not in ("", *_FIGURE_FORMATS):
                raise InputError(
                    f"cannot save {kind!r}; choose from {', '.join(_MAPS)}, or the figures "
                    f"{', '.join(FIGURES)} with .png, .pdf or .svg"
                )
    return kinds


@dataclass(frozen=True)
class Names:
    """The names, without extensions, of one input's outputs."""

    stem: str
    bids: bool

    @property
    def record(self) -> str:
        return self.labels if self.bids else self.stem

    @property
    def labels(self) -> str:
        return self.of("dseg" if self.bids else "labels")

    def of(self, kind: str) -> str:
        return f"{self.stem}_{kind.replace('_', '') if self.bids else kind}"

    def of_class(self, kind: str, label: int, class_name: str) -> str:
        if not self.bids:
            return self.of(f"{kind}_{label}")
        entities, desc, rest = self.stem.partition("_desc-")  # BIDS puts `label` before `desc`.
        tissue = re.sub("[^A-Za-z0-9]", "", class_name)
        suffix = "probseg" if kind == "membership" else kind
        return f"{entities}_label-{tissue}{desc}{rest}_{suffix}"


def bids_entities(name: str) -> str:
    """sub-01_ses-2 for sub-01_ses-2_T1w."""
    return re.sub(r"(-[A-Za-z0-9+]+)_[A-Za-z0-9]+$", r"\1", name)


def _default_names(image: Image, folder: Path, bids: bool) -> Names:
    """The input's name, with its suffix if another file's outputs have taken that."""
    if image.path is None:
        return Names("image", bids)
    path = image.path.resolve()
    name, suffix = split_name(Path(image.path.name or path.name))
    for stem in (bids_entities(name) if bids else name, name + suffix.replace(".", "_")):
        earlier = read_record(record_path(folder, Names(stem, bids).record))
        others = [Path(file) for file in earlier["input"]["paths"][:1]] if earlier else []
        if not any(other.exists() and other.resolve() != path for other in others):
            return Names(stem, bids)
    raise InputError(f"{folder} holds the outputs of {others[0]} under this name; give name=")


def _in_format(result: Any, format: str | None) -> tuple[Segmentation, str]:
    """A chunked result is written as Zarr, or first computed whole if another format is wanted."""
    format = format and checked_format(format)
    if isinstance(result.labels, np.ndarray):
        if format == "zarr":
            raise InputError(f"{result.image.name} was not segmented in chunks, so not as zarr")
        return result, _extension(result.image, format)
    check_writable(result.image, result.n_classes, format)
    return (result, "zarr") if format in (None, "zarr") else _in_format(result.compute(), format)


def _extension(image: Image, format: str | None) -> str:
    flat = len(image.shape) == 2
    if format is not None:
        extension = checked_format(format)
        if extension == "png" and not flat:
            raise InputError(f"{image.name} is a volume, which PNG cannot hold; choose tif")
        return extension
    if image.family == "medical" and not (flat and image.affine is None and image.header is None):
        return "nii.gz"
    if image.family == "array" and image.path:
        return "npy"
    return "png" if flat and image.family != "tiff" else "tif"


def checked_format(format: str) -> str:
    extension = format.lower().lstrip(".").replace("tiff", "tif")
    if extension != "zarr":
        writer_of(extension)
    return extension


def _stores(
    result: Segmentation, kinds: tuple[str, ...], names: Names
) -> Iterator[tuple[str, tuple[str, tuple[int, ...]]]]:
    """Each Zarr folder's name, and where its map is found."""
    for kind in kinds:
        if kind in ("labels", "uncertainty"):
            yield f"{names.labels if kind == 'labels' else names.of(kind)}.zarr", (kind, ())
        elif kind in _CLASS_MAPS or kind in _MEASURED_MAPS:
            stack = result.memberships if kind == "memberships" else _further_map(result, kind)
            for i, name in enumerate(result.class_names[: len(stack)]):
                yield f"{names.of_class(_CLASS_MAPS[kind], i + 1, name)}.zarr", (kind, (i,))


def _writers(
    result: Segmentation, kinds: tuple[str, ...], names: Names, extension: str, overlay: Any
) -> Iterator[tuple[str, Writer]]:
    def of_map(stem: str, values: np.ndarray, ext: str, colors: Any = None) -> tuple[str, Writer]:
        write = writer_of(ext).write
        return f"{stem}.{ext}", lambda stream: write(stream, values, result.image, ext, colors)

    if "overlay" in kinds:  # The slowest file goes first, so that the threads end together.
        yield f"{names.of('overlay')}.png", lambda stream: stream.write(encode_png(overlay))
    for kind in kinds:
        if kind == "labels" and names.bids:
            yield f"{names.labels}.tsv", partial(_write_lookup_table, result)
        if extension == "zarr" and kind in _MAPS:
            continue
        if kind == "labels":
            yield of_map(names.labels, result.labels, extension, label_colors())
        elif kind == "uncertainty":
            yield of_map(names.of(kind), result.uncertainty, extension)
        elif kind in _CLASS_MAPS:
            stack = result.memberships if kind == "memberships" else _further_map(result, kind)
            for label, (values, name) in enumerate(zip(stack, result.class_names, strict=False), 1):
                yield of_map(names.of_class(_CLASS_MAPS[kind], label, name), values, extension)
        elif kind in _MEASURED_MAPS:
            stack = _further_map(result, kind).reshape(-1, *result.labels.shape)
            for number, values in enumerate(stack, 1):
                stem = names.of(kind if len(stack) == 1 else f"{kind}_{number}")
                yield of_map(stem, values, extension.replace("png", "tif"))
        elif kind != "overlay":
            figure, _, ext = kind.partition(".")
            writer = partial(_write_figure, result, figure, ext or "png")
            yield f"{names.of(figure + '_plot')}.{ext or 'png'}", writer


def _further_map(result: Segmentation, kind: str) -> np.ndarray:
    if kind not in result.maps:
        raise InputError(f"{result.image.name}: method {result.method!r} gives no {kind} to save")
    return result.maps[kind].astype(np.float32, copy=False)


def _write_all(tasks: dict[Path, Writer]) -> dict[Path, str]:
    """Write on every thread, since the encoders release the GIL. Returns the checksums."""
    waiting, sums = iter(list(tasks.items())), {}

    def work(start: int, stop: int) -> None:
        for path, writer in waiting:
            with atomic(path) as stream:
                writer(stream)
            sums[path] = checksum([path])

    in_parallel(work, len(tasks))
    return sums


def _write_lookup_table(result: Segmentation, stream: BinaryIO) -> None:
    stream.write(b"index\tname\tcolor\n")
    for label, name in enumerate(result.class_names, 1):
        stream.write(f"{label}\t{name}\t#{label_colors()[label].tobytes().hex()}\n".encode())


def _write_figure(result: Segmentation, kind: str, extension: str, stream: BinaryIO) -> None:
    with _matplotlib:
        result.plot(kind).savefig(stream, format=extension, dpi=200)


def _write_thumbnail(overlay: np.ndarray, stream: BinaryIO) -> None:
    import PIL.Image

    step = max(1, max(overlay.shape) // (2 * max(_THUMBNAIL_SIZE)))
    picture = PIL.Image.fromarray(overlay[::step, ::step])
    scale = min(limit / side for limit, side in zip(_THUMBNAIL_SIZE, picture.size, strict=True))
    width, height = (max(1, round(side * scale)) for side in picture.size)
    picture.resize((width, height), PIL.Image.Resampling.BOX).save(stream, "JPEG", quality=80)


def _describe(result: Any, source: Record | None) -> Record:
    image, whole = result.image, isinstance(result.labels, np.ndarray)
    labels = np.ascontiguousarray(result.labels if whole else result.digest().checksum)
    fit = crc32(labels.data, crc32(result.objective.tobytes()))
    return {
        "fcmseg_version": fcmseg.__version__,
        "input": source or {"paths": [str(image.path)] if image.path else []},
        "shape": [int(side) for side in image.shape],
        "spacing": image.spacing,
        "unit": image.unit,
        "method": result.method,
        "m": float(result.m),
        "options": result.options,
        "n_classes": result.n_classes,
        "centers": result.centers.tolist(),
        "classes": result.summary(),
        "n_iter": int(result.n_iter),
        "converged": bool(result.converged),
        "objective": float(result.objective[-1]) if len(result.objective) else None,
        "notes": result.notes,
        "warnings": result.warnings,
        "fit_checksum": f"{crc32(result.centers.tobytes(), fit):08x}",
    }
