"""Print the default method's accuracy on real lab images, beside simple peers.

    python scripts/lab_accuracy.py FOLDER [--only accuracy pooled doubt stability] [--worst FILE]

FOLDER holds the public images (see docs/benchmarks.md). Every method is given the class count and
nothing else. The defaults were designed on the first, third, fifth... image of each set, so the
other half is reported apart.
"""

import argparse
import warnings
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from skimage import filters
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture

import fcmseg
from fcmseg.cluster.overlap import Overlap

SETS = (
    "nuclei-u2os",
    "nuclei-3t3",
    "pages",
    "sem-superalloy",
    "blood-1",
    "blood-2",
    "h-and-e",
    "sem-coating",
)
CROP = np.s_[200:800, 200:800]


class Case(NamedTuple):
    set: str
    name: str
    held_out: bool
    image: np.ndarray
    truth: np.ndarray

    @property
    def n_classes(self):
        return int(self.truth.max())


def read(path):
    return fcmseg.read_image(path).data


def cases(folder):
    for name in SETS:
        for i, path in enumerate(sorted((folder / "lab" / name).glob("*.png"))):
            truth = read(path.parent / "truth" / path.name)
            yield Case(name, path.stem, i % 2 == 1, read(path), truth)
    for name, box in (("sandstone", ...), ("sandstone, cropped", CROP)):
        for i, path in enumerate(sorted((folder / "rare").glob("*0.png"))):
            image, truth = read(path), read(path.with_stem(path.stem + "_labels")) + 1
            yield Case(name, path.stem, i % 2 == 1, image[box], (truth * (image > 0))[box])


def dice(labels, truth):
    """That of class 2 if there are two classes, and else the mean, under the best matching."""
    overlap = Overlap.of(labels[truth > 0], truth[truth > 0])
    jaccard = np.pad(overlap.jaccard()[overlap.labels > 0], ((0, len(overlap.classes)), (0, 0)))
    table = (2 * jaccard / (1 + jaccard)).T
    scores = table[linear_sum_assignment(table, maximize=True)]
    return scores[1] if len(scores) == 2 else scores.mean()


def peers(case):
    """Yield each peer's name and labels. They are fitted where the truth is known."""
    values = case.image.reshape(case.truth.size, -1).astype(float)
    gray, inside, c = values.mean(axis=1).reshape(case.truth.shape), case.truth > 0, case.n_classes
    yield "Otsu", 1 + np.digitize(gray, filters.threshold_multiotsu(gray[inside], c))
    if c == 2:
        yield "Li", 1 + (gray > filters.threshold_li(gray))
        yield "Sauvola", 1 + (gray > filters.threshold_sauvola(gray, 51, r=128))
    sample = np.random.default_rng(0).permutation(values[inside.ravel()])[:20_000]
    for name, peer in (("KMeans", KMeans), ("GaussianMixture", GaussianMixture)):
        yield name, 1 + peer(c, random_state=0).fit(sample).predict(values).reshape(gray.shape)


def segment(case, image=None, **options):
    return fcmseg.segment(case.image if image is None else image, case.n_classes, **options)


def by_set(all_cases):
    sets = defaultdict(list)
    for case in all_cases:
        sets[case.set].append(case)
    return sets


def accuracy(all_cases):
    others = ("Otsu", "Li", "Sauvola", "KMeans", "GaussianMixture", "fcm")
    print("| set | images | design half | other half | all |", " | ".join(others), "|")
    print("|---" * (5 + len(others)) + "|")
    for name, members in by_set(all_cases).items():
        scores, held = defaultdict(list), np.array([case.held_out for case in members])
        for case in members:
            ours = [(method, segment(case, method=method).labels) for method in ("spatial", "fcm")]
            for method, labels in (*ours, *peers(case)):
                scores[method].append(dice(labels, case.truth))
        own = np.array(scores["spatial"])
        columns = own[~held], own[held], own, *(scores[method] for method in others)
        cells = (f"{np.mean(column):.3f}" if len(column) else "" for column in columns)
        print(f"| {name} | {len(members)} |", " | ".join(cells), "|", flush=True)


def pooled(all_cases):
    for name, members in by_set(all_cases).items():
        model = fcmseg.fit([case.image for case in members], members[0].n_classes)
        scores = [dice(model.segment(case.image).labels, case.truth) for case in members]
        print(f"{name}, pooled: {np.mean(scores):.3f}", flush=True)


def doubt(all_cases):
    results = ((case, segment(case)) for case in all_cases)
    rows = [(dice(result.labels, case.truth), bool(result.warnings)) for case, result in results]
    scores, warned = map(np.array, zip(*rows, strict=True))
    for name, group in (("under .4", scores < 0.4), ("over .85", scores > 0.85)):
        print(f"Dice {name}: {warned[group].sum()} of {group.sum()} have a warning")


def stability(all_cases):
    """A partition flips if its mean Dice with the first one falls under 0.8."""
    flips = defaultdict(list)
    for case in all_cases:
        image, first = case.image, segment(case).labels
        noisy = (image + np.random.default_rng(0).integers(-1, 2, image.shape)).clip(0, 255)
        changed = {
            "another seed": (segment(case, random_state=1).labels, first),
            "a mirror": (segment(case, image[:, ::-1]).labels[:, ::-1], first),
            "a crop of three rows": (segment(case, image[3:]).labels, first[3:]),
            "one level of noise": (segment(case, noisy.astype(image.dtype)).labels, first),
        }
        for change, (labels, before) in changed.items():
            jaccard = Overlap.of(labels, before).jaccard().max(axis=0)
            flipped = bool(np.mean(2 * jaccard / (1 + jaccard)) < 0.8)
            flips[change] += [f"{case.set}/{case.name}"] * flipped
    for change, names in flips.items():
        print(f"{change} flips {len(names)} of {len(all_cases)}:", ", ".join(names))


def draw_worst(all_cases, path):
    """Save the ten worst images above their labels, with the true boundaries in red."""
    from matplotlib.figure import Figure

    rated = [(dice(labels := segment(case).labels, case.truth), case, labels) for case in all_cases]
    figure = Figure(figsize=(15, 12), layout="constrained")
    axes = figure.subplots(4, 5).reshape(2, 2, 5).swapaxes(1, 2).reshape(10, 2)
    for (above, below), row in zip(axes, sorted(rated, key=lambda row: row[0]), strict=False):
        score, case, labels = row
        above.imshow(case.image, cmap="gray")
        above.set_title(f"{case.set}, Dice {score:.2f}\n{case.name}")
        below.imshow(labels, cmap="gray")
        below.contour(case.truth, np.arange(case.n_classes) + 0.5, colors="red", linewidths=0.5)
    figure.savefig(path)


PARTS = {part.__name__: part for part in (accuracy, pooled, doubt, stability)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="*", choices=PARTS, default=PARTS)
    parser.add_argument("--worst", type=Path, metavar="FILE", help="a picture of the ten worst")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", fcmseg.FitWarning)
    all_cases = list(cases(arguments.folder))
    for part in arguments.only:
        PARTS[part](all_cases)
    if arguments.worst:
        draw_worst(all_cases, arguments.worst)


if __name__ == "__main__":
    main()
