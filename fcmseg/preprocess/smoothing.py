"""Edge-preserving denoising by a joint bilateral filter (Petschnigg et al. 2004).

Each pixel is averaged with the neighbors that differ from it by no more than noise.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fcmseg.core.dataset import Parts
from fcmseg.core.images import FeatureImage
from fcmseg.core.lattice import Lattice
from fcmseg.core.steps import Step
from fcmseg.preprocess import patch_mixture
from fcmseg.preprocess.impulses import remove_impulses
from fcmseg.preprocess.noise import PATCH_SIDE, NoiseEstimate, estimate_noise, noise_patches
from fcmseg.runtime.slabs import filter_in_strips
from fcmseg.runtime.threads import in_parallel

_BLUR = 0.8  # the guide's width, in pixels
_WINDOW = 1.5  # the width of the neighbors' weights
_SELF = 0.6  # a pixel always resembles itself, so a weight of 1 would overrate its own noise
# Weights fall to 0 at these multiples of the noise in each image, and to 60% at a third of them.
_IMAGE_REACH = 12.0
_GUIDE_REACH = 6.0
_LATER_REACH = 4.4
_LEARNED_NOISE = 0.26  # about the share of the noise that is left in a learned guide
# Unanimous neighbors are worth this many times the variance that smoothing leaves. In 2-D that is
# a step of 5.5 sigma, of which a thin line loses half.
_VOTE = 350.0


@dataclass(frozen=True)
class Denoise(Step):
    """Measure the noise, replace impulses, and smooth by as much as the noise calls for.

    `strength` multiplies the measured noise. `thin_sheets` is for a volume that is full of
    structures one or two voxels thick: they are kept by a guide that is learned from its patches.
    `hot_pixels` also replaces single pixels beyond the image's range, however few they are.
    """

    # The filter reaches 16 pixels, but fades long before. Under noise as strong as the contrast,
    # this halo moved centers by 2e-5 of their gap and changed no label.
    stage, halo, kept_for_counting = "denoise", 4, True

    strength: float = 1.0
    thin_sheets: bool = False
    hot_pixels: bool = True

    def measure(self, image: Parts) -> NoiseEstimate:
        patches = np.concatenate(list(image.map(noise_patches, halo=PATCH_SIDE // 2)))
        return estimate_noise(patches, self.thin_sheets, self.hot_pixels)

    def apply(self, part: FeatureImage, measured: NoiseEstimate) -> FeatureImage:
        if measured.impulses is not None:
            remove_impulses(part.planes, measured.impulses)
        sigmas = self.strength * measured.sigmas
        smooth(part.planes, part.image.spacing, sigmas, measured.span, self.thin_sheets)
        return replace(part, noise=self.strength * measured.sigma)


def smooth(
    planes: np.ndarray,
    spacing: tuple[float, ...],
    sigmas: np.ndarray,
    span: float,
    learn: bool = False,
) -> None:
    """Denoise planes (features, Z, Y, X) in place.

    Similarity is judged on a guide, whose noise is lower than the image's: a light blur, or one
    that is learned. Every reach is a multiple of the noise, so a clean image stays as it is.
    """
    sigma = float(np.linalg.norm(sigmas))
    if sigma < 1e-4 * span or sigma < 1e-9:
        return
    steps = _steps(planes.shape[1:], spacing)
    offsets, closeness = _window(steps)
    learn = learn and patch_mixture.worth_learning(planes, sigma, span)
    # Where noise still matters beside the span, average further. Elsewhere that only costs detail.
    left = sigma * _noise_left(closeness)
    harm = left * min(3 / len(planes), 1) ** 0.5  # Noise across the classes' few axes does none.
    n_further = int(np.clip(100 * harm / max(span, sigma) - 1, 0, 4))

    def filtered(strip: np.ndarray) -> np.ndarray:
        lattice = _lattice(strip, steps)
        x, average = lattice.flat(strip), partial(_average, lattice, offsets, closeness)
        guide, smoothed, guide_noise = _guide(lattice, x, steps)
        if learn:
            guide_noise = _LEARNED_NOISE
            for f in np.flatnonzero(sigmas > 0.1 * sigma):
                patch_mixture.learn_guide(strip[f], lattice.image(guide)[f], sigmas[f])
        average(x, guide, _IMAGE_REACH * sigma, _GUIDE_REACH * guide_noise * sigma, smoothed)
        for done in range(n_further):
            x, smoothed = smoothed, x
            average(x, x, np.inf, _LATER_REACH * left * 0.85**done, smoothed)
        return lattice.image(smoothed)

    # The guide and each average look two pixels far.
    filter_in_strips(filtered, planes, None if learn else 2 * (2 + n_further))


def potts_step(
    planes: np.ndarray, spacing: tuple[float, ...], sigma: float, centers: np.ndarray
) -> None:
    """Where noise leaves a pixel's class in doubt, let its neighbors' classes decide. In place.

    This is one step of iterated conditional modes under a Potts prior (Besag 1986). An outvoted
    pixel is moved just across the class boundary, so its memberships stay soft.
    """
    from fcmseg.kernels.smoothing import follow_neighbors, nearest_and_contested

    p, *shape = planes.shape
    offsets, closeness = _window(_steps(planes.shape[1:], spacing))
    penalty = _VOTE * (sigma * _noise_left(closeness)) ** 2 / p
    v = np.array(centers, np.float32, order="C")
    labels, contested = np.empty((2, *shape), np.uint8)
    flat = planes.reshape(p, -1), v, penalty, labels.ravel(), contested.ravel()
    in_parallel(partial(nearest_and_contested, *flat), labels.size, 2**15)
    inputs = planes, v, labels, contested, offsets, closeness.astype(np.float32), penalty
    in_parallel(partial(follow_neighbors, *inputs), shape[0] * shape[1], 1 + 2**14 // shape[2])


def light_blur(planes: np.ndarray, spacing: tuple[float, ...]) -> np.ndarray:
    """A light linear blur that ignores excluded pixels."""
    steps = _steps(planes.shape[1:], spacing)
    lattice = _lattice(planes, steps)
    return lattice.image(_guide(lattice, lattice.flat(planes), steps)[0])


def _steps(shape: tuple[int, ...], spacing: tuple[float, ...]) -> np.ndarray:
    """The spacing in units of the finest; very large along an axis of one pixel."""
    steps = np.where(np.array(shape) > 1, spacing, 1e3 * max(spacing))
    return steps / steps.min()


def _filtered_axes(steps: np.ndarray) -> np.ndarray:
    return steps < 3


def _lattice(planes: np.ndarray, steps: np.ndarray) -> Lattice:
    return Lattice(planes.shape[1:], 2 * _filtered_axes(steps))


def _guide(
    lattice: Lattice, x: np.ndarray, steps: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the blurred x, a spare array of its shape, and the share of noise that is left."""
    from fcmseg.kernels.smoothing import average_along

    buffers = [lattice.blank(len(x)), lattice.blank(len(x))]
    guide, noise_left = x, 1.0
    for axis in np.flatnonzero(_filtered_axes(steps)):
        bell = np.exp(-0.5 * (np.array([-1, 0, 1]) * steps[axis] / _BLUR) ** 2)
        bell /= bell.sum()
        # Blurring and adding back the blurred residual keeps the contrast of thin sheets.
        taps = 2 * np.pad(bell, 1) - np.convolve(bell, bell)
        stride = int(lattice.strides[axis])
        lattice.run(partial(average_along, guide, stride, taps.astype(np.float32), buffers[0]))
        guide, noise_left = buffers[0], noise_left * float(np.linalg.norm(taps))
        buffers.reverse()
    return guide, buffers[0], noise_left


def _window(steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The offsets within 2.5 of the finest steps, nearest first, and their weights."""
    offsets = np.mgrid[-2:3, -2:3, -2:3].reshape(3, -1).T
    squared = ((offsets * steps) ** 2).sum(axis=1)
    order = np.argsort(squared, kind="stable")[: (squared <= 6.25).sum()]
    closeness = np.exp(-0.5 * squared[order] / _WINDOW**2)
    closeness[0] = _SELF
    return offsets[order], closeness


def _noise_left(closeness: np.ndarray) -> float:
    """The share of the noise after a pass. Similarity weights leave more than a plain mean."""
    return 1.3 * float(np.linalg.norm(closeness) / closeness.sum())


def _average(
    lattice: Lattice,
    offsets: np.ndarray,
    closeness: np.ndarray,
    x: np.ndarray,
    guide: np.ndarray,
    x_reach: float,
    guide_reach: float,
    out: np.ndarray,
) -> None:
    from fcmseg.kernels.smoothing import average_similar

    flat = offsets @ lattice.strides
    window = flat[flat >= 0], closeness[flat >= 0].astype(np.float32)
    lattice.run(
        partial(average_similar, x, guide, *window, float(x_reach), float(guide_reach), out)
    )
