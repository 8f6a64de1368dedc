"""The whole command, start-up included, against the scripts that people write instead."""

import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import PIL.Image
from measuring import command, process, versus

N_PHOTOS = 200
N_PHOTOS_FOR_PEER = 10
THRESHOLD_SCRIPT = """
import sys, numpy as np, PIL.Image
from skimage.filters import threshold_multiotsu
gray = np.asarray(PIL.Image.open(sys.argv[1]).convert("L"))
labels = np.digitize(gray, threshold_multiotsu(gray, 3)).astype(np.uint8)
PIL.Image.fromarray(labels).save(sys.argv[2])
"""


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


def mosaic(photos):
    """A 12 MP photo, tiled since an enlarged one would be smoother than a real one."""
    whole = PIL.Image.new("RGB", (4000, 3000))
    wide = [tile for tile in map(PIL.Image.open, photos) if tile.size == (481, 321)]
    for index in range(90):
        whole.paste(wide[index % len(wide)], (481 * (index % 9), 321 * (index // 9)))
    return whole


def one_photo(data):
    photos = sorted(data.glob("bsds500-val/*.jpg"))
    with tempfile.TemporaryDirectory() as folder:
        mosaic(photos).save(large := Path(folder) / "large.jpg", quality=92)
        for case, path in (("481x321 JPEG", photos[0]), ("12 MP JPEG", large)):
            ours, megabytes = min(command(path, f"{folder}/{path.stem}{n}") for n in range(5))
            peer, _ = min(
                process("-c", THRESHOLD_SCRIPT, path, f"{folder}/peer.png") for _ in range(5)
            )
            yield versus(f"{case}, default outputs, s", ours, "threshold script", peer)
        _, alone = command(large, f"{folder}/labels", "--save", "labels")
    yield versus("12 MP JPEG, labels alone, peak MB", alone, "default outputs", megabytes)


def imports(data):
    def best(*arguments):
        return min(process(*arguments)[0] for _ in range(7))

    peer = best("-c", "import numpy")
    yield versus("fcmseg --help, s", best("-m", "fcmseg", "--help"), "import numpy", peer)
    yield versus("import fcmseg, s", best("-c", "import fcmseg"), "import numpy", peer)


PARTS = (many_photos, one_photo, imports)
