"""NumPy's .npy files."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from fcmseg.image import AUTO, Image
from fcmseg.io.checks import check_size
from fcmseg.io.layout import from_array


def read(path: Path) -> Image:
    return replace(from_array(load(path), AUTO, str(path)), path=path)


def load(path: Path) -> np.ndarray:
    mapped = np.load(path, mmap_mode="r")
    check_size(path, mapped.shape)
    return np.array(mapped)  # A map would change, or crash, if the file were rewritten.


def write(
    stream: BinaryIO, values: np.ndarray, like: Image, extension: str, colors: np.ndarray | None
) -> None:
    np.save(stream, values)
