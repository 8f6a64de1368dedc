"""What a segmentation returns."""

from __future__ import annotations

import io
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from fcmseg.errors import InputError
from fcmseg.image import Image

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from fcmseg.measure.objects import Objects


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
    n_iter : int
        The number of iterations.
    converged : bool
        Whether the fit ended before `max_iter`.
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
    model : Model
        The classes, to apply to other images or to save.

    Examples
    --------
    >>> import fcmseg
    >>> result = fcmseg.segment(np.array([[0, 1, 9], [1, 10, 10]]), 2, method="fcm")
    >>> [row["pixels"] for row in result.summary()]
    [3, 3]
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
    model: Any = None

    def __post_init__(self) -> None:
        if len(self.class_names) != self.n_classes:
            raise InputError(f"{len(self.class_names)} class_names for {self.n_classes} classes")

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

    @cached_property
    def uncertainty(self) -> np.ndarray:
        """The memberships' normalized entropy, float32: 0 is sure or excluded, 1 is undecided."""
        from fcmseg.measure.summary import normalized_entropy

        return normalized_entropy(self.memberships)

    @cached_property
    def _class_sums(self) -> np.ndarray:
        from fcmseg.measure.summary import class_sums

        return class_sums(self.image.data, self.labels, self.memberships, self.centers)

    def summary(self) -> list[dict[str, Any]]:
        """A row for each class, in plain Python values; `pandas.DataFrame` takes the list.

        Returns
        -------
        list of dict
            `label`, `name`; `center` and `spread` (the standard deviation of the class's pixels),
            each a list with a value a channel; `pixels`, and their `share` of all labeled pixels;
            `hard_size` (from the labels) and `soft_size` (which shares out blended pixels by their
            memberships) in `unit`, such as "mm^3" or "pixels"; `mean_uncertainty`.
        """
        from fcmseg.measure.summary import summary_rows

        spacing, unit = self.image.spacing, self.image.unit
        return summary_rows(self._class_sums, self.centers, self.class_names, spacing, unit)

    def objects(
        self,
        label: int | str | Sequence[int | str] | None = None,
        *,
        min_size: float | None = None,
        fill_holes: bool | float = True,
        split: bool | float = True,
    ) -> Objects:
        """Number and measure the separate things in a class.

        Sizes are in the image's unit, or in pixels if it has no spacing. Those that are not given
        are taken from the objects themselves.

        Parameters
        ----------
        label : int, str, or a list of them
            A class's label or name. Several are joined as one. The default is the last class.
        min_size : float or None
            Drop objects with a smaller area or volume. 0 keeps all.
        fill_holes : bool or float
            Fill enclosed holes. A number is the area or volume of the largest one to fill.
        split : bool or float
            Cut touching round things apart at their necks. A number is their typical diameter.

        Returns
        -------
        Objects
            With the numbered objects in `labels`, and a row for each in `table`.

        Examples
        --------
        >>> import fcmseg
        >>> len(fcmseg.segment(np.kron([[1, 0, 1]], np.ones((5, 5))), 2, method="fcm").objects(2))
        2
        """
        from fcmseg.measure.objects import find_objects

        return find_objects(self, label, min_size=min_size, fill_holes=fill_holes, split=split)

    def overlay(self, style: str = "fill", alpha: float = 0.5) -> np.ndarray:
        """The classes over the image, as an RGB uint8 array.

        A 2-D image keeps its shape. A volume gives three orthogonal slices side by side with
        square pixels: axial, coronal and sagittal, patient's left on the left, if it has an affine.

        Parameters
        ----------
        style : {"fill", "contour", "soft"}
            Tint by label, outline the classes, or mix their colors by membership.
        alpha : float
            The opacity of a tint, 0 to 1.
        """
        from fcmseg.figures.overlay import overlay

        return overlay(self, style, alpha)

    def plot(self, kind: str = "overview", ax: Any = None, **options: Any) -> Figure:
        """Draw a matplotlib figure. No display is needed.

        Parameters
        ----------
        kind : str
            A name in `fcmseg.figures.FIGURES`, such as "overlay", "memberships" or "histogram".
        ax : Axes, optional
            Draw there instead of in a new figure.
        **options
            For that figure's function.
        """
        from fcmseg.figures import draw

        return draw(kind, self, ax, **options)

    def save(self, folder: str | PathLike[str], **options: Any) -> Any:
        """Write labels, memberships, an overlay and a record of the run into a folder.

        `options` are `name`, `save`, `format` and `bids`: see `fcmseg.outputs.saving.save_result`.
        """
        from fcmseg.outputs.saving import save_result

        return save_result(self, Path(folder), **options)

    def pixel_checksum(self) -> str:
        """Tells apart inputs that have no file."""
        from isal.isal_zlib import crc32

        return f"{crc32(np.ascontiguousarray(self.image.data).data):08x}"

    def _repr_png_(self) -> bytes:
        """What Jupyter shows."""
        import PIL.Image

        picture = PIL.Image.fromarray(self.overlay())
        picture.thumbnail((1024, 640))
        buffer = io.BytesIO()
        picture.save(buffer, "png")
        return buffer.getvalue()

    def __repr__(self) -> str:
        shape = "x".join(map(str, self.labels.shape))
        ending = "converged" if self.converged else "not converged"
        return (
            f"<Segmentation of {shape} into {self.n_classes} classes by {self.method}, "
            f"{ending} after {self.n_iter} iterations>"
        )


def copy_as(kind: Any, source: Any, **changes: Any) -> Any:
    """Build a dataclass from the `changes`, and take its other fields from `source`."""
    kept = (each.name for each in fields(kind) if each.name not in changes)
    return kind(**{name: getattr(source, name) for name in kept}, **changes)


class _NotKept:
    """Stands in for the memberships, and says so when they are used."""

    def _refuse(self, *args: Any, **options: Any) -> NoReturn:
        raise InputError("this needs the memberships; segment again without memberships=False")

    __array__ = __getitem__ = __len__ = reshape = max = _refuse
    shape = dtype = property(_refuse)


@dataclass(frozen=True, eq=False, repr=False)
class LabelsOnly(Segmentation):
    """A result under `memberships=False`. It keeps the sums that `summary` needs instead."""

    memberships: Any = field(default=_NotKept(), kw_only=True)
    sums: np.ndarray = field(kw_only=True)

    @classmethod
    def of(cls, result: Segmentation) -> Segmentation:
        """Drop a result's memberships, if it holds them in memory."""
        if not isinstance(result.memberships, np.ndarray):
            return result
        return copy_as(cls, result, memberships=_NotKept(), sums=result._class_sums)

    @property
    def _class_sums(self) -> np.ndarray:
        return self.sums
