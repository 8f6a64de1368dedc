"""What the outputs of one input are called."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, count, islice
from pathlib import Path

from fcmseg.io.formats import split_name
from fcmseg.outputs.bids import entities_of, joined, label_text, stems
from fcmseg.outputs.disk import locked
from fcmseg.outputs.identity import belongs_to_another
from fcmseg.outputs.record import Record, record_path

_BIDS_NAMES = {"labels": "dseg", "mask": "desc-foreground_mask"}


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
        return self.of("labels")

    def of(self, kind: str, bids_name: str | None = None) -> str:
        """Name an output. `bids_name` is what a recipe calls it in BIDS, as "label-x_probseg"."""
        if not self.bids:
            return f"{self.stem}_{kind}"
        ending = bids_name or _BIDS_NAMES.get(kind) or kind.replace("_", "")
        if not (entities := entities_of(ending)):
            return f"{self.stem}_{ending}"
        if "desc" in entities:
            entities["desc"] += entities_of(self.stem).get("desc", "")
        return self._with(ending.rpartition("_")[2], **entities)

    def of_class(self, kind: str, label: int, class_names: Sequence[str]) -> str:
        if not self.bids:
            return self.of(f"{kind}_{label}")
        texts = [label_text(name) for name in class_names]
        distinct = all(texts) and len({text.lower() for text in texts}) == len(texts)
        text = texts[label - 1] if distinct else f"class{label}"
        return self._with("probseg" if kind == "membership" else kind, label=text)

    def _with(self, suffix: str, **entities: str) -> str:
        if not entities_of(self.stem).get("sub"):  # The user chose a name that is not BIDS.
            return f"{self.stem}_{joined(entities)}_{suffix}"
        return f"{joined(entities_of(self.stem) | entities)}_{suffix}"


def thumbnail_of(record: Path) -> Path:
    """Where the report's picture of a result is kept."""
    return record.parent / ".thumbnails" / f"{record.stem}.jpg"


def frame_ending(frame: int | None) -> str:
    """What the name of a time series' frame adds to that of its file."""
    return "" if frame is None else f"_t{frame:03d}"


def candidates(name: str, suffix: str, bids: bool) -> Iterator[str]:
    """What an input's outputs may be called: its name, then with its suffix, then numbered."""
    if bids:
        yield from stems(name)
        return
    yield name
    if suffix:
        yield (name := name + suffix.replace(".", "_"))
    yield from (f"{name}_{number}" for number in count(2))


def name_choices(path: Path | None, folder: Path, bids: bool, ending: str = "") -> Iterator[Names]:
    """The names for the outputs of this file, or of an array, with the best one first."""
    name, suffix = split_name(path) if path else ("image", "")
    choices = (Names(stem, bids) for stem in candidates(name + ending, suffix, bids))
    first, second = islice(choices, 2)
    # A run in which two inputs shared the name has given it to neither.
    used = [record_path(folder, names.record).exists() for names in (first, second)]
    return chain((second, first) if used == [False, True] else (first, second), choices)


@contextmanager
def reserved(folder: Path, choices: Iterable[Names], identity: Record | None) -> Iterator[Names]:
    """Lock the first names that no other input has in the folder. None takes the first as is."""
    for names in choices:
        with locked(folder / names.record):
            if not (identity and belongs_to_another(record_path(folder, names.record), identity)):
                yield names
                return
