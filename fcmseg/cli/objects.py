"""The options of `fcmseg segment` that find and measure objects."""

import os
import re
from collections.abc import Sequence
from typing import Any

import click
from click import UsageError, option

from fcmseg.cli.options import combined, flag

_SIZE, _DEFAULT = click.FloatRange(0), "[default: from the image]"
OBJECT_OPTIONS = combined(
    option(
        "--objects",
        multiple=True,
        metavar="[CLASS]",
        help="Count and measure the separate things in a class: a label, a name, or several "
        "joined as 2+3. Repeatable. [default: the last class]",
    ),
    option("--min-size", type=_SIZE, help=f"Drop objects of a smaller area or volume. {_DEFAULT}"),
    option("--max-hole", type=_SIZE, help=f"Fill holes up to this area or volume. {_DEFAULT}"),
    option("--diameter", type=_SIZE, help=f"The objects' usual width, for splitting. {_DEFAULT}"),
    flag("--no-split", help="Leave touching objects joined."),
)


def fill_objects(arguments: Sequence[str]) -> list[str]:
    """Give a bare `--objects` an empty value, so that it does not take an input for a class."""
    words = list(arguments)
    for i, word in enumerate(words):
        after = words[i + 1] if i + 1 < len(words) else "-"
        # Only a path that cannot be a label is taken for an input: a folder may be named "2".
        is_input = os.path.lexists(after) and not after.isdecimal()
        if word == "--objects" and (after.startswith("-") or is_input):
            words[i] = "--objects="
    return words


def object_options(given: dict[str, Any]) -> tuple[dict[str, Any], ...]:
    """Take the arguments of `Segmentation.objects` for each `--objects` out of `given`."""
    sizes = {"min_size": given.pop("min_size"), "fill_holes": given.pop("max_hole")}
    diameter, wanted = given.pop("diameter"), given.pop("objects")
    sizes["split"] = 0 if given.pop("no_split") else diameter
    options = {key: size for key, size in sizes.items() if size is not None}
    options |= {key: False for key in ("fill_holes", "split") if options.get(key) == 0}
    if options and not wanted:
        raise UsageError("--min-size, --max-hole, --diameter and --no-split need --objects")
    return tuple({"label": _classes(text), **options} for text in wanted)


def _classes(text: str) -> list[int | str] | None:
    words = [word.strip() for word in re.split(r"\+(?=\s*[^\s+,])|,", text) if word.strip()]
    return [int(word) if word.isdecimal() else word for word in words] or None
