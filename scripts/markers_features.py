"""Score objects, the hematoxylin feature and the ridges feature against the usual recipes.

    python scripts/markers_features.py DATA/lab

The halves are those of markers_accuracy.py. The vessels are simulated.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
from markers_accuracy import HALVES, dice, read_set
from scipy import ndimage
from skimage.color import rgb2hed
from skimage.feature import peak_local_max
from skimage.filters import threshold_li, threshold_local, threshold_otsu
from skimage.morphology import remove_small_objects
from skimage.segmentation import relabel_sequential, watershed

import fcmseg


def f1(found, truth):
    """Count an object as found if its intersection over union with a true one is above 1/2."""
    found, truth = (relabel_sequential(labels.astype(int))[0] for labels in (found, truth))
    shared = np.zeros((found.max() + 1, truth.max() + 1))
    np.add.at(shared, (found, truth), 1)
    union = shared.sum(axis=1)[:, None] + shared.sum(axis=0) - shared
    return 2 * np.sum((2 * shared > union)[1:, 1:]) / (found.max() + truth.max())


def li_and_watershed(image):
    smooth = ndimage.gaussian_filter(image.astype(float), 1)
    mask = ndimage.binary_fill_holes(smooth > threshold_li(smooth))
    mask = remove_small_objects(mask, max_size=50)
    distance = ndimage.gaussian_filter(ndimage.distance_transform_edt(mask), 2)
    peaks = peak_local_max(distance, 12, labels=ndimage.label(mask)[0], exclude_border=False)
    seeds = np.zeros(mask.shape, int)
    seeds[tuple(peaks.T)] = np.arange(len(peaks)) + 1
    return watershed(-distance, seeds, mask=mask)


def vessel_tree(rng, size):
    """Return branching vessels 1 to 8 pixels wide, and the share of the light that they absorb."""
    (rows, columns), depth = np.indices((size, size)), np.zeros((size, size))
    truth, angles = np.zeros((size, size), bool), [0.5, 1.1, 1.8, 2.7]
    trunks = [(sign * a, w) for a, w in zip(angles, [6, 8, 5, 4], strict=True) for sign in (1, -1)]
    todo = [(size / 2, size / 4, angle + rng.normal(0, 0.15), width) for angle, width in trunks]
    while todo:
        (y, x, angle, width), bend = todo.pop(), 0
        for _ in range(int(size * rng.uniform(0.1, 0.2))):
            bend = 0.85 * bend + rng.normal(0, 0.018)
            y, x, angle = y + np.sin(angle), x + np.cos(angle), angle + bend
            if not 8 < min(y, x) <= max(y, x) < size - 8:
                break
            box = np.s_[int(y) - 6 : int(y) + 7, int(x) - 6 : int(x) + 7]
            distance = np.hypot(rows[box] - y, columns[box] - x)
            truth[box] |= distance < width / 2 + 0.15
            profile = np.sqrt(np.clip(1 - (distance / (width / 2 + 0.5)) ** 2, 0, 1))
            depth[box] = np.maximum(depth[box], 0.03 * (1 + width) * profile)
        else:
            if width > 1.4:
                side, thin = rng.choice([-1, 1]), max(width * rng.uniform(0.2, 0.55), 1.1)
                todo += [
                    (y, x, angle + 0.15 * side, 0.82 * width),
                    (y, x, angle - 0.9 * side, thin),
                ]
    return truth, ndimage.gaussian_filter(depth, 0.7)


def fundus(seed, noise, size=565):
    """Return a gray fundus with a vignette, a bright disk and mottle, its vessels and its mask."""
    rng, (y, x) = np.random.default_rng(seed), np.indices((size, size)) / size
    truth, depth = vessel_tree(rng, size)

    def mottle(sigma):
        field = ndimage.gaussian_filter(rng.normal(size=(size, size)), sigma)
        return field / field.std()

    radius = np.hypot(y - 0.5, x - 0.5) / 0.48
    disk = 1 + 0.8 / (1 + np.exp((np.hypot(y - 0.5, x - 0.25) - 0.067) * 140))
    ground = (1 - 0.4 * radius**2) * disk * (1 + 0.8 * noise * mottle(2.5) + 0.025 * mottle(10))
    field = ndimage.gaussian_filter(1.0 * (radius < 1), 1.5)
    return 110 * (ground * (1 - depth) + noise * mottle(0.6)) * field, truth + 1, radius < 1


def nuclei(image, instances):
    return f1(fcmseg.segment(image, 2).objects(2).labels, instances), f1(
        li_and_watershed(image), instances
    )


def slide(image, truth):
    stain = rgb2hed(image)[..., 0]
    labels = fcmseg.segment(image, 2, features="hematoxylin").labels
    return dice(labels, truth), dice((stain > threshold_otsu(stain)) + 1, truth)


def vessels(image, truth, mask):
    """The peer gets the offset that suits this image best."""
    labels = fcmseg.segment(image, 2, features="ridges", mask=mask).labels
    peers = ((image < threshold_local(image, 25, offset=offset)) + 1 for offset in range(1, 8))
    return dice(labels[mask], truth[mask]), max(dice(peer[mask], truth[mask]) for peer in peers)


def main(folder):
    warnings.simplefilter("ignore", fcmseg.FitWarning)
    cases = {
        "nuclei-u2os, F1": (nuclei, read_set(folder / "nuclei-u2os", "instances")),
        "nuclei-3t3, F1": (nuclei, read_set(folder / "nuclei-3t3", "instances")),
        "h-and-e, Dice": (slide, read_set(folder / "h-and-e")),
        "simulated vessels, Dice": (vessels, [fundus(i, 0.01 + i // 2 / 200) for i in range(6)]),
    }
    print("| case | design | peer | held out | peer |\n" + "|---" * 5 + "|")
    for name, (function, items) in cases.items():
        scores = np.array([function(*item) for item in items])
        means = np.concatenate([scores[half::2].mean(axis=0) for half in HALVES.values()])
        print("|", name, *(f"| {value:.3f}" for value in means), "|", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
