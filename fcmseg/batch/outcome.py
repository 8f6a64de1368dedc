"""What became of each input. Figures stay in the records on disk, so memory does not grow."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fcmseg.batch.planning import Job
from fcmseg.batch.source import Source
from fcmseg.outputs.record import Record, read_record
from fcmseg.runtime.messages import one_line


@dataclass(frozen=True)
class Outcome:
    job: Job
    status: Literal["done", "unchanged", "failed"]
    error: str | None = None
    repair: str | None = None  # What was wrong with the earlier record.
    folder_warnings: tuple[str, ...] = ()  # From comparing it with the folder's other results.

    @property
    def label(self) -> str:
        return self.job.source.label

    def record(self) -> Record:
        """The run record, which a failed input does not have."""
        record = None if self.error else read_record(self.job.record)
        return record if record and "fault" not in record else {}


@dataclass(frozen=True)
class Run:
    outcomes: list[Outcome]
    tables: list[Path]  # summary.csv comes first.
    report: Path
    model: Path | None = None  # The file of a pooled fit.


def failure(job: Job, error: Exception) -> Outcome:
    return Outcome(job, "failed", named_error(job.source, error))


def named_error(source: Source, error: Exception) -> str:
    """The error in one line that names the input."""
    message = one_line(error)
    named = source.name + source.suffix in message and source.frame is None
    return message if named else f"{source.label}: {message}"
