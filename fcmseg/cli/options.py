"""The options that several commands share, and their translation for the library."""

import json
import re
from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import click
from click import UsageError, option

from fcmseg.errors import as_option_error

Decorator = Callable[[Any], Any]


def combined(*decorators: Decorator) -> Decorator:
    """Join options into one decorator. The help lists them in this order."""
    return lambda command: reduce(lambda inner, outer: outer(inner), decorators[::-1], command)


def flag(*names: str, help: str) -> Decorator:
    return option(*names, is_flag=True, help=help)


INPUTS = click.argument("inputs", nargs=-1, required=True, type=Path, metavar="INPUT...")
ONE_INPUT = click.argument("source", type=Path, metavar="INPUT")
FOLDER = option("--output", "-o", type=Path, required=True, metavar="DIR", help="Where to write.")
CLASSES = option("--classes", "-c", metavar="N|auto", help="The number of classes. [default: 3]")
METHOD = option(
    "--method",
    metavar="NAME",
    help="fcm, spatial, mri, regions and others; a wrong name lists them all. "
    "[default: mri for an MR volume, else spatial]",
)
FEATURES = option(
    "--features",
    metavar="NAME",
    help="raw, lab, hsv, gray, hematoxylin, eosin, dab, ridges, texture or deep.",
)
FUZZIFIER = option("--m", type=float, help="The fuzzifier, above 1. [default: 2]")
SEED = option("--seed", type=click.IntRange(0), help="Seeds the start. [default: 0]")
NO_MASK = flag("--no-mask", help="Keep padding and background too.")
ONE_MASK = combined(
    option("--mask", type=Path, metavar="FILE", help="Non-zero is inside."), NO_MASK
)
SPACING = option(
    "--spacing", metavar="SIZE...", help="The pixel size, as one number or one for each axis."
)
UNIT = option("--unit", help="The unit of the pixel size.")
THREADS = option(
    "--threads", type=click.IntRange(1), help="The threads to use in all. [default: all cores]"
)
JSON = flag("--json", "as_json", help="Print JSON.")

# What `segment` and `fit` have in common.
CLASS_OPTIONS = combined(
    CLASSES,
    option(
        "--class-names",
        "--names",
        metavar="A,B,...",
        help="A name for each label, in their order. It also sets the number of classes.",
    ),
    METHOD,
    option(
        "--contrast",
        metavar="t1|t2|pd|flair",
        help="The first scan's contrast. It is an error if that is no such brain.",
    ),
    option(
        "--markers",
        metavar="FILE",
        help="A few pixels marked 1 to n, in a file named after its image or in a file for each "
        "{name}. Images without markers get the classes of those with them.",
    ),
    FEATURES,
)
INPUT_OPTIONS = combined(
    option(
        "--mask", metavar="FILE", help="Non-zero is inside. {name} stands for each input's name."
    ),
    NO_MASK,
    flag("--stack", help="Read numbered slices as one volume."),
    flag("--channels", help="Read the inputs as channels of one image."),
    flag("--register", help="As --channels, but first align the scans with the first one."),
    option(
        "--time",
        type=click.Choice(["frames", "volume"]),
        help="Segment each frame of a time series, or all as the slices of one volume.",
    ),
    SPACING,
    UNIT,
    flag("--recursive", "-r", help="Look in subfolders too."),
    option("--include", multiple=True, metavar="GLOB", help="Take only such files. Repeatable."),
)
FIT_OPTIONS = combined(
    FUZZIFIER,
    option(
        "--param",
        "params",
        multiple=True,
        metavar="KEY=VALUE",
        help="A parameter of --method. Repeatable.",
    ),
    option(
        "--init",
        metavar="START",
        help="k-means++, random, forgy, evolution, or centers: 40,90,130 or [[0,0,0],[9,9,9]].",
    ),
    option("--n-init", type=int, help="The number of starts. [default: 1]"),
    option("--max-iter", type=int, help="The most iterations."),
    option("--tol", type=float, help="The change at which the fit ends."),
    SEED,
    THREADS,
    option(
        "--scheduler",
        metavar="ADDRESS",
        help="A Dask scheduler. Its workers share the files, or the chunks.",
    ),
    JSON,
)

# The library's name for each option that has another, and its argument for each switch.
_RENAMED = {
    "classes": "n_classes",
    "seed": "random_state",
    "threads": "n_threads",
    "params": "parameters",
}
_SWITCHES: dict[str, tuple[str, Any]] = {
    "no_mask": ("mask", False),
    "stack": ("combine", "slices"),
    "channels": ("combine", "channels"),
}
_NUMBER = re.compile(r"\d*\.?\d+(e-?\d+)?|\d+\.")


def exclusive(**flags: object) -> None:
    given = [f"--{name.replace('_', '-')}" for name, value in flags.items() if value]
    if len(given) > 1:
        raise UsageError(f"{' and '.join(given)} cannot be used together")


def join_spacing(arguments: Sequence[str]) -> list[str]:
    """Turn `--spacing 2 1 1` into `--spacing 2,1,1`: the parser knows no variable counts."""
    joined: list[str] = []
    for word in arguments:
        if joined[-2:-1] == ["--spacing"] and _NUMBER.fullmatch(word):
            joined[-1] += f",{word}"
        else:
            joined.append(word)
    return joined


def parse_spacing(text: str | None) -> list[float] | None:
    if text is None:
        return None
    sizes = re.split(r"[,x\s]+", text.strip())
    if len(sizes) > 3 or not all(_NUMBER.fullmatch(size) and float(size) for size in sizes):
        raise UsageError(f"--spacing takes 1 to 3 positive numbers, such as 2 0.5 0.5; got {text}")
    return [float(size) for size in sizes]


def library_options(given: dict[str, Any]) -> dict[str, Any]:
    """Turn a command's parameters into the library's arguments, and drop those not given."""
    given = {key: value for key, value in given.items() if value is not False and value != ()}
    exclusive(mask=given.get("mask"), no_mask=given.get("no_mask"))
    for other in ("channels", "register"):
        exclusive(stack=given.get("stack"), **{other: given.get(other)})
    for switch, (key, value) in _SWITCHES.items():
        if given.pop(switch, False):
            given[key] = value
    options = {_RENAMED.get(key, key): value for key, value in given.items() if value is not None}
    parsers: dict[str, Callable[[Any], Any]] = {
        "n_classes": _value,
        "class_names": lambda text: [name.strip() for name in text.split(",")],
        "spacing": parse_spacing,
        "init": lambda text: _value(f"[{text}]" if "," in text and text[0] != "[" else text),
        "parameters": _parameters,
    }
    return {key: parsers[key](value) if key in parsers else value for key, value in options.items()}


def _parameters(texts: Sequence[str]) -> dict[str, Any]:
    pairs = [text.partition("=") for text in texts]
    if not all(equals for _, equals, _ in pairs):
        raise UsageError("--param takes KEY=VALUE")
    return {key.replace("-", "_"): _value(value) for key, _, value in pairs}


def check_fit_options(options: dict[str, Any]) -> None:
    """Report a wrong option as wrong usage, for a command that takes one image."""
    from fcmseg.api.request import Request

    names = ("n_classes", "method", "m", "features", "random_state")
    with as_option_error():
        Request(**{name: options[name] for name in names if name in options})


def _value(text: str) -> Any:
    """A number, a list, true, false or null if the text is one, else the text."""
    try:
        return json.loads(text.lower() if text in ("True", "False") else text)
    except ValueError:
        return text
