"""The whole command, start-up included, against the scripts that people write instead."""

import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import PIL.Image
from measuring import KMEANS_SCRIPT, command, process, versus

N_PHOTOS = 200
N_PHOTOS_FOR_PEER = 10


def many_photos(data):
    photos, runs = sorted((data / "bsds500-val").glob("*.jpg")), {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        command(photos[0], folder / "warm")  # The first run ever compiles the kernels.
        for count in (N_PHOTOS // 8, N_PHOTOS):
            (source := folder / str(count)).mkdir()
            for index in range(count):
                shutil.copy(photos[index % len(photos)], source / f"{index}.jpg")
            runs[count] = command(source, source / "a"), command(source, source / "b", "--pooled")
        subset = photos[:: len(photos) // N_PHOTOS_FOR_PEER]
        peer = sum(_scikit_fuzzy(photo, folder) for photo in subset) * N_PHOTOS / len(subset)
    for kind, few, many in zip(("each alone", "pooled"), *runs.values(), strict=True):
        case = f"{N_PHOTOS} photos, {kind}"
        yield versus(f"{case}, s", many[0], f"scikit-fuzzy loop (timed on {len(subset)})", peer)
        yield versus(f"{case}, peak MB", many[1], "an eighth of them", few[1])


def _scikit_fuzzy(photo, folder):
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


def large_photo(data):
    """A mosaic, since an enlarged photo would be smoother than a real one."""
    mosaic, photos = PIL.Image.new("RGB", (4000, 3000)), sorted(data.glob("bsds500-val/*.jpg"))
    wide = [tile for tile in map(PIL.Image.open, photos) if tile.size == (481, 321)]
    for index in range(90):
        mosaic.paste(wide[index % len(wide)], (481 * (index % 9), 321 * (index // 9)))
    with tempfile.TemporaryDirectory() as folder:
        mosaic.save(path := Path(folder) / "large.jpg", quality=92)
        ours = min(command(path, f"{folder}/{index}")[0] for index in range(2))
        peer = min(process("-c", KMEANS_SCRIPT, 3, folder, path)[0] for _ in range(2))
    yield versus("12 MP JPEG, default outputs, s", ours, "read, KMeans, save labels", peer)


def imports(data):
    def best(*arguments):
        return min(process(*arguments)[0] for _ in range(7))

    peer = best("-c", "import numpy")
    yield versus("fcmseg --help, s", best("-m", "fcmseg", "--help"), "import numpy", peer)
    yield versus("import fcmseg, s", best("-c", "import fcmseg"), "import numpy", peer)


PARTS = (many_photos, large_photo, imports)
