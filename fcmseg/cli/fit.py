"""`fcmseg fit`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from click import option

from fcmseg.cli import options as shared
from fcmseg.cli.printing import complain, count, print_json, print_table, say


@click.command()
@shared.INPUTS
@option("--output", "-o", type=Path, required=True, metavar="FILE", help="The model, as JSON.")
@shared.CLASS_OPTIONS
@shared.INPUT_OPTIONS
@shared.FIT_OPTIONS
def fit(output: Path, as_json: bool, **given: Any) -> int:
    """Fit one set of classes to many images, for `segment --model`."""
    from fcmseg.batch import BatchSettings
    from fcmseg.batch.outcome import named_error
    from fcmseg.batch.pooling import check_model_path, fit_pooled, usable

    settings = BatchSettings(shared.fit_options(given), **shared.input_options(given))
    settings = replace(settings, in_chunks=settings.cluster)
    check_model_path(output)
    found = shared.find(given, settings)
    settings = shared.marked(settings, found)
    sources, errors = usable(found.sources, settings)
    for source, error in errors.items():
        complain(named_error(source, error))
    if not sources:
        return 1
    shared.connect(given["scheduler"])
    model = fit_pooled(sources, settings)
    model.save(output)
    for warning in model.warnings:
        complain(warning, "warning")
    if as_json:
        print_json({"centers": model.centers.tolist(), **model.to_dict()})
    else:
        rows = zip(range(1, 256), model.class_names, model.centers.tolist(), strict=False)
        print_table(("label", "name", "center"), rows)
        if model.method.name == "mri":
            say("note: centers are relative to each scan's bright tissue")
        say(f"Fitted {count(len(sources), 'image')} (method: {model.method.name}). See {output}")
    return int(bool(errors))
