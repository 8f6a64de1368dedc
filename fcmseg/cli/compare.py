"""`fcmseg compare`."""

from __future__ import annotations

import csv
import io
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from fcmseg.cli import options as shared
from fcmseg.cli.printing import print_json, print_table, say
from fcmseg.cli.suggest import Input, OneMask
from fcmseg.errors import InputError

if TYPE_CHECKING:
    from fcmseg.compare import Comparison

_SHORT = {
    "n_classes": "classes",
    "partition_coefficient": "PC",
    "silhouette": "silh.",
    "davies_bouldin": "DB",
    "calinski_harabasz": "CH",
    "mean_dice": "Dice",
}
_NOT_PRINTED = ("ari", "nmi")  # the table must fit 80 columns


def compare(
    context: typer.Context,
    source: Input,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="Where to write.")],
    methods: Annotated[
        str, Option(metavar="A,B,...", help="Any of --method's names, hierarchical or dbscan.")
    ] = "fcm,spatial,kmeans",
    truth: Annotated[Path | None, Option(metavar="FILE", help="The true labels.")] = None,
    classes: shared.Classes = None,
    mask: OneMask = None,
    no_mask: shared.NoMask = False,
    features: shared.Features = None,
    spacing: shared.Spacing = None,
    unit: shared.Unit = None,
    threads: shared.Threads = None,
    seed: shared.Seed = None,
    as_json: shared.Json = False,
) -> None:
    """Run several methods on one image, and write one figure and one table."""
    from fcmseg.compare import compare_methods, named_methods
    from fcmseg.io.formats import split_name

    options, reading = shared.fit_options(context.params), shared.input_options(context.params)
    with shared.usage():
        named_methods(methods)
    name = split_name(source.absolute())[0]
    figure, table = (output / f"{name}_comparison.{suffix}" for suffix in ("png", "csv"))
    _check_ours(figure, table)
    options |= {"mask": reading["mask"], "n_threads": threads, **reading["geometry"]}
    comparison = compare_methods(source, methods, truth=truth, **options)
    _write(comparison, figure, table)
    figures = comparison.to_dict()
    if as_json:
        print_json(figures)
        return
    columns = [key for key in comparison.table[0] if key not in _NOT_PRINTED]
    rows = [[row[key] for key in columns] for row in figures["table"]]
    print_table([_SHORT.get(key, key) for key in columns], rows)
    say(f"See {figure} and {table}")


def _check_ours(figure: Path, table: Path) -> None:
    """Only an earlier comparison may be replaced. Its table's header shows that it is one."""
    from fcmseg.record import starts_with

    if starts_with(table, "method,n_classes,seconds,"):
        return
    for path in (figure, table):
        if path.exists():
            raise InputError(f"{path} exists and is not from fcmseg; choose another folder")


def _write(comparison: Comparison, figure: Path, table: Path) -> None:
    from fcmseg.record import atomic

    with atomic(table) as stream, io.TextIOWrapper(stream, "utf-8", newline="") as text:
        writer = csv.DictWriter(text, list(comparison.table[0]))
        writer.writeheader()
        writer.writerows(comparison.to_dict()["table"])
    with atomic(figure) as stream:
        comparison.plot().savefig(stream, format="png")
