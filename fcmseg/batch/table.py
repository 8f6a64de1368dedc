"""The tables of a folder: summary.csv, volumes.csv for brains, and objects.csv."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from fcmseg.batch.results import Result
from fcmseg.outputs.bids import entities_of
from fcmseg.outputs.disk import sparing_edits, starts_with, unclaimed
from fcmseg.outputs.tables import write_csv
from fcmseg.outputs.volumes import TISSUES

_FIRST = ("file", "label", "name", "pixels", "share", "hard_size", "soft_size", "unit")
_LAST = ("mean_uncertainty", "method", "converged", "warnings", "model", "record")
_PER_CHANNEL = ("center", "spread")


def write_table(results: list[Result], models: dict[str, Path], folder: Path) -> Path:
    """Write summary.csv. `models` has the folder's pooled models by their checksums."""
    n_channels = max((len(r.record["classes"][0]["center"]) for r in results), default=0)
    endings = [f"_{i + 1}" for i in range(n_channels)] if n_channels > 1 else [""]
    columns = [*_FIRST, *(key + ending for key in _PER_CHANNEL for ending in endings), *_LAST]
    kinds = [kind for result in results for kind in result.record.get("objects", ())]
    columns += ["objects"] * bool(kinds) + ["objects_of"] * any(k["classes"][1:] for k in kinds)
    columns += ["frame"] * any("frame" in result.record["input"] for result in results)
    rows = (row for result in results for row in _rows(result, models, endings))
    return _write(folder / "summary.csv", columns, rows)


def write_volumes(results: list[Result], folder: Path) -> Path | None:
    """Write volumes.csv, with a row for each scan, if any scan's tissues are named."""
    named = any(result.record.get("volumes_ml") for result in results)
    scans = (r for r in results if r.record.get("volumes_ml") or r.record["method"] == "mri")
    sizes = [f"{name.lower()}_ml" for name in (*TISSUES, "total", "lesions")]
    columns = ["file", "subject", "session", *sizes, "warnings", "record"]
    return _write_if_needed(folder / "volumes.csv", columns, map(_volumes_row, scans), named)


def _volumes_row(result: Result) -> dict[str, Any]:
    volumes, warnings = result.record.get("volumes_ml") or {}, result.warnings
    if volumes:
        volumes = volumes | {"total": sum(volumes.get(name, 0) for name in TISSUES)}
    else:
        warnings = [*warnings, "its tissues were not named; --contrast says why"]
    # The file's own name comes last, so that it wins over those of its folders.
    paths = result.record["input"]["paths"] or [result.label]
    entities = entities_of("_".join(Path(paths[0]).parts).replace(".", "_"))
    labels = {key: f"{key}-{value}" for key, value in entities.items()}  # as in participants.tsv
    return {f"{name.lower()}_ml": round(size, 3) for name, size in volumes.items()} | {
        "file": result.label,
        "subject": labels.get("sub"),
        "session": labels.get("ses"),
        "warnings": "; ".join(warnings),
        "record": result.path.as_posix(),
    }


def write_objects(results: list[Result], folder: Path) -> Path | None:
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

    return _write_if_needed(folder / "objects.csv", list(columns), rows(), bool(tables))


@contextmanager
def _reader(path: Path) -> Iterator[csv.DictReader[str]]:
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as text:
        yield csv.DictReader(text)


def _write_if_needed(
    path: Path, columns: Sequence[str], rows: Iterable[dict[str, Any]], needed: bool
) -> Path | None:
    """Write a table that has rows. One from an earlier run is emptied, so that it is not stale."""
    return _write(path, columns, rows) if needed or _ours(path, columns).exists() else None


def _write(path: Path, columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> Path:
    with sparing_edits(path := _ours(path, columns)) as stream:
        write_csv(stream, columns, rows)
    return path


def _ours(path: Path, columns: Sequence[str]) -> Path:
    """The first three columns tell our table from another program's of the same name."""
    return unclaimed(path, partial(starts_with, mark=",".join(columns[:3]) + ","))


def _rows(result: Result, models: dict[str, Path], endings: list[str]) -> Iterator[dict[str, Any]]:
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
