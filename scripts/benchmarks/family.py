"""Seconds for the FCM family beside ANTsPy, fuzzy-c-means and scikit-learn's KMeans.

    python scripts/benchmarks/family.py DATA [sfcm] [variants] [estimator]

The first two peers need their own environments. Name their interpreters in FCMSEG_ANTS_PYTHON and
FCMSEG_FUZZY_C_MEANS_PYTHON, or their cases are skipped.
"""

import os
import subprocess
import sys
import tempfile
import time
import timeit
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans

import fcmseg
from fcmseg.clustering.rule import Rule
from fcmseg.clustering.samples import Samples
from fcmseg.threads import using_threads

PHOTO = Path(__file__).parents[2] / "sample_images" / "chelsea.png"

ANTS = """
import ants
image, mask = ants.from_numpy(x), ants.from_numpy((x > 0).astype("float32"))
call = lambda: ants.fuzzy_spatial_cmeans_segmentation(image, mask, number_of_clusters=3)
"""
FUZZY_C_MEANS = """
import fcmeans
call = lambda: fcmeans.{}(n_clusters=5, random_state=0).fit(x)
"""
# Its FPCM is the forerunner of PFCM.
VARIANTS = {
    "fcm": "FCM",
    "pcm": "PCM",
    "pfcm": "FPCM",
    "kernel": "KFCM",
    "gk": "GK",
    "kmedoids": "FCMedoids",
}


def best(call, repeats=3):
    call()
    return min(timeit.repeat(call, number=1, repeat=repeats))


def elsewhere(python, setup, x):
    """The seconds that `call`, which `setup` defines from x, takes in another interpreter."""
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder) / "x.npy", x)
        load = "import sys, timeit, numpy; x = numpy.load(sys.argv[1])"
        code = f"{load}\n{setup}\nprint(timeit.timeit(call, number=1))"
        return float(subprocess.check_output([python, "-c", code, path]).split()[-1])


def sfcm(data):
    if python := os.environ.get("FCMSEG_ANTS_PYTHON"):
        scan = fcmseg.read_image(data / "brainweb" / "t1_1mm_noise7_field20_brain.nii.gz").data
        for case, x in (("1 mm slice", scan[:, :, 90]), ("4 mm volume", scan[::4, ::4, ::4])):
            x = np.ascontiguousarray(x, np.float32)
            ours = best(partial(fcmseg.segment, x, 3, method="sfcm", mask=x > 0))
            yield f"sfcm, brain, {case}", ours, "ANTsPy", elsewhere(python, ANTS, x)


def variants(data, names=tuple(VARIANTS)):
    """Whole fits with each library's defaults, to the pixels of a small photo."""
    if python := os.environ.get("FCMSEG_FUZZY_C_MEANS_PYTHON"):
        x = fcmseg.read_image(PHOTO).data.reshape(-1, 3) / 255
        for name in names:
            ours = best(partial(fcmseg.FuzzyCMeans(5, m=2, method=name).fit, x))
            peer = elsewhere(python, FUZZY_C_MEANS.format(VARIANTS[name]), x)
            yield f"{name}, 135,300 x 3", ours, f"fuzzy-c-means {VARIANTS[name]}", peer


def estimator(data):
    """One iteration over every sample, which a fit needs only a few of."""
    for n, p, c in ((2_000_000, 3, 5), (200_000, 30, 8), (200_000, 30, 25)):
        x = np.random.default_rng(0).random((n, p), np.float32)
        short, long = (
            best(partial(KMeans(c, init=x[:c], max_iter=count, tol=0).fit, x), 2)
            for count in (1, 21)
        )
        m = fcmseg.FuzzyCMeans(c, max_iter=1).fit(x[:5000]).m_
        time.sleep(0.5)  # KMeans's threads go on spinning
        with using_threads(None):
            ours = best(partial(Rule(m).sums, Samples(x.T), x[:c]), 10)
        case = f"estimator iteration, {n:,} x {p}, {c} clusters, m = {m:g}"
        yield case, ours, "KMeans", (long - short) / 20


def run(data, parts=(sfcm, variants, estimator)):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fcmseg.FitWarning)
        return [(*row, row[3] / row[1]) for part in parts for row in part(data)]


if __name__ == "__main__":
    chosen = [globals()[name] for name in sys.argv[2:] or ("sfcm", "variants", "estimator")]
    for case, ours, name, peer, ratio in run(Path(sys.argv[1]), chosen):
        print(f"{case:60} {ours:8.4f}  {name:24} {peer:8.4f}  {ratio:6.1f}x", flush=True)
