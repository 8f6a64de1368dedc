"""The options that several commands share, and their translation for the library."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click
from click import UsageError, option

from fcmseg.cli.printing import complain, count
from fcmseg.errors import InputError, import_extra
from fcmseg.runtime.messages import one_line

if TYPE_CHECKING:
    from fcmseg.batch import BatchSettings, Found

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

# The command's name for each argument of `segment` and `fit` that is passed on as it is.
_PLAIN = {
    **{name: name for name in ("m", "features", "contrast", "n_init", "max_iter", "tol")},
    "seed": "random_state",
}
_NUMBER = re.compile(r"\d*\.?\d+(e-?\d+)?|\d+\.")


@contextmanager
def usage() -> Iterator[None]:
    """Report the library's refusal of an option as wrong usage."""
    try:
        yield
    except ValueError as error:
        raise UsageError(one_line(error)) from error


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


def fit_options(given: dict[str, Any]) -> dict[str, Any]:
    """The arguments for `segment` or `fit` among a command's parameters, checked."""
    from fcmseg.methods import make_method
    from fcmseg.pipeline.options import Options

    options = {ours: given[key] for key, ours in _PLAIN.items() if given.get(key) is not None}
    if (classes := given.get("classes")) is not None:
        options["n_classes"] = _value(classes)
    elif (names := class_names(given)) and not (given.get("model") or given.get("markers")):
        options["n_classes"] = len(names)
    if (init := given.get("init")) is not None:
        options["init"] = _value(f"[{init}]" if "," in init and init[0] != "[" else init)
    method, pairs = given.get("method"), [p.partition("=") for p in given.get("params") or ()]
    if not all(equals for _, equals, _ in pairs) or (pairs and method in (None, "auto")):
        raise UsageError("--param takes KEY=VALUE, and needs a --method")
    with usage():
        if method is not None:
            parameters = {key.replace("-", "_"): _value(value) for key, _, value in pairs}
            options["method"] = make_method(method, **parameters) if pairs else method
        Options(**options)  # refuses a wrong option once, before it fails every input in turn
    return options


def class_names(given: dict[str, Any]) -> tuple[str, ...] | None:
    if (text := given.get("class_names")) is None:
        return None
    exclusive(class_names=True, contrast=given.get("contrast"))
    names = tuple(name.strip() for name in text.split(","))
    if not all(names) or len(set(names)) < max(len(names), 2):
        raise UsageError(f"--class-names takes two or more different names with commas; got {text}")
    if given.get("classes") not in (None, str(len(names))):
        raise UsageError(f"--class-names has {len(names)} names for --classes {given['classes']}")
    return names


def input_options(given: dict[str, Any]) -> dict[str, Any]:
    """The fields of `BatchSettings` that `segment` and `fit` share."""
    exclusive(mask=given["mask"], no_mask=given["no_mask"])
    geometry = {"spacing": parse_spacing(given["spacing"]), "unit": given["unit"]}
    mask: str | Literal[False] | None = False if given["no_mask"] else given["mask"]
    return {
        "geometry": {key: value for key, value in geometry.items() if value is not None},
        "mask": mask,
        "markers": given.get("markers"),
        "threads": given["threads"],
        "class_names": class_names(given),
        "cluster": given.get("scheduler") is not None,
        "progress": sys.stderr.isatty(),
    }


def connect(scheduler: str | None) -> None:
    """Send chunked work to a cluster until the command ends."""
    if scheduler is not None:
        client = import_extra("distributed", "dask", "--scheduler").Client(scheduler)
        click.get_current_context().with_resource(client)


def find(given: dict[str, Any], settings: BatchSettings) -> Found:
    """The images that the user means. There is at least one."""
    from fcmseg.batch import find_inputs

    inputs = list(given["inputs"])
    exclusive(stack=given["stack"], channels=given["channels"])
    exclusive(stack=given["stack"], register=given["register"])
    channels = given["channels"] or given["register"]
    found = find_inputs(
        inputs,
        settings,
        recursive=given["recursive"],
        include=given["include"] or (),
        combine="slices" if given["stack"] else "channels" if channels else None,
        time=given["time"],
        register=given["register"],
    )
    if not found.sources:
        example = "".join(f", such as {name} ({why})" for name, why in found.skipped[:1])
        skipped = f"; skipped {count(len(found.skipped), 'file')}{example}"
        raise InputError(f"no images in {', '.join(map(str, inputs))}{skipped * bool(example)}")
    for hint in found.hints:
        complain(hint, "hint")
    return found


def marked(settings: BatchSettings, found: Found) -> BatchSettings:
    """Pair the markers with their images."""
    from fcmseg.batch.marking import with_marked_images

    with usage():
        settings = with_marked_images(settings, found.sources)
    if settings.marked:
        first, *more = sorted(source.label for source in settings.marked)
        others = f" and {len(more)} more" * bool(more)
        complain(f"the classes come from the markers of {first}{others}", "note")
    return settings


def _value(text: str) -> Any:
    """A number, a list, true, false or null if the text is one, else the text."""
    try:
        return json.loads(text.lower() if text in ("True", "False") else text)
    except ValueError:
        return text
