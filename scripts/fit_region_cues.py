"""Fits `CUES` of fcmseg/methods/regions.py on the tuning half of the BSDS500 photos.

    python scripts/fit_region_cues.py DATA color|gray|deep

A logistic regression learns whether people put two neighboring regions apart. The regions come
from merging with the weights of the round before.
"""

import argparse
from pathlib import Path

import numpy as np
from photos import load_photos
from sklearn.linear_model import LogisticRegression

from fcmseg.core.dataset import Dataset
from fcmseg.core.images import MaskedImage
from fcmseg.features.scaler import Features, fit_scaler
from fcmseg.io import as_image
from fcmseg.photo.region_graph import Cues, RegionGraph
from fcmseg.photo.regions import describe

FEATURES = {"color": "lab", "gray": "gray", "deep": "deep"}
FITTED = Cues._fields.index("apart")
COUNTS = (300, 150, 100, 70, 50, 35, 25, 18, 12, 8, 5, 3)


def graphs(photo: np.ndarray, truths: list[np.ndarray], kind: str) -> list[tuple]:
    """Graphs of two sets of superpixels, each with its overlaps with every truth's regions."""
    images = Dataset.of(MaskedImage.of(as_image(photo)), "photo")
    scaler, [image] = fit_scaler(images, Features(FEATURES[kind]), 2)
    found = []
    for seed, count in enumerate((1000, 1100)):
        _, superpixels, graph = describe(image.part, scaler, count, np.random.default_rng(seed))
        overlaps = [np.zeros((len(graph), int(truth.max()) + 1)) for truth in truths]
        for overlap, truth in zip(overlaps, truths, strict=True):
            np.add.at(overlap, (superpixels.owners, truth.ravel()), 1)
        found.append((graph, overlaps))
    return found


def examples(graph: RegionGraph, overlaps: list[np.ndarray], cues: Cues) -> np.ndarray:
    """A row for each border at each stage: its cues, the share who drew it, and its weight."""
    tree, rows = graph.tree(cues), []
    for count in COUNTS:
        groups = tree.cut(count)
        merged, members = graph.grouped(groups), np.eye(count)[groups].T
        a, b = np.array([(members @ o).argmax(axis=1) for o in overlaps]).T[merged.ends.T]
        values = [merged.costs(Cues(*unit)) for unit in np.eye(len(cues))[1:FITTED]]
        weights = merged.sizes[merged.ends].min(axis=1) ** 0.7
        rows.append(np.column_stack([*values, (a != b).mean(axis=1), weights]))
    return np.vstack(rows)


def regress(rows: np.ndarray) -> Cues:
    x, drawn, weights = rows[:, :-2], rows[:, -2], rows[:, -1] / rows[:, -1].sum()
    model = LogisticRegression(C=1000, solver="newton-cholesky", tol=1e-8).fit(
        np.vstack([x, x]),
        np.repeat([1, 0], len(x)),
        np.concatenate([weights * drawn, weights * (1 - drawn)]),
    )
    return Cues(model.intercept_[0], *model.coef_[0])


def fit_cues(data: Path, kind: str) -> Cues:
    cases = [case for photo in load_photos(data)[::2] for case in graphs(*photo, kind)]
    cues, rounds = Cues(0, 1, 0, 0, 0.7, 0, 1, 0, 0), []
    for _ in range(3):
        rounds.append(np.vstack([examples(*case, cues) for case in cases]))
        cues = regress(np.vstack(rounds[-2:]))
    # A wrong merge costs more the larger the regions are. The odds stay as they were for a
    # region of 3% of the image.
    return cues._replace(smaller=cues.smaller + 0.25, bias=cues.bias - 0.25 * np.log(0.03))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("kind", choices=FEATURES)
    arguments = parser.parse_args()
    weights = fit_cues(arguments.data, arguments.kind)[:FITTED]
    print(f'"{arguments.kind}": Cues({", ".join(f"{w:z.2f}" for w in weights)}),')
