"""Gives each input the name of its outputs, and decides whether they are up to date."""

from __future__ import annotations

import hashlib
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import fcmseg
from fcmseg.batch.settings import Settings
from fcmseg.batch.source import Source, content_checksum
from fcmseg.io.formats import is_zarr
from fcmseg.outputs.names import Names, bids_entities
from fcmseg.record import Record, read_record, record_path


@dataclass(frozen=True)
class Job:
    """An input, and where its outputs go. `content` is None if the input cannot be opened."""

    source: Source
    folder: Path
    names: Names
    content: str | None

    @property
    def record(self) -> Path:
        return record_path(self.folder, self.names.record)

    @property
    def thumbnail(self) -> Path:
        return self.folder / ".thumbnails" / f"{self.names.stem}.jpg"

    def describe(self, settings: Settings, shared: object) -> Record:
        """The record's `input`. Its fingerprint changes with all that changes the outputs."""
        labels = settings.label_files(self.source)
        fingerprint = digest(
            fcmseg.__version__,
            self.content,
            self.source.combine,
            {role: content_checksum((path,)) for role, path in labels.items()},
            (sorted(settings.options.items()), settings.geometry, settings.mask is False),
            (sorted(settings.save), settings.format),
            shared,
        )
        # DICOM files are named by their UIDs, which identify the patient's study.
        series = self.source.combine == "slices"
        paths = [self.source.paths[0].parent] if series else self.source.paths
        return {
            "paths": [str(path) for path in paths],
            "combine": self.source.combine,
            **{role: str(path) for role, path in labels.items()},
            "checksum": self.content,
            "location": _location(self.source),
            "fingerprint": fingerprint,
        }

    def is_done(self, described: Record) -> bool:
        record = read_record(self.record)
        if not record or not record.get("complete"):
            return False
        files = [self.thumbnail, *(self.folder / name for name in record["files"])]
        present = all(is_zarr(file) or (file.is_file() and file.stat().st_size) for file in files)
        return present and record["input"].get("fingerprint") == described["fingerprint"]


def plan(sources: list[Source], output: Path, bids: bool) -> list[Job]:
    """Name the outputs so that no two inputs share any, in this run or with an earlier one."""

    def key(source: Source, name: str) -> str:
        return str(source.subfolder / name).casefold()  # Many file systems ignore case.

    wishes = Counter(key(source, next(_candidates(source, bids))) for source in sources)
    jobs, taken = [], set()
    for source in sources:
        content = _content(source)
        for rank, name in enumerate(_candidates(source, bids)):
            job = Job(source, output / source.subfolder, Names(name, bids), content)
            rivals = wishes[key(source, name)] - (rank == 0)
            if not rivals and key(source, name) not in taken and not _belongs_to_another(job):
                break
        taken.add(key(source, name))
        jobs.append(job)
    return jobs


def digest(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:16]


def _candidates(source: Source, bids: bool) -> Iterator[str]:
    name = bids_entities(source.name) if bids else source.name
    yield name
    if name != source.name:
        name = f"{name}_desc-{source.name[len(name) + 1 :]}"
    else:
        name += source.suffix.replace(".", "_")
    if name != source.name:
        yield name
    yield from (f"{name}_{number}" for number in count(2))


def _content(source: Source) -> str | None:
    try:
        return content_checksum(source.paths)
    except OSError:
        return None  # Reading it reports the cause.


def _location(source: Source) -> str:
    """Tells inputs apart without recording the folders above them."""
    return digest(os.fspath(source.paths[0].parent.resolve()), source.name, source.suffix)


def _belongs_to_another(job: Job) -> bool:
    """A file that was edited keeps its location, and one that was moved keeps its content."""
    earlier = (read_record(job.record) or {}).get("input", {})
    if "location" not in earlier:
        return False
    return earlier["location"] != _location(job.source) and earlier["checksum"] != job.content
