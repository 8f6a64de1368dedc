"""Measures an image's noise on small patches, which chunks can gather separately."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fcmseg.core.images import FeatureImage
from fcmseg.kernels.layout import LIMIT
from fcmseg.preprocess.impulses import SIDING, Impulses, remove_impulses
from fcmseg.runtime.threads import parallel_map

PATCH_SIDE = 7


@dataclass(frozen=True, eq=False)
class NoiseEstimate:
    """Each feature's noise, and the range of the signal as a length in feature space."""

    sigmas: np.ndarray
    span: float
    impulses: Impulses | None = None

    @property
    def sigma(self) -> float:
        return float(np.linalg.norm(self.sigmas))


def noise_patches(features: FeatureImage) -> np.ndarray:
    """Draw patches (n, features, 7, 7) from inside the mask, in the plane of finest spacing."""
    image = features.image
    whole = image.whole_shape
    across = max(range(3), key=lambda axis: (whole[axis] < PATCH_SIDE, image.spacing[axis]))
    n_pixels = int(np.prod(whole))
    centers = np.array(image.sample(min(16 + n_pixels // 32, 256 + n_pixels // 4096, 1024)))
    steps = np.insert(np.indices((PATCH_SIDE, PATCH_SIDE)) - PATCH_SIDE // 2, across, 0, axis=0)
    reach = steps.max(axis=(1, 2))[:, None]
    fits = ((centers >= reach) & (centers < np.array(image.shape)[:, None] - reach)).all(axis=0)
    patches = features.planes[:, *(centers[:, fits, None, None] + steps[:, None])].swapaxes(0, 1)
    return patches[(patches[:, 0] <= LIMIT).all(axis=(1, 2))]


def estimate_noise(
    patches: np.ndarray, thin_sheets: bool = False, hot_pixels: bool = True
) -> NoiseEstimate:
    """Estimate the noise. `thin_sheets` look like noise beyond two pixels, so stop there."""
    if len(patches) < 4:
        return NoiseEstimate(np.zeros(patches.shape[1]), 1.0)
    stack = np.ascontiguousarray(patches.swapaxes(0, 1))
    tasks = partial(_find_impulses, stack, hot_pixels), partial(_sigmas, stack, thin_sheets)
    (impulses, span), sigmas = parallel_map(lambda task: task(), tasks)
    if impulses and impulses.support:  # So many impulses have inflated the estimate.
        remove_impulses(stack, impulses, flat=True)
        sigmas = _sigmas(stack, thin_sheets)
    return NoiseEstimate(sigmas, span, impulses)


def _details(stack: np.ndarray, lag: int) -> np.ndarray:
    """Mixed second differences. They are blind to slopes and to level and upright edges."""
    rows = stack[..., lag:, :] - stack[..., :-lag, :]
    return np.abs(rows[..., lag:] - rows[..., :-lag]) / 2


def _sigmas(stack: np.ndarray, thin_sheets: bool) -> np.ndarray:
    # Clipped areas have no noise, and a drawing varies only at edges between flat areas.
    same = (stack[..., 1:, :-1] == stack[..., :-1, :-1]) & (
        stack[..., :-1, 1:] == stack[..., :-1, :-1]
    )
    flatness = same.all(axis=0).mean(axis=(1, 2))
    noisy = flatness < 0.3
    if 2 * noisy.sum() <= (flatness < 1).sum():
        return np.zeros(len(stack))
    stack = stack[:, noisy]
    lag1, lag2, lag3, lag5 = np.array(
        [[_core_rms(details) for details in _details(stack, lag)] for lag in (1, 2, 3, 5)]
    )
    # Interpolation and reconstruction correlate the noise, which hides it from adjacent pixels.
    # At longer lags noise levels off while structure keeps growing, so the growth is taken out.
    level, boost = np.minimum(lag2, 2 * lag2 - lag3), np.ones_like(lag1)
    if not thin_sheets:
        # Only where adjacent pixels clearly differ less. Averaging removes less of such noise,
        # so it also counts as more.
        correlated = np.clip(2 * lag2 / np.maximum(lag1, 1e-30) - 2.6, 0, 1)
        level += correlated * np.maximum(np.minimum(lag3, 3 * lag3 - 2 * lag5) - level, 0)
        boost += 0.4 * correlated
    bounds = [
        min(_widest_possible(values), more * _along_fibers(values))
        for values, more in zip(stack, boost, strict=True)
    ]
    return np.minimum(np.maximum(lag1, boost * level), bounds)


def _along_fibers(patches: np.ndarray) -> float:
    """Dense diagonal lines look like noise to `_details`, but are smooth along themselves."""
    steps = patches[:, 3:, 3:] - patches[:, :-3, :-3], patches[:, 3:, :-3] - patches[:, :-3, 3:]
    return 1.05 * min(_core_rms(np.abs(step)) for step in steps) / np.sqrt(2)


def _widest_possible(values: np.ndarray) -> float:
    """Noise blurs the histogram, so a narrow peak shows that fine detail is not noise."""
    ranked = np.sort(values, axis=None)
    ranked = ranked[(ranked > ranked[0]) & (ranked < ranked[-1])]  # clipping makes peaks too
    steps = np.diff(ranked)
    if np.count_nonzero(steps) < 4:
        return 0.0
    count = max(len(ranked) // 7, 1)  # a seventh of a Gaussian spans at least 0.36 sigma
    return 1.15 * float((ranked[count:] - ranked[:-count]).min() + steps[steps > 0].min()) / 0.36


def _core_rms(magnitudes: np.ndarray) -> float:
    """The sigma of the Gaussian core, approached from below so that edges stay out of it."""
    ranked = np.sort(magnitudes, axis=None).astype(np.float64)
    squares = np.cumsum(ranked**2)
    sigma = ranked[int(0.38 * len(ranked))] / 0.496
    for _ in range(5):
        kept = max(int(np.searchsorted(ranked, 2.5 * sigma, side="right")), 1)
        sigma = np.sqrt(squares[kept - 1] / kept) / 0.9546
    return float(sigma)


def _find_impulses(stack: np.ndarray, hot_pixels: bool) -> tuple[Impulses | None, float]:
    """How to tell impulses in this image, and the span of the other pixels."""
    p, inner = len(stack), PATCH_SIDE - 2
    shifts = [(y, x) for y in range(3) for x in range(3) if (y, x) != (1, 1)]
    neighbors = np.stack([stack[..., y : y + inner, x : x + inner] for y, x in shifts])
    neighbors, own = neighbors.reshape(8, p, -1), stack[..., 1:-1, 1:-1].reshape(p, -1)
    median = np.sort(neighbors.transpose(1, 2, 0).copy())[..., 4].copy()
    gap = np.linalg.norm(own - median, axis=0)
    siding = (((neighbors - own) ** 2).sum(axis=1) < SIDING * gap**2).sum(axis=0)
    ranked = np.sort(median)
    span = float(np.linalg.norm(ranked[:, -1 - len(gap) // 200] - ranked[:, len(gap) // 200]))
    details = np.sort(_details(stack, 1).reshape(p, -1))
    floor = float(np.linalg.norm(details[:, details.shape[1] // 7])) / 0.18
    lone = (siding == 0) & (gap > max(4.5 * floor, 0.2 * span))
    if span <= 4.5 * floor and not hot_pixels:  # The single pixels are all that the image shows.
        return None, span
    least, most = own.min(axis=1), own.max(axis=1)
    extreme = ((own == least[:, None]) | (own == most[:, None])).any(axis=0)
    # Impulses are exceptions, so most pixels must agree with their surroundings.
    rate = lone.mean() if (gap <= max(3 * floor, 0.1 * span)).mean() > 0.5 else 0
    if rate > 0.003 and lone.sum() > 8 and extreme[lone].mean() > 0.8:  # salt and pepper
        return Impulses(least, most, 3 * floor, support=0.5), span
    if rate > 0.01 and lone.sum() > 8:  # impulses of any value
        return Impulses(np.full(p, np.inf), most, max(3 * floor, 0.1 * span), support=0.25), span
    if not hot_pixels:
        return None, span
    # Otherwise only what lies beyond the image's range is suspect. In that range, lone pixels stay.
    usual = own[:, (siding > 1) | (gap <= 3 * floor)]
    usual = np.hstack([usual, median])
    margin = 0.05 * span + floor + 1e-6
    return Impulses(usual.min(axis=1) - margin, usual.max(axis=1) + margin, 4.5 * floor), span
