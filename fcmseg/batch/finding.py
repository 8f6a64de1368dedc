"""Turns the paths on a command line into the images to segment."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from functools import partial
from glob import glob
from pathlib import Path
from typing import Literal, TypedDict, Unpack, get_args

from fcmseg.api.types import FilePath
from fcmseg.batch.label_images import label_images
from fcmseg.batch.settings import Settings
from fcmseg.batch.source import Source
from fcmseg.errors import InputError, MissingExtraError, check_choice
from fcmseg.io.detached import data_files
from fcmseg.io.formats import format_of, is_zarr, natural_key, split_name
from fcmseg.io.joining import Combine, count_frames
from fcmseg.outputs.identity import real
from fcmseg.outputs.record import read_record
from fcmseg.runtime.messages import count

_FEWEST_SLICES_FOR_HINT = 5


class InputOptions(TypedDict, total=False):
    """The arguments of `segment_folder` that say which files are one image."""

    recursive: bool
    include: Sequence[str]
    combine: Combine | None
    register: bool
    time: Literal["frames", "volume"] | None


@dataclass
class Found:
    """The inputs of a run, the files left out with the reason, and advice.

    `listings` has all files of each folder that was searched.
    """

    sources: list[Source] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    listings: dict[Path, list[Path]] = field(default_factory=dict)


@dataclass
class _Group:
    """Files of one folder. `whole` says that the user gave the folder, and not the files."""

    files: list[Path]
    subfolder: Path = Path()
    whole: bool = False


def find_inputs(
    inputs: FilePath | Iterable[FilePath], settings: Settings, **how: Unpack[InputOptions]
) -> Found:
    """Find the images among files and folders. A path that is missing fails when it is read."""
    register, include, time = how.get("register", False), how.get("include", ()), how.get("time")
    combine = how.get("combine") or ("channels" if register else None)
    check_choice("time", time or "frames", ("frames", "volume"))
    check_choice("combine", combine or "channels", ["channels"] if register else get_args(Combine))
    found, include = Found(), [include] if isinstance(include, str) else include
    words = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    paths = [path for word in words for path in expanded(Path(word))]
    groups = _groups(paths, how.get("recursive", False), found)
    reserved = _label_files(groups, settings)
    for group in groups:
        if group.whole or len(paths) > 1 or include:  # One file that is named alone is meant.
            _sift(group, reserved, include, found)
    # Files that are given by name as channels are all meant.
    _drop_label_images([g for g in groups if g.whole or combine != "channels"], found)
    groups = [group for group in groups if group.files]
    if combine == "channels":
        # The first scan gives the grid and the contrast, so the user must be able to choose it.
        for group in groups if register else ():
            group.files.sort(key=partial(_first_match, subfolder=group.subfolder, include=include))
        joined = _as_channels(groups, paths, found)
        # In a study, a person with only one scan has nothing to align.
        found.sources = [
            replace(source, register=register and (len(source.paths) > 1 or len(joined) == 1))
            for source in joined
        ]
    else:
        sources = (s for group in groups for s in _sources(group, combine == "slices", found))
        found.sources = list(
            {(real(s.paths[0].parent), s.paths[0].name): s for s in sources}.values()
        )
    found.sources = [part for source in _apart(found.sources) for part in _in_time(source, time)]
    if not found.sources:
        message = f"no images in {', '.join(map(str, paths))}"
        for name, why in found.skipped[:1]:
            message += f"; skipped {count(len(found.skipped), 'file')}, such as {name} ({why})"
        raise InputError(message)
    return found


def _in_time(source: Source, time: Literal["frames", "volume"] | None) -> list[Source]:
    if time != "frames":
        return [replace(source, time=time)]
    try:
        n_frames = count_frames(source.paths, source.combine)
    except (ValueError, OSError):
        n_frames = 1  # Reading it reports the cause.
    return [replace(source, time=frame) for frame in range(n_frames)] if n_frames > 1 else [source]


def expanded(path: Path) -> list[Path]:
    """The files that a pattern such as *.png stands for. Windows' shells leave this to programs."""
    if os.path.lexists(path):
        return [path]
    # Windows users expect only * and ? to be special, as in scans[old]/*.png.
    matches = glob(str(path).replace("[", "[[]"))  # noqa: PTH207 (takes absolute patterns)
    return sorted(map(Path, matches), key=natural_key) or [path]


