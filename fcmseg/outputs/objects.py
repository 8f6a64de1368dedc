"""The files of a result's objects: an image that numbers them, and their table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from fcmseg.colors import color_table
from fcmseg.image import Image
from fcmseg.io.formats import writer_of
from fcmseg.outputs.files import Writer
from fcmseg.outputs.names import Names
from fcmseg.outputs.record import Record
from fcmseg.outputs.tables import write_csv

if TYPE_CHECKING:
    from fcmseg.measure.objects import Objects


def describe_objects(kinds: Sequence[Objects], names: Names, extension: str) -> list[Record]:
    """The record's `objects`. Several kinds get the labels of their classes in their names."""
    described = []
    for objects in kinds:
        ending = "_" + "+".join(map(str, objects.classes)) if len(kinds) > 1 else ""
        stem = names.of("objects" + ending)
        described.append(
            {
                "name": objects.name,
                "classes": list(objects.classes),
                "count": len(objects),
                "notes": list(objects.notes),
                "image": f"{stem}.{extension.replace('png', 'tif')}",
                "table": f"{stem}.csv",
            }
        )
    return described


def object_writers(
    kinds: Sequence[Objects], described: list[Record], image: Image, extension: str
) -> Iterator[tuple[str, Writer]]:
    extension = extension.replace("png", "tif")
    for objects, files in zip(kinds, described, strict=True):
        yield files["image"], partial(_write_numbers, objects, image, extension)
        yield files["table"], partial(write_csv, columns=objects.columns, rows=objects.table)


def outlined(overlay: np.ndarray, kinds: Sequence[Objects]) -> np.ndarray:
    """Draw a white line around each object of a 2-D image, which shows where they were split."""
    if not kinds or kinds[0].labels.shape != overlay.shape[:2]:
        return overlay
    from skimage.segmentation import find_boundaries

    overlay = overlay.copy()
    for objects in kinds:
        overlay[find_boundaries(objects.labels, mode="inner")] = 255
    return overlay


def _write_numbers(objects: Objects, image: Image, extension: str, stream: BinaryIO) -> None:
    # ImageJ has no 32-bit integers. Its 32-bit floats count exactly up to 16 million.
    wide = np.float32 if extension == "tif" and len(objects) < 2**24 else np.int32
    numbers = objects.labels.astype(np.uint16 if len(objects) < 2**16 else wide)
    writer_of(extension).write(stream, numbers, image, extension, color_table())
