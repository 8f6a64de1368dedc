"""Zarr arrays, and OME-Zarr images of versions 0.4 and 0.5."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fcmseg.errors import InputError, import_extra
from fcmseg.image import Auto, Image
from fcmseg.io.checks import decoding
from fcmseg.io.store import Store, StoredImage, stored_array

_UNITS = {"nanometer": "nm", "micrometer": "um", "millimeter": "mm", "centimeter": "cm"}


@dataclass(frozen=True)
class OmeHeader:
    """What puts an output on the input's grid: its spatial axes, and their scale and shift."""

    zarr_format: int
    axes: list[dict[str, str]]
    scale: list[float]
    translation: list[float]


def open_zarr(source: Any, channel_axis: int | Auto | None) -> StoredImage:
    """A path, an array or a group. Of a pyramid, the finest level."""
    zarr = import_extra("zarr", "dask", "Zarr")
    path = source if isinstance(source, Path) else None
    name = str(path or "the image")
    if path is not None:
        path.stat()
    with decoding(name):
        node = source if path is None else zarr.open(path.absolute(), mode="r")
        if isinstance(node, zarr.Array):
            return stored_array(node, channel_axis, name, family="zarr", path=path)
        if "bioformats2raw.layout" in _ome(node) and "1" not in node:
            node = node["0"]
        if "multiscales" not in _ome(node):
            raise InputError(
                f"{name}: a Zarr group that is not one OME-Zarr image; give one of its members "
                f"({', '.join(sorted(node)[:8]) or 'it has none'})"
            )
        return _ome_image(node, name, path)


def _ome(group: Any) -> Any:
    return group.attrs.get("ome", group.attrs)


def _ome_image(group: Any, name: str, path: Path | None) -> StoredImage:
    pyramid = _ome(group)["multiscales"][0]
    level = pyramid["datasets"][0]
    array = group[level["path"]]
    # Before version 0.4, axes were only letters, or always these five.
    axes = [a if isinstance(a, dict) else {"name": a} for a in pyramid.get("axes", "tczyx")]
    kinds = [a.get("type", {"t": "time", "c": "channel"}.get(a["name"], "space")) for a in axes]
    if any(kind == "time" and n > 1 for kind, n in zip(kinds, array.shape, strict=True)):
        raise InputError(f"{name}: a time series; pass one time point of it as a Dask array")
    spatial = [i for i, kind in enumerate(kinds) if kind == "space"]
    spatial = spatial[1:] if len(spatial) == 3 and array.shape[spatial[0]] == 1 else spatial
    scale, shift = np.ones(array.ndim), np.zeros(array.ndim)
    for step in (s for part in (level, pyramid) for s in part.get("coordinateTransformations", ())):
        scale = scale * step.get("scale", 1)
        shift = shift * step.get("scale", 1) + step.get("translation", 0)
    own_axes = [{**axes[i], "type": "space"} for i in spatial]
    header = OmeHeader(
        group.metadata.zarr_format, own_axes, scale[spatial].tolist(), shift[spatial].tolist()
    )
    spacing, unit = _spacing(header)
    store = Store(array, tuple(spatial), name)
    return StoredImage.of(
        store, spacing=spacing, unit=unit, family="zarr", header=header, path=path
    )


def _spacing(header: OmeHeader) -> tuple[tuple[float, ...] | None, str | None]:
    unit, *others = {axis.get("unit") for axis in header.axes}
    if others or min(header.scale) <= 0 or (unit is None and set(header.scale) == {1.0}):
        return None, None
    return tuple(header.scale), unit and _UNITS.get(unit, unit)


def create(path: Path, like: Image, chunks: tuple[int, ...], colors: np.ndarray | None) -> Any:
    """An empty map on the grid of `like`: labels if it has `colors`. OME-Zarr if `like` is."""
    import zarr
    from zarr.codecs import BloscCodec

    header = like.header if isinstance(like.header, OmeHeader) else None
    # Zarr's default, zstd, is slow on floats, which hardly compress inside the mask.
    codec: Any = BloscCodec(cname="lz4", clevel=1, shuffle="shuffle")
    options: dict[str, Any] = {
        "shape": like.shape,
        "chunks": chunks,
        "dtype": "float32" if colors is None else "uint8",
        "config": {"write_empty_chunks": True},
    }
    if header is None:
        geometry: Any = {"spacing": like.spacing, "unit": like.unit} if like.spacing else {}
        return zarr.create_array(path, compressors=codec, attributes=geometry, **options)
    attributes = _ome_attributes(header, like, colors)
    if header.zarr_format == 2:
        attributes = {"multiscales": [attributes.pop("multiscales")[0] | {"version": "0.4"}]} | {
            key: value | {"version": "0.4"} for key, value in attributes.items()
        }
        options["chunk_key_encoding"] = {"name": "v2", "separator": "/"}
        codec = {"id": "blosc", "cname": "lz4"}
    else:
        attributes = {"ome": {"version": "0.5", **attributes}}
        options["dimension_names"] = [axis["name"] for axis in header.axes]
    version: Any = header.zarr_format
    group = zarr.create_group(path, zarr_format=version, attributes=attributes)
    return group.create_array("0", compressors=codec, **options)


def _ome_attributes(header: OmeHeader, like: Image, colors: np.ndarray | None) -> dict[str, Any]:
    axes, scale = header.axes, header.scale
    if (like.spacing, like.unit) != _spacing(header):  # the user has overridden them
        long = {short: word for word, short in _UNITS.items()}.get(like.unit or "", like.unit)
        axes = [axis | ({"unit": long} if long else {}) for axis in axes]
        scale = list(like.spacing or scale)
    steps = [
        {"type": "scale", "scale": scale},
        {"type": "translation", "translation": header.translation},
    ]
    level = {"path": "0", "coordinateTransformations": steps}
    attributes: dict[str, Any] = {"multiscales": [{"axes": axes, "datasets": [level]}]}
    if colors is not None:
        table = [{"label-value": i, "rgba": [*rgb, 255]} for i, rgb in enumerate(colors.tolist())]
        attributes["image-label"] = {"colors": table[1:]}
    return attributes
