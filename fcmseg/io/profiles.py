"""Converts colors to sRGB by the profile that a file holds."""

from collections.abc import Callable
from functools import lru_cache, partial
from itertools import product

import imagecodecs
import numpy as np

# The red, green and blue of the wide gamuts in ITU-T H.273, as CIE xy. Both have D65 as white.
_PRIMARIES = {
    9: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)),  # BT.2020
    12: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060)),  # Display P3
}
_D65 = (0.3127, 0.3290, 1.0)
_PROBE_LEVELS = (0, 16, 64, 128, 192, 255)


@lru_cache(maxsize=8)
def srgb_converter(
    profile: bytes | None, dtype: np.dtype, space: str = "rgb"
) -> Callable[[np.ndarray], np.ndarray] | None:
    """The function that converts "rgb" or "cmyk" pixels, or None if they stay as they are.

    A profile is judged by what it does to a grid of colors, since its name can mislead. As in
    viewers, one that is broken or is for another color space is ignored. So is a profile on
    floats, whose white level is not known.
    """
    if not profile or dtype.kind != "u" or dtype.itemsize > 2:
        return None
    convert = partial(_to_srgb, profile, space)
    probe = np.array([list(product(_PROBE_LEVELS, repeat=len(space)))], np.uint8)
    try:
        shown = convert(probe)
    except imagecodecs.CmsError:
        return None
    is_srgb = space == "rgb" and np.abs(shown.astype(int) - probe).max() <= 1
    return None if is_srgb else convert


def profile_of_primaries(code: int) -> bytes | None:
    """The ICC profile for the gamut that HEIC and AVIF name by a number, with sRGB's curve."""
    if code not in _PRIMARIES:
        return None
    coded = np.linspace(0, 1, 1024, dtype=np.float32)
    linear = np.where(coded <= 0.04045, coded / 12.92, ((coded + 0.055) / 1.055) ** 2.4)
    primaries = [value for x, y in _PRIMARIES[code] for value in (x, y, 1.0)]
    return imagecodecs.cms_profile(
        "rgb", whitepoint=_D65, primaries=primaries, transferfunction=linear
    )


def _to_srgb(profile: bytes, space: str, pixels: np.ndarray) -> np.ndarray:
    rows = np.ascontiguousarray(pixels).reshape(-1, *pixels.shape[-2:])
    srgb = imagecodecs.cms_profile("srgb")
    converted = imagecodecs.cms_transform(
        rows, profile, srgb, colorspace=space, outcolorspace="rgb", planar=False
    )
    return converted.reshape(*pixels.shape[:-1], 3)
