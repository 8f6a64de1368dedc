"""The arrays of one segmentation, and what a recipe adds to them. The writers read only these."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, NoReturn, Protocol, Self, TypeVar

import numpy as np

from fcmseg.cluster.loop import Fit
from fcmseg.colors import color_table
from fcmseg.core.images import MaskedImage
from fcmseg.core.summary import class_sums, normalized_entropy, summary_rows
from fcmseg.errors import InputError, warn
from fcmseg.image import Image
from fcmseg.io.store import StoredImage

T = TypeVar("T")

Row = dict[str, Any]
# Where each chunk puts a map: the map's name, an index into it, and a Zarr array.
Target = tuple[str, tuple[int, ...], Any]


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """What a recipe knows of one result, beyond its classes. A subclass is a frozen dataclass.

    The writers take whatever it offers, so a recipe needs no code in them.

    Attributes
    ----------
    result : Result
        Its arrays and `summary`. They are Dask arrays if the image is segmented in chunks.
    classes : tuple of str
        What a class can stand for. Each of these keeps its color, whichever label it has.
    maps : tuple of str
        The attributes that hold a map on the image's grid. `save` takes their names.
    figures : tuple of str
        The methods that take an `Axes` or None, and return a figure. `plot` and `save` take them.
    """

    classes: ClassVar[tuple[str, ...]] = ()
    maps: ClassVar[tuple[str, ...]] = ()
    figures: ClassVar[tuple[str, ...]] = ()

    result: Result

    @classmethod
    def meanings(cls, fit: Fit, options: Mapping[str, Any]) -> tuple[str, ...]:
        """Return which of `classes` each label of a model stands for, or nothing if unknown."""
        return ()

    @classmethod
    def of(cls, result: Result, image: MaskedImage) -> Findings:
        """Make the findings of a result. `image` is what the steps left, with its `subject`."""
        return cls(result)

    @classmethod
    def colors(cls, meanings: Sequence[str]) -> np.ndarray:
        if unknown := set(meanings) - set(cls.classes):
            raise InputError(f"{cls.__name__}.classes lacks the meaning {min(unknown)!r}")
        return color_table(tuple(map(cls.classes.index, meanings)))

    @property
    def bids_names(self) -> Mapping[str, str]:
        """For each map that BIDS knows, the end of its name, such as "label-vessel_probseg"."""
        return {}

    def tables(self) -> dict[str, list[Row]]:
        """Return rows of numbers and text by their table's name. A folder gets NAME.csv.

        A folder's table adds the columns "file" and "record", and adds to any text in "warnings".
        """
        return {}


class Digest(NamedTuple):
    """What one pass over chunks keeps: `class_sums`, a checksum, and every few pixels."""

    sums: np.ndarray
    checksum: int
    thinned: Mapping[str, np.ndarray]
    doubts: tuple[str, ...] = ()


class Chunks(Protocol):
    """The chunks behind a result whose maps are Dask arrays."""

    source: StoredImage
    step: int  # between the pixels that a digest keeps
    stored_shape: tuple[int, ...]  # of the chunks of a Zarr array that `digest` is to write
    digested: Digest | None

    def digest(self, targets: Sequence[Target] = ()) -> Digest:
        """Run the pass if it has not run, or if it is to write maps."""


class NotKept:
    """Stands in for the memberships under `memberships=False`, and holds their `class_sums`."""

    def __init__(self, sums: np.ndarray) -> None:
        self.sums = sums

    def _refuse(self, *args: Any, **options: Any) -> NoReturn:
        raise InputError("this needs the memberships; segment again without memberships=False")

    __array__ = __getitem__ = __len__ = reshape = max = _refuse
    shape = dtype = property(_refuse)


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The labels and memberships of one image. `Segmentation` describes the attributes."""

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
    meanings: tuple[str, ...] = ()
    colors: np.ndarray = field(default_factory=color_table)
    findings: Findings | None = None
    own_scale: bool = False  # The image was scaled by itself, so its units mean nothing.
    chunks: Chunks | None = None

    def __post_init__(self) -> None:
        if len(self.class_names) != self.n_classes:
            raise InputError(f"{len(self.class_names)} class_names for {self.n_classes} classes")

    @property
    def n_classes(self) -> int:
        return len(self.centers)

    @property
    def fractions(self) -> np.ndarray | None:
        """How much of each pixel a class fills, (n_classes, *shape), if the method models that."""
        return self.maps.get("fractions")

    @property
    def typicalities(self) -> np.ndarray | None:
        """(n_classes, *shape), from the possibilistic methods."""
        return self.maps.get("typicalities")

    @cached_property
    def uncertainty(self) -> np.ndarray:
        """The memberships' normalized entropy, float32: 0 is sure or excluded, 1 is undecided."""
        if self.chunks is None:
            return normalized_entropy(self.memberships)
        lazy: Any = self.memberships
        return lazy.map_blocks(normalized_entropy, drop_axis=0, meta=np.empty(0, np.float32))

    @property
    def size_column(self) -> str:
        """The key of `summary` that is reported as a class's size."""
        return "hard_size" if self.fractions is None else "soft_size"

    @cached_property
    def class_sums(self) -> np.ndarray:
        if self.chunks:
            return self.digest().sums
        if self.findings and self.findings.result.memberships is self.memberships:
            return self.findings.result.class_sums  # so that they are added up only once
        if isinstance(self.memberships, NotKept):
            return self.memberships.sums
        sums = class_sums(self.image.data, self.labels, self.memberships, self.centers)
        if self.fractions is not None:
            sums[:, -1] = [fraction.sum(dtype=np.float64) for fraction in self.fractions]
        return sums

    def summary(self) -> list[dict[str, Any]]:
        """A row for each class, in plain Python values; `pandas.DataFrame` takes the list.

        Returns
        -------
        list of dict
            `label`, `name`; `center` and `spread` (the standard deviation of the class's pixels),
            each a list with a value a channel; `pixels`, and their `share` of all labeled pixels;
            `hard_size` (from the labels) and `soft_size` (which shares out blended pixels by their
            `fractions` or else their memberships) in `unit`, such as "mm^3" or "pixels";
            `mean_uncertainty`.
        """
        spacing, unit = self.image.spacing, self.image.unit
        return summary_rows(self.class_sums, self.centers, self.class_names, spacing, unit)

    def digest(self, targets: Sequence[Target] = ()) -> Digest:
        """Pass over the chunks once. Only then is it known whether a class is empty."""
        assert self.chunks is not None
        digest = self.chunks.digest(targets)
        if doubts := tuple(doubt for doubt in digest.doubts if doubt not in self.warnings):
            object.__setattr__(self, "warnings", self.warnings + doubts)
            warn(self.image.name, doubts)
        return digest

    def compute(self) -> Self:
        """Return the whole result in memory."""
        if self.chunks is None:
            return self
        from dask.base import compute

        data, labels, u, maps = compute(self.image.data, self.labels, self.memberships, self.maps)
        image = replace(self.image, data=data)
        whole = {"image": image, "labels": labels, "memberships": u, "maps": maps, "chunks": None}
        if self.findings:
            inner = copy_as(Result, self.findings.result, **whole)
            whole["findings"] = replace(self.findings, result=inner)
        return replace(self, **whole)

    def preview(self) -> Self:
        """Return what pictures show: of a result in chunks, every few pixels along each axis."""
        if self.chunks is None:
            return self
        thinned, image = self.digest().thinned, self.image
        data = np.moveaxis(thinned["image"], 0, -1) if image.channel_axis else thinned["image"][0]
        spacing = image.spacing and tuple(self.chunks.step * size for size in image.spacing)
        image = replace(image, data=data, spacing=spacing)
        labels, memberships = thinned["labels"], thinned["memberships"]
        return replace(
            self, image=image, labels=labels, memberships=memberships, maps={}, chunks=None
        )


def copy_as(kind: type[T], source: object, **changes: Any) -> T:
    """Build a dataclass from the `changes`, and take its other fields from `source`."""
    names = (each.name for each in fields(kind))  # type: ignore[arg-type]
    return kind(**{name: getattr(source, name) for name in names if name not in changes}, **changes)
