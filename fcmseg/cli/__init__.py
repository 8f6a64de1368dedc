"""The `fcmseg` command. It parses and prints, and imports the rest only once a command runs."""

import io
import logging
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import click

from fcmseg.cli import compare, evaluate, fit, segment, suggest
from fcmseg.cli.objects import fill_objects
from fcmseg.cli.options import join_spacing
from fcmseg.cli.printing import complain
from fcmseg.errors import FitWarning, OptionError
from fcmseg.runtime.messages import one_line
from fcmseg.version import __version__


@click.group(
    commands=[segment.segment, fit.fit, suggest.suggest, evaluate.evaluate, compare.compare],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="fcmseg %(version)s")
def app() -> None:
    """Fuzzy c-means segmentation of MRI volumes, photos and lab images."""


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Exit with 0 if all was done, 1 if an input failed, and 2 for wrong usage."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A legacy code page lacks most scripts.
            stream.reconfigure(errors="backslashreplace")
    # Decoders log and warn about harmless quirks. What matters is raised, or is in the result.
    for library in ("imagecodecs", "tifffile", "highdicom"):
        logging.getLogger(library).addHandler(logging.NullHandler())
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", category=FitWarning)
            warnings.filterwarnings("ignore", module="pydicom|highdicom|PIL")
            words = fill_objects(join_spacing(sys.argv[1:] if arguments is None else arguments))
            status = app(words or ["--help"], prog_name="fcmseg", standalone_mode=False)
            status = status if words else 2
    except click.ClickException as error:
        complain(error.format_message())
        status = error.exit_code
    except click.Abort:  # Ctrl-C
        status = 130
    except (ValueError, OSError, MemoryError) as error:
        complain(one_line(error))
        status = 2 if isinstance(error, OptionError) else 1
    sys.exit(status or 0)
