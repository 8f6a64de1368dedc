"""What a run does to each input."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from fcmseg.batch.source import Source
from fcmseg.errors import InputError
from fcmseg.io.store import StoredImage
from fcmseg.outputs.choices import DEFAULT_SAVE

if TYPE_CHECKING:
    from fcmseg.pipeline.model import Model
    from fcmseg.result import Segmentation

Named = TypeVar("Named", "Segmentation", "Model")


@dataclass(frozen=True)
class BatchSettings:
    """The options of a run.

    Attributes
    ----------
    options : dict
        For `segment` or `fit`.
    geometry : dict
        `spacing` and `unit`, if they override the files'.
    mask, markers : str, optional
        A file, or a pattern for `Source.fill`. A mask of False keeps every pixel.
    marked : set of Source, optional
        The inputs that have markers, if not all do.
    model : Path, optional
        A saved model to apply, instead of fitting.
    pooled : bool
        Fit one model to all the inputs.
    class_names : tuple of str, optional
        A name for each label.
    objects : tuple of dict
        The arguments of each call of `Segmentation.objects`.
    save, format, bids
        For `save_result`.
    jobs, threads : int, optional
        How many inputs run at once, and how many threads they share.
    cluster : bool
        Send the work to the workers of the active Dask client.
    in_chunks : bool
        Read in chunks whatever can be, and not only what would not fit in memory.
    progress : bool
        Show a bar for each pass over such an input.
    """

    options: dict[str, Any] = field(default_factory=dict)
    geometry: dict[str, Any] = field(default_factory=dict)
    mask: str | Literal[False] | None = None
    markers: str | None = None
    marked: frozenset[Source] | None = None
    model: Path | None = None
    pooled: bool = False
    class_names: tuple[str, ...] | None = None
    objects: tuple[dict[str, Any], ...] = ()
    save: tuple[str, ...] = DEFAULT_SAVE
    format: str | None = None
    bids: bool = False
    jobs: int | None = None
    threads: int | None = None
    cluster: bool = False
    in_chunks: bool = False
    progress: bool = False

    def open(self, source: Source, n_classes: int | None = None) -> StoredImage | None:
        force = self.in_chunks or self.format == "zarr"
        return source.open(n_classes or self.options.get("n_classes", 3), force)

    def may_load(self, stored: StoredImage) -> bool:
        """Tell whether an opened image can be read whole, for a job that chunks cannot do."""
        return stored.fits_in_memory and self.format != "zarr"

    def named(self, classes: Named) -> Named:
        """Give a result or a model the user's names for its classes."""
        names = self.class_names
        if names and len(names) != classes.n_classes:
            raise InputError(f"there are {classes.n_classes} classes, but {len(names)} names")
        return replace(classes, class_names=names) if names else classes

    def label_files(self, source: Source) -> dict[str, Path]:
        """The mask and markers of one input, by their argument's name."""
        markers = self.markers if self.marked is None or source in self.marked else None
        patterns = {"mask": self.mask, "markers": markers}
        return {key: source.fill(pattern) for key, pattern in patterns.items() if pattern}

    def label_options(self, source: Source) -> dict[str, Any]:
        return {**({"mask": False} if self.mask is False else {}), **self.label_files(source)}
