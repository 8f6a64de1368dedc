"""`fcmseg fit`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from fcmseg.cli import options as shared
from fcmseg.cli.printing import complain, count, print_json, print_table, say


def fit(
    context: typer.Context,
    inputs: shared.Inputs,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The model, as JSON.")],
    classes: shared.Classes = None,
    class_names: shared.ClassNames = None,
    method: shared.Method = None,
    mask: shared.Mask = None,
    no_mask: shared.NoMask = False,
    stack: shared.Stack = False,
    channels: shared.Channels = False,
    register: shared.Register = False,
    time: shared.Time = None,
    spacing: shared.Spacing = None,
    unit: shared.Unit = None,
    contrast: shared.Contrast = None,
    recursive: shared.Recursive = False,
    include: shared.Include = None,
    threads: shared.Threads = None,
    scheduler: shared.Scheduler = None,
    features: shared.Features = None,
    markers: shared.Markers = None,
    m: shared.Fuzzifier = None,
    params: shared.Params = None,
    init: shared.Init = None,
    n_init: shared.Restarts = None,
    max_iter: shared.MaxIter = None,
    tol: shared.Tolerance = None,
    seed: shared.Seed = None,
    as_json: shared.Json = False,
) -> None:
    """Fit one set of classes to many images, for `fcmseg segment --model`."""
    from fcmseg.batch import BatchSettings
    from fcmseg.batch.outcome import named_error
    from fcmseg.batch.pooling import check_model_path, fit_pooled, usable

    given = context.params
    settings = BatchSettings(shared.fit_options(given), **shared.input_options(given))
    settings = replace(settings, in_chunks=settings.cluster)
    check_model_path(output)
    found = shared.find(inputs, given, settings)
    settings = shared.marked(settings, found)
    sources, errors = usable(found.sources, settings)
    for source, error in errors.items():
        complain(named_error(source, error))
    if not sources:
        raise typer.Exit(1)
    shared.connect(context, scheduler)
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
    raise typer.Exit(int(bool(errors)))
