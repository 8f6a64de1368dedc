"""Scores a folder of labels against their truths."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from fcmseg.batch.pairing import Counterparts, find_labels
from fcmseg.errors import InputError
from fcmseg.evaluation.scores import evaluate
from fcmseg.outputs.disk import sparing_edits, starts_with
from fcmseg.outputs.tables import write_csv
from fcmseg.runtime.messages import one_line

Figures = dict[str, Any]  # What `Scores.to_dict` returns, and the name under "file".

_PER_CLASS = ("dice", "jaccard", "hd95")
_OVERALL = ("accuracy", "ari", "nmi", "pri", "vi", "covering")
_FIRST = ("file", "class", "label")


@dataclass
class FolderScores:
    """The scores of each file, the errors of those that have none, and truths without labels."""

    files: list[Figures] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    unlabeled: list[Path] = field(default_factory=list)

    def mean(self) -> Figures:
        """Each score's mean over the files. A class counts for the files whose truth has it."""
        rows = defaultdict(list)
        for row in _rows(self.files):
            rows[row["class"]].append(row)
        classes = sorted(rows)
        means: Figures = {key: [_mean(rows[value], key) for value in classes] for key in _PER_CLASS}
        return {"classes": classes} | means | {key: _mean(self.files, key) for key in _OVERALL}


def score_folder(
    folder: Path, truths: Sequence[Path], mask: Path | None, **options: Any
) -> FolderScores:
    """Score each label file. `options` are for `fcmseg.evaluate`. A bad file costs only itself."""
    if not (found := find_labels(folder)):
        raise InputError(f"no labels in {folder}")
    finders = [Counterparts(truth, found) for truth in truths]
    masks, scored = Counterparts(mask, found) if mask else None, FolderScores()
    for labeled in found:
        try:
            files, inside = (
                [one.of(labeled) for one in finders],
                masks.of(labeled) if masks else None,
            )
            scores = evaluate(labeled.path, files, mask=inside, **options)
            names = {"file": labeled.path.relative_to(folder).as_posix(), "truth": str(files[0])}
            scored.files.append(names | scores.to_dict())
        except (ValueError, OSError, MemoryError) as error:
            cause = one_line(error)
            scored.errors.append(
                cause if labeled.path.name in cause else f"{labeled.path}: {cause}"
            )
    scored.unlabeled = finders[0].unused()
    return scored


def check_table_path(path: Path) -> None:
    if path.exists() and not starts_with(path, ",".join(_FIRST)):
        raise InputError(f"{path} exists and is not a table of scores; choose another name")


def write_scores(path: Path, files: list[Figures]) -> None:
    """Write a row for each file and class. A file's overall scores repeat in each of its rows."""
    rows = list(_rows(files))
    with sparing_edits(path) as stream:
        write_csv(stream, list(dict.fromkeys([*_FIRST, *rows[0]])), rows)


def _rows(files: list[Figures]) -> Iterator[Figures]:
    renamed = {"classes": "class", "labels": "label"}
    for figures in files:
        for i in range(len(figures["classes"])):
            yield {
                renamed.get(key, key): value[i] if isinstance(value, list) else value
                for key, value in figures.items()
            }


def _mean(rows: list[Figures], key: str) -> float | None:
    values = [row[key] for row in rows if row[key] is not None]
    return fmean(values) if values else None
