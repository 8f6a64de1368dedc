"""What the outputs of one input are called."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from fcmseg.errors import InputError
from fcmseg.image import Image
from fcmseg.io.formats import split_name
from fcmseg.record import (
    read_record,
    record_path,
)

if TYPE_CHECKING:
    pass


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


def default_names(image: Image, folder: Path, bids: bool) -> Names:
    """The input's name, with its suffix if another file's outputs have taken that."""
    if image.path is None:
        return Names("image", bids)
    path = image.path.resolve()
    name, suffix = split_name(Path(image.path.name or path.name))
    for stem in (bids_entities(name) if bids else name, name + suffix.replace(".", "_")):
        earlier = read_record(record_path(folder, Names(stem, bids).record))
        others = [Path(file) for file in earlier["input"]["paths"][:1]] if earlier else []
        if not any(other.exists() and other.resolve() != path for other in others):
            return Names(stem, bids)
    raise InputError(f"{folder} holds the outputs of {others[0]} under this name; give name=")
