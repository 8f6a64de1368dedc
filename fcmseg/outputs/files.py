"""The files that hold each kind of output."""

import threading
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from operator import methodcaller
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from fcmseg.colors import hex_colors
from fcmseg.core.result import Result
from fcmseg.errors import InputError
from fcmseg.figures import FIGURES, draw
from fcmseg.io import ome_zarr
from fcmseg.io.formats import split_name, writer_of
from fcmseg.io.png import encode_png
from fcmseg.outputs.bids import mask_type
from fcmseg.outputs.choices import CLASS_MAPS, ONE_MAP
from fcmseg.outputs.disk import unfinished
from fcmseg.outputs.names import Names
from fcmseg.outputs.record import Record
from fcmseg.runtime.messages import printable
from fcmseg.runtime.stored import to_json

_THUMBNAIL_SIZE = (480, 240)
_BLACK_AND_WHITE = np.array([[0] * 3, [255] * 3], np.uint8)
_matplotlib = threading.Lock()  # Its text layout is not thread-safe.

Writer = Callable[[BinaryIO], object]


class MapFile(NamedTuple):
    """The file of one map, which lies `at` this index in the result's maps of a kind."""

    name: str
    kind: str
    at: tuple[int, ...] = ()

    def colors(self, result: Result) -> np.ndarray | None:
        """The palette, if the map holds labels."""
        if self.kind == "labels":
            return result.colors
        return _BLACK_AND_WHITE if self.kind == "mask" else None


def map_files(
    result: Result, kinds: Iterable[str], names: Names, extension: str
) -> Iterator[MapFile]:
    known = result.findings.bids_names if result.findings else {}
    for kind in kinds:
        if kind in ONE_MAP:
            yield MapFile(f"{names.of(kind, known.get(kind))}.{extension}", kind)
        elif kind in CLASS_MAPS:
            for i in range(min(result.n_classes, len(_map_of(result, kind)))):
                stem = names.of_class(CLASS_MAPS[kind], i + 1, _class_terms(result))
                yield MapFile(f"{stem}.{extension}", kind, (i,))
        elif kind != "overlay" and not _is_figure(result, kind):
            # PNG holds only values from 0 to 1.
            for at in np.ndindex(_map_of(result, kind).shape[: -result.labels.ndim]):
                stem = names.of(f"{kind}_{at[0] + 1}") if at else names.of(kind, known.get(kind))
                yield MapFile(f"{stem}.{extension.replace('png', 'tif')}", kind, at)


def _class_terms(result: Result) -> tuple[str, ...]:
    """Return what BIDS calls the classes. Programs read that, so meanings come before names."""
    return result.meanings or result.class_names


def _is_figure(result: Result, kind: str) -> bool:
    if kind in (*ONE_MAP, *CLASS_MAPS, *result.maps):
        return False
    own = result.findings.figures if result.findings else ()
    return kind.partition(".")[0] in (*FIGURES, *own)


def map_writer(result: Result, file: MapFile) -> Writer:
    extension, values = split_name(Path(file.name))[1][1:], _map_of(result, file.kind)[file.at]
    if (colors := file.colors(result)) is None:
        values = values.astype(np.float32, copy=False)
    write = writer_of(extension).write
    return lambda stream: write(stream, values, result.image, extension, colors)


def other_writers(
    result: Result, kinds: Iterable[str], names: Names, overlay: Any
) -> Iterator[tuple[str, Writer]]:
    """The files that are not maps."""
    for kind in kinds:
        if kind == "overlay":
            yield f"{names.of(kind)}.png", lambda stream: stream.write(encode_png(overlay))
        elif kind == "labels" and names.bids:
            yield f"{names.labels}.tsv", partial(_write_lookup_table, result)
        elif _is_figure(result, kind):
            figure, _, ext = kind.partition(".")
            writer = partial(_write_figure, result, figure, ext or "png")
            yield f"{names.of(figure + '_plot')}.{ext or 'png'}", writer


def sidecar_writers(files: Iterable[MapFile], fields: Record) -> Iterator[tuple[str, Writer]]:
    """The BIDS metadata of masks and probability maps. That of the labels is in the record."""
    for stem in (split_name(Path(file.name))[0] for file in files):
        if (own := fields | mask_type(stem)) and stem.endswith(("_mask", "_probseg")):
            yield f"{stem}.json", methodcaller("write", to_json(own).encode())


def write_stores(result: Result, folder: Path, files: list[MapFile]) -> None:
    """Write a chunked result's maps in one pass, under their unfinished names."""
    targets = []
    for file in files:
        if file.kind not in result.maps and result.findings and file.kind in result.findings.maps:
            name = result.image.name
            raise InputError(f"{name}: {file.kind} cannot be saved as Zarr; choose another format")
        palette = file.colors(result)
        colors = None if palette is None else palette[: result.n_classes + 1]
        assert result.chunks is not None
        part = unfinished(folder.absolute() / file.name)
        store = ome_zarr.create(part, result.image, result.chunks.stored_shape, colors)
        targets.append((file.kind, file.at, store))
    if targets:
        result.digest(targets)


def _map_of(result: Result, kind: str) -> np.ndarray:
    if kind in ("labels", "memberships", "uncertainty"):
        return getattr(result, kind)
    if kind == "mask":
        return (result.labels > 0).astype(np.uint8)
    if result.findings and kind in result.findings.maps:
        return getattr(result.findings, kind)
    if kind not in result.maps:
        raise InputError(f"{result.image.name}: method {result.method!r} gives no {kind} to save")
    return result.maps[kind]


def _write_lookup_table(result: Result, stream: BinaryIO) -> None:
    stream.write(b"index\tname\tcolor\n")
    colors = hex_colors(result.colors)
    for label, name in enumerate(_class_terms(result), 1):
        stream.write(f"{label}\t{printable(name)}\t{colors[label]}\n".encode())


def _write_figure(result: Result, kind: str, extension: str, stream: BinaryIO) -> None:
    with _matplotlib:
        draw(kind, result.preview()).savefig(stream, format=extension, dpi=200)


def write_thumbnail(overlay: np.ndarray, stream: BinaryIO) -> None:
    import PIL.Image

    step = max(1, max(overlay.shape) // (2 * max(_THUMBNAIL_SIZE)))
    picture = PIL.Image.fromarray(overlay[::step, ::step])
    scale = min(limit / side for limit, side in zip(_THUMBNAIL_SIZE, picture.size, strict=True))
    width, height = (max(1, round(side * scale)) for side in picture.size)
    picture.resize((width, height), PIL.Image.Resampling.BOX).save(stream, "JPEG", quality=80)
