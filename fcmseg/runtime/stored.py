"""Writes and reads the JSON that fcmseg stores, and checks it against its schemas.

A schema is a `msgspec.Struct`. To add a field, add a line to the struct, with a default so that
older files still open. Fields that a schema does not list are allowed.
"""

import json
import math
import re
import sys
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np

from fcmseg.errors import InputError

T = TypeVar("T")

Finite = Annotated[float, msgspec.Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
Positive = Annotated[float, msgspec.Meta(gt=0, le=sys.float_info.max)]
Size = Annotated[float, msgspec.Meta(ge=0, le=sys.float_info.max)]
Count = Annotated[int, msgspec.Meta(ge=0, le=sys.maxsize)]

# Other programs' JSON files lie among images, and can hold gigabytes of annotations.
_LARGEST_BYTES = 2**26


def parse(content: bytes) -> Any:
    """Parse JSON in any layout and Unicode encoding that an editor may have saved it in."""
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not valid JSON ({error})") from error


def validate(value: Any, schema: type[T], at: str = "") -> T:
    """Convert parsed JSON to the schema's type. An error names the field, below the path `at`."""
    try:
        return msgspec.convert(value, schema)
    except ValueError as error:
        cause, _, where = str(error).partition(" - at ")
        field = (at + where.strip("`").removeprefix("$")).lstrip(".")
        raise InputError(f"{cause} in the field `{field}`" if field else cause) from error


def content_if_format(path: Path, format: str) -> bytes | None:
    """Return the file's bytes if its top-level `format` is this one, even if its JSON is broken."""
    try:
        if not path.is_file() or path.stat().st_size > _LARGEST_BYTES:
            return None
        content = path.read_bytes()
    except OSError:
        return None
    text = content.decode(json.detect_encoding(content), "replace")
    if not re.search(rf'"format"\s*:\s*"{format}"', text):
        return None
    try:
        stored = parse(content)
    except InputError:
        return content
    return content if isinstance(stored, dict) and stored.get("format") == format else None


def jsonable(value: Any) -> Any:
    """The same in plain lists, dicts and numbers, with None for NaN and infinity."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def to_json(value: Any) -> str:
    """Strict JSON: NaN and infinity become null."""
    return json.dumps(jsonable(value), indent=2)
