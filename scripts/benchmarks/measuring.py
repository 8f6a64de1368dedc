"""Timing, memory and inputs that the benchmarks share."""

import subprocess
import sys
import time
import tracemalloc

import numpy as np
import PIL.Image
from skimage import data as pictures
from sklearn.cluster import KMeans

# What people write instead of `fcmseg segment`. It takes the classes, a folder and the inputs.
KMEANS_SCRIPT = """
import sys, pathlib, numpy as np, PIL.Image
from sklearn.cluster import KMeans
n_classes, folder, *paths = sys.argv[1:]
for path in map(pathlib.Path, paths):
    is_array = path.suffix == ".npy"
    data = np.load(path) if is_array else np.asarray(PIL.Image.open(path))
    rows = data.reshape(-1, 3 if data.shape[-1] == 3 else 1).astype(np.float32)
    labels = KMeans(int(n_classes), random_state=0).fit_predict(rows).astype(np.uint8)
    if is_array:
        np.save(f"{folder}/{path.stem}_peer.npy", labels)
    else:
        PIL.Image.fromarray(labels.reshape(data.shape[:2])).save(f"{folder}/{path.stem}_peer.png")
"""
# A child's peak memory starts at its parent's, so a small process stands in between.
_WATCH = """
import resource, subprocess, sys, time
cap, *command = sys.argv[1:]
if float(cap):
    resource.setrlimit(resource.RLIMIT_AS, (int(float(cap)),) * 2)
start = time.perf_counter()
subprocess.run([sys.executable, *command], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 976.6)
"""


def process(*arguments, cap=0):
    """The seconds and peak resident MB of a Python process. `cap` is a `ulimit -v` in bytes."""
    command = [sys.executable, "-c", _WATCH, *map(str, (cap, *arguments))]
    return tuple(map(float, subprocess.check_output(command).split()))


def command(source, output, *options, cap=0):
    return process("-m", "fcmseg", "segment", source, "-o", output, *options, cap=cap)


def measured(call, budget=0.5):
    """The seconds and peak MB of a call, after one that loads the kernels."""
    call()
    return seconds(call, budget), peak_bytes(call) / 1e6


def seconds(call, budget=2.0):
    """The best of up to seven calls that fit in the budget. A slow call is made once."""
    times = []
    time.sleep(0.3)  # The threads of a peer that ran before go on spinning for a while.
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


def both(case, ours, name, peer):
    """The rows for a time and a peak of memory."""
    return [
        versus(f"{case}, {unit}", mine, name, theirs)
        for unit, mine, theirs in zip(("s", "peak MB"), ours, peer, strict=True)
    ]
