"""Scores as values that strict JSON allows."""

import math
from typing import Any

import numpy as np


def jsonable(value: Any) -> Any:
    """The same in plain lists, dicts and numbers, with None for NaN and infinity."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
