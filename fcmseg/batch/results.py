"""The results in an output folder, read from their records for the table and the report."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from fcmseg.batch.index import Index
from fcmseg.batch.migration import upgraded
from fcmseg.batch.source import frame_label
from fcmseg.io.formats import natural_key
from fcmseg.outputs.record import Record, read_record

_UNUSED = ("options", "centers")  # Dropped, to keep thousands of records small in memory.


@dataclass
class Saved:
    """One segmented input.

    Attributes
    ----------
    label : str
        What the table calls it.
    path : Path
        Its record, below the output folder.
    warnings : list of str
        The record's warnings, and then those that come from comparing it with the others.
    folder : str
        A digest of the folder that holds the input.
    distance : float
        How far it is from the others, where 1 or more gives a warning.
    """

    label: str
    path: Path
    record: Record
    warnings: list[str] = field(default_factory=list)
    folder: str | None = None
    distance: float = 0.0


def read_results(output: Path, index: Index) -> tuple[list[Saved], list[tuple[str, str]]]:
    """Return the whole results in the order of their names, and each failure with its cause."""
    results, failures = [], []
    for entry in index.values():
        record = None if entry.error or not entry.record else read_record(output / entry.record)
        if cause := entry.error or (record or {}).get("fault"):
            failures.append((entry.label, cause))
        elif entry.record and record and record["complete"] and "classes" in record:
            kept = {key: value for key, value in upgraded(record).items() if key not in _UNUSED}
            warnings = list(record["warnings"])
            results.append(Saved(entry.label, Path(entry.record), kept, warnings, entry.folder))
    # Separate runs can bring inputs of one name, such as each subject's T1.nii.gz.
    counts = Counter(result.label for result in results)
    for result in results:
        if counts[result.label] > 1 and (given := result.record["input"])["paths"]:
            result.label = Path(given["paths"][0]).as_posix() + frame_label(given.get("frame"))
    results.sort(key=lambda result: (natural_key(Path(result.label)), result.path))
    return results, sorted(failures)
