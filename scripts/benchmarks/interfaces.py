"""Every method, and the unusual inputs, through each interface, beside KMeans. Five classes."""

import importlib.util
import tempfile
from functools import partial
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import PIL.Image
from breadth import inputs
from measuring import KMEANS_SCRIPT, both, command, kmeans, measured, photo, process

import fcmseg
from fcmseg.estimator import TABLE_METHODS
from fcmseg.methods import METHODS
from fcmseg.pipeline.method import halo_of

C = 5
N_FILES = 12
NAMES = [name for name in METHODS if name != "autoencoder" or importlib.util.find_spec("torch")]


def in_chunks(image, n_classes, **options):
    result = fcmseg.segment(
        da.from_array(image, (512,) * (image.ndim - 1) + (-1,)), n_classes, **options
    )
    return dask.compute(result.labels, result.memberships)


def in_python():
    image = photo(1)
    rows, peer = image.reshape(-1, 3), measured(partial(kmeans, image, C))
    for name in NAMES:
        calls = {"function": partial(fcmseg.segment, image, C, method=name)}
        if name in TABLE_METHODS:
            calls["estimator"] = partial(fcmseg.FuzzyCMeans(C, method=name).fit_predict, rows)
        if halo_of(METHODS[name]()) is not None:
            calls["Dask"] = partial(in_chunks, image, C, method=name)
        for interface, call in calls.items():
            yield from both(f"{name}, {interface}, 1 MP", measured(call), "KMeans", peer)


def commands():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for case, count in (("command", 1), ("batch", N_FILES)):
            paths = [folder / case / f"{index}.jpg" for index in range(count)]
            paths[0].parent.mkdir()
            for index, path in enumerate(paths):
                pixels = photo(1, ("astronaut", "rocket", "coffee")[index % 3])
                PIL.Image.fromarray(np.rot90(pixels, index // 3)).save(path, quality=92)
            peer = process("-c", KMEANS_SCRIPT, C, folder, *paths)
            for name in NAMES:
                fcmseg.segment(photo(0.02), C, method=name)  # compiles its kernels
                ours = command(folder / case, folder / f"{case}_{name}", "-c", C, "--method", name)
                yield from both(f"{name}, {case}, {count} x 1 MP", ours, "KMeans script", peer)


def unusual_inputs():
    """Through the estimator, Dask and the command. `breadth` has them through the function."""
    for case, image, n_classes, mask in inputs():
        rows = image.reshape(-1, image.shape[-1]) if mask is None else image[mask]
        peer = measured(partial(kmeans, rows, n_classes, rows.shape[1]), 0.1)
        table = measured(partial(fcmseg.FuzzyCMeans(n_classes).fit_predict, rows))
        yield from both(f"estimator, {case}", table, "KMeans", peer)
        chunks = measured(partial(in_chunks, image, n_classes, mask=mask, channel_axis=-1))
        yield from both(f"Dask, {case}", chunks, "KMeans", peer)
        if mask is None and image.shape[-1] <= 3:
            with tempfile.TemporaryDirectory() as folder:
                np.save(path := Path(folder) / "image.npy", image.squeeze())
                peer = process("-c", KMEANS_SCRIPT, n_classes, folder, path)
                ours = command(path, folder, "-c", n_classes)
            yield from both(f"command, {case}", ours, "KMeans script", peer)


PARTS = (in_python, commands, unusual_inputs)
