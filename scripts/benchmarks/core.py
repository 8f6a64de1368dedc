"""`fcm` and `spatial` on photos, beside scikit-fuzzy, KMeans and faiss. Five classes, warm."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import faiss
import numpy as np
from measuring import kmeans, peak_bytes, photo, seconds, versus
from skfuzzy import cmeans

import fcmseg
from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples
from fcmseg.runtime.threads import using_threads

C = 5
HEAD = Path(__file__).parents[2] / "sample_images" / "head_t1.nii.gz"
PHOTOS = {0.5: "astronaut", 2: "rocket", 12: "coffee"}
START_UP = "import numpy, fcmseg; fcmseg.segment(numpy.random.default_rng(0).random((300, 300, 3)))"


def scikit_fuzzy(image, max_iter=1000):
    return cmeans(image.reshape(-1, 3).T.astype(float), C, 2, 0.005, max_iter, seed=0)[5]


def faiss_kmeans(image):
    rows = image.reshape(-1, 3).astype(np.float32)
    model = faiss.Kmeans(3, C)
    model.train(rows)
    return model.assign(rows)


def ours(image, method, features="raw"):
    return partial(fcmseg.segment, image, C, method=method, features=features)


def hard_peers():
    fcmseg.segment(photo(0.1), C)
    for size, name in PHOTOS.items():
        for floating in (False, True):
            image, case = (
                photo(size, name, floating),
                f"{size} MP {'float' if floating else '8-bit'}",
            )
            peer = seconds(partial(kmeans, image, C))
            for method in ("fcm", "spatial"):
                for features in ("raw", "lab"):
                    mine = seconds(ours(image, method, features), 1)
                    yield versus(f"{method}, {features}, {case}, s", mine, "KMeans", peer)
                    if (method, features) == ("fcm", "raw"):
                        fastest = seconds(partial(faiss_kmeans, image), 1)
                        yield versus(f"fcm, raw, {case}, s", mine, "faiss", fastest)


def fuzzy_peer():
    """Whole fits. The largest takes the peer some minutes, and 5 GB."""
    for size, name in PHOTOS.items():
        image = photo(size, name)
        peer = seconds(partial(scikit_fuzzy, image), 0.1)
        mine = seconds(ours(image, "fcm"), 1)
        yield versus(f"fcm, raw, {size} MP 8-bit, s", mine, "scikit-fuzzy", peer)


def sweeps():
    rng = np.random.default_rng(0)
    samples, centers = Samples(rng.random((3, 2_000_000))), rng.random((C, 3))

    def sweep(m, n_threads):
        with using_threads(n_threads):
            return min(seconds(partial(Rule(m).sums, samples, centers)) for _ in range(5))

    yield versus("sweep, m = 1.7, s", sweep(1.7, 2), "m = 2", sweep(2, 2))
    yield versus("sweep, two threads, s", sweep(2, 2), "one thread", sweep(2, 1))


def threads():
    """Whole calls on one thread and on two, and on two while other programs fill both cores."""
    image = photo(12, "coffee")
    jobs = {
        "fcm, 12 MP": partial(fcmseg.segment, image, C, method="fcm"),
        "spatial, 12 MP": partial(fcmseg.segment, image, C),
        "mri, a head": partial(fcmseg.segment, HEAD),
    }
    for case, job in jobs.items():
        job()
        rounds = [[seconds(partial(job, n_threads=n), 0.5) for n in (2, 1)] for _ in range(7)]
        two, one = np.median(rounds, axis=0)  # They take turns, since the machine's speed drifts.
        yield versus(f"{case}, two threads, s", two, "one thread", one)
        others = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(2)]
        try:
            busy = seconds(partial(job, n_threads=2), 3)
        finally:
            for other in others:
                other.kill()
        yield versus(f"{case}, idle cores, s", two, "busy cores", busy)


def memory():
    image = photo(2, floating=True)
    pixels = image.size / 3
    peer = peak_bytes(partial(scikit_fuzzy, image, 2)) / pixels
    for method in ("fcm", "spatial"):
        mine = peak_bytes(ours(image, method, "lab")) / pixels
        yield versus(f"{method}, peak bytes a pixel", mine, "scikit-fuzzy", peer)


def start_up():
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "NUMBA_CACHE_DIR": cache}
        start = partial(
            subprocess.run, [sys.executable, "-c", START_UP], env=environment, check=True
        )
        first = seconds(start, 0.1)
        yield versus("start-up, cached, s", seconds(start, 3), "first run", first)


PARTS = (hard_peers, sweeps, threads, memory, start_up, fuzzy_peer)
