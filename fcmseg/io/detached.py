"""The other files that an image's header names."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from fcmseg.io.formats import split_name

_MOST_LINES = 2**17  # A header that lists more files than this is damaged.
_LONGEST_LINE = 2**20
_PAIRS = {
    ".hdr": (".img", ".mat"),
    ".img": (".hdr", ".mat"),
    ".hdr.gz": (".img.gz", ".mat.gz"),
    ".img.gz": (".hdr.gz", ".mat.gz"),
}


def data_files(path: Path) -> list[Path]:
    """The files that hold the voxels of a detached header. A damaged header names none."""
    suffix = split_name(path)[1]
    if suffix in (".hdr", ".hdr.gz"):
        return _paired(path)[:1]
    if suffix in (".nrrd", ".nhdr", ".mha", ".mhd"):
        with suppress(OSError, ValueError, TypeError):
            return [path.parent / name for name in islice(_data_names(path), _MOST_LINES)]
    return []


def files_read(path: Path) -> list[Path]:
    """Every other existing file on which the image in `path` depends."""
    files = dict.fromkeys([*data_files(path), *_paired(path), *_ome_files(path)])
    return [file for file in files if file != path and file.is_file()]


def text_header(path: Path) -> tuple[dict[str, str], list[str], int]:
    """The header of a NRRD or MetaImage: its fields, the files that it lists, and its length.

    The names of the fields are in lower case.
    """
    is_nrrd = split_name(path)[1] in (".nrrd", ".nhdr")
    fields: dict[str, str] = {}
    with path.open("rb") as file:
        lines = map(_text, islice(iter(lambda: file.readline(_LONGEST_LINE), b""), _MOST_LINES))
        for line in lines:
            if is_nrrd and not line:
                break
            key, _, value = (part.strip() for part in line.partition(":" if is_nrrd else "="))
            key = {"datafile": "data file", "elementdatafile": "data file"}.get(key.lower(), key)
            # In NRRD, "key:=value" is a user's note, whatever its key is.
            if not (line.startswith("#") or value.startswith("=")):
                fields[key.lower()] = value
            if key == "data file" and value.split()[:1] == ["LIST"]:
                return fields, [name for name in lines if name], file.tell()
            if key == "data file" and not is_nrrd:
                break
        return fields, [], file.tell()


def _text(line: bytes) -> str:
    try:
        return line.decode().strip()
    except UnicodeDecodeError:  # Older programs write the micro sign in Latin-1.
        return line.decode("latin-1").strip()


def _data_names(path: Path) -> Iterator[str]:
    fields, listed, _ = text_header(path)
    name = fields.get("data file", "LOCAL")
    numbered = re.fullmatch(r"(.*%\d*d\S*)((?:\s+-?\d+)*)", name)
    if listed:
        yield from listed
    elif numbered:
        # MetaImage may leave out the range, which then runs from 1 over the last axis.
        given = [int(number) for number in numbered[2].split()]
        first = given[0] if given else 1
        n_slices = int(fields.get("dimsize", "1").split()[-1])
        last, step = [*given[1:], *(first + n_slices - 1, 1)[len(given[1:]) :]][:2]
        yield from (numbered[1] % n for n in range(first, last + (1 if step > 0 else -1), step))
    elif name.upper() != "LOCAL":
        yield name


def _paired(path: Path) -> list[Path]:
    """The other half of an Analyze or NIfTI pair, and the file in which SPM keeps the affine."""
    name, suffix = split_name(path)
    endings = _PAIRS.get(suffix, ())
    return [path.with_name(name + (e.upper() if path.suffix.isupper() else e)) for e in endings]


def _ome_files(path: Path) -> list[Path]:
    if not split_name(path)[1].endswith((".tif", ".tiff")):
        return []
    from xml.etree import ElementTree

    import tifffile

    with suppress(Exception), tifffile.TiffFile(path) as file:  # Reading it reports the damage.
        if file.ome_metadata:
            root = ElementTree.fromstring(file.ome_metadata)
            return [path.parent / u.attrib["FileName"] for u in root.iterfind(".//{*}UUID")]
    return []
