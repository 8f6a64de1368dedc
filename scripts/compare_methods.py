"""The table in docs/methods.md: each method on images whose classes are known.

python scripts/compare_methods.py [--time]
"""

import sys
import timeit
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import phantoms

import fcmseg
from fcmseg.methods import METHODS

NAMES = [name for name in METHODS if name not in ("mri", "regions", "autoencoder")]


def cases():
    """Each image, its truth, and the label whose Dice is the score, or None for accuracy."""
    truth = phantoms.three_levels().astype(int)
    lines, pores = 1 + phantoms.thin_lines(), 2 - phantoms.blobs(0.02)
    sides = 1 + (truth == 3)
    tilted = np.stack([phantoms.with_noise(6 * sides, 0.7), phantoms.with_noise(sides, 6, 1)], -1)
    return {
        "Gaussian 5%": (phantoms.with_gaussian_noise(truth, 0.05), truth, None),
        "salt and pepper": (phantoms.with_salt_and_pepper(truth, 0.2), truth, None),
        "hot pixels": (phantoms.with_hot_pixels(phantoms.with_noise(truth, 0.15)), truth, None),
        "long classes": (tilted, sides, None),
        "thin lines": (phantoms.with_noise(lines, 0.125), lines, 2),
        "2% pores": (phantoms.with_noise(pores, 0.2), pores, 1),
    }


def score(name, image, truth, label):
    n_classes = truth.max() + METHODS[name].n_outlier_classes
    axis = -1 if image.ndim == 3 else None
    labels = fcmseg.segment(image, n_classes, method=name, channel_axis=axis, mask=False).labels
    if label is None:
        return f"{100 * (labels == truth).mean():.1f}"
    found, wanted = labels == label, truth == label
    return f"{2 * (found & wanted).sum() / (found.sum() + wanted.sum()):.2f}"


def seconds(name):
    photo = fcmseg.read_image(Path(__file__).parents[1] / "sample_images" / "coffee.png").data
    fcmseg.segment(photo[::8, ::8], 5, method=name)
    call = partial(fcmseg.segment, np.tile(photo, (3, 3, 1)), 5, method=name)
    return f"{min(timeit.repeat(call, number=1, repeat=2)):.2f}"


if __name__ == "__main__":
    warnings.simplefilter("ignore", fcmseg.FitWarning)
    images = {} if "--time" in sys.argv else cases()
    print("| method |", " | ".join(images or ["seconds"]), "|")
    for name in NAMES:
        row = [score(name, *case) for case in images.values()] or [seconds(name)]
        print(f"| `{name}` |", " | ".join(row), "|", flush=True)
