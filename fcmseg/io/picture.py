"""PNG, JPEG, HEIC and the other everyday formats."""

import math
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import imagecodecs
import numpy as np
import PIL.Image

from fcmseg.errors import import_extra
from fcmseg.image import Image, is_gray
from fcmseg.io.checks import check_size
from fcmseg.io.frames import Time, choose_frame
from fcmseg.io.layout import split_alpha, squeeze_channel, upright
from fcmseg.io.png import encode_png
from fcmseg.io.profiles import profile_of_primaries, srgb_converter

_ORIENTATION_TAG = 274
# Further frames of a JPEG or HEIC are previews or depth maps.
_ANIMATED = ("GIF", "WEBP", "PNG", "AVIF")
# What libjpeg says before it makes up pixels. Its other warnings are about harmless stray bytes.
_LOST_JPEG_DATA = re.compile(r"premature end|bad \w+ code|instead of RST", re.I)
_NETPBM_HEADER = re.compile(rb"P([2356])" + rb"(?:\s|#[^\r\n]*[\r\n])+(\d+)" * 3 + rb"\s")
_HEADER_BYTES = 2**16
_pillow_limit = threading.Lock()


def read(path: Path, time: Time = None) -> Image:
    with _open(path) as picture:
        n_frames = _n_frames(picture)
        frame = choose_frame(path, n_frames, time, hint="; it is an animation")
        indices = range(n_frames) if frame is None else [frame]
        check_size(path, (len(indices), picture.height, picture.width, len(picture.getbands())))
        if n_frames == 1:
            return replace(_interpret(_decode(path, picture), picture), path=path)
        frames = np.stack(_through_imageio(path, "RGBA", indices))
        data, valid = split_alpha(frames[0] if len(frames) == 1 else frames)
        gray = is_gray(data)
        data, channel_axis = squeeze_channel(data[..., :1] if gray else _in_srgb(data, picture))
        return Image(data, channel_axis, not gray, valid, family="picture", path=path, frame=frame)


def count_frames(path: Path) -> int:
    with _open(path) as picture:
        return _n_frames(picture)


def from_pillow(picture: PIL.Image.Image) -> Image:
    return _interpret(_pixels(picture), picture)


def read_stored(path: Path, time: Time = None) -> np.ndarray | None:
    """The palette indices, if the file is one picture with a palette."""
    with _open(path) as picture:
        return palette_indices(picture) if _n_frames(picture) == 1 else None


def palette_indices(picture: PIL.Image.Image) -> np.ndarray | None:
    return upright(np.asarray(picture), _orientation(picture)) if picture.mode == "P" else None


def write(
    stream: BinaryIO, values: np.ndarray, like: Image, extension: str, colors: np.ndarray | None
) -> None:
    """Labels get the palette `colors`. Floats from 0 to 1 become 0 to 255."""
    stream.write(encode_png(values, colors))


@contextmanager
def _without_pillows_limit() -> Iterator[None]:
    """We have our own limit on the size. Pillow's is a global, and is below what phones take."""
    with _pillow_limit:
        limit, PIL.Image.MAX_IMAGE_PIXELS = PIL.Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            PIL.Image.MAX_IMAGE_PIXELS = limit


def _open(path: Path) -> PIL.Image.Image:
    """The picture's header. Its pixels are not decoded yet."""
    with path.open("rb") as file:
        head = file.read(_HEADER_BYTES)
    if head[4:8] == b"ftyp" and b"avif" not in head[: int.from_bytes(head[:4])]:
        import_extra("pillow_heif", "heic", f"{path}: reading HEIC").register_heif_opener()
    with _without_pillows_limit():
        picture = PIL.Image.open(path)
    # Pillow does not pass on the box in which AVIF names its gamut.
    if picture.format == "AVIF" and (box := re.search(rb"colrnclx(..)", head, re.S)):
        picture.info["nclx_profile"] = {"color_primaries": int.from_bytes(box[1])}
    return picture


def _n_frames(picture: PIL.Image.Image) -> int:
    return getattr(picture, "n_frames", 1) if picture.format in _ANIMATED else 1


