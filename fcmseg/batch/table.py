"""The tables of a folder: summary.csv, objects.csv, and those of the recipes."""

import csv
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from fcmseg.batch.results import Saved
from fcmseg.outputs.bids import entities_of
from fcmseg.outputs.disk import checksum_path, sparing_edits, starts_with, unclaimed
from fcmseg.outputs.tables import write_csv

_FIRST = ("file", "label", "name", "pixels", "share", "hard_size", "soft_size", "unit")
_LAST = ("mean_uncertainty", "method", "converged", "warnings", "model", "record")
_ENDING = ["warnings", "record"]  # of a recipe's table
_PER_CHANNEL = ("center", "spread")


def write_table(results: list[Saved], models: dict[str, Path], folder: Path) -> Path:
    """Write summary.csv. `models` has the folder's pooled models by their checksums."""
    n_channels = max((len(r.record["classes"][0]["center"]) for r in results), default=0)
    endings = [f"_{i + 1}" for i in range(n_channels)] if n_channels > 1 else [""]
    columns = [*_FIRST, *(key + ending for key in _PER_CHANNEL for ending in endings), *_LAST]
    kinds = [kind for result in results for kind in result.record.get("objects", ())]
    needed = {
        "objects": bool(kinds),
        "objects_of": any(len(kind["classes"]) > 1 for kind in kinds),
        "frame": any("frame" in result.record["input"] for result in results),
    }
    columns += [column for column in needed if needed[column]]
    rows = (row for result in results for row in _rows(result, models, endings))
    return _write(_ours(folder / "summary.csv", columns), columns, rows)


def write_recipe_tables(results: list[Saved], folder: Path) -> list[Path]:
    """Join the rows that recipes have given into NAME.csv, such as volumes.csv.

    No table is begun for rows that hold only warnings. A table from an earlier run that no result
    has rows for is emptied, so that it is not stale.
    """
    tables: dict[str, list[dict[str, Any]]] = defaultdict(list)
    written = []
    for result in results:
        for name, rows in result.record["tables"].items():
            tables[name] += [_recipe_row(result, row) for row in rows]
    for name, rows in tables.items():
        if own := [key for row in rows for key in row if key not in ("file", *_ENDING)]:
            columns = ["file", *dict.fromkeys(own), *_ENDING]
            written.append(_write(unclaimed(folder / f"{name}.csv", _columns_of), columns, rows))
    for path in sorted(folder.glob("*.csv")):
        if path not in written and checksum_path(path).exists() and (old := _columns_of(path)):
            written.append(_write(path, old, ()))
    return written


def _recipe_row(result: Saved, row: dict[str, Any]) -> dict[str, Any]:
    # The file's own name comes last, so that it wins over those of its folders.
    paths = result.record["input"]["paths"] or [result.label]
    entities = entities_of("_".join(Path(paths[0]).parts).replace(".", "_"))
    named = {
        column: f"{key}-{entities[key]}"  # as in participants.tsv
        for column, key in (("subject", "sub"), ("session", "ses"))
        if key in entities and row.get(column, "") is None
    }
    warnings = "; ".join(filter(None, [*result.warnings, str(row.get("warnings") or "")]))
    return (
        row | named | {"file": result.label, "warnings": warnings, "record": result.path.as_posix()}
    )


def _columns_of(path: Path) -> list[str]:
    """Return the columns of a recipe's table, and none for any other file."""
    with suppress(OSError, csv.Error), _reader(path) as reader:
        columns = list(reader.fieldnames or ())
        if columns[:1] == ["file"] and columns[-2:] == _ENDING:
            return columns
    return []


def write_objects(results: list[Saved], folder: Path) -> Path | None:
    """Join each result's table of objects into objects.csv, a row at a time."""
    tables = [
        ({"file": result.label, "class": kind["name"]}, path)
        for result in results
        for kind in result.record.get("objects", ())
        if kind["table"] in result.record["files"]
        and (path := folder / result.path.with_name(kind["table"])).is_file()
    ]
    columns = dict.fromkeys(("file", "class", "object"))
    for _, path in tables:  # They differ with the number of axes and channels.
        with _reader(path) as reader:
            columns |= dict.fromkeys(reader.fieldnames or ())

    def rows() -> Iterator[dict[str, Any]]:
        for origin, path in tables:
            with _reader(path) as reader:
                yield from (row | origin for row in reader)

    path = _ours(folder / "objects.csv", ("file", "class", "object"))
    return _write(path, list(columns), rows()) if tables or path.exists() else None


@contextmanager
def _reader(path: Path) -> Iterator["csv.DictReader[str]"]:
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as text:
        yield csv.DictReader(text)


def _write(path: Path, columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> Path:
    with sparing_edits(path) as stream:
        write_csv(stream, columns, rows)
    return path


def _ours(path: Path, columns: Sequence[str]) -> Path:
    """The first three columns tell our table from another program's of the same name."""
    return unclaimed(path, partial(starts_with, mark=",".join(columns[:3])))


def _rows(result: Saved, models: dict[str, Path], endings: list[str]) -> Iterator[dict[str, Any]]:
    record = result.record
    pooled = models.get(record["input"].get("model_checksum"))
    common = {
        "file": result.label,
        "method": record["method"],
        "converged": record["converged"],
        "warnings": "; ".join(result.warnings),
        "model": pooled.name if pooled else record["input"].get("model"),
        "frame": record["input"].get("frame"),
        "record": result.path.as_posix(),
    }
    for row in record["classes"]:
        cells = row | common
        kinds = [kind for kind in record.get("objects", ()) if row["label"] in kind["classes"]]
        if kind := min(kinds, key=lambda kind: len(kind["classes"]), default=None):
            cells |= {"objects": kind["count"], "objects_of": kind["name"]}
        for key in _PER_CHANNEL:
            cells |= {key + ending: value for ending, value in zip(endings, row[key], strict=False)}
        yield cells
