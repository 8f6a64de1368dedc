"""The spacing and orientation in NIfTI, Analyze and MGZ headers."""

import math
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np

from fcmseg.image import Image
from fcmseg.io.units import AffineUnit, common_spacing, conversion_factor, unit_symbol

_UNITS = {"m": "meter", "mm": "mm", "um": "micron"}  # NIfTI has no others.
# Only these are copied. Descriptions and extensions can name the patient.
_GEOMETRY_FIELDS = (
    *("qform_code", "quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
    *("sform_code", "srow_x", "srow_y", "srow_z"),
)


def read_geometry(source: Any) -> dict[str, Any]:
    """The fields of `Image` that place a nibabel image. Its `header` holds only the grid."""
    old, n_axes = source.header, min(len(source.shape), 3)
    sizes, affine = _stored_sizes(source)[:n_axes], source.affine
    if isinstance(old, nib.Nifti1Header):
        header = nib.Nifti2Header() if isinstance(old, nib.Nifti2Header) else nib.Nifti1Header()
        for field in _GEOMETRY_FIELDS:
            header[field] = old[field]
        header["pixdim"][:4] = old["pixdim"][:4]
        header["pixdim"][1 : 1 + n_axes] = sizes
        header["xyzt_units"] = old["xyzt_units"] & 3
        affine = affine if old["qform_code"] or old["sform_code"] else None
        # Many programs leave out the unit. A patient's or an atlas's space is in millimeters.
        unit = unit_symbol(header.get_xyzt_units()[0]) or (None if affine is None else "mm")
    elif isinstance(old, nib.AnalyzeHeader):
        affine = affine if _states_affine(source) else None
        unit = unit_symbol(old["vox_units"].item().decode("latin-1").strip(". "))
        unit = unit if unit in _UNITS else "mm"  # the format's default
        header = _header(affine, sizes, unit, "aligned")
    else:
        unit, header = "mm", _header(affine, sizes, "mm")
    if affine is not None and (sizes.all() or header["sform_code"]):
        stepped = nib.affines.voxel_sizes(affine)[:n_axes]
        sizes = sizes if np.allclose(sizes, stepped, rtol=1e-3, atol=0) else stepped
    if affine is not None and not (np.isfinite(affine).all() and affine[:3, :2].any(axis=0).all()):
        affine = None
    spacing, unit = common_spacing([float(f"{size:.7g}") for size in sizes], [unit] * n_axes)
    if unit is None and spacing == (1,) * n_axes:  # what a header holds when nothing is known
        spacing = None
    return {"spacing": spacing, "unit": unit, "affine": affine, "header": header}


def header_for(like: Image) -> nib.Nifti1Header:
    """The header that puts a map on the grid of `like`."""
    if isinstance(like.header, nib.Nifti1Header):
        return like.header
    has_own_unit = like.affine is not None and isinstance(like.header, AffineUnit)
    return _header(like.affine, like.spacing, like.header.unit if has_own_unit else like.unit)


def _stored_sizes(source: Any) -> np.ndarray:
    """The voxel sizes as the file has them. nibabel replaces a size of 0 with 1."""
    header, files = source.header, source.file_map
    sizes = np.array(header.get_zooms()[:3], float)
    file = files.get("header", files["image"]).filename
    if isinstance(header, nib.AnalyzeHeader) and 1 in sizes and file and Path(file).is_file():
        with nib.openers.ImageOpener(file) as stream:
            stored = type(header)(stream.read(header.sizeof_hdr), check=False)
        sizes[(stored["pixdim"][1 : 1 + len(sizes)] == 0) & (sizes == 1)] = 0
    return sizes


def _states_affine(source: Any) -> bool:
    """Analyze has no orientation, and nibabel guesses one. SPM keeps one in a .mat file."""
    mat = source.file_map.get("mat")
    if mat and mat.filename and Path(mat.filename).is_file():
        return True
    guess = source.header.get_best_affine()
    return source.affine is not None and not np.allclose(source.affine, guess)


def _header(
    affine: np.ndarray | None, spacing: Any, unit: str | None, space: str = "scanner"
) -> nib.Nifti1Header:
    """A header of this grid. A unit that NIfTI lacks is converted to the nearest that it has."""
    header, factor = nib.Nifti1Header(), 1.0
    factors = {ours: conversion_factor(unit, ours) for ours in _UNITS}
    if (affine is not None or spacing is not None) and not math.isnan(factors["m"]):
        nearest = min(factors, key=lambda ours: abs(math.log(factors[ours])))
        header.set_xyzt_units(_UNITS[nearest])
        factor = factors[nearest]
    if affine is not None:
        scaled = np.diag([factor, factor, factor, 1]) @ affine
        header.set_qform(scaled, space)
        header.set_sform(scaled, space)
    elif spacing is not None:
        header["pixdim"][1 : 1 + len(spacing)] = np.multiply(spacing, factor)
    return header
