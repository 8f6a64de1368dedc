"""Units of length, under the many names that files give them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

Spacing = tuple[tuple[float, ...] | None, str | None]

# Each unit's symbol, its length in meters, and its names. The first name is the one in OME-Zarr.
_UNITS: dict[str, tuple[float, str, *tuple[str, ...]]] = {
    "pm": (1e-12, "picometer"),
    "angstrom": (1e-10, "angstrom", "\u00e5", "\u00e5ngstr\u00f6m"),
    "nm": (1e-9, "nanometer"),
    "um": (1e-6, "micrometer", "micron", "\u00b5m", "\u03bcm"),
    "mm": (1e-3, "millimeter"),
    "cm": (1e-2, "centimeter"),
    "dm": (1e-1, "decimeter"),
    "m": (1.0, "meter"),
    "km": (1e3, "kilometer"),
    "in": (0.0254, "inch", "inches"),
    "ft": (0.3048, "foot", "feet"),
    "yd": (0.9144, "yard"),
    "mi": (1609.344, "mile"),
}
_SYMBOLS = {
    spelling: symbol
    for symbol, (_, *names) in _UNITS.items()
    for spelling in (symbol, *names, *(f"{name}s" for name in names))
}
LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
_NO_UNIT = ("", "?", "???", "unknown", "pixel", "pixels", "px", "reference frame")


@dataclass(frozen=True)
class AffineUnit:
    """The header of a medical format without a writer: the unit of its affine, if it is known.

    It is kept apart from `Image.unit`, which the user may override.
    """

    unit: str | None


def unit_symbol(text: str | None) -> str | None:
    """The symbol of a unit, such as "um" for "microns". An unknown unit keeps its text."""
    text = (text or "").strip()
    key = text.lower().replace("metre", "meter")
    return None if key in _NO_UNIT else _SYMBOLS.get(key, text)


def unit_word(unit: str) -> str:
    """The name of a unit in OME-Zarr, such as "micrometer" for "um"."""
    symbol = unit_symbol(unit)
    return _UNITS[symbol][1] if symbol in _UNITS else unit


def conversion_factor(source: str | None, target: str | None) -> float:
    """How many of the unit `target` are in one `source`. It is NaN if that is not known."""
    source, target = unit_symbol(source), unit_symbol(target)
    if source == target:
        return 1.0
    if source not in _UNITS or target not in _UNITS:
        return math.nan
    return _UNITS[source][0] / _UNITS[target][0]


def common_spacing(sizes: Sequence[float], units: Sequence[str | None]) -> Spacing:
    """Express the pixel size along each axis in the unit of the last axis.

    There is no spacing if any size is missing, zero or infinite, or cannot be converted.
    """
    unit = unit_symbol(units[-1])
    converted = (s * conversion_factor(u, unit) for s, u in zip(sizes, units, strict=True))
    spacing = tuple(float(f"{size:.12g}") for size in converted)  # 300 nm are exactly 0.3 um.
    return (spacing, unit) if all(0 < size < math.inf for size in spacing) else (None, None)
