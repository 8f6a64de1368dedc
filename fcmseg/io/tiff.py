"""TIFF: single pictures, stacks, ImageJ, OME and GeoTIFF."""

import logging
import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from fcmseg.errors import InputError
from fcmseg.image import Image, both_valid, is_gray
from fcmseg.io.checks import check_size, decoding, shape_text
from fcmseg.io.frames import Time, choose_frame
from fcmseg.io.layout import squeeze_channel, upright
from fcmseg.io.profiles import srgb_converter
from fcmseg.io.store import Pixels, Store, StoredImage
from fcmseg.io.tiff_geometry import TiffHeader, read_header, read_spacing, write_options
from fcmseg.io.tiff_pages import is_sparse, sliceable

_NODATA_TAG = 42113
_POLYNOMIALS = range(4)  # ImageJ's codes for calibrations of degree 1 to 4
_ALPHA = (tifffile.EXTRASAMPLE.ASSOCALPHA, tifffile.EXTRASAMPLE.UNASSALPHA)
_JPEG = (tifffile.COMPRESSION.JPEG, tifffile.COMPRESSION.OJPEG)


def read(path: Path, time: Time = None) -> Image:
    with opened(path) as (file, series):
        store, (data, valid) = _upright_pixels(path, file, series, time)
        valid = both_valid(valid, _mask_page(file, data.shape[:-1]))
        data, color = _as_shown(path, data, series.keyframe, file.is_imagej)
        return Image(*squeeze_channel(data), color, valid, **attributes(path, file, series, store))


def count_frames(path: Path) -> int:
    with opened(path) as (_, series):
        return _n_frames(series.axes, series.shape)


def read_stored(path: Path, time: Time = None) -> np.ndarray | None:
    """The stored numbers, if a palette or an inverted scale stands between them and `read`."""
    with opened(path) as (file, series):
        if series.keyframe.photometric not in (PHOTOMETRIC.PALETTE, PHOTOMETRIC.MINISWHITE):
            return None
        return _upright_pixels(path, file, series, time)[1].values[..., 0]


def write(
    stream: BinaryIO, values: np.ndarray, like: Image, extension: str, colors: np.ndarray | None
) -> None:
    header = like.header if isinstance(like.header, TiffHeader) else TiffHeader()
    options = write_options(header, like)
    if colors is not None:  # Floats hardly compress.
        options |= {"compression": "zlib", "compressionargs": {"level": 1}}
        if header.geo_tags:
            options["extratags"] = [*header.geo_tags, (_NODATA_TAG, "s", 0, "0", True)]
    tifffile.imwrite(stream, values, photometric="minisblack", **options)


