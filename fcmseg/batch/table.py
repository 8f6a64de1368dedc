"""summary.csv: a row for each file and class."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fcmseg.batch.outcome import Outcome
from fcmseg.outputs.record import sparing_edits, unclaimed
from fcmseg.runtime.messages import printable

_FIRST = ("file", "label", "name", "pixels", "share", "hard_size", "soft_size", "unit")
_LAST = ("mean_uncertainty", "method", "converged", "warnings")
_PER_CHANNEL = ("center", "spread")


def write_table(outcomes: list[Outcome], folder: Path) -> Path:
    path = unclaimed(folder / "summary.csv", ",".join(_FIRST))
    centers = (outcome.record().get("centers", [[]])[0] for outcome in outcomes)
    n_channels = max(map(len, centers), default=0)
    if not n_channels and path.exists():  # Nothing was segmented, so the earlier rows still hold.
        return path
    endings = [f"_{i + 1}" for i in range(n_channels)] if n_channels > 1 else [""]
    columns = [*_FIRST, *(key + ending for key in _PER_CHANNEL for ending in endings), *_LAST]
    with sparing_edits(path) as stream, io.TextIOWrapper(stream, "utf-8", newline="") as text:
        writer = csv.DictWriter(text, columns, extrasaction="ignore")
        writer.writeheader()
        for outcome in outcomes:
            writer.writerows(_rows(outcome, endings))
    return path


def _rows(outcome: Outcome, endings: list[str]) -> Iterator[dict[str, Any]]:
    record = outcome.record()
    for row in record.get("classes", ()):
        row |= {key: record[key] for key in ("method", "converged")}
        row |= {"file": outcome.label, "warnings": "; ".join(record["warnings"])}
        for key in _PER_CHANNEL:
            row |= {key + ending: value for ending, value in zip(endings, row[key], strict=False)}
        yield {key: _cell(value) for key, value in row.items()}


def _cell(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    # A spreadsheet would run such text as a formula.
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
