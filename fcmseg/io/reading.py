"""Reads one file or a DICOM series."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from fcmseg.errors import InputError
from fcmseg.image import Image
from fcmseg.io.checks import decoding
from fcmseg.io.formats import format_of, natural_key, reader_of
from fcmseg.io.layout import checked


def read_path(path: Path, volumes_as_channels: bool = False) -> Image:
    if path.is_dir():
        files = [file for file in images_in(path) if format_of(file) == "dicom"]
        if not files:
            raise InputError(
                f"{path}: a folder, and not of DICOM files; name its images, or stack them with "
                'read_image(folder, combine="slices") or fcmseg segment --stack'
            )
        return read_dicom_series(files)
    reader = reader_of(path)
    options = {"volumes_as_channels": volumes_as_channels} if format_of(path) == "nifti" else {}
    with decoding(path):
        image = reader.read(path, **options)
    return checked(image)


def read_dicom_series(paths: list[Path]) -> Image:
    from fcmseg.io import dicom

    with decoding(paths[0].parent):
        return replace(checked(dicom.read_series(paths)), parts=tuple(paths))


def images_in(folder: Path) -> list[Path]:
    visible = (path for path in folder.iterdir() if path.is_file() and path.name[0] != ".")
    files = sorted(filter(format_of, visible), key=natural_key)
    if not files:
        raise InputError(f"{folder}: the folder holds no images")
    return files
