"""NIfTI, Analyze and MGZ. Every medical image is written as NIfTI."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import nibabel as nib
import numpy as np
from isal import igzip
from numpy.lib.recfunctions import structured_to_unstructured

from fcmseg.errors import InputError
from fcmseg.image import Image
from fcmseg.io.checks import check_size, shape_text
from fcmseg.io.formats import split_name
from fcmseg.io.pixels import split_alpha

_UNITS = {"meter": "m", "mm": "mm", "micron": "um"}
# Only these are copied. Descriptions and extensions can name the patient.
_GEOMETRY_FIELDS = (
    *("qform_code", "quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
    *("sform_code", "srow_x", "srow_y", "srow_z"),
)
_BIDS_MR = re.compile(r"(^|_)(T1w|T2w|PDw|FLAIR|T2starw)$")


def read(path: Path, volumes_as_channels: bool = False) -> Image:
    source: Any = nib.load(path, mmap=False)
    check_size(path, source.shape)
    if len(source.files_types) == 1 and path.suffix.lower() in (".gz", ".mgz"):
        # nibabel stops before the checksum, and so would return damaged voxels.
        with igzip.open(path) as file:
            content = file.read(_stored_bytes(source))
            while file.read(1 << 20):
                pass
        source = type(source).from_bytes(content)
    image = from_nibabel(source, str(path), volumes_as_channels)
    return replace(image, path=path, modality=_bids_modality(path))


def from_nibabel(source: Any, name: str, volumes_as_channels: bool = False) -> Image:
    shape = tuple(int(side) for side in source.shape)
    n_volumes = int(np.prod(shape[3:]))
    # NIfTI keeps time on the fourth axis, and the components of a vector on the fifth.
    if len(shape) > 3 and shape[3] > 1 and not volumes_as_channels:
        raise InputError(
            f"{name}: a series of {n_volumes} volumes ({shape_text(shape)}); save the one you "
            'want, or cluster them together with --channels (combine="channels")'
        )
    data, valid = _voxels(source), None
    color = data.dtype.names is not None
    data = data.reshape(shape[:3] + (n_volumes,) * (n_volumes > 1), order="F")
    if color:
        data = structured_to_unstructured(data)
        if data.shape[-1] == 4:
            data, valid = split_alpha(data)
    header, affine = _geometry(source)
    sizes = np.array(source.header.get_zooms()[:3], float)
    if affine is not None:
        stepped = nib.affines.voxel_sizes(affine)[: len(sizes)]
        sizes = sizes if np.allclose(sizes, stepped, rtol=1e-3) else stepped
    known = bool(np.isfinite(sizes).all() and sizes.min() > 0)
    return Image(
        data,
        channel_axis=-1 if color or n_volumes > 1 else None,
        color=color,
        valid=valid,
        spacing=tuple(float(f"{size:.7g}") for size in sizes) if known else None,
        unit=_UNITS.get(header.get_xyzt_units()[0], "mm") if known else None,
        affine=affine,
        family="medical",
        header=header,
    )


def write(
    stream: BinaryIO, values: np.ndarray, like: Image, extension: str, colors: np.ndarray | None
) -> None:
    header = like.header if isinstance(like.header, nib.Nifti1Header) else _header_for(like)
    kind = nib.Nifti2Image if isinstance(header, nib.Nifti2Header) else nib.Nifti1Image
    image: Any = kind(values, None, header)
    image.set_data_dtype(values.dtype)
    image.header["pixdim"] = header["pixdim"]  # A 2-D shape would reset the slice thickness.
    if colors is not None:
        image.header.set_intent("label")
    if extension == "nii":
        image.to_stream(stream)
        return
    with igzip.IGzipFile("", "wb", 1, stream, mtime=0) as compressed:
        image.to_stream(compressed)


def _stored_bytes(source: Any) -> int:
    """The header, the voxels and MGZ's footer."""
    proxy = source.dataobj
    return int(proxy.offset) + int(np.prod(proxy.shape, dtype="i8")) * proxy.dtype.itemsize + 1024


def _voxels(source: Any) -> np.ndarray:
    proxy = source.dataobj
    if nib.is_proxy(proxy) and (getattr(proxy, "slope", 1), getattr(proxy, "inter", 0)) != (1, 0):
        # Single precision would lose a small signal on a large offset.
        exact = proxy.dtype.itemsize <= 2 and abs(proxy.inter) <= 2**16 * abs(proxy.slope)
        return np.asarray(proxy, np.float32 if exact else np.float64)
    return np.asarray(proxy)


def _geometry(source: Any) -> tuple[nib.Nifti1Header, np.ndarray | None]:
    """A header that holds only the grid, and the affine if the source states one."""
    old = source.header
    if not isinstance(old, nib.Nifti1Header):
        return _header_from_affine(source.affine, "mm"), source.affine
    header = nib.Nifti2Header() if isinstance(old, nib.Nifti2Header) else nib.Nifti1Header()
    for field in _GEOMETRY_FIELDS:
        header[field] = old[field]
    header["pixdim"][:4] = old["pixdim"][:4]
    header["xyzt_units"] = old["xyzt_units"] & 3
    return header, source.affine if old["qform_code"] or old["sform_code"] else None


def _header_for(like: Image) -> nib.Nifti1Header:
    if like.affine is not None:
        return _header_from_affine(like.affine, like.unit)
    header = nib.Nifti1Header()
    if like.spacing is not None:
        header["pixdim"][1 : 1 + len(like.spacing)] = like.spacing
        _set_unit(header, like.unit)
    return header


def _header_from_affine(affine: np.ndarray, unit: str | None) -> nib.Nifti1Header:
    header = nib.Nifti1Header()
    header.set_qform(affine, "scanner")
    header.set_sform(affine, "scanner")
    _set_unit(header, unit)
    return header


def _set_unit(header: nib.Nifti1Header, unit: str | None) -> None:
    header.set_xyzt_units(next((word for word, ours in _UNITS.items() if ours == unit), None))


def _bids_modality(path: Path) -> str | None:
    name = split_name(path)[0]
    try:
        modality = json.loads(path.with_name(f"{name}.json").read_bytes())["Modality"]
    except (OSError, ValueError, LookupError, TypeError):
        return "MR" if _BIDS_MR.search(name) else None
    return str(modality).upper().replace("MRI", "MR")
