"""The run record NAME.json: its schema, and how it is read and written.

A record lists the files that belong to it. Only those are ever replaced or removed.
"""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from fcmseg.errors import InputError
from fcmseg.outputs.disk import atomic, unclaimed
from fcmseg.runtime.stored import (
    Count,
    Finite,
    Size,
    content_if_format,
    parse,
    to_json,
    validate,
)

FORMAT = "fcmseg-run"
FORMAT_VERSION = 1

Record = dict[str, Any]

_Name = Annotated[str, Meta(pattern=r"^\w+\Z")]
Tables = dict[_Name, list[dict[str, Finite | str | bool | None]]]
_Share = Annotated[float, Meta(ge=0, le=1)]
_PerChannel = Annotated[list[Finite | None], Meta(min_length=1)]


class _Input(Struct):
    paths: list[str]
    checksum: str | None
    location: str | None
    frame: Count | None = None
    fingerprint: str | None = None
    model: str | None = None
    model_checksum: str | None = None


class _Files(Struct):
    """What every record has, including that of `fcmseg compare`."""

    format_version: Annotated[int, Meta(ge=1)]
    input: _Input
    complete: bool
    files: dict[str, str | None]


class _Class(Struct):
    label: Annotated[int, Meta(ge=1, le=255)]
    name: str
    center: _PerChannel
    spread: _PerChannel
    pixels: Count
    share: _Share
    hard_size: Size
    soft_size: Finite
    unit: str
    mean_uncertainty: Size


class _Objects(Struct):
    name: str
    classes: list[int]
    count: Count
    notes: list[str]
    image: str
    table: str


class _Segmentation(_Files):
    shape: list[Count]
    method: str
    classes: Annotated[list[_Class], Meta(min_length=1)]
    n_iter: Count
    converged: bool
    notes: list[str]
    warnings: list[str]
    objects: tuple[_Objects, ...] = ()
    colors: tuple[Annotated[str, Meta(pattern=r"^#[0-9a-f]{6}\Z")], ...] = ()
    size_column: Literal["hard_size", "soft_size"] = "hard_size"
    own_scale: bool = False
    tables: Tables = field(default_factory=dict)
    volumes_ml: dict[str, Size] | None = None  # of release 0.2.0

    def __post_init__(self) -> None:
        if len({len(values) for row in self.classes for values in (row.center, row.spread)}) > 1:
            raise ValueError("centers and spreads differ in length in the field `classes`")


def record_path(folder: Path, name: str) -> Path:
    return unclaimed(folder / f"{name}.json", lambda path: content_if_format(path, FORMAT))


def read_record(path: Path) -> Record | None:
    """Return the record at `path`, or None if the file is missing or another program's.

    A record that breaks the schema is still ours. It is returned as incomplete, with the reason
    under "fault", and with its "input" and "files" as far as those are valid.
    """
    if (content := content_if_format(path, FORMAT)) is None:
        return None
    record = {}
    try:
        record = parse(content) | {"fault": None}
        if is_newer(record):
            raise InputError("it was written by a newer fcmseg; upgrade, or choose another folder")
        validate(record, _Files if "table" in record and "classes" not in record else _Segmentation)
    except InputError as error:
        record = _valid_part(record) | {"fault": f"{path}: not a valid run record: {error}"}
    else:
        del record["fault"]
    record["files"] = {name: known for name, known in record["files"].items() if _is_plain(name)}
    return record


def is_newer(record: Record) -> bool:
    version = record.get("format_version")
    return isinstance(version, int) and version > FORMAT_VERSION


def encode(fields: Record) -> bytes:
    return to_json({"format": FORMAT, "format_version": FORMAT_VERSION, **fields}).encode() + b"\n"


def write_record(path: Path, fields: Record) -> None:
    with atomic(path) as stream:
        stream.write(encode(fields))


def _valid_part(record: Record) -> Record:
    part = {"input": {}, "files": {}, "complete": False}
    for key, schema in ("input", _Input), ("files", dict[str, str | None]):
        with suppress(InputError):
            validate(record.get(key), schema)
            part[key] = record[key]
    return part | {"format_version": record.get("format_version")}


def _is_plain(name: str) -> bool:
    return Path(name).name == name and name not in ("", "..") and "\0" not in name


def sizes_and_shares(record: Record) -> list[tuple[float, float]]:
    """Return the size of each class that the terminal and the report show, and its share."""
    sizes = [row[record.get("size_column", "hard_size")] for row in record["classes"]]
    return [(size, size / (sum(sizes) or 1)) for size in sizes]