def _decode(path: Path, picture: PIL.Image.Image) -> np.ndarray:
    """Gray or RGB, with alpha last if there is any. Each format gets a decoder that is exact."""
    if picture.format == "PNG":  # Pillow and imageio cut 16-bit color to 8 bits.
        return imagecodecs.png_decode(path.read_bytes())
    if picture.format in ("JPEG", "MPO"):
        return _decode_jpeg(path.read_bytes(), picture)
    if picture.format == "PPM" and (header := _NETPBM_HEADER.match(content := path.read_bytes())):
        return _decode_netpbm(content, header)
    if picture.format == "HEIF":
        return _pixels(picture)
    return _through_imageio(path, _mode(picture), [0])[0]


def _through_imageio(path: Path, mode: str, indices: Sequence[int]) -> list[np.ndarray]:
    from imageio.v3 import imopen

    with path.open("rb") as stream:  # imageio would take some file names for web addresses.
        with _without_pillows_limit():
            file = imopen(stream, "r", plugin="pillow")
        with file:
            return [file.read(index=index, mode=mode) for index in indices]


def _decode_jpeg(content: bytes, picture: PIL.Image.Image) -> np.ndarray:
    """Pillow fills missing data with gray, without a word. simplejpeg reports it."""
    import simplejpeg

    # Every 8x8 block takes at least a bit, so a false size is refused before memory is taken.
    if 8 * len(content) < picture.width * picture.height // 64:
        raise OSError(f"it is too short for {picture.width}x{picture.height} pixels")
    try:
        data = simplejpeg.decode_jpeg(content, {"L": "GRAY"}.get(picture.mode, picture.mode))
    except ValueError as error:
        if _LOST_JPEG_DATA.search(str(error)):
            raise
        return _pixels(picture)
    return _pixels(picture) if picture.mode == "CMYK" else data


def _decode_netpbm(content: bytes, header: re.Match[bytes]) -> np.ndarray:
    """PGM and PPM. Pillow stretches the values from the file's maximum to that of their type."""
    kind, width, height, maximum = map(int, header.groups())
    shape = (height, width, 3 if kind in (3, 6) else 1)
    dtype, body = np.dtype("u1" if maximum < 256 else "u2"), content[header.end() :]
    if kind in (5, 6):
        values = np.frombuffer(body, dtype.newbyteorder(">"), math.prod(shape))
    else:
        values = np.array(re.sub(rb"#[^\r\n]*", b"", body).split()[: math.prod(shape)], int)
    if shape[-1] == 3 and maximum not in (255, 4095, 65535):  # Color needs a usual white level.
        values = np.rint(values * (np.iinfo(dtype).max / maximum))
    return values.reshape(shape).astype(dtype)


def _mode(picture: PIL.Image.Image) -> str:
    """The mode of Pillow that holds all of the picture as gray or RGB."""
    if picture.mode.startswith(("I", "F")):
        return picture.mode
    mode = "L" if picture.mode in ("1", "L", "LA") else "RGB"
    return f"{mode}A" if picture.has_transparency_data else mode


def _pixels(picture: PIL.Image.Image) -> np.ndarray:
    profile, mode = picture.info.get("icc_profile"), _mode(picture)
    if picture.mode == "CMYK" and (convert := srgb_converter(profile, np.dtype("u1"), "cmyk")):
        return convert(np.asarray(picture))
    return np.asarray(picture if picture.mode == mode else picture.convert(mode))


def _interpret(data: np.ndarray, picture: PIL.Image.Image) -> Image:
    data, valid = np.atleast_3d(upright(data, _orientation(picture))), None
    if data.shape[-1] in (2, 4):
        data, valid = split_alpha(data)
    if picture.mode == "P" and is_gray(data):
        data = data[..., :1]
    color = data.shape[-1] == 3
    data, channel_axis = squeeze_channel(_in_srgb(data, picture) if color else data)
    return Image(data, channel_axis, color, valid, family="picture")


def _in_srgb(rgb: np.ndarray, picture: PIL.Image.Image) -> np.ndarray:
    primaries = picture.info.get("nclx_profile", {}).get("color_primaries", 0)
    profile = picture.info.get("icc_profile") or profile_of_primaries(primaries)
    convert = srgb_converter(profile, rgb.dtype)
    return convert(rgb) if convert else rgb


def _orientation(picture: PIL.Image.Image) -> int:
    if picture.format == "PNG" and "exif" not in picture.info:
        return 1  # `getexif` would decode the whole file to look for it.
    return picture.getexif().get(_ORIENTATION_TAG, 1)
