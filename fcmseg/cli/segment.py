"""`fcmseg segment`."""

from __future__ import annotations

import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click import option

import fcmseg
from fcmseg.cli import objects as counting
from fcmseg.cli import options as shared
from fcmseg.cli.printing import complain, print_json, print_table, say
from fcmseg.runtime.messages import count

if TYPE_CHECKING:
    from fcmseg.batch.outcome import Outcome, Run
    from fcmseg.outputs.record import Record

_MOST_SKIPPED_SHOWN = 10


@click.command()
@shared.INPUTS
@shared.FOLDER
@shared.CLASS_OPTIONS
@shared.flag("--pooled", help="Fit one set of classes to all.")
@option("--model", type=Path, metavar="FILE", help="Apply a saved model.")
@option(
    "--save",
    default="labels,memberships,overlay",
    show_default=True,
    metavar="LIST",
    help="Also: uncertainty, mask, lesions, fractions, bias_field, corrected, "
    "typicalities, lower, upper, and figures such as histogram or overview.pdf.",
)
@option("--format", metavar="EXT", help="png, tif, nii.gz, nii, npy or zarr. [default: as input]")
@shared.flag("--bids", help="Write a dataset of BIDS derivatives.")
@counting.OBJECT_OPTIONS
@shared.INPUT_OPTIONS
@option("--jobs", "-j", type=click.IntRange(1), help="How many inputs to work on at once.")
@shared.FIT_OPTIONS
def segment(output: Path, as_json: bool, **given: Any) -> int:
    """Write labels, memberships and overlays of files or folders."""
    objects, options = counting.object_options(given), shared.library_options(given)
    running: Any = {"progress": sys.stderr.isatty(), "on_outcome": _print_doubts}
    run = fcmseg.segment_folder(output=output, objects=objects, **running, **options)
    for note in run.notes:
        complain(note, "note")
    for outcome in run:
        for warning in outcome.folder_warnings:
            complain(f"{outcome.file}: {warning}", "warning")
    if as_json:
        print_json(_as_dict(run))
    else:
        _print_summary(run)
    return int(any(outcome.error for outcome in run))


def _print_doubts(outcome: Outcome) -> None:
    if outcome.error:
        complain(outcome.error)
    if outcome.repair:
        complain(outcome.repair, "warning")
    for warning in outcome.record().get("warnings", ()):
        complain(f"{outcome.file}: {warning}", "warning")


def _print_result(record: Record) -> None:
    from fcmseg.outputs.record import sizes_and_shares

    for note in record["notes"]:
        say(f"note: {note}")
    pairs = zip(record["classes"], sizes_and_shares(record), strict=True)
    print_table(
        ("label", "name", "center", "share", record.get("size_column", "hard_size"), "unit"),
        (
            [r["label"], r["name"], r["center"], share, size, r["unit"]]
            for r, (size, share) in pairs
        ),
    )
    for rows in record.get("tables", {}).values():
        if len(rows) == 1 and "warnings" not in rows[0]:
            filled = {key: value for key, value in rows[0].items() if value is not None}
            print_table(list(filled), [list(filled.values())])
    for note in (note for kind in record.get("objects", ()) for note in kind["notes"]):
        say(f"note: {note}")


def _print_summary(run: Run) -> None:
    if len(run) == 1 and (record := run[0].record()):
        _print_result(record)
    for name, reason in run.skipped[:_MOST_SKIPPED_SHOWN]:
        say(f"skipped {name}: {reason}")
    if (more := len(run.skipped) - _MOST_SKIPPED_SHOWN) > 0:
        say(f"skipped {more} more, which the report lists")
    methods: Counter[str] = Counter()
    objects: Counter[str] = Counter()
    noted = 0
    for record in filter(None, (outcome.record() for outcome in run)):
        methods[record["method"]] += 1
        noted += bool(record["notes"])
        objects.update({kind["name"]: kind["count"] for kind in record.get("objects", ())})
    for name, number in objects.items():
        say(f"{count(number, 'object')} of {name}")
    if noted and len(run) > 1:
        say(f"note: the report says what was decided from the data for {count(noted, 'image')}")
    statuses = Counter(outcome.status for outcome in run)
    used = ", ".join(f"{n} by {name}" if len(methods) > 1 else name for name, n in methods.items())
    ending = f" (method: {used})" if used else ""
    say(
        f"{statuses['done']} segmented, {statuses['unchanged']} up to date, "
        f"{statuses['failed']} failed, {len(run.skipped)} skipped{ending}"
    )
    if run.model:
        say(f"The shared classes are in {run.model}")
    say(f"See {', '.join(map(str, run.tables))} and {run.report}")


def _as_dict(run: Run) -> dict[str, Any]:
    return {
        "results": list(map(_outcome_as_dict, run)),
        "skipped": [{"file": name, "reason": reason} for name, reason in run.skipped],
        "summary": str(run.tables[0]),
        "tables": [str(path) for path in run.tables],
        "report": str(run.report),
        "model": run.model and str(run.model),
    }


def _outcome_as_dict(outcome: Outcome) -> dict[str, Any]:
    if record := outcome.record():
        record["warnings"] += outcome.folder_warnings
    return {"file": outcome.file, "status": outcome.status, "error": outcome.error} | record
