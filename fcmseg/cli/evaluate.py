"""`fcmseg evaluate`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fcmseg.cli import options as shared
from fcmseg.cli.printing import print_json, print_table, say


def evaluate(
    labels: Annotated[Path, Argument(help="The labels to score.")],
    truth: Annotated[list[Path], Argument(help="The true labels; several are averaged over.")],
    mask: Annotated[
        Path | None, Option(metavar="FILE", help="Score only where this is non-zero.")
    ] = None,
    background: Annotated[
        bool | None,
        Option(help="Whether 0 in the truth is background or a class. [default: from the labels]"),
    ] = None,
    fractions: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="A class's true fractions. Give it once for each class."),
    ] = None,
    memberships: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="A label's soft map, for --fractions. Once for each label."),
    ] = None,
    spacing: shared.Spacing = None,
    as_json: shared.Json = False,
) -> None:
    """Score labels against the truth: Dice, Jaccard, HD95, accuracy, ARI and NMI."""
    import fcmseg

    sizes = shared.parse_spacing(spacing)
    soft = {"fractions": fractions or None, "memberships": memberships or None}
    scores = fcmseg.evaluate(labels, truth, mask=mask, spacing=sizes, background=background, **soft)
    figures = scores.to_dict()
    if as_json:
        print_json(figures)
        return
    columns = {key: values for key, values in figures.items() if isinstance(values, list)}
    names = [{"classes": "truth", "labels": "label"}.get(key, key) for key in columns]
    print_table(names, zip(*columns.values(), strict=True))
    overall = {key: value for key, value in figures.items() if key not in columns}
    say(", ".join(f"{key} {round(value, 4)}" for key, value in overall.items()))
