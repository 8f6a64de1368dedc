"""The whole command, start-up included, against the scripts that people write instead."""

from __future__ import annotations

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import PIL.Image

Row = tuple[str, float, str, float, float]

N_PHOTOS = 200
N_PHOTOS_FOR_PEER = 10

KMEANS_SCRIPT = """
import sys, numpy as np, PIL.Image
from sklearn.cluster import KMeans
rgb = np.asarray(PIL.Image.open(sys.argv[1]))
labels = KMeans(3, random_state=0).fit_predict(rgb.reshape(-1, 3).astype(np.float32))
PIL.Image.fromarray(labels.reshape(rgb.shape[:2]).astype(np.uint8)).save(sys.argv[2])
"""


def run(data: Path) -> list[Row]:
    """Rows of (case, our seconds, peer, its seconds, how many times faster we are)."""
    photos = sorted((data / "bsds500-val").glob("*.jpg"))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _segment(photos[0], folder / "warm")  # The first run ever compiles the kernels.
        return [_many_photos(photos, folder), _large_photo(photos, folder), _help()]


def _many_photos(photos: list[Path], folder: Path) -> Row:
    (folder / "in").mkdir()
    for index in range(N_PHOTOS):
        shutil.copy(photos[index % len(photos)], folder / "in" / f"{index}.jpg")
    ours = _segment(folder / "in", folder / "many")
    subset = photos[:: len(photos) // N_PHOTOS_FOR_PEER]
    peer = sum(_scikit_fuzzy(photo, folder) for photo in subset) * N_PHOTOS / len(subset)
    name = f"scikit-fuzzy loop (timed on {len(subset)})"
    return f"{N_PHOTOS} photos, default outputs", ours, name, peer, peer / ours


def _scikit_fuzzy(photo: Path, folder: Path) -> float:
    from skfuzzy import cmeans

    start = time.perf_counter()
    rgb = np.asarray(PIL.Image.open(photo))
    _, memberships, *_ = cmeans(rgb.reshape(-1, 3).T.astype(float), 3, 2, 0.005, 1000, seed=0)
    memberships = memberships.reshape(3, *rgb.shape[:2])
    labels = memberships.argmax(axis=0)
    overlay = (rgb + 255 * np.eye(3)[labels]) / 2
    for index, values in enumerate([labels + 1, overlay, *(memberships * 255)]):
        PIL.Image.fromarray(values.astype(np.uint8)).save(folder / f"peer_{index}.png")
    return time.perf_counter() - start


def _large_photo(photos: list[Path], folder: Path) -> Row:
    """A mosaic, since an enlarged photo would be smoother than a real one."""
    mosaic = PIL.Image.new("RGB", (4000, 3000))
    wide = [tile for tile in map(PIL.Image.open, photos) if tile.size == (481, 321)]
    for index in range(90):
        mosaic.paste(wide[index % len(wide)], (481 * (index % 9), 321 * (index // 9)))
    mosaic.save(path := folder / "large.jpg", quality=92)
    ours = min(_segment(path, folder / f"large{index}") for index in range(2))
    peer = min(_python("-c", KMEANS_SCRIPT, path, folder / "peer.png") for _ in range(2))
    return "12 MP JPEG, default outputs", ours, "read, KMeans, save labels", peer, peer / ours


def _help() -> Row:
    ours = min(_python("-m", "fcmseg", "--help") for _ in range(5))
    peer = min(_python("-c", "import numpy") for _ in range(5))
    return "fcmseg --help", ours, "import numpy", peer, peer / ours


def _segment(source: Path, output: Path) -> float:
    return _python("-m", "fcmseg", "segment", source, "-o", output)


def _python(*arguments: object) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


if __name__ == "__main__":
    for row in run(Path(sys.argv[1])):
        print("{}: {:.2f} s; {}: {:.2f} s; {:.1f}x".format(*row))
