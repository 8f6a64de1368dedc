"""`fcmseg fit`."""

import sys
from pathlib import Path
from typing import Any

import click
from click import option

from fcmseg.cli import options as shared
from fcmseg.cli.printing import complain, print_json, print_table, say
from fcmseg.runtime.messages import count


@click.command()
@shared.INPUTS
@option("--output", "-o", type=Path, required=True, metavar="FILE", help="The model, as JSON.")
@shared.CLASS_OPTIONS
@shared.INPUT_OPTIONS
@shared.FIT_OPTIONS
def fit(output: Path, as_json: bool, **given: Any) -> int:
    """Fit one set of classes to many images, for `segment --model`."""
    from fcmseg.batch.folder import fit_folder

    errors: list[str] = []
    options = shared.library_options(given | {"progress": sys.stderr.isatty()})
    model, found = fit_folder(output=output, on_error=errors.append, **options)
    for error in errors:
        complain(error)
    if model is None:
        return 1
    for note in found.notes:
        complain(note, "note")
    for warning in model.warnings:
        complain(warning, "warning")
    if as_json:
        print_json({"centers": model.centers.tolist(), **model.to_dict()})
    else:
        rows = zip(range(1, 256), model.class_names, model.centers.tolist(), strict=False)
        print_table(("label", "name", "center"), rows)
        if model.method.name == "mri":
            say("note: centers are relative to each scan's bright tissue")
        fitted = count(len(found.sources), "image")
        say(f"Fitted {fitted} (method: {model.method.name}). See {output}")
    return int(bool(errors))
