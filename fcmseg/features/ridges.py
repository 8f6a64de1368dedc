"""How much each pixel lies on a thin line, such as a vessel, a fiber or a crack.

The response is the curvature across the line, summed over scales (after Sato et al. 1998) and, in
a picture, averaged along the line (after Chaudhuri et al. 1989). The side of a step edge is curved
too, so the response is limited by a top-hat transform, which is 0 there.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import iadd

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fcmseg.filters import blur, correlate, gaussian, window_maximum
from fcmseg.runtime.slabs import filter_in_strips

# These were chosen on the simulated vessels of scripts/markers_features.py. Lengths are in pixels,
# and are multiplied by one of the zooms if the lines are wider than about 10 pixels.
_ZOOMS = (1, 2, 4)
_SIGMAS = (1.0, 1.4, 2.0, 2.8)
_REACH = 7  # half the width of the top-hat's window, and half the length of the average
_DIRECTIONS = 12
_OWN_SHARE = 0.3  # of a pixel's own curvature, beside the mean along the line
_NOISE_LEVEL, _LINE_LEVEL = 1.35, 0.22  # The feature is 1/2 at the hypotenuse of these two.
_CLEAR = 3.0  # times the noise; a response above it is a line
_ARTIFACTS = 0.9  # Those above this quantile may be a label or a notch, and are capped.
_FLANK = 0.5  # of the depth nearby; a pixel with less lies beside a line
_SEEN = 0.4  # of the strongest response at any zoom; below it, the lines are too wide for this one
_BOTH = 0.6  # Dark and bright lines both count if the weaker kind has this share of the other.


def ridge_planes(gray: np.ndarray, mask: np.ndarray | None, spacing: Sequence[float]) -> np.ndarray:
    """Return one plane that rises from 0 to 1 on the lines of a (Z, Y, X) image.

    The lines' width, their contrast and whether they are dark or bright come from the image.
    """
    from fcmseg.features.pyramid import fill_outside

    inside = np.ones(gray.shape, bool) if mask is None else mask
    gray = fill_outside(gray[None], mask, spacing)[0]
    zoom, signs = _find_lines(gray, inside, spacing)
    if signs == (1,) and gray.min() >= 0:  # Dark lines absorb a share of the light, even or not.
        gray = np.log(gray + np.float32(0.05) * gray.max() + np.float32(1e-30))
    scale = _Scale(inside, zoom * min(spacing) / np.array(spacing))
    smooth, light = scale.smooth(gray), scale.light(gray)
    curvatures = scale.curvature if len(gray) > 1 else scale.curvature_along_lines
    response = np.max(
        [np.minimum(curvatures(sign * smooth), scale.top_hat(sign * light)) for sign in signs],
        axis=0,
    ).clip(0)
    noise = scale.noise(smooth)
    lines = _line_level(response[inside], noise)
    ratio = response / np.float32(np.hypot(_NOISE_LEVEL * noise, _LINE_LEVEL * lines) or 1)
    ratio = np.square(np.square(ratio))
    return (ratio / (1 + ratio))[None]


def _find_lines(
    gray: np.ndarray, inside: np.ndarray, spacing: Sequence[float]
) -> tuple[int, tuple[int, ...]]:
    """Return the zoom that suits the lines, and 1 if they are dark, -1 if bright, or both."""
    strengths, amounts = [], []
    for zoom in _ZOOMS:
        steps = np.maximum(np.round(zoom * min(spacing) / np.array(spacing)), 1).astype(int)
        box = tuple(slice(None, None, step) for step in steps)
        small, kept = gray if zoom == 1 else gaussian(gray, (steps - 1) / 2, 3)[box], inside[box]
        scale = _Scale(kept, zoom * min(spacing) / (steps * spacing))
        if not kept.any():
            break
        smooth, light = scale.smooth(small), scale.light(small)
        noise = scale.noise(smooth)
        ratings = [_rate_lines(scale, smooth, light, noise, sign) for sign in (1, -1)]
        amount, strength = zip(*ratings, strict=True)
        amounts.append(amount)
        strengths.append(max(strength))
    # A coarse zoom blurs thin lines, so the finest one that sees the lines well is taken.
    chosen = (
        int(np.argmax(np.array(strengths) >= _SEEN * max(strengths))) if max(strengths) > 0 else 0
    )
    pairs = zip((1, -1), amounts[chosen], strict=True)
    return _ZOOMS[chosen], tuple(sign for sign, own in pairs if own >= _BOTH * max(amounts[chosen]))


def _rate_lines(
    scale: _Scale, smooth: np.ndarray, light: np.ndarray, noise: float, sign: int
) -> tuple[float, float]:
    """Return how much of one kind of line there is, and how strong the strongest are."""
    response = np.minimum(scale.curvature(sign * smooth), scale.top_hat(sign * light))[scale.inside]
    # The excess over the noise is capped, or one blot could decide.
    excess = (response - _CLEAR * noise).clip(0, 10 * noise or None)
    return float(excess.sum()), float(np.quantile(response, 0.99, overwrite_input=True))


def _line_level(responses: np.ndarray, noise: float) -> float:
    """Return the response of a typical line among those that stand out from the noise."""
    clear = responses[responses > _CLEAR * noise].astype(np.float64)
    if not len(clear):
        return 0.0
    clear = clear.clip(0, np.quantile(clear, _ARTIFACTS))
    return float(np.sum(clear**2) / np.sum(clear))


@dataclass(frozen=True, eq=False)
class _Scale:
    """The filters for dark lines. `unit` is the pixels in one unit of length, along Z, Y and X."""

    inside: np.ndarray
    unit: np.ndarray

    def smooth(self, gray: np.ndarray) -> np.ndarray:
        """Sum the scales first, since the Hessian is linear. Curvature then is about depth."""
        return reduce(iadd, (sigma * gaussian(gray, sigma * self.unit, 3) for sigma in _SIGMAS))

    def light(self, gray: np.ndarray) -> np.ndarray:
        """Blur just enough that noise makes no pits."""
        return blur(gray, None if self.inside.all() else self.inside, 0.7 * self.unit.max())

    def top_hat(self, light: np.ndarray) -> np.ndarray:
        """Return each pixel's depth under a closing. A dark rim along the mask has none."""
        window = 2 * np.round(_REACH * self.unit).astype(int) + 1
        margins = (window // 2) * (np.array(light.shape) > 1)  # Windows may hang over the edge.
        padded = np.pad(
            np.where(self.inside, light, -np.inf), margins[:, None], constant_values=-np.inf
        )
        box = tuple(slice(m, m + size) for m, size in zip(margins, light.shape, strict=True))
        closed = -window_maximum(-window_maximum(padded, window), window)[box]
        depth = np.where(self.inside, closed - light, 0)
        nearby = window_maximum(depth, 2 * np.round(2 * self.unit).astype(int) + 1)
        share = np.minimum(depth / (_FLANK * nearby + np.float32(1e-30)), 1)
        return depth * np.square(np.square(share))

    def noise(self, smooth: np.ndarray) -> float:
        """Return the median size of the Laplacian, which few lines do not change."""
        axes = np.flatnonzero(np.array(smooth.shape) > 1).tolist() or [0]
        laplacian = reduce(iadd, (self._second(smooth, axis, axis) for axis in axes))
        return float(np.median(np.abs(laplacian[self.inside]), overwrite_input=True))

    def curvature(self, smooth: np.ndarray) -> np.ndarray:
        """Return the Hessian's highest eigenvalue."""
        from fcmseg.features.pyramid import derivatives

        return derivatives(smooth, self.unit)[1]

    def curvature_along_lines(self, smooth: np.ndarray) -> np.ndarray:
        """Return the highest mean curvature across any short, straight line through the pixel."""
        reach, best = round(_REACH * self.unit.max()), smooth[None].copy()
        filter_in_strips(lambda strip: self._along_lines(strip[0], reach)[None], best, reach + 1)
        return best[0]

    def _along_lines(self, smooth: np.ndarray, reach: int) -> np.ndarray:
        yy, xx, xy = (
            np.pad(self._second(smooth, *axes)[0], reach, "edge")
            for axes in ((1, 1), (2, 2), (1, 2))
        )
        steps, best = np.linspace(-_REACH, _REACH, 2 * _REACH + 1), np.zeros_like(smooth)
        for angle in np.linspace(0, np.pi, _DIRECTIONS, endpoint=False):
            dy, dx = float(np.sin(angle)), float(np.cos(angle))
            across = yy * dx**2 + xx * dy**2 - xy * (2 * dx * dy)
            moved = sliding_window_view(across, smooth.shape[1:])
            total = moved[reach, reach] * (len(steps) * _OWN_SHARE / (1 - _OWN_SHARE))
            for y, x in np.round(reach + np.outer(steps, [dy, dx] * self.unit[1:])).astype(int):
                total += moved[y, x]
            np.maximum(best, total, out=best)
        return best * ((1 - _OWN_SHARE) / len(steps))

    def _second(self, smooth: np.ndarray, first: int, second: int) -> np.ndarray:
        scale = self.unit[first] * self.unit[second]
        if first == second:
            return correlate(smooth, scale * np.array([1, -2, 1]), first)
        slope = np.array([-0.5, 0, 0.5])
        return correlate(correlate(smooth, slope, first), scale * slope, second)
