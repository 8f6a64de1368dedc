"""What a run does to each input."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from fcmseg.batch.source import Source
from fcmseg.io.store import StoredImage
from fcmseg.outputs.choices import DEFAULT_SAVE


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
    model : Path, optional
        A saved model to apply, instead of fitting.
    pooled : bool
        Fit one model to all the inputs.
    save, format, bids
        For `save_result`.
    jobs, threads : int, optional
        How many inputs run at once, and how many threads they share.
    in_chunks : bool
        Read in chunks whatever can be, and not only what would not fit in memory.
    progress : bool
        Show a bar for each pass over such an input.
    """

    options: dict[str, Any] = field(default_factory=dict)
    geometry: dict[str, Any] = field(default_factory=dict)
    mask: str | Literal[False] | None = None
    markers: str | None = None
    model: Path | None = None
    pooled: bool = False
    save: tuple[str, ...] = DEFAULT_SAVE
    format: str | None = None
    bids: bool = False
    jobs: int | None = None
    threads: int | None = None
    in_chunks: bool = False
    progress: bool = False

    def open(self, source: Source, n_classes: int | None = None) -> StoredImage | None:
        force = self.in_chunks or self.format == "zarr"
        return source.open(n_classes or self.options.get("n_classes", 3), force)

    def label_files(self, source: Source) -> dict[str, Path]:
        """The mask and markers of one input, by their argument's name."""
        patterns = {"mask": self.mask, "markers": self.markers}
        return {key: source.fill(pattern) for key, pattern in patterns.items() if pattern}

    def label_options(self, source: Source) -> dict[str, Any]:
        return {**({"mask": False} if self.mask is False else {}), **self.label_files(source)}
