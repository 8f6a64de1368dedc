"""Timing, memory and inputs that the benchmarks share."""

import time
import tracemalloc

import numpy as np
import PIL.Image
from skimage import data as pictures
from sklearn.cluster import KMeans


def seconds(call, budget=2.0):
    """The best of up to seven calls that fit in the budget. A slow call is made once."""
    times = []
    while len(times) < 7 and sum(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_bytes(call):
    """The most that NumPy and Python held at once during the call, its result included."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def photo(megapixels, name="astronaut", floating=False):
    """A photo resized to 4:3, with sensor noise so that enlarging leaves no repeated values."""
    height = round((megapixels * 1e6 * 3 / 4) ** 0.5)
    source = PIL.Image.fromarray(getattr(pictures, name)())
    rgb = np.asarray(source.resize((height * 4 // 3, height), PIL.Image.Resampling.LANCZOS))
    noisy = rgb + 2 * np.random.default_rng(0).standard_normal(rgb.shape, np.float32)
    if floating:
        return (noisy + 16) / np.float32(290)
    return noisy.round().clip(0, 255).astype(np.uint8)


def kmeans(image, n_classes, n_channels=3, **options):
    rows = image.reshape(-1, n_channels).astype(np.float32)
    return KMeans(n_classes, random_state=0, **options).fit_predict(rows)


def versus(case, ours, name, peer):
    """A row of a report. The ratio says how many times less we take."""
    return case, ours, name, peer, peer / ours
