"""The color of each label, the same in every picture and file."""

import colorsys
import functools

import numpy as np

# Okabe and Ito's seven colors, then three of Paul Tol's: both sets are made for colorblind readers.
# The first three rise in lightness, as the classes do, so a tint adds to the image's contrast.
_SAFE = "0072B2 D55E00 F0E442 009E73 CC79A7 56B4E9 E69F00 332288 882255 AA4499"
_GOLDEN_TURN = 0.381966


@functools.cache
def color_table(first: tuple[int, ...] = ()) -> np.ndarray:
    """Return the read-only RGB color (256, 3) of each label. Row 0 is black.

    `first` gives the first labels other colors: those with these indices, counted from 0.
    """
    colors = [[0, 0, 0], *(list(bytes.fromhex(code)) for code in _SAFE.split())]
    for label in range(len(colors), 256):
        saturation, value = (0.85, 0.45, 0.65)[label % 3], (0.95, 0.7)[label % 2]
        rgb = colorsys.hsv_to_rgb(label * _GOLDEN_TURN % 1, saturation, value)
        colors.append([round(255 * part) for part in rgb])
    table = np.array(colors, np.uint8)
    table[1 : len(first) + 1] = table[[index + 1 for index in first]]
    table.flags.writeable = False
    return table


def hex_colors(colors: np.ndarray) -> list[str]:
    return [f"#{color.tobytes().hex()}" for color in colors]
