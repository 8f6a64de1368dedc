"""What a result knows of a brain: its tissues' names, its volumes and its maps."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fcmseg.brain.atlas import CSF, GM, NAMES, WM
from fcmseg.brain.contrasts import TISSUES
from fcmseg.brain.registration import Registration
from fcmseg.brain.subject import head_of
from fcmseg.cluster.loop import Fit
from fcmseg.core.images import MaskedImage
from fcmseg.core.result import Findings, Result, Row
from fcmseg.errors import InputError
from fcmseg.io.units import conversion_factor

_BRAIN_MASK = {"mask": "desc-brain_mask"}


@dataclass(frozen=True, eq=False, repr=False)
class Scan(Findings):
    """An MR scan whose classes are not named. `stripped` says that its mask is a brain's."""

    classes = NAMES
    maps = ("lesions",)

    stripped: bool

    @classmethod
    def meanings(cls, fit: Fit, options: Mapping[str, Any]) -> tuple[str, ...]:
        if sorted(tissues := np.ravel(fit.state.get("tissue", ())).tolist()) == [CSF, GM, WM]:
            return tuple(NAMES[int(tissue)] for tissue in tissues)
        return TISSUES.get(str(options.get("contrast")), ()) if len(fit.centers) == 3 else ()

    @classmethod
    def of(cls, result: Result, image: MaskedImage) -> "Scan":
        if not result.meanings:
            return Scan(result, stripped=image.subject is not None)
        head = head_of(image)
        return Brain(result, True, head.registration if head else None)

    @property
    def bids_names(self) -> Mapping[str, str]:
        return {"lesions": "label-lesion_probseg"} | (_BRAIN_MASK if self.stripped else {})

    @property
    def lesions(self) -> np.ndarray:
        """From 0 to 1. A voxel over 1/2 belongs to a lesion."""
        if "lesions" not in self.result.maps:
            name = self.result.image.name
            raise InputError(f"{name}: lesions need a brain with a FLAIR among its scans")
        return self.result.maps["lesions"]

    def tables(self) -> dict[str, list[Row]]:
        return {"volumes": [volumes_row({})]}


@dataclass(frozen=True, eq=False, repr=False)
class Brain(Scan):
    """A brain whose classes are CSF, GM and WM, as `result.brain` holds it.

    Attributes
    ----------
    registration : Registration or None
        From the scan to the atlas. It is None if the names rest on `contrast=` alone.
    """

    registration: Registration | None

    @property
    def volumes(self) -> dict[str, float]:
        """The milliliters of "CSF", "GM" and "WM", and of "lesions" if those were looked for.

        Voxels count by their fractions, or by their labels under a method that has none. A slice
        has no volumes, and nor has an array without a spacing.
        """
        result, spacing = self.result, self.result.image.spacing or ()
        # Many NIfTI files state no unit. A brain's voxels are then in millimeters.
        to_ml = conversion_factor(result.image.unit or "mm", "cm") ** 3
        if len(spacing) != 3 or math.isnan(to_ml):
            return {}
        rows = dict(zip(result.meanings, result.summary(), strict=True))
        sizes = {name: rows[name][result.size_column] for name in NAMES}
        if "lesions" in result.maps:
            sizes["lesions"] = np.count_nonzero(self.lesions > 0.5) * math.prod(spacing)
        return {name: float(size * to_ml) for name, size in sizes.items()}

    def tables(self) -> dict[str, list[Row]]:
        return {"volumes": [volumes_row(volumes)]} if (volumes := self.volumes) else {}

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name} {ml:.1f} ml" for name, ml in self.volumes.items())
        return f"<Brain: {sizes or 'no volumes'}>"


def volumes_row(volumes: Mapping[str, float]) -> Row:
    """Return a scan's row of volumes.csv. A batch fills in the subject and the session."""
    if not volumes:
        return {"warnings": "its tissues were not named; --contrast says why"}
    sizes = {name: volumes.get(name, 0) for name in NAMES}
    sizes["total"] = sum(sizes.values())
    row: Row = {"subject": None, "session": None}
    row |= {f"{name.lower()}_ml": round(ml, 3) for name, ml in sizes.items()}
    return row | {"lesions_ml": round(volumes["lesions"], 3) if "lesions" in volumes else None}
