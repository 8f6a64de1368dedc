"""What a run does to each input."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

from fcmseg.batch.source import Source
from fcmseg.errors import NeedsWholeImageError
from fcmseg.io.store import StoredImage
from fcmseg.outputs.choices import DEFAULT_SAVE
from fcmseg.runtime.progress import Progress

T = TypeVar("T")


@dataclass(frozen=True)
class Settings:
    """The arguments of `segment_folder` that apply to each input, once they are checked.

    Attributes
    ----------
    options : dict
        For `segment` or `fit`, but not for a model.
    common : dict
        For a model too: `spacing`, `unit` and `class_names`.
    marked : set of Source, optional
        The inputs that have markers, if not all do.
    in_chunks : bool
        Read in chunks whatever can be, and not only what would not fit in memory.
    progress : bool or callable
        For each pass over such an input.
    """

    options: dict[str, Any] = field(default_factory=dict)
    common: dict[str, Any] = field(default_factory=dict)
    mask: str | os.PathLike[str] | Literal[False] | None = None
    markers: str | os.PathLike[str] | None = None
    marked: frozenset[Source] | None = None
    model: Path | None = None
    pooled: bool = False
    objects: Sequence[Mapping[str, Any]] = ()
    save: tuple[str, ...] = DEFAULT_SAVE
    format: str | None = None
    bids: bool = False
    n_threads: int | None = None
    in_chunks: bool = False
    progress: Progress = False

    def open(self, source: Source, n_classes: int | None = None) -> StoredImage | None:
        force = self.in_chunks or self.format == "zarr"
        return source.open(n_classes or self.options.get("n_classes") or 3, force)

    def call_on(
        self, sources: Sequence[Source], call: Callable[..., T], n_classes: int | None = None
    ) -> T:
        """Call `call(images)` in chunks where those are wanted and can do the job, else whole."""
        opened = [self.open(source, n_classes) for source in sources]

        def attempt() -> T:
            images = [stored or source.read for stored, source in zip(opened, sources, strict=True)]
            running = {"n_threads": self.n_threads, "progress": self.progress}
            return call(images, **running) if any(opened) else call(images)

        try:
            return attempt()
        except NeedsWholeImageError:
            if self.format == "zarr":
                raise
        opened = [None if stored and stored.fits_in_memory else stored for stored in opened]
        return attempt()

    def label_files(self, source: Source) -> dict[str, Path]:
        """Return the mask and markers of one input, by their argument's name."""
        markers = self.markers if self.marked is None or source in self.marked else None
        patterns = {"mask": self.mask, "markers": markers}
        return {key: source.fill(os.fspath(path)) for key, path in patterns.items() if path}

    def mask_of(self, source: Source) -> Any:
        return self.label_files(source).get("mask", self.mask)
