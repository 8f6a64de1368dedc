"""Where TIFF's dialects keep the pixel size and the place on the map."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from fcmseg.image import Image

Spacing = tuple[tuple[float, ...] | None, str | None]

_GEO_TAGS = (33550, 33922, 34264, 34735, 34736, 34737)
_GEO_UNITS = {9001: "m", 9002: "ft", 9003: "ft"}
_MICRONS = {"nm": 1e-3, "um": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6}
_MICRONS_IN_RESOLUTION_UNIT = {2: 25_400.0, 3: 10_000.0}
# Finer than 2,540 dpi is a microscope's calibration. Coarser may be a print setting.
_COARSEST_CALIBRATION_MICRONS = 10.0


@dataclass(frozen=True)
class TiffHeader:
    """The tags that outputs repeat."""

    geo_tags: tuple[tuple[Any, ...], ...] = ()
    resolution: tuple[float, float] | None = None
    resolution_unit: int | None = None


def read_header(page: Any) -> TiffHeader:
    tags = [page.tags[code] for code in _GEO_TAGS if code in page.tags]
    geo_tags = tuple((tag.code, tag.dtype, tag.count, tag.value, True) for tag in tags)
    if "XResolution" not in page.tags or min(page.resolution) <= 0:
        return TiffHeader(geo_tags)
    return TiffHeader(geo_tags, page.resolution, int(page.resolutionunit))


def read_spacing(file: Any, page: Any, depth: str) -> Spacing:
    """The pixel size as ([z,] y, x) and its unit. `depth` is the letter of the depth axis."""
    if file.is_ome:
        sizes, unit = _ome_sizes(file.ome_metadata)
    elif file.is_imagej:
        sizes, unit = _imagej_sizes(file.imagej_metadata, page)
    elif page.is_geotiff:
        sizes, unit = _geo_sizes(page.geotiff_tags)
    else:
        sizes, unit = _resolution_sizes(page)
    spacing = tuple(float(sizes.get(axis, 0)) for axis in depth + "YX")
    return (spacing, unit) if min(spacing) > 0 else (None, None)


def write_options(header: TiffHeader, like: Image) -> dict[str, Any]:
    """Arguments for `tifffile.imwrite` that put a map on the grid of `like`."""
    if header.geo_tags:
        return {"extratags": header.geo_tags}
    if like.spacing is None:
        return {"resolution": header.resolution, "resolutionunit": header.resolution_unit}
    unit = _plain_unit(like.unit or "pixel").encode("ascii", "backslashreplace").decode()
    metadata: dict[str, Any] = {"axes": "ZYX"[-len(like.shape) :], "unit": unit}
    if len(like.shape) == 3:
        metadata["spacing"] = like.spacing[0]
    resolution = (1 / like.spacing[-1], 1 / like.spacing[-2])
    return {"imagej": True, "resolution": resolution, "metadata": metadata}


def _plain_unit(unit: str) -> str:
    return re.sub(r"^(microns?|(\\u00b5|\\u03bc|\u00b5|\u03bc)m)$", "um", unit, flags=re.I)


def _ome_sizes(xml: str) -> tuple[dict[str, float], str | None]:
    pixels = ElementTree.fromstring(xml).find(".//{*}Pixels")
    fields = {} if pixels is None else pixels.attrib
    units = {axis: _plain_unit(fields.get(f"PhysicalSize{axis}Unit", "um")) for axis in "ZYX"}
    sizes = {axis: float(fields.get(f"PhysicalSize{axis}", 0)) for axis in "ZYX"}
    for axis in "ZY":
        if units[axis] != units["X"]:
            sizes[axis] *= _MICRONS.get(units[axis], 0) / _MICRONS.get(units["X"], float("inf"))
    return sizes, units["X"]


def _imagej_sizes(metadata: dict[str, Any], page: Any) -> tuple[dict[str, float], str | None]:
    unit = _plain_unit(str(metadata.get("unit", "")))
    across, down = page.resolution
    if unit in ("inch", "inches") or min(across, down) <= 0:  # ImageJ keeps a photo's dpi so.
        return {}, None
    # ImageJ leaves out a slice spacing of 1.
    sizes = {"Z": abs(metadata.get("spacing", 1.0)), "Y": 1 / down, "X": 1 / across}
    if unit in ("", "pixel", "pixels"):
        return ({} if set(sizes.values()) == {1.0} else sizes), None
    z_unit = _plain_unit(str(metadata.get("zunit", unit)))
    if z_unit != unit:
        sizes["Z"] *= _MICRONS.get(z_unit, 0) / _MICRONS.get(unit, float("inf"))
    return sizes, unit


def _geo_sizes(keys: dict[str, Any]) -> tuple[dict[str, float], str | None]:
    # A degree is not a length, so only projected maps have a spacing.
    if keys.get("GTModelTypeGeoKey") != 1 or "ModelPixelScale" not in keys:
        return {}, None
    across, down = keys["ModelPixelScale"][:2]
    return {"Y": abs(down), "X": abs(across)}, _GEO_UNITS.get(keys.get("ProjLinearUnitsGeoKey", 0))


def _resolution_sizes(page: Any) -> tuple[dict[str, float], str | None]:
    microns = _MICRONS_IN_RESOLUTION_UNIT.get(page.resolutionunit)
    across, down = page.resolution
    if microns is None or microns >= _COARSEST_CALIBRATION_MICRONS * min(across, down):
        return {}, None
    return {"Y": microns / down, "X": microns / across}, "um"
