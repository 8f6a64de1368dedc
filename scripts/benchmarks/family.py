"""Seconds for the FCM family beside ANTsPy, fuzzy-c-means, kmodes and scikit-learn's KMeans.

The first two peers need their own environments. Name their interpreters in FCMSEG_ANTS_PYTHON and
FCMSEG_FUZZY_C_MEANS_PYTHON, or their cases are skipped.
"""

import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from measuring import seconds, versus
from sklearn.cluster import KMeans

import fcmseg
from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples
from fcmseg.runtime.threads import using_threads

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


def best(call):
    call()
    return seconds(call)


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
            yield versus(f"sfcm, brain, {case}", ours, "ANTsPy", elsewhere(python, ANTS, x))


def variants(data):
    """Whole fits with each library's defaults, to the pixels of a small photo."""
    if python := os.environ.get("FCMSEG_FUZZY_C_MEANS_PYTHON"):
        x = fcmseg.read_image(PHOTO).data.reshape(-1, 3) / 255
        for name in VARIANTS:
            ours = best(partial(fcmseg.FuzzyCMeans(5, m=2, method=name).fit, x))
            peer = elsewhere(python, FUZZY_C_MEANS.format(VARIANTS[name]), x)
            yield versus(f"{name}, 135,300 x 3", ours, f"fuzzy-c-means {VARIANTS[name]}", peer)


def estimator(data):
    """One iteration over every sample, which a fit needs only a few of."""
    for n, p, c in ((2_000_000, 3, 5), (200_000, 30, 8), (200_000, 30, 25)):
        x = np.random.default_rng(0).random((n, p), np.float32)
        short, long = (
            best(partial(KMeans(c, init=x[:c], max_iter=count, tol=0).fit, x)) for count in (1, 21)
        )
        m = fcmseg.FuzzyCMeans(c, max_iter=1).fit(x[:5000]).m_
        with using_threads(None):
            ours = best(partial(Rule(m).sums, Samples(x.T), x[:c]))
        case = f"estimator iteration, {n:,} x {p}, {c} clusters, m = {m:g}"
        yield versus(case, ours, "KMeans", (long - short) / 20)


def categorical(data):
    """Hard fits from one start, as kmodes makes them, and our default fuzzy ones."""
    from kmodes.kmodes import KModes
    from kmodes.kprototypes import KPrototypes

    rng, n = np.random.default_rng(0), 100_000
    truth = rng.integers(5, size=n)
    codes = np.where(
        rng.random((n, 10)) < 0.6,
        rng.integers(6, size=(5, 10))[truth],
        rng.integers(6, size=(n, 10)),
    )
    numbers = rng.normal(rng.normal(size=(5, 5))[truth])
    words = np.array(list("abcdef"), object)[codes]
    cases = {
        "k-modes, 10 integer columns": (codes, range(10)),
        "k-modes, 10 text columns": (words, range(10)),
        "k-prototypes, 5 numeric and 5 text columns": (
            np.hstack([numbers, words[:, :5]]),
            range(5, 10),
        ),
    }
    for case, (x, columns) in cases.items():
        if len(columns) == 10:
            peer = seconds(partial(KModes(5, n_init=1, random_state=0).fit, x))
        else:
            fit = KPrototypes(5, n_init=1, gamma=1, random_state=0).fit
            peer = seconds(partial(fit, x, categorical=list(columns)))
        for method in ("kmeans", "fcm"):
            options = {"categorical_features": list(columns), "categorical_weight": 1}
            ours = best(partial(fcmseg.FuzzyCMeans(5, method=method, **options).fit, x))
            yield versus(f"{case}, {method}", ours, "kmodes", peer)


PARTS = (sfcm, variants, estimator, categorical)
