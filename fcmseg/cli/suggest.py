"""`fcmseg suggest`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fcmseg.cli import options as shared
from fcmseg.cli.printing import complain, print_json, say

Input = Annotated[Path, Argument(metavar="INPUT", help="An image.")]
OneMask = Annotated[Path | None, Option(metavar="FILE", help="Non-zero is inside.")]


def suggest(
    source: Input,
    max_classes: Annotated[int, Option(min=2, max=64, help="The most classes to consider.")] = 10,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the indices in a PNG, PDF or SVG file.")
    ] = None,
    method: shared.Method = None,
    mask: OneMask = None,
    no_mask: shared.NoMask = False,
    features: shared.Features = None,
    m: shared.Fuzzifier = None,
    seed: shared.Seed = None,
    as_json: shared.Json = False,
) -> None:
    """Recommend a number of classes, and show what each validity index prefers."""
    import fcmseg
    from fcmseg.outputs.disk import checksum_path, sparing_edits

    shared.exclusive(mask=mask, no_mask=no_mask)
    options = shared.fit_options({"method": method, "features": features, "m": m, "seed": seed})
    if plot and plot.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise shared.UsageError(f"--plot must end in .png, .pdf or .svg; got {plot}")
    if plot and plot.exists() and not checksum_path(plot).exists():
        raise shared.UsageError(f"{plot} exists; remove it or give --plot another name")
    found = fcmseg.suggest_classes(source, max_classes, mask=False if no_mask else mask, **options)
    if plot:
        with sparing_edits(plot) as stream:
            found.plot().savefig(stream, format=plot.suffix[1:].lower())
    if as_json:
        print_json(found.to_dict())
        return
    for note in found.notes:
        complain(note, "note")
    table = found.to_dict()["table"]
    rows = [
        (index, choice, *(_short(row[index]) for row in table))
        for index, choice in found.choices.items()
    ]
    for cells in [("index", "prefers", *(row["n_classes"] for row in table)), *rows]:
        say(f"{cells[0]:22}{cells[1] or '-':>7}" + "".join(f"{cell:>8}" for cell in cells[2:]))
    say(f"Suggested: {found}")


def _short(value: float | None) -> str:
    """At most seven characters."""
    if value is None:
        return "-"
    return f"{value:.3f}" if abs(value) < 100 else f"{value:.0f}" if value < 1e7 else f"{value:.0e}"
