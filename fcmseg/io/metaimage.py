"""MetaImage (.mha and .mhd), through SimpleITK (extra `itk`)."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from fcmseg.errors import InputError, import_extra
from fcmseg.image import Image
from fcmseg.io.checks import check_holds, check_size, shape_text
from fcmseg.io.detached import data_files, text_header
from fcmseg.io.frames import Time, choose_frame, take_frame
from fcmseg.io.units import LPS_TO_RAS, AffineUnit, common_spacing, unit_symbol

_SPACING_FIELDS = {"elementspacing", "elementsize"}


def read(path: Path, time: Time = None) -> Image:
    sitk = import_extra("SimpleITK", "itk", f"{path}: reading MHA and MHD")
    fields = text_header(path)[0]
    size = _size(fields)
    n_channels = int(fields.get("elementnumberofchannels", 1))
    if len(size) > 4:
        raise InputError(f"{path}: has {len(size)} axes ({shape_text(size)}); save one volume")
    frame = choose_frame(path, math.prod(size[3:]), time, volumes=True)
    check_size(path, (*size, n_channels))
    _check_header(path, fields, math.prod(size) * n_channels)
    try:
        source = sitk.ReadImage(str(path), imageIO="MetaImageIO")
    except RuntimeError as error:
        # ITK's message is a source location, and for a short file it gives a false cause.
        raise OSError("its header or its voxels are incomplete") from error
    n_axes, data = min(len(size), 3), sitk.GetArrayFromImage(source)
    data = take_frame(data, frame) if len(size) == 4 else data
    return Image(
        data.swapaxes(0, n_axes - 1),  # To x, y, z, as in NIfTI.
        channel_axis=-1 if n_channels > 1 else None,
        family="medical",
        path=path,
        frame=frame,
        **_geometry(source, fields, n_axes),
    )


def count_frames(path: Path) -> int:
    """As in NIfTI, the fourth axis is time."""
    return math.prod(_size(text_header(path)[0])[3:4])


def _size(fields: dict[str, str]) -> list[int]:
    if "dimsize" not in fields:
        raise OSError("its header has no DimSize")
    return [int(side) for side in fields["dimsize"].split()]


def _check_header(path: Path, fields: dict[str, str], n_values: int) -> None:
    """Refuse what ITK would refuse without a reason, or only after it has taken the memory."""
    if 0 in map(float, fields.get("elementspacing", "").split()):
        raise InputError(f"{path}: its ElementSpacing is 0 along an axis; correct or remove it")
    compressed = fields.get("compresseddata", "").lower().startswith(("t", "1"))
    check_holds(data_files(path) or [path], n_values, compressed)  # at least a byte a value


def _geometry(source: Any, fields: dict[str, str], n_axes: int) -> dict[str, Any]:
    if not _SPACING_FIELDS & fields.keys():  # ITK would make up a spacing of 1.
        return {"header": AffineUnit(None)}
    sizes = source.GetSpacing()[:n_axes]
    stated = unit_symbol(fields.get("distanceunits")) or "mm"  # the format's default
    spacing, unit = common_spacing(sizes, [stated] * n_axes)
    direction = np.reshape(source.GetDirection(), (source.GetDimension(), -1))
    affine = np.eye(4)
    affine[:n_axes, :n_axes] = direction[:n_axes, :n_axes] * sizes
    affine[:n_axes, 3] = source.GetOrigin()[:n_axes]
    affine = LPS_TO_RAS @ affine
    return {"spacing": spacing, "unit": unit, "affine": affine, "header": AffineUnit(unit)}
