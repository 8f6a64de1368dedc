"""The chunked path against the in-memory one and dask-ml, and its memory on a large volume."""

import importlib.util
import tempfile
import time
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
import zarr
from measuring import command, versus
from scipy import ndimage

import fcmseg
from fcmseg.pipeline.sources import open_chunked

SIDE = 400


def slices(shape, dtype):
    """Three phases, 50 apart under noise of 10. A small pattern is repeated, which is quick."""
    rng = np.random.default_rng(0)
    relief = ndimage.gaussian_filter(rng.normal(size=(100, 100, 100)), 4, mode="wrap")
    levels = 100 + 50 * np.digitize(relief, np.quantile(relief, [0.3, 0.7])).astype(np.float32)
    area = shape[1] * shape[2]
    noise = 10 * rng.standard_normal(area + 2**22, np.float32)
    for z in range(shape[0]):
        plane = np.pad(levels[z % 100], [(0, max(n - 100, 0)) for n in shape[1:]], "wrap")
        yield (plane + noise[rng.integers(2**22) :][:area].reshape(shape[1:])).astype(dtype)


def write_npy(path, shape, dtype):
    with path.open("wb") as file:
        header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        file.writelines(plane.data for plane in slices(shape, dtype))


def rate(job, n_voxels):
    """Million voxels a second, from the input file to the output files."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        job(Path(folder))
        return n_voxels / 1e6 / (time.perf_counter() - start)


def chunked(path, method, out, **options):
    fcmseg.segment(open_chunked(path, 3, force=True), method=method).save(out, **options)


def in_memory(path, method, out):
    image = zarr.open_array(path, mode="r")[...] if path.is_dir() else path
    fcmseg.segment(image, method=method).save(out, format="npy")


def dask_ml(path, out):
    from dask_ml.cluster import KMeans

    volume = da.from_zarr(path).rechunk((32, -1, -1))
    samples = volume.reshape(-1, 1).astype(np.float32).persist()
    labels = KMeans(3, random_state=0).fit(samples).predict(samples)
    labels.reshape(volume.shape).astype(np.uint8).to_zarr(out / "labels.zarr")


def write_volume(folder, side):
    """The same uint16 voxels as .npy, and as Zarr with its default compression."""
    npy, store = folder / f"{side}.npy", folder / f"{side}.zarr"
    write_npy(npy, (side,) * 3, np.uint16)
    zarr.create_array(store, data=np.load(npy), chunks=(64, 64, 64))
    return npy, store


def throughput():
    with tempfile.TemporaryDirectory() as folder:
        small = write_volume(Path(folder), SIDE // 2)[1]
        for method in ("fcm", "spatial"):  # load the kernels and libraries
            rate(partial(chunked, small, method), 1)
        for path in write_volume(Path(folder), SIDE):
            for method in ("fcm", "spatial"):
                ours = rate(partial(chunked, path, method), SIDE**3)
                peer = rate(partial(in_memory, path, method), SIDE**3)
                case = f"{SIDE}^3 {path.suffix} in chunks, {method}, Mvoxel/s"
                yield case, ours, "fcmseg in memory", peer, ours / peer
        if importlib.util.find_spec("dask_ml"):
            n_voxels = (SIDE // 2) ** 3
            peer = rate(partial(dask_ml, small), n_voxels)
            for method in ("fcm", "spatial"):
                ours = rate(partial(chunked, small, method), n_voxels)
                case = f"{SIDE // 2}^3 .zarr in chunks, {method}, Mvoxel/s"
                yield case, ours, "dask-ml KMeans", peer, ours / peer


def under_cap():
    """The command on float32 cubes under a `ulimit -v` of 1.5 GB. It needs 12 GB of disk."""
    peaks = {"fcm": [], "spatial": []}
    for size in (8e9, 8e8):
        with tempfile.TemporaryDirectory() as folder:
            write_npy(path := Path(folder) / "a.npy", (round((size / 4) ** (1 / 3)),) * 3, "f4")
            for method, found in peaks.items():
                options = "--method", method, "--save", "labels,overlay"
                found.append(command(path, Path(folder) / method, *options, cap=1.5e9)[1])
    for method, (large, small) in peaks.items():
        yield versus(f"8 GB, {method}, peak MB", large, "0.8 GB", small)


PARTS = (throughput,)
