"""Reads one file or a DICOM series."""

from dataclasses import replace
from pathlib import Path

from fcmseg.errors import InputError
from fcmseg.image import Image
from fcmseg.io import ome_zarr
from fcmseg.io.checks import decoding
from fcmseg.io.formats import format_of, is_zarr, natural_key, reader_of
from fcmseg.io.frames import Time
from fcmseg.io.layout import checked


def read_path(path: Path, time: Time = None, volumes_as_channels: bool = False) -> Image:
    if path.is_dir():
        return read_dicom_series(_dicom_files(path), time)
    reader = reader_of(path)
    options = {"volumes_as_channels": volumes_as_channels} if format_of(path) == "nifti" else {}
    with decoding(path):
        image = reader.read(path, time, **options)
    return checked(image)


def read_dicom_series(paths: list[Path], time: Time = None) -> Image:
    from fcmseg.io import dicom

    with decoding(paths[0].parent):
        return replace(checked(dicom.read_series(paths, time)), parts=tuple(paths))


def frames_in(*paths: Path) -> int:
    """The number of time points in a file or a folder, or in the files of one DICOM series."""
    if is_zarr(paths[0]):
        return ome_zarr.count_frames(paths[0])
    files = _dicom_files(paths[0]) if paths[0].is_dir() else paths
    with decoding(paths[0]):
        return reader_of(files[0]).count_frames(*files)


def _dicom_files(folder: Path) -> list[Path]:
    files = [file for file in images_in(folder) if format_of(file) == "dicom"]
    if not files:
        raise InputError(
            f"{folder}: a folder, and not of DICOM files; name its images, or stack them with "
            'read_image(folder, combine="slices") or fcmseg segment --stack'
        )
    return files


def images_in(folder: Path) -> list[Path]:
    visible = (path for path in folder.iterdir() if path.is_file() and path.name[0] != ".")
    files = sorted(filter(format_of, visible), key=natural_key)
    if not files:
        raise InputError(f"{folder}: the folder holds no images")
    return files
