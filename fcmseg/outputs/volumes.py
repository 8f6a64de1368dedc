"""A brain's tissue volumes in milliliters, for its record and for volumes.csv."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from fcmseg.io.units import conversion_factor

if TYPE_CHECKING:
    from fcmseg.result import Segmentation

TISSUES = ("CSF", "GM", "WM")


def tissue_volumes(result: Segmentation) -> dict[str, float] | None:
    """Return the volume of each tissue and of any lesions, or None if this is no such volume.

    Voxels count by their tissue fractions, or by their labels under a method that has none.
    """
    spacing = result.image.spacing
    if sorted(result.class_names) != sorted(TISSUES) or spacing is None or len(spacing) != 3:
        return None
    # Many NIfTI files state no unit. A brain's voxels are then in millimeters.
    voxel = math.prod(spacing) * conversion_factor(result.image.unit or "mm", "cm") ** 3
    if math.isnan(voxel):
        return None
    if result.fractions is None:
        counts = [row["pixels"] for row in result.summary()]
    else:
        counts = [fraction.sum(dtype=np.float64) for fraction in result.fractions]
    voxels = dict(zip(result.class_names, counts, strict=True))
    if "lesions" in result.maps:
        voxels["lesions"] = np.count_nonzero(result.maps["lesions"] > 0.5)
    return {name: float(count * voxel) for name, count in voxels.items()}
