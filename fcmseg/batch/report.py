"""report.html: one self-contained page to check a run on."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

import fcmseg
from fcmseg.batch.outcome import Outcome
from fcmseg.outputs.record import sparing_edits, unclaimed
from fcmseg.palette import label_colors
from fcmseg.runtime.messages import printable


def write_report(outcomes: list[Outcome], skipped: list[tuple[str, str]], folder: Path) -> Path:
    path = unclaimed(folder / "report.html", '<meta name="generator" content="fcmseg">')
    groups: dict[str, list[Outcome]] = {"failed": [], "doubtful": [], "fine": []}
    for outcome in outcomes:
        record = outcome.record()
        doubtful = record and (record["warnings"] or not record["converged"])
        groups["doubtful" if doubtful else "fine" if record else "failed"].append(outcome)
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["printable"] = printable
    template = environment.from_string(
        (files(__package__) / "report.html.jinja").read_text("utf-8")
    )
    colors = [f"#{color.tobytes().hex()}" for color in label_colors()]
    page = template.generate(
        **groups, skipped=skipped, cards=_cards, colors=colors, version=fcmseg.__version__
    )
    with sparing_edits(path) as stream:
        stream.writelines(piece.encode(errors="backslashreplace") for piece in page)
    return path


def _cards(outcomes: list[Outcome]) -> Iterator[dict[str, Any]]:
    for outcome in outcomes:
        thumbnail = b64encode(outcome.job.thumbnail.read_bytes()).decode()
        yield {**outcome.record(), "label": outcome.label, "thumbnail": thumbnail}
