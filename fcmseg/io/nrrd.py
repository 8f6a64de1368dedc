"""NRRD, through pynrrd."""

import io
import math
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from fcmseg.errors import InputError
from fcmseg.image import Image
from fcmseg.io.checks import check_size, shape_text
from fcmseg.io.detached import data_files, text_header
from fcmseg.io.frames import Time, choose_frame, take_frame
from fcmseg.io.units import AffineUnit, common_spacing, conversion_factor, unit_symbol

_SPATIAL_KINDS = ("domain", "space", "???", "none")
_TIME_UNITS = ("s", "sec", "second", "seconds", "ms", "msec", "us", "min", "h")
# The signs that turn each anatomical space into RAS. ITK takes every other space for LPS.
_TO_RAS = {
    **dict.fromkeys(["right-anterior-superior", "ras", "rast"], (1, 1, 1)),
    **dict.fromkeys(["left-anterior-superior", "las", "last"], (-1, 1, 1)),
    **dict.fromkeys(["left-posterior-superior", "lps", "lpst", "scanner-xyz"], (-1, -1, 1)),
}


def read(path: Path, time: Time = None) -> Image:
    header, offset = _header(path)
    sizes = [int(size) for size in header["sizes"]]
    times, spatial, channels = _axes(header)
    if len(spatial) not in (2, 3):
        raise InputError(f"{path}: has shape {shape_text(sizes)}, but a 2-D or 3-D image is needed")
    n_frames = math.prod(sizes[axis] for axis in times)
    frame = choose_frame(path, n_frames, time, volumes=len(spatial) == 3)
    check_size(path, sizes)
    n_channels = math.prod(sizes[axis] for axis in channels)
    shape = [n_frames, *(sizes[axis] for axis in spatial)]
    if n_channels > 1:
        shape.append(n_channels)
    data = _voxels(path, header, offset).transpose(*times, *spatial, *channels).reshape(shape)
    stacked = n_frames > 1 and frame is None
    return Image(
        take_frame(data, frame),
        channel_axis=-1 if n_channels > 1 else None,
        family="medical",
        path=path,
        frame=frame,
        **({"header": AffineUnit(None)} if stacked else _geometry(header, spatial)),
    )


def count_frames(path: Path) -> int:
    header = _header(path)[0]
    return math.prod(int(header["sizes"][axis]) for axis in _axes(header)[0])


def _header(path: Path) -> tuple[dict[str, Any], int]:
    """The parsed fields, and where the voxels begin.

    On its own, pynrrd drops the micro sign from a unit, and fails on a list of data files.
    """
    fields, _, offset = text_header(path)
    magic, *keys = fields
    lines = [magic.upper(), *(f"{key}: {fields[key]}" for key in keys if key != "data file")]
    header: dict[str, Any] = nrrd.read_header(lines)
    for key in ("type", "encoding", "endian"):  # The format ignores their case.
        header[key] = header.get(key, "").lower()
    return header, offset


def _voxels(path: Path, header: dict[str, Any], offset: int) -> np.ndarray:
    """The array, with its fastest axis first. pynrrd takes no more memory than the file fills."""
    files = data_files(path) or [path]
    flat = header | {"dimension": 1, "sizes": header["sizes"].prod(keepdims=True) // len(files)}
    parts = []
    for name in files:
        stream = io.BytesIO(name.read_bytes())  # From a file, pynrrd refuses trailing bytes.
        stream.seek(offset if name == path else 0)
        parts.append(nrrd.read_data(flat, stream))
    voxels = np.concatenate(parts) if len(parts) > 1 else parts[0]
    return voxels.reshape(header["sizes"], order="F")


def _axes(header: dict[str, Any]) -> tuple[list[int], list[int], list[int]]:
    """The axes of time, of space, and of channels."""
    times: list[int] = []
    spatial: list[int] = []
    channels: list[int] = []
    for axis in range(len(header["sizes"])):
        kind, label, unit = (_of_axis(header, key, axis) for key in ("kinds", "labels", "units"))
        step = header["space directions"][axis] if "space directions" in header else [0]
        step = np.array(np.nan if step is None else step, float, ndmin=1)
        is_sequence = kind == "list" and label in ("time", "frame")  # as 3D Slicer writes it
        moves_in_time = np.nan_to_num(step[3:]).any()
        if kind == "time" or unit in _TIME_UNITS or is_sequence or moves_in_time:
            times.append(axis)
        elif (kind and kind not in _SPATIAL_KINDS) or np.isnan(step).all():
            channels.append(axis)
        else:
            spatial.append(axis)
    return times + spatial[3:], spatial[:3], channels  # As in NIfTI, a fourth axis is time.


def _of_axis(header: dict[str, Any], key: str, axis: int) -> str:
    return header[key][axis].lower() if key in header else ""


def _geometry(header: dict[str, Any], spatial: list[int]) -> dict[str, Any]:
    """The fields of `Image` that place the voxels."""
    if "space directions" not in header:
        sizes = [abs(header["spacings"][a]) if "spacings" in header else 0 for a in spatial]
        units = [header["units"][a] if "units" in header else None for a in spatial]
        spacing, unit = common_spacing(sizes, units)
        return {"spacing": spacing, "unit": unit, "header": AffineUnit(None)}
    steps = np.array([header["space directions"][axis][:3] for axis in spatial], float).T
    space = header.get("space", "").lower().removesuffix("-time")
    # A patient's space is in millimeters unless the file says otherwise.
    units = [unit_symbol(unit) for unit in header.get("space units", [""] * 3)[: len(steps)]]
    units = [unit or ("mm" if space in _TO_RAS else None) for unit in units]
    factors = np.array([conversion_factor(unit, units[0]) for unit in units])
    affine = np.eye(4)
    affine[: len(steps), : len(spatial)] = steps * factors[:, None]
    affine[: len(steps), 3] = header.get("space origin", np.zeros(3))[: len(steps)] * factors
    if len(spatial) == 2:
        normal = np.cross(affine[:3, 0], affine[:3, 1])
        affine[:3, 2] = normal / (np.linalg.norm(normal) or 1)
    lengths = np.linalg.norm(affine[:3, : len(spatial)], axis=0)
    spacing, unit = common_spacing(lengths.tolist(), units[:1] * len(spatial))
    affine = np.diag([*_TO_RAS.get(space, _TO_RAS["lps"]), 1]) @ np.nan_to_num(affine)
    placed = affine if spacing else None
    return {"spacing": spacing, "unit": unit, "affine": placed, "header": AffineUnit(unit)}
