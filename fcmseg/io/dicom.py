"""DICOM files and series, through highdicom (extra `dicom`). Only pixels and geometry leave."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from fcmseg.errors import InputError, import_extra
from fcmseg.image import Image
from fcmseg.io.checks import check_size, decoding

_PIXELS: dict[str, Any] = {"dtype": np.float32, "apply_real_world_transform": False}
_CONVERT = "convert it to NIfTI with dcm2niix"
_LOSSY_12_BIT_JPEG = "1.2.840.10008.1.2.4.51"


def read(path: Path) -> Image:
    """One file: a 2-D image, or a volume if it has several frames."""
    library = _import("highdicom", path)
    dataset = _dataset(path)
    if _is_slice(dataset):
        volume = _volume(path, [dataset])
        affine = volume.get_affine("RAS")[:, [1, 2, 0, 3]]
        return _image(volume.array[0], dataset, volume.spacing[1:], affine, path)
    source = library.Image.from_dataset(dataset, copy=False)
    if "PerFrameFunctionalGroupsSequence" in dataset:
        if source.get_volume_geometry(allow_duplicate_positions=False) is None:
            raise InputError(f"{path}: its frames are not one evenly spaced volume; {_CONVERT}")
        volume = source.get_volume(**_PIXELS)
        return _image(volume.array, dataset, volume.spacing, volume.get_affine("RAS"), path)
    # `get_frames` fails on a single color frame.
    numbers = range(1, source.number_of_frames + 1)
    frames = np.stack([source.get_frame(number, **_PIXELS) for number in numbers])
    if len(frames) > 1:
        return _image(frames, dataset, None, None, path)
    return _image(frames[0], dataset, dataset.get("PixelSpacing"), None, path)


def read_series(paths: list[Path]) -> Image:
    """The slices of one series as a volume of (slices, rows, columns)."""
    folder = paths[0].parent
    paths = [path for path in paths if holds_image(path)] or paths[:1]
    if len(paths) == 1:
        return read(paths[0])
    headers = [_header(path) for path in paths]
    if (n_series := len({header.get("SeriesInstanceUID") for header in headers})) > 1:
        raise InputError(
            f"{folder}: holds {n_series} DICOM series; give each its own folder, or pass this "
            "one to `fcmseg segment`, which takes them one by one"
        )
    if not all(map(_is_slice, headers)):
        raise InputError(f"{folder}: its DICOM files are not slices with a position; read each")
    check_size(folder, (len(headers), headers[0].Rows, headers[0].Columns))
    volume = _volume(folder, [_dataset(path) for path in paths])
    return _image(volume.array, headers[0], volume.spacing, volume.get_affine("RAS"), folder)


def series_of(path: Path) -> tuple[str, str] | None:
    """The UID and number of the series that the file is a slice of, or None if it is whole."""
    header = _header(path)
    if not _is_slice(header) or "LOCALIZER" in header.get("ImageType", ()):
        return None
    return str(header.get("SeriesInstanceUID")), str(int(header.get("SeriesNumber") or 0))


def holds_image(path: Path) -> bool:
    """False for reports and the like, which scanners put beside the slices."""
    header = _header(path)
    kind = header.file_meta.get("MediaStorageSOPClassUID")
    if "Rows" not in header and (not kind or "Image Storage" in kind.name):
        raise InputError(f"{path}: truncated; the file ends before its image")
    return "Rows" in header


def _import(module: str, path: Path) -> ModuleType:
    return import_extra(module, "dicom", f"{path}: reading DICOM")


def _header(path: Path) -> Any:
    pydicom = _import("pydicom", path)
    with decoding(path):
        return pydicom.dcmread(path, stop_before_pixels=True)


def _dataset(path: Path) -> Any:
    header = _header(path)
    if not holds_image(path):
        raise InputError(f"{path}: a DICOM file that holds no image")
    if "MOSAIC" in header.get("ImageType", ()):
        raise InputError(f"{path}: a Siemens mosaic, with its slices side by side; {_CONVERT}")
    check_size(path, (header.get("NumberOfFrames") or 1, header.Rows, header.Columns))
    try:
        with decoding(path):
            dataset = _import("pydicom", path).dcmread(path)
            dataset.convert_pixel_data()  # Here, so that a failure names the slice.
    except InputError as error:
        if header.file_meta.TransferSyntaxUID == _LOSSY_12_BIT_JPEG and header.BitsStored > 8:
            message = f"{path}: 12-bit lossy JPEG needs a decoder: pip install pylibjpeg[libjpeg]"
            raise InputError(message) from error
        raise
    # Anonymizers remove these, and highdicom only compares them.
    for keyword in ("FrameOfReferenceUID", "SeriesInstanceUID"):
        dataset.setdefault(keyword, "1.2")
    return dataset


def _is_slice(header: Any) -> bool:
    keywords = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
    return all(map(header.get, keywords)) and header.get("NumberOfFrames") in (None, 1)


def _volume(name: Path, datasets: list[Any]) -> Any:
    if fault := _fault(datasets):
        raise InputError(f"{name}: {fault}")
    if len(datasets) == 1:  # This only sets the thickness, and some scanners give 0 or less.
        step = datasets[0].get("SpacingBetweenSlices") or datasets[0].get("SliceThickness")
        datasets[0].SpacingBetweenSlices = abs(step or 1)
    else:
        for dataset in datasets:  # Positions decide. highdicom refuses a tag that disagrees.
            dataset.pop("SpacingBetweenSlices", None)
    library = _import("highdicom", name)
    return library.get_volume_from_series(datasets, orientation_tol=1e-3, rtol=0.05, **_PIXELS)


def _fault(datasets: list[Any]) -> str | None:
    """Why these slices are not one regular volume."""
    if len(datasets) == 1:
        return None
    directions = np.array([d.ImageOrientationPatient for d in datasets], float)
    positions = np.array([d.ImagePositionPatient for d in datasets], float)
    if np.ptp(directions, axis=0).max() > 1e-3 or len({(d.Rows, d.Columns) for d in datasets}) > 1:
        return "its slices differ in orientation or size; move the localizer or scout images away"
    if (repeats := max(Counter(map(tuple, positions.round(2))).values())) > 1:
        return (
            f"has {repeats} images at one position (times, echoes or copies); "
            f"{_CONVERT}, or put one volume's files in a folder"
        )
    normal = np.cross(directions[0, :3], directions[0, 3:])
    positions = positions[np.argsort(positions @ normal)]
    steps, span = np.diff(positions @ normal), positions[-1] - positions[0]
    if np.ptp(steps) > 0.05 * steps.mean():
        return (
            f"its slices are {steps.min():.3g} to {steps.max():.3g} mm apart, so some are missing "
            f"or the spacing varies; restore them, or {_CONVERT}"
        )
    tilt = np.degrees(np.arctan2(np.linalg.norm(np.cross(span, normal)), span @ normal))
    if tilt > 0.2:
        return f"was scanned with {tilt:.1f} degrees of gantry tilt; {_CONVERT}, which corrects it"
    return None


def _image(data: np.ndarray, header: Any, spacing: Any, affine: Any, path: Path) -> Image:
    color = header.SamplesPerPixel == 3 or header.PhotometricInterpretation == "PALETTE COLOR"
    return Image(
        _narrowed(data),
        channel_axis=-1 if color else None,
        color=color,
        valid=_not_padding(data, header),
        spacing=tuple(float(size) for size in spacing) if spacing else None,
        unit="mm" if spacing else None,
        affine=affine,
        modality=str(header.Modality) if header.get("Modality") else None,
        family="medical",
        path=path,
    )


def _narrowed(data: np.ndarray) -> np.ndarray:
    """Integers again, unless rescaling made fractions."""
    low, high = data.min(), data.max()
    for dtype in (np.uint8, np.int16, np.uint16):
        if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
            whole = data.astype(dtype)
            return whole if np.array_equal(whole, data) else data
    return data


def _not_padding(data: np.ndarray, header: Any) -> np.ndarray | None:
    padding = header.get("PixelPaddingValue")
    if not isinstance(padding, int) or header.PhotometricInterpretation != "MONOCHROME2":
        return None
    value = padding * (header.get("RescaleSlope") or 1) + (header.get("RescaleIntercept") or 0)
    valid = data != np.float32(value)
    return None if valid.all() else valid
