"""report.html: one self-contained page to check a folder on, with the doubtful results first."""

import os
from base64 import b64encode
from functools import partial
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

import jinja2

from fcmseg.batch.results import Saved
from fcmseg.outputs.disk import sparing_edits, starts_with, unclaimed
from fcmseg.outputs.names import thumbnail_of
from fcmseg.outputs.record import sizes_and_shares
from fcmseg.runtime.messages import cell, printable
from fcmseg.version import __version__

# A card takes about 18 KB. The results beyond this many get a line of text and a link.
MOST_CARDS = 200
_MARK = '<meta name="generator" content="fcmseg">'


def write_report(
    results: list[Saved],
    failed: list[tuple[str, str]],
    skipped: list[tuple[str, str]],
    folder: Path,
) -> Path:
    """Write the page. `failed` and `skipped` hold names, each with its reason."""
    path = unclaimed(folder / "report.html", partial(starts_with, mark=_MARK))
    ranked = sorted(results, key=_doubt, reverse=True)
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(
        printable=printable,
        thumbnail=partial(_thumbnail, folder),
        link=_link,
        sizes=sizes_and_shares,
        cell=cell,
    )
    template = (files(__package__) / "report.html.jinja").read_text("utf-8")
    page = environment.from_string(template).generate(
        failed=failed,
        doubtful=[result for result in ranked if _doubt(result)[0]],
        fine=[result for result in results if not _doubt(result)[0]],
        pictured={result.path for result in ranked[:MOST_CARDS]},
        skipped=skipped,
        version=__version__,
    )
    with sparing_edits(path) as stream:
        stream.writelines(piece.encode(errors="backslashreplace") for piece in page)
    return path


def _doubt(result: Saved) -> tuple[int, float]:
    """More warnings rank higher, and then a greater distance from the other images."""
    return len(result.warnings) or int(not result.record["converged"]), result.distance


def _thumbnail(folder: Path, result: Saved) -> str:
    path = thumbnail_of(folder / result.path)
    return b64encode(path.read_bytes()).decode() if path.exists() else ""


def _link(result: Saved) -> str:
    """The relative address of the overlay, or of the thumbnail if no overlay was saved."""
    names = (name for name in result.record["files"] if name.endswith("_overlay.png"))
    path = next(map(result.path.with_name, names), thumbnail_of(result.path))
    return quote(os.fsencode(path.as_posix()))
