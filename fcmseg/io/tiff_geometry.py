"""Where TIFF's dialects keep the pixel size and the place on the map."""

import re
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

import numpy as np

from fcmseg.image import Image
from fcmseg.io.units import Spacing, common_spacing, conversion_factor, unit_symbol

_Sizes = dict[str, tuple[float, str | None]]  # the size and the unit for each axis's letter

_GEO_TAGS = (33550, 33922, 34264, 34735, 34736, 34737)
_GEO_UNITS = {9001: "m", 9002: "ft", 9003: "ft", 9036: "km"}
_SMALLEST_SIZE = 1e-6  # A resolution is a ratio of 32-bit integers, which smaller sizes strain.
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
        sizes = _ome_sizes(file.ome_metadata, page)
    elif file.is_imagej:
        sizes = _imagej_sizes(file.imagej_metadata, page)
    elif page.is_geotiff:
        sizes = _geo_sizes(page.geotiff_tags)
    else:
        sizes = _resolution_sizes(page)
    lengths, units = zip(*(sizes.get(axis, (0, None)) for axis in depth + "YX"), strict=True)
    spacing, unit = common_spacing(lengths, units)
    return (None, None) if unit is None and set(lengths) == {1} else (spacing, unit)


def write_options(header: TiffHeader, like: Image) -> dict[str, Any]:
    """Arguments for `tifffile.imwrite` that put a map on the grid of `like`."""
    if header.geo_tags:
        return {"extratags": header.geo_tags}
    if like.spacing is None:
        return {"resolution": header.resolution, "resolutionunit": header.resolution_unit}
    spacing, unit = like.spacing, unit_symbol(like.unit) or "pixel"
    if min(spacing) < _SMALLEST_SIZE and (factor := conversion_factor(unit, "nm")) > 1:
        spacing, unit = tuple(size * factor for size in spacing), "nm"
    escaped = "".join(c if c.isascii() and c.isprintable() else f"\\u{ord(c):04X}" for c in unit)
    metadata: dict[str, Any] = {"axes": "ZYX"[-len(like.shape) :], "unit": escaped}
    if len(like.shape) == 3:
        metadata["spacing"] = spacing[0]
    return {"imagej": True, "resolution": (1 / spacing[-1], 1 / spacing[-2]), "metadata": metadata}


def _ome_sizes(xml: str, page: Any) -> _Sizes:
    """The XML describes every image in the file. No other has the size of the one that is read."""
    for pixels in ElementTree.fromstring(xml).iterfind(".//{*}Pixels"):
        if (int(pixels.get("SizeY", 0)), int(pixels.get("SizeX", 0))) == page.shaped[2:4]:
            return {
                axis: (float(size), pixels.get(f"PhysicalSize{axis}Unit", "um"))
                for axis in "ZYX"
                if (size := pixels.get(f"PhysicalSize{axis}"))
            }
    return {}


def _imagej_sizes(metadata: dict[str, Any], page: Any) -> _Sizes:
    def unit(key: str) -> str:
        text = str(metadata.get(key) or metadata.get("unit", ""))
        return re.sub(r"\\u([0-9a-fA-F]{4})", lambda code: chr(int(code[1], 16)), text)

    across, down = page.resolution
    # ImageJ keeps a photo's print resolution in inches.
    if unit("unit") in ("inch", "inches") or min(across, down) <= 0:
        return {}
    return {
        "Z": (abs(metadata.get("spacing", 1.0)), unit("zunit")),  # ImageJ leaves out a 1.
        "Y": (1 / down, unit("yunit")),
        "X": (1 / across, unit("unit")),
    }


def _geo_sizes(keys: dict[str, Any]) -> _Sizes:
    # A degree is not a length, so only projected maps have a spacing.
    if keys.get("GTModelTypeGeoKey") != 1:
        return {}
    if "ModelTransformation" in keys:  # Its first two columns are the steps along a row and down.
        steps = np.reshape(keys["ModelTransformation"], (4, 4))[:2, :2]
        across, down = np.linalg.norm(steps, axis=0)
    else:
        across, down = keys.get("ModelPixelScale", (0, 0))[:2]
    unit = _GEO_UNITS.get(keys.get("ProjLinearUnitsGeoKey", 0))
    return {"Y": (abs(down), unit), "X": (abs(across), unit)}


def _resolution_sizes(page: Any) -> _Sizes:
    microns = _MICRONS_IN_RESOLUTION_UNIT.get(page.resolutionunit)
    across, down = page.resolution
    if microns is None or microns >= _COARSEST_CALIBRATION_MICRONS * min(across, down):
        return {}
    return {"Y": (microns / down, "um"), "X": (microns / across, "um")}
