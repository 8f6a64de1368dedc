"""`fcmseg evaluate`."""

from pathlib import Path
from typing import Any

import click
from click import option

from fcmseg.cli import options as shared
from fcmseg.cli.printing import complain, print_json, print_table, say
from fcmseg.errors import as_option_error
from fcmseg.runtime.messages import count

_FILES: dict[str, Any] = {"type": Path, "multiple": True, "metavar": "FILE"}


@click.command()
@click.argument("labels", type=Path)
@click.argument("truth", type=Path, nargs=-1, required=True)
@option(
    "--output", "-o", type=Path, metavar="FILE", help="Write a CSV row for each file and class."
)
@option(
    "--mask", type=Path, metavar="FILE", help="Score only where it is non-zero. Given as TRUTH is."
)
@option(
    "--background/--no-background",
    default=None,
    help="Whether 0 in the truth is background or a class. [default: from the labels]",
)
@option("--fractions", **_FILES, help="A class's true fractions. Give it once for each class.")
@option("--memberships", **_FILES, help="A label's soft map, for --fractions. Once for each label.")
@shared.SPACING
@shared.JSON
def evaluate(
    labels: Path, output: Path | None, mask: Path | None, as_json: bool, **given: Any
) -> int:
    """Score labels against the truth.

    The scores are Dice, Jaccard, HD95, accuracy, ARI and NMI.

    LABELS is a file or a folder. For a folder, TRUTH is a folder of files with the images' names,
    or a pattern such as 'truth/{name}_gt.png'. Several truths are averaged over.
    """
    import fcmseg
    from fcmseg.batch.finding import is_folder
    from fcmseg.batch.scoring import check_table_path, write_scores

    truth, fractions, memberships = (
        list(given[key]) for key in ("truth", "fractions", "memberships")
    )
    options = {"spacing": shared.parse_spacing(given["spacing"]), "background": given["background"]}
    if output:
        with as_option_error():
            check_table_path(output)
    if is_folder(labels):
        if fractions or memberships:
            raise click.UsageError("--fractions and --memberships take one file of labels")
        return _evaluate_folder(labels, truth, mask, output, as_json, options)
    options |= {"fractions": fractions or None, "memberships": memberships or None}
    figures = fcmseg.evaluate(labels, truth, mask=mask, **options).to_dict()
    if output:
        write_scores(output, [{"file": labels.name} | figures])
    if as_json:
        print_json(figures)
        return 0
    columns = {key: values for key, values in figures.items() if isinstance(values, list)}
    names = [{"classes": "truth", "labels": "label"}.get(key, key) for key in columns]
    print_table(names, zip(*columns.values(), strict=True))
    overall = {key: value for key, value in figures.items() if key not in columns}
    say(", ".join(f"{key} {round(value, 4)}" for key, value in overall.items()))
    return 0


def _evaluate_folder(
    folder: Path,
    truths: list[Path],
    mask: Path | None,
    output: Path | None,
    as_json: bool,
    options: dict[str, Any],
) -> int:
    """Print one table for the folder, and return the exit status."""
    from fcmseg.batch.scoring import score_folder, write_scores

    scored = score_folder(folder, truths, mask, **options)
    for error in scored.errors:
        complain(error)
    if lacking := scored.unlabeled:
        cause = f"no labels for {count(len(lacking), 'truth')}, such as {lacking[0]}"
        complain(f"{cause}; the means leave those out", "warning")
    if not scored.files:
        return 1
    if output:
        write_scores(output, scored.files)
    mean = scored.mean()
    if as_json:
        print_json({"results": scored.files, "mean": mean, "errors": scored.errors})
    else:
        columns = ("file", *(f"dice {value}" for value in mean["classes"]), "accuracy", "ari")
        last = {"file": f"mean of {len(scored.files)}"} | mean
        print_table(columns, (_row(one, mean["classes"]) for one in (*scored.files, last)))
    return int(bool(scored.errors))


def _row(figures: dict[str, Any], classes: list[int]) -> list[Any]:
    dice = dict(zip(figures["classes"], figures["dice"], strict=True))
    return [figures["file"], *map(dice.get, classes), figures["accuracy"], figures["ari"]]
