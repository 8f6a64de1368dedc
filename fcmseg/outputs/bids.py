"""Names and metadata for BIDS derivatives (https://bids-specification.readthedocs.io)."""

import re
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path

from fcmseg.outputs.disk import atomic
from fcmseg.runtime.stored import to_json
from fcmseg.version import __version__

# The entities that BIDS allows in the name of an anatomical segmentation, in their fixed order.
_ORDER = (
    *("sub", "ses", "task", "acq", "ce", "rec", "run", "echo", "part", "space", "chunk", "res"),
    *("label", "desc"),
)
_ENTITY = re.compile(r"([a-z]+)-([A-Za-z0-9+]+)")

# What fcmseg writes and BIDS has no name for. Patterns are those of .gitignore.
_IGNORED = ("/*.csv", "/report*.html", "/pooled_model*.json", "*.edited*")
_KNOWN = re.compile(r".*_(dseg|probseg|mask)\.")


def entities_of(name: str) -> dict[str, str]:
    """Return {"sub": "01", "ses": "2"} for sub-01_ses-2_T1w."""
    return {m[1]: m[2] for part in name.split("_") if (m := _ENTITY.fullmatch(part))}


def joined(entities: dict[str, str]) -> str:
    return "_".join(f"{key}-{entities[key]}" for key in _ORDER if entities.get(key))


def label_text(text: str) -> str:
    """The text without the characters that BIDS forbids in a label."""
    return re.sub("[^A-Za-z0-9]", "", text)


def stems(name: str) -> Iterator[str]:
    """What the outputs of an input may start with, in the order of preference.

    The second choice adds the rest of the input's name, such as T1w, to `desc`. An input without
    a subject in its name is taken as a subject of that name.
    """
    entities = entities_of(name)
    kept = {key: value for key, value in entities.items() if key in _ORDER and key != "label"}
    rest = label_text("".join(p for p in name.split("_") if p.partition("-")[0] not in kept))
    if "sub" not in kept:
        kept, rest = kept | {"sub": rest or "image"}, ""
    yield joined(kept)
    desc = kept.get("desc", "") + rest
    endings = (f"{number}" if number > 1 else "" for number in count(1 if rest else 2))
    yield from (joined(kept | {"desc": desc + ending}) for ending in endings)


def folder_of(name: str) -> Path:
    """Return sub-01/ses-2/anat for sub-01_ses-2_T1w."""
    entities = entities_of(next(stems(name)))
    return Path(*(f"{key}-{entities[key]}" for key in ("sub", "ses") if key in entities), "anat")


def sidecar(stem: str, spacing: tuple[float, ...] | None, unit: str | None) -> dict[str, str]:
    """The metadata that BIDS requires of a map whose name has these entities."""
    entities, fields = entities_of(stem), {}
    if "space" in entities:
        fields["SpatialReference"] = "orig"  # Every map lies on the grid of its input.
    if "res" in entities:
        size = spacing and " x ".join(f"{side:g}" for side in spacing) + f" {unit or ''}"
        fields["Resolution"] = (size or "that of the input").strip()
    return fields


def mask_type(stem: str) -> dict[str, str]:
    """Return the `Type` that BIDS asks of a mask. Its `desc` says what the mask holds."""
    if not stem.endswith("_mask"):
        return {}
    return {"Type": "Brain" if entities_of(stem)["desc"].startswith("brain") else "ROI"}


def describe_dataset(folder: Path, files: Iterable[str]) -> None:
    """Make a folder that holds these files a BIDS dataset. What it says already is kept."""
    if not (description := folder / "dataset_description.json").exists():
        maker = {"Name": "fcmseg", "Version": __version__}
        fields = {"Name": "fcmseg", "BIDSVersion": "1.10.0", "DatasetType": "derivative"}
        with atomic(description) as stream:
            stream.write(to_json(fields | {"GeneratedBy": [maker]}).encode())
    ignore = folder / ".bidsignore"
    lines = ignore.read_bytes().splitlines() if ignore.exists() else []
    # A pattern names the first part after the entities, such as "overlay" or "histogramplot".
    parts = (re.sub(r"^([a-z]+-[^_]*_)+", "", name) for name in files if not _KNOWN.match(name))
    patterns = [*_IGNORED, *sorted({f"*_{re.split('[_.]', part)[0]}*" for part in parts})]
    if missing := [line for line in map(str.encode, patterns) if line not in lines]:
        with atomic(ignore) as stream:
            stream.writelines(line + b"\n" for line in lines + missing)
