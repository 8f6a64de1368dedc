"""The errors and warnings that users can cause."""

import inspect
import math
import os
import traceback
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import field, fields
from functools import partial
from importlib import import_module
from itertools import takewhile
from numbers import Integral, Real
from pathlib import Path
from types import ModuleType
from typing import Any


class InputError(ValueError):
    """An image, mask, model or option that cannot be used. The message gives the cause."""


class OptionError(InputError):
    """An option is wrong for every input. The command reports it as wrong usage."""


class NeedsWholeImageError(InputError):
    """The job cannot be done in chunks. It is raised before any pass over them."""


class MissingExtraError(InputError, ImportError):
    """A feature needs an optional dependency. The message gives the install line."""


class FitWarning(UserWarning):
    """The fit finished, but its result is doubtful."""


def warn(name: str, doubts: Iterable[str]) -> None:
    """Raise a `FitWarning` for each doubt, from the user's line that called this package."""
    package = f"{Path(__file__).parent}{os.sep}"
    for doubt in doubts:
        files = (
            frame.f_code.co_filename for frame, _ in traceback.walk_stack(inspect.currentframe())
        )
        ours = sum(1 for _ in takewhile(lambda file: file.startswith(package), files))
        warnings.warn(f"{name}: {doubt}", FitWarning, stacklevel=ours + 1)


@contextmanager
def as_option_error() -> Iterator[None]:
    """Mark what is refused inside the block as a fault of the options, and not of an input."""
    try:
        yield
    except ValueError as error:
        raise OptionError(str(error)) from error


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{purpose} needs the '{extra}' extra: run pip install \".[{extra}]\" "
            "in the fcmseg source folder"
        ) from error


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}; got {value!r}")


def check_number(
    name: str,
    value: object,
    *,
    above: float = -math.inf,
    at_least: float = -math.inf,
    at_most: float = math.inf,
    whole: bool = False,
) -> None:
    if isinstance(value, Integral if whole else Real) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and number > above and at_least <= number <= at_most:
            return
    bounds = {"above": above, "at least": at_least, "at most": at_most}
    limits = " and ".join(f"{word} {at:g}" for word, at in bounds.items() if math.isfinite(at))
    if at_least == at_most:
        raise InputError(f"{name} must be {at_most:g}; got {value!r}")
    kind = "a whole number" if whole else "a number"
    raise InputError(f"{name} must be {kind}{', ' if limits else ''}{limits}; got {value!r}")


def number(default: float | None, **limits: Any) -> Any:
    """Declare a dataclass field with the limits of `check_number`."""
    return field(default=default, metadata={"check": partial(check_number, **limits)})


def choice(default: str | None, choices: Collection[str]) -> Any:
    """Declare a dataclass field that holds one of these words."""
    return field(default=default, metadata={"check": partial(check_choice, choices=choices)})


def check_fields(options: Any) -> None:
    """Check the fields that `number` and `choice` have declared."""
    for each in fields(options):
        value = getattr(options, each.name)
        if "check" in each.metadata and (value is not None or "None" not in str(each.type)):
            each.metadata["check"](each.name, value)
