"""How much each pixel lies on a thin line, such as a vessel, a fiber or a crack.

The response is the curvature across the line, summed over scales (after Sato et al. 1998) and, in
a picture, averaged along the line (after Chaudhuri et al. 1989). The side of a step edge is curved
too, so the response is limited by a top-hat transform, which is 0 there.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fcmseg.features.blur import blur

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
    smooth = scale.smooth(gray)
    curvatures = scale.curvature if len(gray) > 1 else scale.curvature_along_lines
    response = np.max(
        [np.minimum(curvatures(sign * smooth), scale.top_hat(sign * gray)) for sign in signs],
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
        small, kept = gray if zoom == 1 else _gaussian(gray, (steps - 1) / 2)[box], inside[box]
        scale = _Scale(kept, zoom * min(spacing) / (steps * spacing))
        smooth = scale.smooth(small)
        both = [np.minimum(scale.curvature(s * smooth), scale.top_hat(s * small)) for s in (1, -1)]
        if not kept.any():
            break
        noise = scale.noise(smooth)
        # The excess over the noise is capped, or one blot could decide.
        excess = [
            (response[kept] - _CLEAR * noise).clip(0, 10 * noise or None) for response in both
        ]
        amounts.append(np.sum(excess, axis=1))
        strengths.append(max(np.quantile(response[kept], 0.99) for response in both))
    # A coarse zoom blurs thin lines, so the finest one that sees the lines well is taken.
    chosen = (
        int(np.argmax(np.array(strengths) >= _SEEN * max(strengths))) if max(strengths) > 0 else 0
    )
    pairs = zip((1, -1), amounts[chosen], strict=True)
    return _ZOOMS[chosen], tuple(sign for sign, own in pairs if own >= _BOTH * max(amounts[chosen]))


def _line_level(responses: np.ndarray, noise: float) -> float:
    """Return the response of a typical line among those that stand out from the noise."""
    clear = responses[responses > _CLEAR * noise].astype(np.float64)
    if not len(clear):
        return 0.0
    clear = clear.clip(0, np.quantile(clear, _ARTIFACTS))
    return float(np.sum(clear**2) / np.sum(clear))


def _gaussian(gray: np.ndarray, sigmas: np.ndarray) -> np.ndarray:
    from scipy.ndimage import gaussian_filter

    return gaussian_filter(gray, sigmas * (np.array(gray.shape) > 1), truncate=3)


@dataclass(frozen=True, eq=False)
class _Scale:
    """The filters for dark lines. `unit` is the pixels in one unit of length, along Z, Y and X."""

    inside: np.ndarray
    unit: np.ndarray

    def smooth(self, gray: np.ndarray) -> np.ndarray:
        """Sum the scales first, since the Hessian is linear. Curvature then is about depth."""
        return np.sum([sigma * _gaussian(gray, sigma * self.unit) for sigma in _SIGMAS], axis=0)

    def top_hat(self, gray: np.ndarray) -> np.ndarray:
        """Return each pixel's depth under a closing. A dark rim along the mask has none."""
        from scipy.ndimage import maximum_filter, minimum_filter

        light = blur(gray, self.inside, 0.7 * self.unit.max())
        window = 2 * np.round(_REACH * self.unit).astype(int) + 1
        margins = (window // 2) * (np.array(gray.shape) > 1)  # Windows may hang over the edge.
        padded = np.pad(
            np.where(self.inside, light, -np.inf), margins[:, None], constant_values=-np.inf
        )
        box = tuple(slice(m, m + size) for m, size in zip(margins, gray.shape, strict=True))
        closed = minimum_filter(maximum_filter(padded, window), window)[box]
        depth = np.where(self.inside, closed - light, 0)
        nearby = maximum_filter(depth, 2 * np.round(2 * self.unit).astype(int) + 1)
        return depth * np.minimum(depth / (_FLANK * nearby + np.float32(1e-30)), 1) ** 4

    def noise(self, smooth: np.ndarray) -> float:
        """Return the median size of the Laplacian, which few lines do not change."""
        laplacian = np.sum([self._second(smooth, axis, axis) for axis in range(3)], axis=0)
        return float(np.median(np.abs(laplacian[self.inside])))

    def curvature(self, smooth: np.ndarray) -> np.ndarray:
        """Return the Hessian's highest eigenvalue."""
        from fcmseg.features.pyramid import derivatives

        return derivatives(smooth, self.unit)[1]

    def curvature_along_lines(self, smooth: np.ndarray) -> np.ndarray:
        """Return the highest mean curvature across any short, straight line through the pixel."""
        from scipy.ndimage import correlate

        yy, xx, xy = (self._second(smooth, *axes) for axes in ((1, 1), (2, 2), (1, 2)))
        reach = round(_REACH * self.unit.max())
        steps, best = np.linspace(-_REACH, _REACH, 2 * _REACH + 1), np.zeros_like(smooth)
        for angle in np.linspace(0, np.pi, _DIRECTIONS, endpoint=False):
            dy, dx = float(np.sin(angle)), float(np.cos(angle))
            line = np.zeros((1, 2 * reach + 1, 2 * reach + 1))
            at = np.round(reach + np.outer([dy, dx] * self.unit[1:], steps)).astype(int)
            np.add.at(line[0], tuple(at), (1 - _OWN_SHARE) / len(steps))
            line[0, reach, reach] += _OWN_SHARE
            across = yy * dx**2 + xx * dy**2 - xy * (2 * dx * dy)
            np.maximum(best, correlate(across, line, mode="nearest"), out=best)
        return best

    def _second(self, smooth: np.ndarray, first: int, second: int) -> np.ndarray:
        from scipy.ndimage import correlate1d

        if first == second:
            result = correlate1d(smooth, [1, -2, 1], first)
        else:
            result = correlate1d(correlate1d(smooth, [-0.5, 0, 0.5], first), [-0.5, 0, 0.5], second)
        return result * np.float32(self.unit[first] * self.unit[second])
