"""Images whose true classes are known, for tests, samples and the accuracy table.

Truths hold labels from 1, darkest class first.
"""

import numpy as np
from scipy import ndimage


def three_levels(size=256):
    """A disk, a bar and a wedge on two grounds, covering about 38, 16 and 46%."""
    y, x = np.indices((size, size)) / size
    truth = np.where(x + 0.25 * y < 0.585, 1, 3).astype(np.uint8)
    truth[(y - 0.32) ** 2 + (x - 0.52) ** 2 < 0.19**2] = 2
    truth[(abs(y - 0.8) < 0.07) & (abs(x - 0.22) < 0.11)] = 2
    truth[(y > 0.65) & (y < 0.88) & (abs(x - 0.76) < 0.35 * (y - 0.65))] = 2
    return truth


def with_gaussian_noise(truth, variance, seed=0):
    """Levels 0, 85 and 170, with noise added on a 0..1 scale and clipped (Lei et al. 2018)."""
    noisy = np.random.default_rng(seed).normal((truth - 1) / 3, np.sqrt(variance))
    return (255 * noisy.clip(0, 1)).round().astype(np.uint8)


def with_salt_and_pepper(truth, share, seed=0):
    draw = np.random.default_rng(seed).random(truth.shape)
    return np.select([draw < share / 2, draw < share], [0, 255], 85.0 * (truth - 1)).astype(
        np.uint8
    )


def blobs(share, shape=(384, 384), seed=0):
    """True on random blobs a few pixels across, which cover this share."""
    relief = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 4, mode="wrap")
    return relief > np.quantile(relief, 1 - share)


def thin_lines(size=256):
    """True on lines one pixel wide: level, upright, diagonal and curved."""
    lines = np.zeros((size, size), bool)
    t = np.arange(size // 10, size - size // 10)
    lines[size // 5, t] = lines[t, size // 3] = lines[t, t] = True
    lines[(0.7 * size + 12 * np.sin(t / 14)).astype(int), t] = True
    return lines


def with_noise(levels, sigma, seed=0):
    return np.random.default_rng(seed).normal(levels, sigma)


def with_rician_noise(levels, sigma, seed=0):
    real, imaginary = np.random.default_rng(seed).normal(0, sigma, (2, *levels.shape))
    return np.hypot(levels + real, imaginary)


def with_hot_pixels(image, share=0.001, seed=0):
    hot = np.random.default_rng(seed).random(image.shape) < share
    return np.where(hot, image.min() + 100 * np.ptp(image), image)


def bumpy_field(inside, span=0.4):
    """A gain that runs over `span` inside: a coil-like bump on a wave, and no polynomial."""
    z, y, x = np.meshgrid(
        *(np.linspace(-1, 1, n) for n in inside.shape), indexing="ij", sparse=True
    )
    bump = np.exp(-((z - 0.5) ** 2 + (y + 0.4) ** 2 + (x - 0.2) ** 2) / 0.5)
    shape = bump + 0.3 * np.sin(2.5 * y + 1.5 * x + 0.5) + 0.2 * np.cos(3 * z)
    low, high = shape[inside].min(), shape[inside].max()
    return 1 - span / 2 + span * (shape - low) / (high - low)