class _Damage(logging.Handler):
    """tifffile only logs a broken chain of pages, and returns the slices before it."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.thread = threading.get_ident()
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        lost = (
            record.levelno >= logging.ERROR or "missing" in message or "failed to read" in message
        )
        if lost and record.thread == self.thread:
            self.messages.append(message)


@contextmanager
def opened(path: Path) -> Iterator[tuple[tifffile.TiffFile, Any]]:
    """The file and its main series."""
    damage, logger = _Damage(), logging.getLogger("tifffile")
    logger.addHandler(damage)
    try:
        with tifffile.TiffFile(path) as file:
            # Pages appended one at a time each describe themselves as a whole image.
            appended = file.is_shaped and len(file.series) > 1
        with tifffile.TiffFile(path, is_shaped=False if appended else None) as file:
            series = _main_series(path, file)
            if not damage.messages:  # Decoding would take the memory that a false header claims.
                yield file, series
    finally:
        logger.removeHandler(damage)
    if damage.messages:
        raise OSError(damage.messages[0])


def _main_series(path: Path, file: tifffile.TiffFile) -> Any:
    """The one image in the file, passing over thumbnails and masks."""

    def area(series: Any) -> int:
        return series.keyframe.imagelength * series.keyframe.imagewidth

    images = [series for series in file.series if not series.keyframe.is_mask]
    if not images:
        raise OSError("it holds no image")
    main = max(images, key=area)
    rivals = [s for s in images if not s.keyframe.is_reduced and 4 * area(s) > area(main)]
    if len(rivals) > 1:
        raise InputError(
            f"{path}: holds {len(rivals)} separate images "
            f"({', '.join(shape_text(s.shape) for s in rivals[:4])}); save each to its own file"
        )
    last = main.pages[-1] if main.dataoffset is None else None
    if last is not None:  # Some versions of tifffile pad a cut strip with zeros.
        end = max(map(sum, zip(last.dataoffsets, last.databytecounts, strict=False)), default=0)
        if end > last.parent.filehandle.size:
            raise OSError("the file ends inside its pixels")
    return main


def attributes(path: Path, file: Any, series: Any, store: Store) -> dict[str, Any]:
    """The fields of `Image` that the tags give."""
    page, frame = series.keyframe, store.time and store.time[1]
    depth = "".join(series.axes[i] for i in _depth(series.axes, series.shape, frame))
    spacing, unit = read_spacing(file, page, depth)
    if spacing and orientation(page) > 4:
        spacing = (*spacing[:-2], spacing[-1], spacing[-2])
    notes = []
    if is_sparse(series):
        notes.append("the file leaves out some of its tiles, which count as nodata")
    if (file.imagej_metadata or {}).get("cf", 0) not in _POLYNOMIALS:
        notes.append("its ImageJ calibration is not a polynomial, so the stored values are used")
    placing = {"spacing": spacing, "unit": unit, "header": read_header(page)}
    return placing | {"family": "tiff", "path": path, "frame": frame, "notes": tuple(notes)}


def store_of(path: Path, file: Any, series: Any, array: Any, axes: str, time: Time) -> Store:
    """An array of the series, whose axes have these letters, with what the tags say of it."""
    page, shape = series.keyframe, array.shape
    volumes = bool(_depth(axes, shape, frame=0))
    frame = choose_frame(path, _n_frames(axes, shape), time, volumes=volumes)
    if len(depth := _depth(axes, shape, frame)) > 1:
        raise InputError(
            f"{path}: a series of volumes (axes {axes}, {shape_text(shape)}); "
            "save each to its own file"
        )
    extras = page.extrasamples
    alpha = next((i - len(extras) for i, kind in enumerate(extras) if kind in _ALPHA), None)
    # `page.nodata` is 0 when the tag is absent, or when tifffile cannot cast it.
    nodata = float(page.tags.valueof(_NODATA_TAG, "nan").replace(",", "."))
    has_data = partial(_has_data, nodata, is_rgb(page)) if math.isfinite(nodata) else None
    store = Store(array, (*depth, axes.index("Y"), axes.index("X")), str(path), alpha, has_data)
    store = store if frame is None else replace(store, time=(axes.index("T"), frame))
    if is_rgb(page):
        convert = srgb_converter(page.iccprofile, store.dtype) if store.n_channels == 3 else None
    else:
        convert = _calibration(file.imagej_metadata or {}, store.dtype)
    return replace(store, conversions=(convert,)) if convert else store


def orientation(page: Any) -> int:
    return page.tags.valueof("Orientation", 1)


def is_rgb(page: Any) -> bool:
    kind = page.photometric
    return kind == PHOTOMETRIC.RGB or (kind == PHOTOMETRIC.YCBCR and page.compression in _JPEG)


def _n_frames(axes: str, shape: tuple[int, ...]) -> int:
    return int(shape[axes.index("T")]) if "T" in axes else 1


def _depth(axes: str, shape: tuple[int, ...], frame: int | None) -> list[int]:
    """The axes along which slices lie. Time is one of them, unless a frame was chosen."""
    others = "YXCS" if frame is None else "YXCST"
    return [i for i, axis in enumerate(axes) if axis not in others and shape[i] > 1]


def _upright_pixels(path: Path, file: Any, series: Any, time: Time) -> tuple[Store, Pixels]:
    store = store_of(path, file, series, series, series.axes, time)
    check_size(path, (*store.shape, store.n_channels))
    if store.time is None and not is_sparse(series):
        stored = series.asarray()
    else:
        store = store_of(path, file, series, *sliceable(file, series), time)
        stored = store.fetch((slice(None),) * len(store.shape))
    values, valid = store.pixels(stored)
    turn = partial(upright, orientation=orientation(series.keyframe), row_axis=values.ndim - 3)
    return store, Pixels(turn(values), None if valid is None else turn(valid))


def _calibration(metadata: dict[str, Any], dtype: np.dtype) -> Callable[..., np.ndarray] | None:
    """ImageJ's function from stored to measured values. It stores signed values this way, too."""
    if metadata.get("cf") not in _POLYNOMIALS or dtype.kind != "u" or dtype.itemsize > 2:
        return None
    coefficients = [float(metadata.get(f"c{i}", 0)) for i in range(metadata["cf"] + 2)]
    table = np.polynomial.polynomial.polyval(np.arange(np.iinfo(dtype).max + 1), coefficients)
    if coefficients == [-32768, 1]:
        return table.astype(np.int16).__getitem__
    return (table.clip(0) if metadata.get("zeroclip") else table).astype(np.float32).__getitem__


