"""`fcmseg segment`."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click import option

from fcmseg.cli import objects as counting
from fcmseg.cli import options as shared
from fcmseg.cli.printing import complain, count, print_json, print_table, progress_bar, say

if TYPE_CHECKING:
    from fcmseg.batch import BatchSettings, Found, Outcome, Run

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
    from fcmseg.batch import run_batch

    settings = _settings(given, given["model"])
    found = shared.find(given, settings)
    settings = shared.marked(settings, found)
    # On a cluster, many inputs are shared out as files, and a single one as chunks.
    settings = replace(settings, in_chunks=settings.cluster and len(found.sources) == 1)
    shared.connect(given["scheduler"])
    with progress_bar(len(found.sources)) as advance:

        def report(outcome: Outcome) -> None:
            _print_doubts(outcome)
            advance()

        run = run_batch(found, output, settings, report)
    for outcome in run.outcomes:
        for warning in outcome.folder_warnings:
            complain(f"{outcome.label}: {warning}", "warning")
    if as_json:
        print_json(_as_dict(run, found))
    else:
        _print_summary(run, found)
    return int(any(outcome.error for outcome in run.outcomes))


def _settings(given: dict[str, Any], model: Path | None) -> BatchSettings:
    import fcmseg
    from fcmseg.batch import BatchSettings
    from fcmseg.outputs.choices import checked_format, checked_save
    from fcmseg.pipeline.options import Options

    shared.exclusive(model=model, pooled=given["pooled"])
    shared.exclusive(model=model, markers=given["markers"])
    options = shared.fit_options(given)
    if model and options:
        raise click.UsageError(f"--model already fixes {', '.join(options)}; leave that out")
    method = fcmseg.load_model(model).method if model else Options(**options).method_for(None)
    # BIDS allows no record without the labels that it describes.
    save = given["save"] + ",labels" * given["bids"]
    with shared.usage():
        return BatchSettings(
            options,
            **shared.input_options(given),
            **{key: given[key] for key in ("pooled", "bids", "jobs")},
            model=model,
            objects=counting.object_options(given),
            save=checked_save(save, method.maps),
            format=given["format"] and checked_format(given["format"]),
        )


def _print_doubts(outcome: Outcome) -> None:
    if outcome.error:
        complain(outcome.error)
    if outcome.repair:
        complain(outcome.repair, "warning")
    for warning in outcome.record().get("warnings", ()):
        complain(f"{outcome.label}: {warning}", "warning")


def _print_summary(run: Run, found: Found) -> None:
    if len(run.outcomes) == 1 and (record := run.outcomes[0].record()):
        for note in record["notes"]:
            say(f"note: {note}")
        columns = ("label", "name", "center", "share", "hard_size", "unit")
        print_table(columns, ([row[key] for key in columns] for row in record["classes"]))
        for note in (note for kind in record.get("objects", ()) for note in kind["notes"]):
            say(f"note: {note}")
    for name, reason in found.skipped[:_MOST_SKIPPED_SHOWN]:
        say(f"skipped {name}: {reason}")
    if (more := len(found.skipped) - _MOST_SKIPPED_SHOWN) > 0:
        say(f"skipped {more} more, which the report lists")
    methods: Counter[str] = Counter()
    objects: Counter[str] = Counter()
    noted = 0
    for record in filter(None, (outcome.record() for outcome in run.outcomes)):
        methods[record["method"]] += 1
        noted += bool(record["notes"])
        objects.update({kind["name"]: kind["count"] for kind in record.get("objects", ())})
    for name, number in objects.items():
        say(f"{count(number, 'object')} of {name}")
    if noted and len(run.outcomes) > 1:
        say(f"note: the report says what was decided from the data for {count(noted, 'image')}")
    statuses = Counter(outcome.status for outcome in run.outcomes)
    used = ", ".join(f"{n} by {name}" if len(methods) > 1 else name for name, n in methods.items())
    say(
        f"{statuses['done']} segmented, {statuses['unchanged']} up to date, "
        f"{statuses['failed']} failed, {len(found.skipped)} skipped"
        + f" (method: {used})"
        * bool(used)
    )
    if run.model:
        say(f"The shared classes are in {run.model}")
    say(f"See {', '.join(map(str, run.tables))} and {run.report}")


def _as_dict(run: Run, found: Found) -> dict[str, Any]:
    return {
        "results": list(map(_outcome_as_dict, run.outcomes)),
        "skipped": [{"file": name, "reason": reason} for name, reason in found.skipped],
        "summary": str(run.tables[0]),
        "tables": [str(path) for path in run.tables],
        "report": str(run.report),
        "model": run.model and str(run.model),
    }


def _outcome_as_dict(outcome: Outcome) -> dict[str, Any]:
    if record := outcome.record():
        record["warnings"] += outcome.folder_warnings
    return {"file": outcome.label, "status": outcome.status, "error": outcome.error} | record
