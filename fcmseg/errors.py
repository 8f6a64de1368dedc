"""The errors and warnings that users can cause."""

import inspect
import math
import os
import traceback
import warnings
from collections.abc import Collection, Iterable
from importlib import import_module
from itertools import takewhile
from numbers import Integral, Real
from pathlib import Path
from types import ModuleType


class InputError(ValueError):
    """An image, mask, model or option that cannot be used. The message gives the cause."""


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
    kind = "a whole number" if whole else "a number"
    raise InputError(f"{name} must be {kind}{', ' if limits else ''}{limits}; got {value!r}")