def _has_data(nodata: float, rgb: bool, data: np.ndarray) -> np.ndarray:
    if data.dtype.kind == "f":  # The text is often rounded.
        missing = np.isclose(data, np.float64(nodata), rtol=1e-6, atol=0)
    else:
        missing = data == nodata
    # In a color picture, one dark band is not a gap.
    return np.logical_not(missing.all(-1) if rgb else missing.any(-1))


def _mask_page(file: tifffile.TiffFile, shape: tuple[int, ...]) -> np.ndarray | None:
    masks = (s for s in file.series if s.keyframe.is_mask and s.shape == shape)
    return next((series.asarray() != 0 for series in masks), None)


def _as_shown(path: Path, data: np.ndarray, page: Any, imagej: bool) -> tuple[np.ndarray, bool]:
    """Apply the photometric interpretation, and say whether the result is RGB."""
    kind = page.photometric
    if data.dtype == bool:
        data = data.astype(np.uint8)
    if is_rgb(page):
        return data, data.shape[-1] == 3
    # ImageJ's lookup tables only color measurements for display.
    if kind == PHOTOMETRIC.MINISBLACK or imagej:
        return data, False
    if kind == PHOTOMETRIC.MINISWHITE:
        white = {"u": 2**page.bitspersample - 1, "i": -1, "f": 1}[data.dtype.kind]
        return white - data, False
    if kind == PHOTOMETRIC.PALETTE:
        table = page.colormap.T
        rgb = (table >> 8 if table.max() > 255 else table).astype(np.uint8)[data[..., 0]]
        if is_gray(rgb):
            return rgb[..., :1], False
        convert = srgb_converter(page.iccprofile, rgb.dtype)
        return convert(rgb) if convert else rgb, True
    if kind == PHOTOMETRIC.SEPARATED and data.shape[-1] == 4 and data.dtype.kind == "u":
        if convert := srgb_converter(page.iccprofile, data.dtype, "cmyk"):
            return convert(data), True
        white = np.iinfo(data.dtype).max
        rgb = (white - data[..., :3]) * (1 - data[..., 3:] / np.float32(white))
        return rgb.round().astype(data.dtype), True
    raise InputError(f"{path}: {PHOTOMETRIC(kind).name} color is not supported; save it as RGB")


def header_size(path: Path) -> tuple[int, np.dtype]:
    """The number of values in the file's largest image, and their type."""
    with decoding(path), tifffile.TiffFile(path) as file:
        # Pages appended one at a time are each a series.
        sizes = [series.size for series in file.series]
        size = sum(sizes) if file.is_shaped else max(sizes, default=0)
        return size, np.dtype(file.pages.first.dtype)


def open_tiff(path: Path, time: Time = None) -> StoredImage:
    with decoding(path), opened(path) as (file, series):
        page = series.keyframe
        plain = is_rgb(page) or file.is_imagej or page.photometric == PHOTOMETRIC.MINISBLACK
        obstacles = {
            "holds a mask": any(other.keyframe.is_mask for other in file.series),
            "is stored rotated": orientation(page) != 1,
            "is neither plain gray nor RGB": not plain,
        }
        for obstacle in filter(obstacles.get, obstacles):
            raise InputError(
                f"{path}: {obstacle}, so it cannot be read in chunks; convert it to Zarr"
            )
        store = store_of(path, file, series, *sliceable(file, series), time)
        color = is_rgb(page) and store.n_channels == 3
        return StoredImage.of(store, color=color, **attributes(path, file, series, store))
