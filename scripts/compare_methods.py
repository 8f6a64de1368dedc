"""Print the tables in docs/methods.md: each method on images whose classes are known.

    python scripts/compare_methods.py [FOLDER]

With no FOLDER it scores phantoms. With the public images (see docs/benchmarks.md) it scores the
half of each lab set on which the defaults were not designed.
"""

import argparse
import warnings
from pathlib import Path

import lab_accuracy
import numpy as np
import phantoms

import fcmseg
from fcmseg.methods import METHODS

REAL = ("nuclei-u2os", "nuclei-3t3", "pages", "sem-superalloy", "blood-1", "sandstone, cropped")
SPECIAL = ("mri", "regions", "autoencoder", "kprototypes", "markers")
NAMES = [name for name in METHODS if name not in SPECIAL]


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


def outlier_classes(name):
    return getattr(METHODS[name], "n_outliers", 0)


def score(name, image, truth, label):
    n_classes = truth.max() + outlier_classes(name)
    axis = -1 if image.ndim == 3 else None
    labels = fcmseg.segment(image, n_classes, method=name, channel_axis=axis, mask=False).labels
    if label is None:
        return f"{100 * (labels == truth).mean():.1f}"
    found, wanted = labels == label, truth == label
    return f"{2 * (found & wanted).sum() / (found.sum() + wanted.sum()):.2f}"


def real_score(name, members):
    scores = []
    for case in members:
        n_classes = case.n_classes + outlier_classes(name)
        labels = fcmseg.segment(case.image, n_classes, method=name).labels
        scores.append(lab_accuracy.dice(labels, case.truth))
    return f"{np.mean(scores):.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, nargs="?")
    folder = parser.parse_args().folder
    warnings.simplefilter("ignore", fcmseg.FitWarning)
    if folder:
        sets = lab_accuracy.by_set(case for case in lab_accuracy.cases(folder) if case.held_out)
        columns, rate = {name: (sets[name],) for name in REAL}, real_score
    else:
        columns, rate = cases(), score
    print("| method |", " | ".join(columns), "|")
    for name in NAMES:
        row = [rate(name, *column) for column in columns.values()]
        print(f"| `{name}` |", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
