"""What became of each input. Figures stay in the records on disk, so memory does not grow."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fcmseg.batch.planning import Job
from fcmseg.batch.source import Source
from fcmseg.outputs.record import Record, read_record
from fcmseg.runtime.messages import one_line


@dataclass(frozen=True, repr=False)
class Outcome:
    """What became of one input of `segment_folder`.

    Attributes
    ----------
    status : "done", "unchanged" or "failed"
    error : str or None
        Why it failed.
    repair : str or None
        What was wrong with its earlier record, which was set aside.
    folder_warnings : tuple of str
        The doubts that come from comparing it with the folder's other results.
    """

    job: Job
    status: Literal["done", "unchanged", "failed"]
    error: str | None = None
    repair: str | None = None
    folder_warnings: tuple[str, ...] = ()

    @property
    def file(self) -> str:
        """What the tables call the input."""
        return self.job.source.label

    @property
    def warnings(self) -> tuple[str, ...]:
        """Every reason to doubt the result."""
        return *self.record().get("warnings", ()), *self.folder_warnings

    @property
    def outputs(self) -> list[Path]:
        """The files that hold the result."""
        return [self.job.folder / name for name in self.record().get("files", ())]

    def __repr__(self) -> str:
        return f"<Outcome of {self.file}: {self.error or self.status}>"

    def record(self) -> Record:
        """The run record, which a failed input does not have."""
        record = None if self.error else read_record(self.job.record)
        return record if record and "fault" not in record else {}


class Run(list[Outcome]):
    """The outcome of each input, in a list that also says what the run as a whole did.

    Attributes
    ----------
    tables : list of Path
        summary.csv comes first.
    report : Path
    model : Path or None
        The file of a pooled fit.
    skipped : list of (str, str)
        The files that were left out, each with the reason.
    notes : list of str
        Advice on the inputs, and which of them the classes were learned from.
    """

    tables: list[Path]
    report: Path
    model: Path | None = None
    skipped: list[tuple[str, str]]
    notes: list[str]


def failure(job: Job, error: Exception) -> Outcome:
    return Outcome(job, "failed", named_error(job.source, error))


def named_error(source: Source, error: Exception) -> str:
    """The error in one line that names the input."""
    message = one_line(error)
    named = source.name + source.suffix in message and source.frame is None
    return message if named else f"{source.label}: {message}"
