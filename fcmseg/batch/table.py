"""summary.csv: a row for each file and class."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from fcmseg.batch.results import Result
from fcmseg.outputs.disk import sparing_edits, starts_with, unclaimed
from fcmseg.outputs.tables import write_csv

_FIRST = ("file", "label", "name", "pixels", "share", "hard_size", "soft_size", "unit")
_LAST = ("mean_uncertainty", "method", "converged", "warnings", "model", "record")
_PER_CHANNEL = ("center", "spread")


def write_table(results: list[Result], models: dict[str, Path], folder: Path) -> Path:
    """Write summary.csv. `models` has the folder's pooled models by their checksums."""
    n_channels = max((len(r.record["classes"][0]["center"]) for r in results), default=0)
    endings = [f"_{i + 1}" for i in range(n_channels)] if n_channels > 1 else [""]
    columns = [*_FIRST, *(key + ending for key in _PER_CHANNEL for ending in endings), *_LAST]
    rows = (row for result in results for row in _rows(result, models, endings))
    return replace_table(folder / "summary.csv", columns, rows)


def replace_table(path: Path, columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> Path:
    """Write a table that no record lists. Its first three columns show that it is ours."""
    path = unclaimed(path, partial(starts_with, mark=",".join(columns[:3]) + ","))
    with sparing_edits(path) as stream:
        write_csv(stream, columns, rows)
    return path


def _rows(result: Result, models: dict[str, Path], endings: list[str]) -> Iterator[dict[str, Any]]:
    record = result.record
    pooled = models.get(record["input"].get("model_checksum"))
    common = {
        "file": result.label,
        "method": record["method"],
        "converged": record["converged"],
        "warnings": "; ".join(result.warnings),
        "model": pooled.name if pooled else record["input"].get("model"),
        "record": result.path.as_posix(),
    }
    for row in record["classes"]:
        cells = row | common
        for key in _PER_CHANNEL:
            cells |= {key + ending: value for ending, value in zip(endings, row[key], strict=False)}
        yield cells
