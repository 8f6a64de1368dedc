"""What a segmentation returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fcmseg.image import Image


@dataclass(frozen=True, eq=False, repr=False)
class Segmentation:
    """Labels and memberships of one image.

    Attributes
    ----------
    image : Image
        What was segmented.
    labels : ndarray of uint8, the image's spatial shape
        1 to n_classes by rising center; 0 where excluded.
    memberships : ndarray of float32, shape (n_classes, *shape)
        `memberships[i]` belongs to label i + 1. They sum to 1 inside the mask and are 0 outside.
    centers : ndarray, shape (n_classes, n_channels)
        In the input's own units.
    class_names : tuple of str
        "class 1", "class 2", ... or tissue names under `contrast=`.
    method : str
        The method that ran; never "auto".
    m : float
        The fuzzifier.
    n_iter, converged
        How the fit ended.
    objective : ndarray
        The objective at each iteration.
    options : dict
        JSON values that repeat the run.
    notes : tuple of str
        What was decided from the data, such as padding that was left out.
    warnings : tuple of str
        Reasons to doubt the fit.
    maps : dict of ndarray
        The method's further maps, each of the spatial shape or with one leading axis.
    """

    image: Image
    labels: np.ndarray
    memberships: np.ndarray
    centers: np.ndarray
    class_names: tuple[str, ...]
    method: str
    m: float
    n_iter: int
    converged: bool
    objective: np.ndarray
    options: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    maps: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def n_classes(self) -> int:
        return len(self.centers)

    @property
    def fractions(self) -> np.ndarray | None:
        """Partial-volume fractions, (n_classes, *shape), from `mri`."""
        return self.maps.get("fractions")

    @property
    def bias_field(self) -> np.ndarray | None:
        """The gain that `mri` divided out, with one leading axis if there are several contrasts."""
        return self.maps.get("bias_field")

    @property
    def typicalities(self) -> np.ndarray | None:
        """(n_classes, *shape), from the possibilistic methods."""
        return self.maps.get("typicalities")
