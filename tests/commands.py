"""Small inputs for the command, and readers of what it writes."""

import csv
from pathlib import Path

import numpy as np
import PIL.Image

BANDS = np.repeat([1, 2, 3], 10)[None].repeat(20, axis=0)


def picture(path, labels=BANDS, seed=0):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(seed).normal(labels * 60, 3).clip(0, 255).astype("u1")
    PIL.Image.fromarray(pixels).save(path)
    return pixels


def label_picture(path, labels=BANDS):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(labels.astype("u1")).save(path)


def pixels_of(path):
    with PIL.Image.open(path) as image:
        return np.asarray(image)


def contents(folder):
    files = filter(Path.is_file, Path(folder).rglob("*"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def table(path="out/summary.csv"):
    return list(csv.DictReader(Path(path).read_text("utf-8").splitlines()))


def files_in(path="out/summary.csv"):
    return list(dict.fromkeys(row["file"] for row in table(path)))
