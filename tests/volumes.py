"""Noisy images of three phases, for the chunked and federated tests."""

import numpy as np
from scipy import ndimage


def phases(shape=(60, 70, 64), seed=0):
    rng = np.random.default_rng(seed)
    relief = ndimage.gaussian_filter(rng.normal(size=shape), 3)
    truth = np.digitize(relief, np.quantile(relief, [0.3, 0.7]))
    return rng.normal(100 + 50 * truth, 12).astype(np.float32)


def agreement(first, second):
    return (np.asarray(first.labels) == np.asarray(second.labels)).mean()
