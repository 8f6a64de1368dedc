"""What every reader checks: the size before decoding, and damage during it."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fcmseg.errors import InputError

# Pixels times channels: a volume of 1024^3 voxels, or a color picture of 357 megapixels.
MAX_VALUES = 2**30
_BEST_DEFLATE_RATIO = 1032  # zlib's upper limit


class TooLargeError(InputError):
    """The image is above the limit for reading it whole."""


def check_size(name: object, shape: Iterable[int]) -> None:
    """Refuse an image by the shape in its header."""
    sides = [int(side) for side in shape]  # Some headers hold int32, whose product overflows.
    if math.prod(sides) > MAX_VALUES:
        raise TooLargeError(
            f"{name}: {shape_text(sides)} values are above the limit of {MAX_VALUES:,} for "
            "reading an image whole; store it as Zarr or pass a Dask array, which are segmented "
            "in chunks (extra 'dask')"
        )


def check_holds(files: Iterable[Path], n_bytes: int, compressed: bool = False) -> None:
    """Refuse files that are too short for what their header claims, before memory is taken."""
    size = sum(file.stat().st_size for file in files)
    if size * (_BEST_DEFLATE_RATIO if compressed else 1) < n_bytes:
        raise OSError(f"its header claims {n_bytes:,} bytes, but only {size:,} are stored")


def shape_text(shape: Iterable[int]) -> str:
    return "x".join(map(str, shape))


@contextmanager
def decoding(name: object) -> Iterator[None]:
    """Name the file in a decoder's failure. On damaged bytes, decoders raise every kind."""
    try:
        yield
    except (InputError, FileNotFoundError, PermissionError, MemoryError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split()) or type(error).__name__
        raise InputError(f"{name}: damaged, truncated or unsupported file ({cause})") from error


def is_from(source: object, package: str) -> bool:
    """Whether a package defines the object's class or a base of it, without importing it."""
    return any(kind.__module__.partition(".")[0] == package for kind in type(source).__mro__)
