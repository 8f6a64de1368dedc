"""Puts a set of finished files in place of an earlier run's.

The caller holds the record's lock, and writes each file under its `unfinished` name. Nothing that
exists is touched until all of them and the new record are whole on the disk.
"""

from collections.abc import Collection, Iterable
from pathlib import Path

from fcmseg.errors import InputError
from fcmseg.outputs.disk import edited_name, remove, signature, staged, unfinished
from fcmseg.outputs.record import Record, encode, is_newer, read_record, write_record


def check_free(path: Path, names: Iterable[str]) -> None:
    """Refuse file names that are taken, unless the record at `path` owns them."""
    earlier = read_record(path) or {"files": {}}
    if is_newer(earlier):
        raise InputError(earlier["fault"])
    for file in (path.with_name(name) for name in names if name not in earlier["files"]):
        if file.exists() and "fault" not in earlier:
            raise InputError(
                f"{file} exists, and no record says that fcmseg wrote it; "
                "move it, or choose another output folder"
            )


def commit(
    path: Path,
    names: list[str],
    fields: Record,
    keep: Collection[str] = (),
    release: Collection[str] = (),
) -> None:
    """Give the unfinished files their names, and write the record at `path` that lists them.

    Of the earlier record's other files, those in `keep` stay ours and those in `release` become
    the user's. The rest are removed, or set aside if they were edited.
    """
    check_free(path, names)
    earlier, at = read_record(path) or {"files": {}}, path.with_name
    # A broken record may have lost an entry. No checksum is empty, so such a file is set aside.
    owned = dict.fromkeys(names, "") | earlier["files"]
    present = {n: known for n, known in owned.items() if n not in release and at(n).exists()}
    kept = {name: known for name, known in present.items() if name in keep and name not in names}
    files = kept | {name: signature(unfinished(at(name))) for name in names}
    final = at(f"{path.name}.final")
    with staged([final]):
        unfinished(final).write_bytes(encode({**fields, "complete": True, "files": files}))
        for name in present.keys() - kept.keys():
            if _is_edited(at(name), present[name]):
                at(name).rename(edited_name(at(name)))
        if "fault" in earlier:
            edited_name(path).write_bytes(path.read_bytes())
        # From here on, a kill leaves an incomplete record that lists every file of ours.
        listed = dict.fromkeys([*present, *names]) | kept
        write_record(path, {**fields, "complete": False, "files": listed})
        for name in present.keys() - kept.keys():
            if name not in names or at(name).is_dir():
                remove(at(name))
        for name in names:
            unfinished(at(name)).replace(at(name))
        unfinished(final).replace(path)


def _is_edited(path: Path, written: str | None) -> bool:
    return (path.is_dir() and path.suffix != ".zarr") or written not in (None, signature(path))
