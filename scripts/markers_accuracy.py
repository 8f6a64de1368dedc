"""Score a model from markers against a random forest, on lab images with simulated strokes.

    python scripts/markers_accuracy.py DATA/lab

Each set is a folder of images with their classes in `truth/`. Its images alternate between the half
on which the method was designed and the half that was held out. Within a half, up to four images
are marked in turn, and each model is scored on that half's other images.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from accuracy import overlap
from PIL import Image
from scipy import ndimage
from skimage.draw import line
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier

import fcmseg

HALVES = {"design": 0, "held out": 1}


def read_set(folder, truth="truth"):
    """Return (image, truth) pairs. A set that mixes gray and color is made gray."""
    paths = sorted(folder.glob("*.png"))
    images = [Image.open(path) for path in paths]
    if len({image.mode for image in images}) > 1:
        images = [image.convert("L") for image in images]
    truths = [np.array(Image.open(folder / truth / path.name)) for path in paths]
    return list(zip(map(np.array, images), truths, strict=True))


def strokes(truth, seed, count=6, length=21):
    """Draw straight strokes, 3 pixels wide, at random in each class and clear of its outline."""
    rng, markers = np.random.default_rng(seed), np.zeros(truth.shape, np.uint8)
    for number in np.unique(truth[truth > 0]):
        region = truth == number
        core = ndimage.binary_erosion(region, iterations=1 + seed % 2)
        core = core if core.sum() > region.sum() / 5 else region
        points, drawn = np.argwhere(core), np.zeros(truth.shape, bool)
        for _ in range(count):
            middle, angle = points[rng.integers(len(points))], rng.uniform(0, np.pi)
            half = length / 2 * np.array([np.sin(angle), np.cos(angle)])
            y, x = line(*np.round([*(middle - half), *(middle + half)]).astype(int))
            drawn[y.clip(0, len(truth) - 1), x.clip(0, truth.shape[1] - 1)] = True
        markers[ndimage.binary_dilation(drawn) & core] = number
    return markers


def dice(labels, truth, n_classes=2):
    """Return the Dice of class 2 if there are two classes, and else the mean of those present."""
    classes = [2] if n_classes == 2 else np.unique(truth)
    return np.mean([overlap(labels == number, truth == number) for number in classes])


def ours(image, markers):
    model = fcmseg.fit([image], markers=[markers], n_threads=1)
    return lambda other: model.segment(other, n_threads=1).labels


def forest(image, markers):
    def features(image):
        axis = -1 if image.ndim == 3 else None
        return multiscale_basic_features(image, channel_axis=axis, workers=1)

    trees = RandomForestClassifier(50, random_state=0)
    trees.fit(features(image)[markers > 0], markers[markers > 0])
    shape = (-1, trees.n_features_in_)
    return lambda other: trees.predict(features(other).reshape(shape)).reshape(other.shape[:2])


def score(train, pairs):
    """Return the Dice on other images and on the marked one, and the CPU seconds an image."""
    n_classes = max(truth.max() for _, truth in pairs)
    complete = [i for i, (_, truth) in enumerate(pairs) if len(np.unique(truth)) == n_classes]
    rows = []
    for i in complete[:4]:
        apply = train(pairs[i][0], strokes(pairs[i][1], seed=i))
        apply(pairs[i][0])  # loads the kernels
        start = time.process_time()
        found = [apply(image) for image, _ in pairs]
        seconds = (time.process_time() - start) / len(pairs)
        scores = [dice(own, pair[1], n_classes) for own, pair in zip(found, pairs, strict=True)]
        marked = scores.pop(i)
        rows.append((np.mean(scores), marked, seconds))
    return np.mean(rows, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--half", choices=HALVES, action="append")
    parser.add_argument("--no-peer", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", fcmseg.FitWarning)
    sets = {path.name: read_set(path) for path in sorted(arguments.folder.iterdir())}
    for half in arguments.half or HALVES:
        print(f"\n| {half} | other images | forest | marked image | forest | times faster |")
        print("|---" * 6 + "|")
        rows = []
        for name, pairs in ((name, pairs[HALVES[half] :: 2]) for name, pairs in sets.items()):
            if pairs:
                own = score(ours, pairs)
                peer = np.full(3, np.nan) if arguments.no_peer else score(forest, pairs)
                rows.append((own[0], peer[0], own[1], peer[1], peer[2] / own[2]))
                print_row(name, rows[-1])
        print_row("mean", np.mean(rows, axis=0))


def print_row(name, row):
    print("|", name, *(f"| {value:.3f}" for value in row[:4]), f"| {row[4]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
