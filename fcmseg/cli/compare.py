"""`fcmseg compare`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click import option

from fcmseg.cli import options as shared
from fcmseg.cli.printing import print_json, print_table, say
from fcmseg.errors import as_option_error

if TYPE_CHECKING:
    from fcmseg.evaluation.compare import Comparison

_SHORT = {
    "n_classes": "classes",
    "partition_coefficient": "PC",
    "silhouette": "silh.",
    "davies_bouldin": "DB",
    "calinski_harabasz": "CH",
    "mean_dice": "Dice",
}
_NOT_PRINTED = ("ari", "nmi")  # the table must fit 80 columns


@click.command()
@shared.ONE_INPUT
@shared.FOLDER
@option(
    "--methods",
    default="fcm,spatial,kmeans",
    show_default=True,
    metavar="A,B,...",
    help="Any of --method's names, hierarchical or dbscan.",
)
@option("--truth", type=Path, metavar="FILE", help="The true labels.")
@shared.combined(shared.CLASSES, shared.ONE_MASK, shared.FEATURES, shared.SPACING, shared.UNIT)
@shared.combined(shared.THREADS, shared.SEED, shared.JSON)
def compare(
    source: Path, output: Path, methods: str, truth: Path | None, as_json: bool, **given: Any
) -> None:
    """Compare several methods on one image, in a figure and a table."""
    from fcmseg.evaluation.compare import compare_methods, named_methods

    shared.check_fit_options(options := shared.library_options(given))
    with as_option_error():
        named_methods(methods)
    comparison = compare_methods(source, methods, truth=truth, **options)
    figure, table = _write(comparison, source, output)
    figures = comparison.to_dict()
    if as_json:
        print_json(figures)
        return
    columns = [key for key in comparison.table[0] if key not in _NOT_PRINTED]
    rows = [[row[key] for key in columns] for row in figures["table"]]
    print_table([_SHORT.get(key, key) for key in columns], rows)
    say(f"See {figure} and {table}")


def _write(comparison: Comparison, source: Path, folder: Path) -> tuple[Path, Path]:
    """The figure and the table. A record beside them guards them as it does `segment`'s files."""
    from fcmseg.outputs.disk import staged, unfinished
    from fcmseg.outputs.identity import identity_of
    from fcmseg.outputs.names import name_choices, reserved
    from fcmseg.outputs.record import record_path
    from fcmseg.outputs.replacing import commit
    from fcmseg.outputs.tables import write_csv

    identity = identity_of([source])
    fields: Any = {"input": {"paths": [str(source)], **identity}, **comparison.to_dict()}
    choices = name_choices(source.absolute(), folder, bids=False, ending="_comparison")
    with reserved(folder, choices, identity) as names:
        figure, table = folder / f"{names.stem}.png", folder / f"{names.stem}.csv"
        with staged([figure, table]):
            write_csv(unfinished(table).open("wb"), list(comparison.table[0]), fields["table"])
            comparison.plot().savefig(unfinished(figure), format="png")
            commit(record_path(folder, names.stem), [figure.name, table.name], fields)
    return figure, table
