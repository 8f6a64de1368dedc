"""NRRD and MetaImage, through SimpleITK (extra `itk`)."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from fcmseg.errors import InputError, import_extra
from fcmseg.image import Image
from fcmseg.io.checks import check_size, shape_text

_LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])


def read(path: Path) -> Image:
    sitk = import_extra("SimpleITK", "itk", f"{path}: reading NRRD and MHA")
    reader = sitk.ImageFileReader()
    reader.SetImageIO("NrrdImageIO" if path.suffix.lower() in (".nrrd", ".nhdr") else "MetaImageIO")
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
        size, n_channels = reader.GetSize(), reader.GetNumberOfComponents()
        check_size(path, (*size, n_channels))
        if len(size) > 3:
            raise InputError(f"{path}: a series of volumes ({shape_text(size)}); save one of them")
        source = reader.Execute()
    except RuntimeError as error:
        # ITK's message is a source location, and for a short MHA file it gives a false cause.
        raise OSError("its header or its voxels are incomplete") from error
    n_axes = len(size)
    affine = np.eye(4)
    direction = np.reshape(source.GetDirection(), (n_axes, n_axes))
    affine[:n_axes, :n_axes] = direction * source.GetSpacing()
    affine[:n_axes, 3] = source.GetOrigin()
    return Image(
        sitk.GetArrayFromImage(source).swapaxes(0, n_axes - 1),  # To x, y, z, as in NIfTI.
        channel_axis=-1 if n_channels > 1 else None,
        spacing=tuple(source.GetSpacing()),
        unit="mm",
        affine=_LPS_TO_RAS @ affine,
        family="medical",
        path=path,
    )
