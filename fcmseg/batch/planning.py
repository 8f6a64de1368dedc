"""Gives each input the name of its outputs, and decides whether they are up to date."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import dropwhile
from pathlib import Path

from fcmseg.batch.settings import Settings
from fcmseg.batch.source import Source
from fcmseg.io.formats import is_zarr
from fcmseg.outputs.bids import folder_of
from fcmseg.outputs.identity import (
    belongs_to_another,
    content_checksum,
    digest,
    identity_of,
    of_frame,
    stamp_of,
)
from fcmseg.outputs.names import Names, candidates, thumbnail_of
from fcmseg.outputs.record import Record, read_record, record_path, write_record
from fcmseg.version import __version__


@dataclass(frozen=True)
class Job:
    """An input, and where its outputs go."""

    source: Source
    folder: Path
    names: Names
    identity: Record
    stamp: str | None  # The input's times of change, from just before its checksum was taken.
    shown: Record | None = None  # `paths_as_given`, if the paths have been made absolute since.

    @property
    def content(self) -> str | None:
        """The input's checksum, or None if it cannot be opened."""
        return self.identity["checksum"]

    @property
    def record(self) -> Path:
        return record_path(self.folder, self.names.record)

    @property
    def thumbnail(self) -> Path:
        return thumbnail_of(self.record)

    def refreshed(self) -> Job:
        """The job with a new checksum, if its input has changed since it was planned."""
        if (stamp := stamp_of(self.source.paths)) == self.stamp:
            return self
        identity = of_frame(identity_of(self.source.paths), self.source.frame)
        return replace(self, identity=identity, stamp=stamp)

    def name_choices(self) -> Iterator[Names]:
        """The planned names, and then others in case a run beside this one takes them first."""
        stems = candidates(self.source.stem, self.source.suffix, self.names.bids)
        return (replace(self.names, stem=s) for s in dropwhile(self.names.stem.__ne__, stems))

    def describe(
        self, settings: Settings, model_checksum: str | None = None, pool: str | None = None
    ) -> Record:
        """The record's `input`. Its fingerprint changes with all that changes the outputs."""
        labels = settings.label_files(self.source)
        fingerprint = digest(
            __version__,
            self.content,
            (self.source.combine, self.source.time, self.source.register),
            {role: content_checksum((path,)) for role, path in labels.items()},
            (
                sorted(settings.options.items()),
                sorted(settings.common.items()),
                settings.mask is False,
            ),
            (sorted(settings.save), settings.format, settings.objects),
            (model_checksum, pool),
        )
        given = self.shown or self.paths_as_given(settings)
        return given | {
            "model_checksum": model_checksum,
            **self.identity,
            "fingerprint": fingerprint,
        }

    def paths_as_given(self, settings: Settings) -> Record:
        """The part of the record's `input` that says which files were read."""
        # DICOM files are named by their UIDs, which identify the patient's study.
        series = self.source.combine == "slices"
        paths = [self.source.paths[0].parent] if series else self.source.paths
        return {
            "paths": [str(path) for path in paths],
            "combine": self.source.combine,
            **({"register": True} if self.source.register else {}),
            **{role: str(path) for role, path in settings.label_files(self.source).items()},
            "model": settings.model and str(settings.model),
        }

    def is_done(self, described: Record) -> bool:
        record = read_record(self.record)
        if not record or not record.get("complete"):
            return False
        files = [self.thumbnail, *(self.folder / name for name in record["files"])]
        present = all(is_zarr(file) or (file.is_file() and file.stat().st_size) for file in files)
        return present and record["input"].get("fingerprint") == described["fingerprint"]

    def content_differs(self) -> bool:
        """Whether the input is no longer the one that its record describes."""
        earlier = (read_record(self.record) or {}).get("input", {})
        return self.content not in (None, earlier.get("checksum"))

    def note_move(self, described: Record) -> None:
        """Follow an unchanged input to its new place, so that a later edit is still known as it."""
        record = read_record(self.record)
        if record and record["input"].get("location") != described["location"]:
            write_record(self.record, record | {"input": described})


def plan(sources: list[Source], output: Path, bids: bool) -> list[Job]:
    """Name the outputs so that no two inputs share any, in this run or with an earlier one."""

    def folder(source: Source) -> Path:
        return folder_of(source.name) if bids else source.subfolder

    def key(source: Source, name: str) -> str:
        return str(folder(source) / name).casefold()  # Many file systems ignore case.

    @lru_cache(1)  # The frames of a time series share their file.
    def inspect(paths: tuple[Path, ...]) -> tuple[str | None, Record]:
        return stamp_of(paths), identity_of(paths)

    wishes = Counter(
        key(source, next(candidates(source.stem, source.suffix, bids))) for source in sources
    )
    jobs, taken = [], set()
    for source in sources:
        stamp, identity = inspect(source.paths)
        identity = of_frame(identity, source.frame)
        for rank, name in enumerate(candidates(source.stem, source.suffix, bids)):
            job = Job(source, output / folder(source), Names(name, bids), identity, stamp)
            rivals = wishes[key(source, name)] - (rank == 0)
            used = key(source, name) in taken or belongs_to_another(job.record, identity)
            if not rivals and not used:
                break
        taken.add(key(source, name))
        jobs.append(job)
    return jobs
