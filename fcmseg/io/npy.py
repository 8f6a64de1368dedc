"""NumPy's .npy files."""

from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from fcmseg.image import AUTO, Auto, Image
from fcmseg.io.checks import check_size, decoding
from fcmseg.io.frames import Time, choose_frame
from fcmseg.io.layout import from_array
from fcmseg.io.store import RawFile, StoredImage, stored_array


def read(path: Path, time: Time = None) -> Image:
    choose_frame(path, 1, time)
    return replace(from_array(load(path), AUTO, str(path)), path=path)


def count_frames(path: Path) -> int:
    """An array does not name its axes."""
    return 1


def load(path: Path) -> np.ndarray:
    mapped = np.load(path, mmap_mode="r")
    check_size(path, mapped.shape)
    return np.array(mapped)  # A map would change, or crash, if the file were rewritten.


def open_npy(path: Path, channel_axis: int | Auto | None) -> StoredImage:
    from numpy.lib import format as npy

    with decoding(path), path.open("rb") as file:
        first = npy.read_magic(file) == (1, 0)
        header = npy.read_array_header_1_0 if first else npy.read_array_header_2_0
        shape, fortran, dtype = header(file)
        array = RawFile(path.absolute(), file.tell(), shape, dtype, fortran)
    return stored_array(array, channel_axis, str(path), path=path)


def write(
    stream: BinaryIO, values: np.ndarray, like: Image, extension: str, colors: np.ndarray | None
) -> None:
    np.save(stream, values)
