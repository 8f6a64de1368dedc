"""Reads a bare array's axes as space and channels, turns it upright, and checks any image."""

from dataclasses import replace
from typing import Any

import numpy as np

from fcmseg.errors import InputError, warn
from fcmseg.image import AUTO, Auto, Image, both_valid
from fcmseg.io.checks import shape_text


def from_array(array: np.ndarray, channel_axis: int | Auto | None, name: str) -> Image:
    """Wrap an array without copying it. Masked entries become invalid pixels."""
    _check_dtype(array, name)
    if channel_axis is AUTO:
        array = array[(0,) * n_spare_axes(array.shape)]
    data = np.asarray(array)
    present = ~np.ma.getmaskarray(array) if np.ma.is_masked(array) else None
    stated = channel_axis is not AUTO
    if (channel_axis := channel_axis_of(data.shape, channel_axis)) is None:
        return Image(data, valid=present)
    data, opaque = np.moveaxis(data, channel_axis, -1), None
    if (
        data.ndim == 3
        and data.shape[-1] == 4
        and ((alpha := _is_alpha(data[..., 3])) or not stated)
    ):
        data, opaque = split_alpha(data)
        if not alpha:
            doubt = "its fourth channel is taken for alpha, but does not look like it"
            warn(name, [f"{doubt}; give channel_axis=-1 to cluster all four"])
    color = data.ndim == 3 and data.shape[-1] == 3
    valid = both_valid(opaque, None if present is None else np.asarray(present.all(channel_axis)))
    return Image(*squeeze_channel(data), color, valid)


def split_alpha(data: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """The channels before the last, and where the last is not fully transparent."""
    return data[..., :-1], both_valid(data[..., -1] != 0)


def squeeze_channel(data: np.ndarray) -> tuple[np.ndarray, int | None]:
    """`data` and its channel axis, which a single channel does not get."""
    return (data[..., 0], None) if data.shape[-1] == 1 else (data, -1)


def n_spare_axes(shape: tuple[int, ...]) -> int:
    """The axes of length 1 before a volume's three, as OME stores time and channel."""
    return next((i for i, size in enumerate(shape[:-3]) if size != 1), len(shape[:-3]))


def channel_axis_of(shape: tuple[int, ...], given: int | Auto | None) -> int | None:
    if given is AUTO:
        return -1 if len(shape) == 3 and shape[-1] in (3, 4) else None
    axes = range(-len(shape), len(shape))
    if given is not None and not (isinstance(given, int | np.integer) and given in axes):
        raise InputError(f"channel_axis={given!r} is not an axis of shape {shape}")
    return given


def checked(image: Image, name: str = "the image") -> Image:
    """Refuse what cannot be segmented, and give the pixels this machine's byte order."""
    name = str(image.path or name)
    _check_dtype(image.data, name)
    if image.data.size == 0 or len(image.shape) not in (2, 3):
        hint = "; if one axis holds channels, give channel_axis" if len(image.shape) == 4 else ""
        raise InputError(
            f"{name} has shape ({shape_text(image.data.shape)}), "
            f"but a 2-D or 3-D image is needed{hint}"
        )
    if image.data.dtype.isnative:
        return image
    return replace(image, data=image.data.astype(image.data.dtype.newbyteorder("=")))


def _check_dtype(data: np.ndarray, name: str) -> None:
    if data.dtype.kind not in "buif":
        hint = "; take the magnitude first" if data.dtype.kind == "c" else ""
        raise InputError(f"{name} holds {data.dtype} values, but real numbers are needed{hint}")


def _is_alpha(channel: np.ndarray) -> bool:
    """Alpha is opaque wherever it is not clear, but for edges. A fourth measurement is not."""
    opaque = np.count_nonzero(channel == channel.max(initial=0))
    return bool(2 * opaque > np.count_nonzero(channel))


def checked_spacing(spacing: Any, n_axes: int, name: str) -> tuple[float, ...]:
    try:
        sizes = np.broadcast_to(np.asarray(spacing, float), n_axes)
    except (TypeError, ValueError):
        sizes = np.zeros(1)
    if not (np.isfinite(sizes) & (sizes > 0)).all():
        raise InputError(
            f"spacing must be one positive number, or one for each of the {n_axes} axes of "
            f"{name}; got {spacing!r}"
        )
    return tuple(sizes.tolist())


# EXIF and TIFF orientation: (swap rows with columns, then the row step, the column step).
_ORIENTATIONS = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


def upright(data: np.ndarray, orientation: int, row_axis: int = 0) -> np.ndarray:
    """Turn stored pixels to how a viewer shows them."""
    if orientation not in _ORIENTATIONS:
        return data
    swap, row_step, column_step = _ORIENTATIONS[orientation]
    if swap:
        data = data.swapaxes(row_axis, row_axis + 1)
    steps = [1] * row_axis + [row_step, column_step]
    return np.ascontiguousarray(data[tuple(slice(None, None, step) for step in steps)])
