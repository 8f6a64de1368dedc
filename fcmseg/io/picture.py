"""PNG, JPEG, HEIC and the other everyday formats."""

from __future__ import annotations

import io
import threading
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import imagecodecs
import numpy as np
import PIL.Image

from fcmseg.errors import InputError
from fcmseg.image import Image, is_gray
from fcmseg.io.checks import check_size
from fcmseg.io.pixels import split_alpha, squeeze_channel, upright

_ORIENTATION_TAG = 274
_ANIMATED = ("GIF", "WEBP", "PNG")  # Further frames of a JPEG or HEIC are previews or depth maps.
_pillow_limit = threading.Lock()


def read(path: Path) -> Image:
    with _open(path) as picture:
        # Pillow cuts 16-bit color to 8 bits.
        is_png = picture.format == "PNG"
        data = imagecodecs.png_decode(path.read_bytes()) if is_png else _pixels(picture)
        return replace(_interpret(data, picture), path=path)


def from_pillow(picture: PIL.Image.Image) -> Image:
    return _interpret(_pixels(picture), picture)


def read_stored(path: Path) -> np.ndarray | None:
    """The palette indices, if the file has a palette."""
    with _open(path) as picture:
        return palette_indices(picture)


def palette_indices(picture: PIL.Image.Image) -> np.ndarray | None:
    return upright(np.asarray(picture), _orientation(picture)) if picture.mode == "P" else None


def write(
    stream: BinaryIO, values: np.ndarray, like: Image, extension: str, colors: np.ndarray | None
) -> None:
    """Labels get the palette `colors`. Floats from 0 to 1 become 0 to 255."""
    if colors is not None:
        picture = PIL.Image.fromarray(values)
        picture.putpalette(colors.tobytes())
        picture.save(stream, "PNG", compress_level=1, compress_type=3)
    else:
        stream.write(encode_png(_to_bytes(values) if values.dtype.kind == "f" else values))


def encode_png(pixels: np.ndarray) -> bytes:
    # 14x faster than Pillow's default, at the same size.
    png = imagecodecs.PNG
    encoded = imagecodecs.png_encode(
        np.ascontiguousarray(pixels), level=1, filter=png.FILTER.SUB, strategy=png.STRATEGY.RLE
    )
    return bytes(encoded)


def _to_bytes(values: np.ndarray) -> np.ndarray:
    out = np.empty(values.shape, np.uint8)
    for row in range(0, len(values), 32):  # Blocks keep the temporaries in cache.
        out[row : row + 32] = values[row : row + 32] * np.float32(255) + np.float32(0.5)
    return out


def _open(path: Path) -> PIL.Image.Image:
    with path.open("rb") as file:
        if file.read(8)[4:] == b"ftyp":
            import pillow_heif

            pillow_heif.register_heif_opener()
    # Our own limit follows. Pillow's is a global, and is below what phones take.
    with _pillow_limit:
        limit, PIL.Image.MAX_IMAGE_PIXELS = PIL.Image.MAX_IMAGE_PIXELS, None
        try:
            picture = PIL.Image.open(path)
        finally:
            PIL.Image.MAX_IMAGE_PIXELS = limit
    try:
        check_size(path, (picture.height, picture.width, len(picture.getbands())))
        if picture.format in _ANIMATED and getattr(picture, "is_animated", False):
            raise InputError(f"{path}: an animation; save one frame, or the frames as a TIFF stack")
    except BaseException:
        picture.close()
        raise
    return picture


def _pixels(picture: PIL.Image.Image) -> np.ndarray:
    """Gray or RGB, with alpha last if there is any."""
    if picture.mode.startswith("I;16"):
        return np.asarray(picture)
    if picture.mode == "CMYK" and (profile := picture.info.get("icc_profile")):
        return np.asarray(_to_srgb(picture, profile).convert("RGB"))
    mode = "L" if picture.mode in ("1", "L", "LA") else "RGB"
    mode = (
        picture.mode if picture.mode in ("I", "F") else mode + "A" * picture.has_transparency_data
    )
    return np.asarray(picture if picture.mode == mode else picture.convert(mode))


def _interpret(data: np.ndarray, picture: PIL.Image.Image) -> Image:
    data, valid = np.atleast_3d(upright(data, _orientation(picture))), None
    if data.shape[-1] in (2, 4):
        data, valid = split_alpha(data)
    if picture.mode == "P" and is_gray(data):
        data = data[..., :1]
    color = data.shape[-1] == 3
    profile = picture.info.get("icc_profile")
    if profile and color and data.dtype == np.uint8 and picture.mode != "CMYK":
        data = np.asarray(_to_srgb(PIL.Image.fromarray(data), profile))
    data, channel_axis = squeeze_channel(data)
    return Image(data, channel_axis, color, valid, family="picture")


def _orientation(picture: PIL.Image.Image) -> int:
    if picture.format == "PNG" and "exif" not in picture.info:
        return 1  # `getexif` would decode the whole file to look for it.
    return picture.getexif().get(_ORIENTATION_TAG, 1)


def _to_srgb(picture: PIL.Image.Image, icc: bytes) -> PIL.Image.Image:
    from PIL import ImageCms

    try:
        profile = ImageCms.ImageCmsProfile(io.BytesIO(icc))
        if "srgb" in ImageCms.getProfileDescription(profile).lower():
            return picture
        srgb = ImageCms.createProfile("sRGB")
        return ImageCms.profileToProfile(picture, profile, srgb, outputMode="RGB") or picture
    except (OSError, ImageCms.PyCMSError):
        return picture  # Viewers, too, ignore a profile that is broken or for another mode.
