"""The list of all inputs that runs have put into one output folder.

The table and the report are built from it, so they cover every run. Hold `lock` to change it.
"""

import csv
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import Path

import msgspec

from fcmseg.batch.outcome import Outcome
from fcmseg.batch.source import frame_label
from fcmseg.errors import InputError
from fcmseg.outputs.disk import atomic, locked
from fcmseg.outputs.identity import digest, real
from fcmseg.outputs.names import thumbnail_of
from fcmseg.outputs.record import read_record
from fcmseg.runtime.stored import parse, to_json, validate


class Entry(msgspec.Struct):
    """One input. `folder` and `file` are digests, so no private path or DICOM UID is stored."""

    label: str
    record: str | None = None  # The record's path below the output folder.
    error: str | None = None  # Why the last run failed on it.
    folder: str | None = None
    file: str | None = None


Index = dict[str, Entry]  # The keys are the inputs' locations.


def lock(output: Path) -> AbstractContextManager[object]:
    return locked(output / ".index")


def update(output: Path, outcomes: list[Outcome], listings: dict[Path, list[Path]]) -> Index:
    """Enter a run's outcomes. `listings` has the files of each folder that it searched."""
    index = _read(output)
    for key in list(_removed(index, outcomes, listings)):
        del index[key]
    owners = {entry.record: key for key, entry in index.items()}
    any_done = not all(outcome.error for outcome in outcomes)
    for outcome in outcomes:
        job, key = outcome.job, outcome.job.identity["location"]
        first, record = job.source.paths[0], job.record.relative_to(output).as_posix()
        entry = Entry(
            outcome.file, record, outcome.error, _digest(first.parent), digest(first.name)
        )
        if not outcome.error:
            if (owner := owners.get(record)) in index and index[owner].record == record:
                del index[owner]  # The input was moved.
        elif key not in index:
            entry.record = None
        elif not any_done and not job.content_differs():
            continue  # A mistyped option does not take the earlier rows out of the table.
        if entry.record or job.content:  # A mistyped path is not worth remembering.
            index[key] = entry
    with atomic(_path(output)) as stream:
        stream.write(to_json(msgspec.to_builtins(dict(sorted(index.items())))).encode())
    return index


def _removed(
    index: Index, outcomes: list[Outcome], listings: dict[Path, list[Path]]
) -> Iterator[str]:
    """The inputs that have left a folder which this run does again, and outdated failures.

    A folder with none of its earlier files was reused for other data, as scratch space is.
    """
    # A file that was refused may now be read in another way, such as frame by frame.
    firsts = {outcome.job.source.paths[0] for outcome in outcomes}
    retried = {(_digest(path.parent), digest(path.name)) for path in firsts}
    again = {index[key].folder for o in outcomes if (key := o.job.identity["location"]) in index}
    present = {_digest(f): {digest(path.name) for path in files} for f, files in listings.items()}
    for key, entry in index.items():
        files = present.get(entry.folder or "")
        gone = files is not None and entry.file not in files
        refused = not entry.record and (gone or (entry.folder, entry.file) in retried)
        if refused or (gone and entry.folder in again):
            yield key


def _path(output: Path) -> Path:
    return output / ".fcmseg" / "index.json"


def _digest(folder: Path) -> str:
    return digest(str(real(folder)))


def _read(output: Path) -> Index:
    try:
        return validate(parse(_path(output).read_bytes()), Index)
    except (FileNotFoundError, InputError):
        return dict(_from_records(output))


def _from_records(output: Path) -> Iterator[tuple[str, Entry]]:
    """Rebuild an index that is lost, or that release 0.1.0 did not write."""
    folders = {Path()}
    with suppress(OSError, ValueError, csv.Error):
        rows = csv.DictReader((output / "summary.csv").read_text("utf-8").splitlines())
        folders |= {Path(row.get("record") or row.get("file") or "").parent for row in rows}
    for folder in sorted(f for f in folders if not f.is_absolute() and ".." not in f.parts):
        for path in sorted((output / folder).glob("*.json")):
            record = thumbnail_of(path).exists() and read_record(path)
            if record and record["complete"] and record["input"]["paths"]:
                label = (folder / Path(record["input"]["paths"][0]).name).as_posix()
                label += frame_label(record["input"].get("frame"))
                entry = Entry(label, (folder / path.name).as_posix())
                yield str(record["input"]["location"]), entry
