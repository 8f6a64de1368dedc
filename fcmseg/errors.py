"""The errors and warnings that users can cause."""

from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """An image, mask, model or option that cannot be used. The message gives the cause."""


class MissingExtraError(InputError, ImportError):
    """A feature needs an optional dependency. The message gives the install line."""


class FitWarning(UserWarning):
    """The fit finished, but its result is doubtful."""


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{purpose} needs the '{extra}' extra: run pip install \".[{extra}]\" "
            "in the fcmseg source folder"
        ) from error
