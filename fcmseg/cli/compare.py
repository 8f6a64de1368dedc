"""`fcmseg compare`."""

from __future__ import annotations

import csv
import io
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from fcmseg.cli import options as shared
from fcmseg.cli.printing import print_json, print_table, say
from fcmseg.cli.suggest import Input, OneMask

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
    from fcmseg.evaluation.compare import compare_methods, named_methods

    options, reading = shared.fit_options(context.params), shared.input_options(context.params)
    with shared.usage():
        named_methods(methods)
    options |= {"mask": reading["mask"], "n_threads": threads, **reading["geometry"]}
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
    from fcmseg.outputs.identity import identity_of
    from fcmseg.outputs.names import free_names
    from fcmseg.outputs.record import atomic, claim, record_path, signature, write_record

    identity = identity_of([source])
    stem = free_names(source.absolute(), identity, folder, ending="_comparison").stem
    record, figure, table = (
        record_path(folder, stem),
        folder / f"{stem}.png",
        folder / f"{stem}.csv",
    )
    fields: Any = {"input": {"paths": [str(source)], **identity}, **comparison.to_dict()}
    claim(record, [figure.name, table.name], fields, keep_others=False)
    with atomic(table) as stream, io.TextIOWrapper(stream, "utf-8", newline="") as text:
        writer = csv.DictWriter(text, list(comparison.table[0]))
        writer.writeheader()
        writer.writerows(fields["table"])
    with atomic(figure) as stream:
        comparison.plot().savefig(stream, format="png")
    files = {path.name: signature(path) for path in (figure, table)}
    write_record(record, {**fields, "complete": True, "files": files})
    return figure, table
