"""What the outputs of one input are called."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path

from fcmseg.io.formats import split_name
from fcmseg.outputs.identity import belongs_to_another
from fcmseg.outputs.record import Record, record_path


@dataclass(frozen=True)
class Names:
    """The names, without extensions, of one input's outputs."""

    stem: str
    bids: bool

    @property
    def record(self) -> str:
        return self.labels if self.bids else self.stem

    @property
    def labels(self) -> str:
        return self.of("dseg" if self.bids else "labels")

    def of(self, kind: str) -> str:
        return f"{self.stem}_{kind.replace('_', '') if self.bids else kind}"

    def of_class(self, kind: str, label: int, class_name: str) -> str:
        if not self.bids:
            return self.of(f"{kind}_{label}")
        entities, desc, rest = self.stem.partition("_desc-")  # BIDS puts `label` before `desc`.
        tissue = re.sub("[^A-Za-z0-9]", "", class_name)
        suffix = "probseg" if kind == "membership" else kind
        return f"{entities}_label-{tissue}{desc}{rest}_{suffix}"


def bids_entities(name: str) -> str:
    """sub-01_ses-2 for sub-01_ses-2_T1w."""
    return re.sub(r"(-[A-Za-z0-9+]+)_[A-Za-z0-9]+$", r"\1", name)


def candidates(name: str, suffix: str, bids: bool) -> Iterator[str]:
    """What an input's outputs may be called: its name, then with its suffix, then numbered."""
    stem = bids_entities(name) if bids else name
    yield stem
    if stem != name:
        stem = f"{stem}_desc-{name[len(stem) + 1 :]}"
    else:
        stem += suffix.replace(".", "_")
    if stem != name:
        yield stem
    yield from (f"{stem}_{number}" for number in count(2))


def free_names(
    path: Path | None, identity: Record, folder: Path, bids: bool = False, ending: str = ""
) -> Names:
    """The first names for this file, or for an array, that no other input has in the folder."""
    name, suffix = split_name(path) if path else ("image", "")
    choices = (Names(stem + ending, bids) for stem in candidates(name, suffix, bids))
    usable = (n for n in choices if not belongs_to_another(record_path(folder, n.record), identity))
    first, second = islice(usable, 2)
    # A run in which two inputs shared the name has given it to neither.
    used = [record_path(folder, names.record).exists() for names in (first, second)]
    return second if used == [False, True] else first
