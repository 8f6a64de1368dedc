"""DICOM files and series, through highdicom (extra `dicom`). Only pixels and geometry leave."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from fcmseg.errors import InputError, import_extra
from fcmseg.image import Image, both_valid
from fcmseg.io.checks import check_size, decoding
from fcmseg.io.dicom_geometry import CONVERT, Plane, geometry, planes_of, time_points
from fcmseg.io.frames import Time, choose_frame

_PIXELS: dict[str, Any] = {"dtype": np.float32, "apply_real_world_transform": False}
_LITTLE_ENDIAN = "1.2.840.10008.1.2.1"
_LOSSY_12_BIT_JPEG = "1.2.840.10008.1.2.4.51"
# The tags of a padding value and of the other end of its range, for each type of pixel.
_PADDING_TAGS = [
    (f"{kind}PixelPaddingValue", f"{kind}PixelPaddingRangeLimit")
    for kind in ("", "Float", "DoubleFloat")
]


class _Series(NamedTuple):
    """What the headers say. `name` is the file, or the folder of several."""

    name: Path
    frames: list[list[Plane]]
    color: bool
    modality: str | None
    tiled: bool


def read(path: Path, time: Time = None) -> Image:
    return read_series([path], time)


def count_frames(*paths: Path) -> int:
    return len(_parse_series(paths).frames)


def read_series(paths: list[Path], time: Time = None) -> Image:
    """The files of one series as a volume of (slices, rows, columns), or as a 2-D image."""
    parse = _parse_series if time in (None, "volume") else _remembered_series
    name, frames, color, modality, tiled = parse(tuple(paths))
    hint = f"; it has {len(frames)} images at one position"
    frame = choose_frame(name, len(frames), time, volumes=len(frames[0]) > 1, hint=hint)
    stacked = frame is None and len(frames) > 1
    planes = [planes[0] for planes in frames] if stacked else frames[frame or 0]
    placing = {} if stacked else geometry(name, planes)
    check_size(name, (len(planes), *planes[0].size))
    data, valid = (_slide(name), None) if tiled else _pixels(planes, color)
    return Image(
        _narrowed(data),
        channel_axis=-1 if color else None,
        color=color,
        valid=valid,
        modality=modality,
        family="medical",
        path=name,
        frame=frame,
        **placing,
    )


def series_of(path: Path) -> tuple[str, str] | None:
    """The UID and number of the series that the file is a slice of, or None if it is whole."""
    header = _header(path)
    if not _is_slice(header) or "LOCALIZER" in header.get("ImageType", ()):
        return None
    return str(header.get("SeriesInstanceUID")), str(int(header.get("SeriesNumber") or 0))


def holds_image(path: Path) -> bool:
    """False for reports and the like, which scanners put beside the slices."""
    return _holds_image(path, _header(path))


def _holds_image(path: Path, header: Any) -> bool:
    kind = header.file_meta.get("MediaStorageSOPClassUID")
    if "Rows" not in header and (not kind or "Image Storage" in kind.name):
        raise InputError(f"{path}: truncated; the file ends before its image")
    return "Rows" in header


def _is_slice(header: Any) -> bool:
    keywords = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
    return all(map(header.get, keywords)) and header.get("NumberOfFrames") in (None, 1)


def _import(module: str, path: Path) -> ModuleType:
    return import_extra(module, "dicom", f"{path}: reading DICOM")


def _header(path: Path) -> Any:
    pydicom = _import("pydicom", path)
    with decoding(path):
        return pydicom.dcmread(path, stop_before_pixels=True)


def _remembered_series(paths: tuple[Path, ...]) -> _Series:
    """Without this, each frame of a time series would parse the headers of all frames."""
    stats = (path.stat() for path in paths)
    return _last_series(paths, tuple((s.st_ino, s.st_size, s.st_ctime_ns) for s in stats))


@lru_cache(maxsize=2)
def _last_series(paths: tuple[Path, ...], versions: object) -> _Series:
    return _parse_series(paths)


def _parse_series(paths: tuple[Path, ...]) -> _Series:
    _import("highdicom", paths[0])
    planes, uids, first = [], set(), None
    for path in paths:
        if not _holds_image(path, header := _header(path)):
            continue
        if "MOSAIC" in header.get("ImageType", ()):
            raise InputError(f"{path}: a Siemens mosaic, with its slices side by side; {CONVERT}")
        with decoding(path):
            check_size(path, (header.get("NumberOfFrames") or 1, header.Rows, header.Columns))
            planes += planes_of(path, header)
        uids.add(header.get("SeriesInstanceUID"))
        first = first or header
    if first is None:
        raise InputError(f"{paths[0]}: a DICOM file that holds no image")
    name = planes[0].path if planes[0].path == planes[-1].path else paths[0].parent
    if len(uids) > 1:
        raise InputError(
            f"{name}: holds {len(uids)} DICOM series; give each its own folder, or pass this "
            "one to `fcmseg segment`, which takes them one by one"
        )
    tiled = "TotalPixelMatrixRows" in first and name.is_file()
    color = first.SamplesPerPixel == 3 or first.PhotometricInterpretation == "PALETTE COLOR"
    frames = [planes[:1]] if tiled else time_points(name, planes)
    return _Series(name, frames, color, str(first.get("Modality") or "") or None, tiled)


def _pixels(planes: list[Plane], color: bool) -> tuple[np.ndarray, np.ndarray | None]:
    """The rescaled values of the planes, and which of them are not padding."""
    places: dict[Path, dict[int, int]] = defaultdict(dict)
    for place, plane in enumerate(planes):
        places[plane.path][plane.index] = place
    data = np.empty((len(planes), *planes[0].size, *([3] if color else [])), np.float32)
    valid = np.ones(data.shape[:3], bool)
    for path, place_of in places.items():
        with decoding(path):
            for index, values, padding in _decode(path, list(place_of)):
                data[place_of[index]], valid[place_of[index]] = values, ~padding
    return (data, both_valid(valid)) if len(planes) > 1 else (data[0], both_valid(valid[0]))


def _decode(path: Path, indices: list[int]) -> Iterator[tuple[int, np.ndarray, Any]]:
    """Each of these frames of a file: its index, its values and its padding."""
    source = _open(path)
    try:
        if len(indices) == source.number_of_frames:
            source.pixel_array  # noqa: B018 (Decoding all frames at once is faster.)
        for index in indices:
            yield index, source.get_frame(index + 1, **_PIXELS), _padding(source, index)
    except RuntimeError as error:
        if source.file_meta.TransferSyntaxUID == _LOSSY_12_BIT_JPEG and source.BitsStored > 8:
            message = f"{path}: 12-bit lossy JPEG needs a decoder: pip install pylibjpeg[libjpeg]"
            raise InputError(message) from error
        raise


def _open(path: Path) -> Any:
    dataset = _import("pydicom", path).dcmread(path)
    if not dataset.file_meta.TransferSyntaxUID.is_little_endian:  # highdicom refuses these.
        stored = dataset.pixel_array
        dataset.PixelData = stored.astype(stored.dtype.newbyteorder("<")).tobytes()
        dataset.file_meta.TransferSyntaxUID, dataset.PlanarConfiguration = _LITTLE_ENDIAN, 0
    dataset.setdefault("FrameOfReferenceUID", "1.2")  # Anonymizers remove it.
    return _import("highdicom", path).Image.from_dataset(dataset, copy=False)


def _slide(path: Path) -> np.ndarray:
    """A microscope slide, whose frames are the tiles of one picture."""
    source = _open(path)
    check_size(path, (source.TotalPixelMatrixRows, source.TotalPixelMatrixColumns))
    return source.get_total_pixel_matrix(**_PIXELS)


def _padding(source: Any, index: int) -> Any:
    """Padding is a range of stored values, before any rescaling (PS3.3 C.7.5.1.1.2)."""
    for tags in _PADDING_TAGS:
        ends = [end for tag in tags if isinstance(end := source.get(tag), int | float)]
        if ends and source.SamplesPerPixel == 1:
            stored = source.get_stored_frame(index + 1)
            if stored.dtype.kind == "i":  # Some scanners write a negative value as unsigned.
                ends = [end - 2**16 if end >= 2**15 else end for end in ends]
            return (stored >= min(ends)) & (stored <= max(ends))
    return np.False_


def _narrowed(data: np.ndarray) -> np.ndarray:
    """Integers again, unless rescaling made fractions."""
    low, high = data.min(), data.max()
    for dtype in (np.uint8, np.int16, np.uint16):
        if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
            whole = data.astype(dtype)
            return whole if np.array_equal(whole, data) else data
    return data
