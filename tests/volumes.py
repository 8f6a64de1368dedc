"""Noisy images of three classes that several test files share."""

import numpy as np
from scipy import ndimage

COLORS = np.array([[30, 40, 110], [200, 60, 50], [220, 220, 120]])


def phases(shape=(60, 70, 64), seed=0):
    rng = np.random.default_rng(seed)
    relief = ndimage.gaussian_filter(rng.normal(size=shape), 3)
    truth = np.digitize(relief, np.quantile(relief, [0.3, 0.7]))
    return rng.normal(100 + 50 * truth, 12).astype(np.float32)


def agreement(first, second):
    return (np.asarray(first.labels) == np.asarray(second.labels)).mean()


def disk_photo(size=120, noise=6):
    """A disk across two halves, and its labels in order of brightness."""
    y, x = np.indices((size, size * 4 // 3)) / size
    truth = np.where(np.hypot(y - 0.5, x - 0.6) < 0.3, 3, 1 + (x > 0.7))
    photo = COLORS[truth - 1] + np.random.default_rng(0).normal(0, noise, (*truth.shape, 3))
    return photo.clip(0, 255).astype(np.uint8), truth
