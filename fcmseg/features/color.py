"""Color spaces and stains (Ruifrok and Johnston 2001), on planes of sRGB from 0 to 1."""

from functools import partial

import numpy as np

from fcmseg.image import LUMA
from fcmseg.kernels.layout import TILE
from fcmseg.runtime.threads import in_parallel

_BLOCK = 2**16
_XYZ_FROM_RGB = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
) / np.array([[0.95047], [1.0], [1.08883]])


def to_lab(rgb: np.ndarray) -> np.ndarray:
    """CIE Lab over 100, in place. scikit-image's takes 30 times the memory of an 8-bit photo."""
    from fcmseg.kernels.lab import rgb_to_lab

    flat = rgb.reshape(3, -1)
    in_parallel(partial(rgb_to_lab, *flat), -(-flat.shape[1] // TILE), grain=32)
    return rgb


def from_lab(lab: np.ndarray) -> np.ndarray:
    """Rows of Lab over 100 as rows of sRGB. Importing scikit-image costs more than a whole fit."""
    fy = (lab[:, 0] + 0.16) / 1.16
    f = np.stack([fy + lab[:, 1] / 5, fy, fy - lab[:, 2] / 2])
    linear = np.linalg.solve(_XYZ_FROM_RGB, np.where(f > 0.2068966, f**3, (f - 16 / 116) / 7.787))
    curved = 1.055 * np.abs(linear) ** (1 / 2.4) - 0.055
    return np.where(linear > 0.0031308, curved, 12.92 * linear).T.clip(0, 1)


def to_hsv_cone(rgb: np.ndarray) -> np.ndarray:
    """HSV as points of its cone, so that red is close to red and the hue of gray does not count."""
    from skimage.color import rgb2hsv

    flat = rgb.reshape(3, -1)
    for start in range(0, flat.shape[1], _BLOCK):
        block = flat[:, start : start + _BLOCK]
        hue, saturation, value = rgb2hsv(np.nan_to_num(block).clip(0, 1), channel_axis=0)
        angle, chroma = 2 * np.pi * hue, saturation * value
        block[:] = value, chroma * np.cos(angle), chroma * np.sin(angle)
    return rgb


def to_gray(rgb: np.ndarray) -> np.ndarray:
    return np.einsum("f,f...->...", np.array(LUMA, rgb.dtype), rgb)[None]


# The optical density of each stain in red, green and blue, from that paper.
STAINS = {"hematoxylin": (0.65, 0.70, 0.29), "eosin": (0.07, 0.99, 0.11), "dab": (0.27, 0.57, 0.78)}
_UNMIXING = dict(zip(STAINS, np.linalg.inv(list(STAINS.values())).T, strict=True))
# Cytoplasm and stroma take up some hematoxylin too. This power keeps them with the ground. It was
# chosen on half of the slides in scripts/markers_features.py, where it adds 0.01 to the Dice.
_NUCLEAR_POWER = 1.3
_DARKEST = 1 / 255  # of white; a pixel of 0 would have an infinite density


def stain_amount(stain: str, rgb: np.ndarray) -> np.ndarray:
    """Turn planes of RGB over white into one plane of optical density. This overwrites them."""
    np.log10(np.clip(rgb, _DARKEST, None, out=rgb), out=rgb)
    amount = np.einsum("f,f...->...", -_UNMIXING[stain].astype(rgb.dtype), rgb)
    np.maximum(amount, 0, out=amount)
    return (amount**_NUCLEAR_POWER if stain == "hematoxylin" else amount)[None]
