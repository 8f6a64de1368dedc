"""Print the table in docs/methods.md: each method on images whose classes are known."""

import warnings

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


if __name__ == "__main__":
    warnings.simplefilter("ignore", fcmseg.FitWarning)
    images = cases()
    print("| method |", " | ".join(images), "|")
    for name in NAMES:
        row = [score(name, *case) for case in images.values()]
        print(f"| `{name}` |", " | ".join(row), "|", flush=True)
