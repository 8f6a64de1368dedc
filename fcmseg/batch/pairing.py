"""Pairs the label files in a folder with their truths, for `fcmseg evaluate`."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from fcmseg.batch.finding import is_folder, walk_files
from fcmseg.batch.source import Source, is_pattern
from fcmseg.errors import InputError
from fcmseg.io.formats import split_name
from fcmseg.outputs.record import read_record

_LABEL_FILE = re.compile(r"_(labels|dseg)$")
# Labels and truths are often named after their image, with such a word added.
_WORD = "labels?|masks?|d?seg|segmentation|(ground_?)?truth|gt|ref|manual"
_ADDED = re.compile(rf"([-_. ]({_WORD}))+$|^({_WORD})[-_. ]", re.IGNORECASE)


@dataclass(frozen=True)
class Labeled:
    """A label file, and the image that it belongs to as far as that is known."""

    path: Path
    image: Source


def find_labels(folder: Path) -> list[Labeled]:
    """Return the labels that fcmseg's records list, or every image if there is no record."""
    files, found = walk_files(folder), []
    for path in files:
        record = read_record(path) if path.suffix == ".json" else None
        if record and "fault" in record:
            raise InputError(record["fault"])
        if record and record["complete"]:
            inputs = record["input"]["paths"]
            alone = inputs and record["input"].get("frame") is None
            image = Source.of_file(Path(inputs[0] if alone else path.stem), _below(path, folder))
            labels = (path.with_name(name) for name in record["files"])
            found += [Labeled(file, image) for file in labels if _LABEL_FILE.search(_name(file))]
    if found:
        return found
    images = (Source.of_file(path, _below(path, folder)) for path in files if _name(path))
    return [Labeled(i.paths[0], replace(i, name=_ADDED.sub("", i.name))) for i in images]


class Counterparts:
    """Finds each image's truth or mask in a folder, by a pattern, or as one file for all."""

    def __init__(self, given: Path, labels: list[Labeled]) -> None:
        self.given = given
        self._namesakes = Counter(labeled.image.name for labeled in labels)
        self._twins = Counter(labeled.image.label for labeled in labels)
        self._files = defaultdict(list)
        self._unused = set()
        for path in filter(_name, walk_files(given) if is_folder(given) else ()):
            self._files[_key(_name(path))].append(path)
            self._unused.add(path)

    def of(self, labeled: Labeled) -> Path:
        image = labeled.image
        if not is_folder(self.given) and not is_pattern(str(self.given)):
            return self.given
        if self._twins[image.label] > 1:
            raise InputError(
                f"{labeled.path}: several images are named {image.label}; score it alone"
            )
        if not is_folder(self.given):
            return image.fill(str(self.given))
        names = (image.name, _name(labeled.path))
        files = next((self._files[key] for key in map(_key, names) if key in self._files), [])
        mirrored = [path for path in files if _below(path, self.given) == image.subfolder]
        files = mirrored if mirrored or self._namesakes[image.name] > 1 else files
        # The image itself may lie beside its truth.
        files = [path for path in files if _name(path) != image.name] or files
        if len(files) != 1:
            found = ", ".join(path.relative_to(self.given).as_posix() for path in files) or "none"
            raise InputError(
                f"{labeled.path}: needs one file of its name in {self.given}, but found {found}; "
                "a pattern such as 'truth/{name}_gt.png' can name it"
            )
        self._unused.discard(files[0])
        return files[0]

    def unused(self) -> list[Path]:
        """The files that are in the folder for images that have no labels."""
        groups = (files for files in self._files.values() if self._unused.issuperset(files))
        return [files[0] for files in groups]


def _name(path: Path) -> str:
    """The name without its suffix, or nothing if the file is no image."""
    name, suffix = split_name(path)
    return name if suffix else ""


def _key(name: str) -> str:
    return _ADDED.sub("", name).casefold()


def _below(path: Path, folder: Path) -> Path:
    return path.parent.relative_to(folder)
