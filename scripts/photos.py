"""Scores and times the methods for photos.

    python scripts/photos.py DATA [--parts scores,deep,time,markers,autoencoder]

DATA holds `bsds500-val/` (NAME.jpg with NAME.mat) and, for `markers`, `rare/`.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.io import loadmat
from skimage.segmentation import felzenszwalb

import fcmseg


def load_photos(data: Path) -> list[tuple[np.ndarray, list[np.ndarray]]]:
    """Each photo with its human segmentations. Every second one, from the first, is for tuning."""
    paths = sorted((data / "bsds500-val").glob("*.jpg"))
    if not paths:
        raise SystemExit(f"no photos in {data / 'bsds500-val'}")
    return [
        (
            np.asarray(Image.open(path)),
            [t["Segmentation"][0, 0] for t in loadmat(path.with_suffix(".mat"))["groundTruth"][0]],
        )
        for path in paths
    ]


def peer(photo: np.ndarray) -> np.ndarray:
    return felzenszwalb(photo, scale=500, sigma=0.8, min_size=1000) + 1


def ours(n_classes: int | str = "auto", method: str = "regions", **options) -> Callable:
    return lambda photo: fcmseg.segment(photo, n_classes, method=method, **options).labels


def print_scores(photos: list, cases: dict[str, Callable]) -> None:
    print("| PRI / VI / covering | tuning half | other half | all | regions |\n" + "|---" * 5 + "|")
    for name, label in cases.items():
        rows = []
        for photo, truths in photos:
            labels = label(photo)
            scores = fcmseg.evaluate(labels, truths)
            rows.append((scores.pri, scores.vi, scores.covering, len(truths), labels.max()))
        table = np.array(rows)
        cells = " | ".join(_summary(part) for part in (table[::2], table[1::2], table))
        print(f"| {name} | {cells} | {table[:, 4].mean():.1f} |", flush=True)


def _summary(table: np.ndarray) -> str:
    covering = np.average(table[:, 2], weights=table[:, 3])  # pooled over all annotators
    return f"{table[:, 0].mean():.3f} / {table[:, 1].mean():.2f} / {covering:.3f}"


def scores(data: Path) -> None:
    cases = {
        "felzenszwalb": peer,
        "regions, auto": ours(),
        "regions, 6 classes": ours(6),
        "regions, auto, gray": ours(features="gray"),
    }
    print_scores(load_photos(data), cases)


def deep(data: Path) -> None:
    print_scores(load_photos(data), {"regions, auto, deep": ours(features="deep")})


def autoencoder(data: Path) -> None:
    cases = {
        f"{method}, 4 classes, {features}": ours(4, method, features=features, m=1.3)
        for features in ("lab", "texture", "deep")
        for method in ("fcm", "autoencoder")
    }
    print_scores(load_photos(data)[:10], cases)


def _seconds(call: Callable, images: list[np.ndarray]) -> float:
    call(images[0])
    spans = []
    for image in images:
        start = time.perf_counter()
        call(image)
        spans.append(time.perf_counter() - start)
    return float(np.median(spans))


def times(data: Path) -> None:
    photos = [photo for photo, _ in load_photos(data)[:20]]
    large = [np.asarray(Image.fromarray(p).resize((4000, 3000), Image.BICUBIC)) for p in photos[:3]]
    cases = {
        "felzenszwalb": (peer, photos),
        "regions, auto": (ours(), photos),
        "regions, auto, one thread": (ours(n_threads=1), photos),
        "12 MP: spatial, 3 classes": (ours(3, "spatial"), large),
        "12 MP: regions, 3 classes": (ours(3), large),
        "12 MP: regions, auto": (ours(), large),
    }
    print("| case | median seconds |\n|---|---|")
    for name, case in cases.items():
        print(f"| {name} | {_seconds(*case):.3f} |", flush=True)


def markers(data: Path) -> None:
    """Markers are simulated: the truth at a random 1% of the pixels. Those and 0 are not scored."""
    print("| mean Dice | unsupervised | 1% marked |\n|---|---|---|")
    for method, features in ("auto", "raw"), ("auto", "texture"), ("fcm", "texture"):
        rows = []
        for path in sorted((data / "rare").glob("*_labels.png")):
            truth = np.asarray(Image.open(path)) + 1
            marks = truth * (np.random.default_rng(0).random(truth.shape) < 0.01)
            image = str(path).removesuffix("_labels.png") + ".png"
            run = partial(fcmseg.segment, image, 4, method=method, features=features)
            results = run(), run(markers=marks)
            scored = (marks == 0) & (np.asarray(Image.open(image)) > 0)
            rows.append([fcmseg.evaluate(r, truth, mask=scored).dice.mean() for r in results])
        print("| {}, {} | {:.3f} | {:.3f} |".format(method, features, *np.mean(rows, axis=0)))


PARTS = {
    "scores": scores,
    "deep": deep,
    "time": times,
    "markers": markers,
    "autoencoder": autoencoder,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", default=",".join(PARTS), help="from %(default)s")
    arguments = parser.parse_args()
    for part in arguments.parts.split(","):
        PARTS[part](arguments.data)
        print()
