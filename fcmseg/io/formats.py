"""The suffix table: which module reads or writes a file."""

import re
from importlib import import_module
from os.path import isfile
from pathlib import Path
from types import ModuleType

from fcmseg.errors import InputError

# Each module has `read(path, time)` and `count_frames(path)`. They load on first use, and so do
# their libraries.
SUFFIXES = {
    suffix: module
    for module, suffixes in {
        "picture": ".png .jpg .jpeg .jfif .heic .heif .avif .bmp .webp .gif .pgm .ppm",
        "tiff": ".ome.tif .ome.tiff .tif .tiff",
        "nifti": ".nii.gz .nii .hdr.gz .hdr .img.gz .img .mgz .mgh",
        "dicom": ".dcm .dicom .ima",
        "nrrd": ".nrrd .nhdr",
        "metaimage": ".mha .mhd",
        "npy": ".npy",
    }.items()
    for suffix in suffixes.split()
}
_NAMED = (*SUFFIXES, ".ome.zarr", ".zarr")  # Zarr is a folder, which `ome_zarr` reads.

# These modules also have `write(stream, values, like, extension, colors)`.
WRITABLE = ("png", "tif", "nii.gz", "nii", "npy")

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def split_name(path: Path) -> tuple[str, str]:
    """("brain", ".nii.gz") for brain.NII.GZ. The suffix is empty if no format has it."""
    suffix = next((s for s in _NAMED if path.name.lower().endswith(s)), "")
    return path.name[: len(path.name) - len(suffix)], suffix


def format_of(path: Path) -> str | None:
    """The name of the module that reads this file, if there is one."""
    if suffix := split_name(path)[1]:
        return SUFFIXES.get(suffix)
    # Scanners often give DICOM files no suffix.
    return "dicom" if path.name != "DICOMDIR" and _head(path)[128:] == b"DICM" else None


def is_zarr(path: Path) -> bool:
    """Whether this is the folder of a Zarr array or group."""
    return any(isfile(path / name) for name in ("zarr.json", ".zarray", ".zgroup"))  # noqa: PTH113


def reader_of(path: Path) -> ModuleType:
    """The module that reads this file."""
    head, name = _head(path), format_of(path)
    if not head:
        raise InputError(f"{path}: the file is empty")
    if name is None:
        raise InputError(f"{path}: unknown format; the known suffixes are {' '.join(SUFFIXES)}")
    if name in ("picture", "tiff"):  # Pictures are often renamed without being converted.
        name = "tiff" if head.startswith(_TIFF_SIGNATURES) else "picture"
    return import_module(f"fcmseg.io.{name}")


def writer_of(extension: str) -> ModuleType:
    """The module that writes maps with this extension."""
    if extension not in WRITABLE:
        raise InputError(f"cannot write format {extension!r}; choose from {', '.join(WRITABLE)}")
    return import_module(f"fcmseg.io.{SUFFIXES['.' + extension]}")


def natural_key(path: Path) -> tuple[list[str | int], str]:
    """Sorts slice2 before slice10."""
    parts = re.split(r"(\d+)", str(path).lower())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], str(path)


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(132)