def _groups(inputs: Sequence[Path], recursive: bool, found: Found) -> list[_Group]:
    groups: list[_Group] = []
    loose = defaultdict(list)
    for path in inputs:
        if is_folder(path):
            groups += _walk(path, Path(), recursive, found, frozenset())
        else:
            loose[path.parent].append(path)
    return [*map(_Group, loose.values()), *groups]


def is_folder(path: Path) -> bool:
    return path.is_dir() and not is_zarr(path)


def walk_files(folder: Path) -> list[Path]:
    """Every visible file and Zarr store in a folder and below it."""
    groups = _walk(folder, Path(), True, Found(), frozenset())
    return [path for group in groups for path in group.files]


def _walk(
    folder: Path, subfolder: Path, recursive: bool, found: Found, above: frozenset[Path]
) -> Iterator[_Group]:
    try:
        entries = sorted((p for p in folder.iterdir() if p.name[0] != "."), key=natural_key)
    except OSError:
        yield _Group([folder], subfolder.parent)  # Reading it fails, at no cost to the others.
        return
    found.listings[folder] = entries
    if files := [path for path in entries if not is_folder(path)]:
        yield _Group(files, subfolder, whole=True)
    above |= {real(folder)}
    for child in filter(is_folder, entries):
        if not recursive:
            found.skipped.append(((subfolder / child.name).as_posix(), "a folder; add --recursive"))
        elif real(child) not in above:  # A link can lead back up.
            yield from _walk(child, subfolder / child.name, recursive, found, above)


def _label_files(groups: list[_Group], settings: Settings) -> dict[Path, str]:
    """Masks and markers often lie among the images."""
    sources = (Source.of_file(path, group.subfolder) for group in groups for path in group.files)
    return {
        real(path): f"used as {role}"
        for source in sources
        for role, path in settings.label_files(source).items()
        if real(path) != real(source.paths[0])
    }


def _outputs_in(folder: Path) -> set[str]:
    records = {path.name: read_record(path) for path in folder.glob("*.json")}
    return {file for name, record in records.items() if record for file in (name, *record["files"])}


def _sift(group: _Group, reserved: dict[Path, str], include: Sequence[str], found: Found) -> None:
    """Take out of the group what is not an image to segment."""
    outputs = _outputs_in(group.files[0].parent)
    voxels = {file for path in group.files for file in data_files(path) if file != path}
    files, group.files = group.files, []
    for path in files:
        if path.name in outputs:
            reason: str | None = "an output of fcmseg"
        elif path in voxels:
            reason = "read through its header file"
        else:
            reason = reserved.get(real(path)) or _unwanted(path, group, include)
        if reason:
            found.skipped.append(((group.subfolder / path.name).as_posix(), reason))
        else:
            group.files.append(path)


def _drop_label_images(groups: list[_Group], found: Found) -> None:
    """A mask is no image to segment, and it would take a class of its own in a pooled fit."""
    labels = label_images({path: group.subfolder for group in groups for path in group.files})
    for group in groups:
        for path in filter(labels.__contains__, group.files):
            reason = "a mask or label image; to segment it, give it alone"
            found.skipped.append(((group.subfolder / path.name).as_posix(), reason))
        group.files = [path for path in group.files if path not in labels]


def _first_match(path: Path, subfolder: Path, include: Sequence[str]) -> int:
    """The index of the first pattern that the file matches, or the number of patterns."""
    names = (path.name, (subfolder / path.name).as_posix())
    matches = (any(fnmatch(name, pattern) for name in names) for pattern in include)
    return next((i for i, match in enumerate(matches) if match), len(include))


def _unwanted(path: Path, group: _Group, include: Sequence[str]) -> str | None:
    if include and _first_match(path, group.subfolder, include) == len(include):
        return "not matched by --include"
    return "not a known image format" if group.whole and _format(path) is None else None


