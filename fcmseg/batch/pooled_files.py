"""The pooled models in an output folder. One is replaced only when no labels come from it."""

from itertools import count
from pathlib import Path

from fcmseg.batch.index import Index
from fcmseg.outputs.disk import checksum, checksum_of, sparing_edits, unclaimed
from fcmseg.outputs.record import read_record
from fcmseg.runtime.stored import content_if_format


def is_model(path: Path) -> bool:
    return content_if_format(path, "fcmseg-model") is not None


def pooled_models(output: Path) -> dict[str, Path]:
    """The model files that pooled runs have written here, by their checksums."""
    paths = filter(is_model, sorted(output.glob("pooled_model*.json"), reverse=True))
    return {checksum([path]): path for path in paths}


def save_pooled(output: Path, content: bytes, index: Index) -> Path:
    """Write a model as pooled_model.json, or with a number if other labels need that file."""
    if path := pooled_models(output).get(checksum_of([content])):
        return path
    names = ("pooled_model.json" if n == 1 else f"pooled_model_{n}.json" for n in count(1))
    paths, used = (unclaimed(output / name, is_model) for name in names), _in_use(output, index)
    path = next(path for path in paths if not path.exists() or checksum([path]) not in used)
    with sparing_edits(path) as stream:
        stream.write(content)
    return path


def _in_use(output: Path, index: Index) -> set[str | None]:
    records = (read_record(output / entry.record) for entry in index.values() if entry.record)
    inputs = [record["input"] for record in records if record]
    if not all("model_checksum" in fields for fields in inputs):  # Release 0.1.0 does not say.
        return set(pooled_models(output))
    return {fields["model_checksum"] for fields in inputs}
