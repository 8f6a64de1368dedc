"""The types of the public calls' arguments."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, Protocol, TypedDict

from fcmseg.features.scaler import Features
from fcmseg.image import Auto
from fcmseg.pipeline.method import Method


class HasShape(Protocol):
    """An `Image`, a nibabel image, or an array of NumPy, Dask, Zarr and others."""

    @property
    def shape(self) -> Any: ...


class HasPixels(Protocol):
    """A PIL image."""

    @property
    def __array_interface__(self) -> Any: ...


FilePath = str | PathLike[str]
ImageLike = FilePath | HasShape | HasPixels | Callable[[], HasShape]
LabelsLike = ImageLike | Sequence[Sequence[Any]]
Mask = LabelsLike | Literal[False] | None
ChannelAxis = int | Auto | None
Spacing = float | Sequence[float] | HasShape | None
ClassCount = int | Literal["auto"] | None
FeaturesLike = str | Features | HasShape | Mapping[str, Any]
Start = str | HasShape | Sequence[Any] | Callable[..., Any]


class FitOptions(TypedDict, total=False):
    """The arguments of `segment` that say how to fit."""

    method: str | Method
    m: float | None
    parameters: Mapping[str, Any] | None
    contrast: str | None
    features: FeaturesLike
    init: Start
    n_init: int
    max_iter: int
    tol: float
    stop: Literal["centers", "memberships"]
    random_state: int | None
