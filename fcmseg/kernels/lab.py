"""sRGB to CIE Lab."""

from numpy import float32 as f32

from fcmseg.kernels.jit import inner, kernel
from fcmseg.kernels.layout import TILE
from fcmseg.kernels.tiles import Floats, power_of


@inner
def _linear(value: f32) -> f32:
    curved = power_of((value + f32(0.055)) * f32(1 / 1.055), f32(2.4))
    return curved if value > f32(0.04045) else value * f32(1 / 12.92)


@inner
def _lightness(value: f32) -> f32:
    root = power_of(value, f32(1 / 3))
    return root if value > f32(0.008856) else f32(7.787) * value + f32(16 / 116)


@kernel
def rgb_to_lab(red: Floats, green: Floats, blue: Floats, first_tile: int, end_tile: int) -> None:
    """sRGB in 0..1 to CIE Lab (D65) over 100, in place."""
    for start in range(first_tile * TILE, end_tile * TILE, TILE):
        stop = start + TILE
        _convert(red[start:stop], green[start:stop], blue[start:stop])


@inner
def _convert(red: Floats, green: Floats, blue: Floats) -> None:
    for plane in (red, green, blue):
        for k in range(len(plane)):
            plane[k] = _linear(plane[k])
    for k in range(len(red)):
        r, g, b = red[k], green[k], blue[k]
        red[k] = (f32(0.412453) * r + f32(0.357580) * g + f32(0.180423) * b) * f32(1 / 0.95047)
        green[k] = f32(0.212671) * r + f32(0.715160) * g + f32(0.072169) * b
        blue[k] = (f32(0.019334) * r + f32(0.119193) * g + f32(0.950227) * b) * f32(1 / 1.08883)
    for plane in (red, green, blue):
        for k in range(len(plane)):
            plane[k] = _lightness(plane[k])
    for k in range(len(red)):
        fx, fy, fz = red[k], green[k], blue[k]
        red[k] = f32(1.16) * fy - f32(0.16)
        green[k] = f32(5) * (fx - fy)
        blue[k] = f32(2) * (fy - fz)
