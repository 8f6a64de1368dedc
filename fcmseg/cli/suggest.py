"""`fcmseg suggest`."""

from pathlib import Path
from typing import Any

import click
from click import option

from fcmseg.cli import options as shared
from fcmseg.cli.printing import complain, print_json, say


@click.command()
@shared.ONE_INPUT
@option(
    "--max-classes",
    type=click.IntRange(2, 64),
    default=10,
    show_default=True,
    help="The most classes to consider.",
)
@option("--plot", type=Path, metavar="FILE", help="Draw the indices in a PNG, PDF or SVG file.")
@shared.combined(shared.METHOD, shared.ONE_MASK, shared.FEATURES, shared.FUZZIFIER, shared.SEED)
@shared.JSON
def suggest(source: Path, max_classes: int, plot: Path | None, as_json: bool, **given: Any) -> None:
    """Recommend a number of classes, beside the validity indices."""
    import fcmseg
    from fcmseg.outputs.disk import checksum_path, sparing_edits

    shared.check_fit_options(options := shared.library_options(given))
    if plot and plot.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise click.UsageError(f"--plot must end in .png, .pdf or .svg; got {plot}")
    if plot and plot.exists() and not checksum_path(plot).exists():
        raise click.UsageError(f"{plot} exists; remove it or give --plot another name")
    found = fcmseg.suggest_classes(source, max_classes, **options)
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
