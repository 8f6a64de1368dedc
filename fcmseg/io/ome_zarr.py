"""Zarr arrays, and OME-Zarr images of versions 0.4 and 0.5."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fcmseg.errors import InputError, import_extra
from fcmseg.image import Auto, Image
from fcmseg.io.checks import decoding
from fcmseg.io.frames import Time, choose_frame
from fcmseg.io.store import Store, StoredImage, stored_array
from fcmseg.io.units import Spacing, common_spacing, unit_word

_TYPES = {"t": "time", "c": "channel"}


@dataclass(frozen=True)
class OmeHeader:
    """What puts an output on the input's grid: its spatial axes, and their scale and shift."""

    zarr_format: int
    axes: list[dict[str, str]]
    scale: list[float]
    translation: list[float]


def open_zarr(source: Any, channel_axis: int | Auto | None, time: Time = None) -> StoredImage:
    """A path, an array or a group. Of a pyramid, the finest level."""
    path = source if isinstance(source, Path) else None
    name = str(path or "the image")
    with decoding(name):
        array, group = _open(source, name)
        if group is None:
            choose_frame(name, 1, time)
            image = _plain_image(array, channel_axis, name)
        else:
            image = _ome_image(array, group, name, time)
        return replace(image, family="zarr", path=path, notes=_absent_chunks(array))


def count_frames(path: Path) -> int:
    with decoding(path):
        array, group = _open(path, str(path))
        axes = [] if group is None else _axes(group)
        return math.prod(array.shape[i] for i, axis in enumerate(axes) if axis["type"] == "time")


def _open(source: Any, name: str) -> tuple[Any, Any]:
    """The array, and the OME-Zarr group that describes it, if there is one."""
    zarr = import_extra("zarr", "dask", "Zarr")
    if isinstance(source, Path):
        source.stat()
        source = zarr.open(source.absolute(), mode="r")
    if isinstance(source, zarr.Array):
        return source, None
    if "bioformats2raw.layout" in _ome(source) and "1" not in source:
        source = source["0"]
    if "multiscales" not in _ome(source):
        raise InputError(
            f"{name}: a Zarr group that is not one OME-Zarr image; give one of its members "
            f"({', '.join(sorted(source)[:8]) or 'it has none'})"
        )
    return source[_ome(source)["multiscales"][0]["datasets"][0]["path"]], source


def _absent_chunks(array: Any) -> tuple[str, ...]:
    """Zarr leaves out chunks of the fill value, so a lost chunk looks like an empty one."""
    absent = array.nchunks - array.nchunks_initialized if array.store.supports_listing else 0
    if absent < 1:
        return ()
    return (
        f"{absent} of its {array.nchunks} chunks are absent and were read as "
        f"{array.fill_value or 0}; that is right for empty chunks, but not for a partial copy",
    )


def _plain_image(array: Any, channel_axis: int | Auto | None, name: str) -> StoredImage:
    """An array without OME's metadata. `create` keeps the spacing of a map in its attributes."""
    image = stored_array(array, channel_axis, name)
    sizes, unit = array.attrs.get("spacing"), array.attrs.get("unit")
    is_ours = isinstance(sizes, list) and "unit" in array.attrs and isinstance(unit, str | None)
    if not is_ours or len(sizes) != len(image.shape):
        return image
    spacing, unit = common_spacing(sizes, [unit] * len(sizes))
    return replace(image, spacing=spacing, unit=unit)


def _ome(group: Any) -> Any:
    return group.attrs.get("ome", group.attrs)


def _axes(group: Any) -> list[dict[str, str]]:
    """Each axis with its type. Before version 0.4, axes were only letters, or always five."""
    given = _ome(group)["multiscales"][0].get("axes", "tczyx")
    axes = [axis if isinstance(axis, dict) else {"name": axis} for axis in given]
    return [axis | {"type": axis.get("type") or _TYPES.get(axis["name"], "space")} for axis in axes]


def _ome_image(array: Any, group: Any, name: str, time: Time) -> StoredImage:
    axes, pyramid = _axes(group), _ome(group)["multiscales"][0]
    times = [i for i, axis in enumerate(axes) if axis["type"] == "time" and array.shape[i] > 1]
    spatial = [i for i, axis in enumerate(axes) if axis["type"] == "space"]
    spatial = spatial[1:] if len(spatial) == 3 and array.shape[spatial[0]] == 1 else spatial
    n_frames = math.prod(array.shape[i] for i in times)
    frame = choose_frame(name, n_frames, time, volumes=len(spatial) == 3)
    spatial = times + spatial if frame is None else spatial
    scale, shift = np.ones(array.ndim), np.zeros(array.ndim)
    for part in (pyramid["datasets"][0], pyramid):
        for step in part.get("coordinateTransformations", ()):
            scale = scale * step.get("scale", 1)
            shift = shift * step.get("scale", 1) + step.get("translation", 0)
    own_axes = [axes[i] for i in spatial]
    header = OmeHeader(
        group.metadata.zarr_format, own_axes, scale[spatial].tolist(), shift[spatial].tolist()
    )
    spacing, unit = _spacing(header)
    store = Store(array, tuple(spatial), name, time=None if frame is None else (times[0], frame))
    return StoredImage.of(store, spacing=spacing, unit=unit, header=header, frame=frame)


def _spacing(header: OmeHeader) -> Spacing:
    units = [axis.get("unit") for axis in header.axes]
    # OME-Zarr requires a scale, so writers give 1 where they do not know it.
    if header.axes[0]["type"] == "time" or (not any(units) and set(header.scale) == {1.0}):
        return None, None
    return common_spacing(header.scale, units)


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
        unit = {"unit": unit_word(like.unit)} if like.unit else {}
        axes = [{"name": axis["name"], "type": "space", **unit} for axis in axes]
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
