"""Decides which image each file of markers was painted on."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from fcmseg.batch.finding import Found
from fcmseg.batch.settings import Settings
from fcmseg.batch.source import Source
from fcmseg.errors import OptionError
from fcmseg.io.formats import split_name


def with_marked_images(settings: Settings, found: Found) -> Settings:
    """Return settings under which no file of markers is used on more than one image.

    If each input has its own file, each is fitted alone unless the run is pooled. Otherwise the
    marked images train one model, which segments all of them.
    """
    if not settings.markers:
        return settings
    users, sources = defaultdict(list), found.sources
    for source in sources:
        users[settings.label_files(source)["markers"]].append(source)
    marked = frozenset(_painted_on(path, group) for path, group in users.items() if path.exists())
    if not marked:
        raise OptionError(f"found no markers; the first that was looked for is {next(iter(users))}")
    if len(marked) == len(sources):
        return settings
    first, *more = sorted(source.label for source in marked)
    others = f" and {len(more)} more" if more else ""
    found.notes.append(f"the classes come from the markers of {first}{others}")
    return replace(settings, pooled=True, marked=marked)


def _painted_on(markers: Path, sources: list[Source]) -> Source:
    """Find the image whose name is part of the markers' name, as cells_3 is of cells_3_marks."""
    if len(sources) == 1:
        return sources[0]
    name = split_name(markers)[0]
    named = [s for s in sources if re.search(rf"(?<![^\W_]){re.escape(s.stem)}(?![^\W_])", name)]
    longest = [s for s in named if len(s.stem) == max(len(other.stem) for other in named)]
    if len(longest) == 1:
        return longest[0]
    example = f"{sources[0].stem}_markers{split_name(markers)[1]}"
    raise OptionError(
        f"{markers}: markers belong to one image, but the name does not say to which of these "
        f"{len(sources)}. Name the file after its image, such as {example}; or run "
        f"'fcmseg fit IMAGE --markers {markers} -o model.json', and segment with --model model.json"
    )