def _format(path: Path) -> str | None:
    try:
        if is_zarr(path):
            return "zarr"
        return format_of(path) if path.is_file() or split_name(path)[1] else None
    except OSError:
        return None


def _sources(group: _Group, stack: bool, found: Found) -> list[Source]:
    dicom = [path for path in group.files if _format(path) == "dicom"]
    others = sorted(set(group.files) - set(dicom), key=natural_key)
    if stack and others:
        sources = [_of_folder(others, group)]
    else:
        sources = [Source.of_file(path, group.subfolder) for path in others]
        if group.whole and _looks_like_slices(others):
            found.notes.append(
                f"{others[0].parent} holds numbered images; if they are the slices of one volume, "
                "add --stack"
            )
    return sources + (_dicom_sources(dicom, group, found) if dicom else [])


def _of_folder(files: list[Path], group: _Group, ending: str = "") -> Source:
    """Slices that make one volume. It is named after their folder, and takes its place."""
    name = Path(os.path.abspath(files[0].parent)).name or "stack"  # noqa: PTH100 (keeps links)
    return Source(tuple(files), name + ending, "", group.subfolder.parent, "slices")


def _looks_like_slices(files: list[Path]) -> bool:
    lossless = (path for path in files if split_name(path)[1] in (".png", ".tif", ".tiff", ".bmp"))
    numbers = defaultdict(list)
    for path in lossless:
        if match := re.fullmatch(r"(.*?)(\d+)(\D*)", path.name):
            numbers[match[1], match[3]].append(int(match[2]))
    return any(_FEWEST_SLICES_FOR_HINT <= len(n) == max(n) - min(n) + 1 for n in numbers.values())


def _dicom_sources(files: list[Path], group: _Group, found: Found) -> list[Source]:
    from fcmseg.io import dicom

    series, whole, damaged = defaultdict(list), [], []
    for path in files:
        try:
            if not dicom.holds_image(path) and group.whole:
                found.skipped.append(((group.subfolder / path.name).as_posix(), "holds no image"))
            elif key := dicom.series_of(path):
                series[key].append(path)
            else:
                whole.append(path)
        except MissingExtraError:
            # One failure gives the install line.
            one_file = Source.of_file(files[0], group.subfolder)
            return [_of_folder(files, group) if files[1:] else one_file]
        except (InputError, OSError):
            damaged.append(path)
    whole += [paths[0] for paths in series.values() if len(paths) == 1]
    volumes = {key: paths for key, paths in series.items() if len(paths) > 1}
    # A damaged file may be the last slice of any series here, and its loss would leave no gap.
    files = whole if volumes else whole + damaged
    return [Source.of_file(path, group.subfolder) for path in files] + [
        _of_folder(paths + damaged, group, f"_series{number}" if len(volumes) > 1 else "")
        for (_, number), paths in volumes.items()
    ]


def _as_channels(groups: list[_Group], inputs: Sequence[Path], found: Found) -> list[Source]:
    """One image for each folder of files, and one for the files and DICOM folders given."""

    def is_series(group: _Group) -> bool:
        return group.whole and all(_format(path) == "dicom" for path in group.files)

    def joined(paths: list[Path], subfolder: Path = Path()) -> Source:
        return replace(Source.of_file(paths[0], subfolder), paths=tuple(paths), combine="channels")

    folders = [group for group in groups if group.whole and not is_series(group)]
    parts = {p for g in groups if not g.whole for p in g.files}
    parts |= {g.files[0].parent for g in groups if is_series(g)}
    given = [path for path in inputs if path in parts]
    found.skipped += [(str(p), "give each DICOM channel by name") for p in parts - set(given)]
    return ([joined(given)] if given else []) + [joined(g.files, g.subfolder) for g in folders]


def _apart(sources: list[Source]) -> list[Source]:
    """Give equal names from different folders the part of their path that tells them apart."""
    counts = Counter(source.label for source in sources)
    homes = {s: real(s.paths[0].parent) for s in sources if counts[s.label] > 1}
    if not homes:
        return sources
    top = os.path.commonpath(list(homes.values()))
    return [replace(s, subfolder=homes[s].relative_to(top)) if s in homes else s for s in sources]
