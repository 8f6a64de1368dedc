"""The chunked path against the in-memory one and dask-ml, and its memory on a large volume.

python scripts/benchmarks/chunked.py                     # throughput
python scripts/benchmarks/chunked.py 8 1.5 spatial       # 8 GB under a cap of 1.5 GB (Linux)
"""

import importlib.util
import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
import zarr
from scipy import ndimage

import fcmseg
from fcmseg.io.opening import open_chunked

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


def run(data: Path) -> list[tuple[str, float, str, float, float]]:
    """Rows of case, our million voxels a second, the peer, its rate, and the ratio."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        small = write_volume(Path(folder), SIDE // 2)[1]
        for method in ("fcm", "spatial"):  # load the kernels and libraries
            rate(partial(chunked, small, method), 1)
        for path in write_volume(Path(folder), SIDE):
            for method in ("fcm", "spatial"):
                ours = rate(partial(chunked, path, method), SIDE**3)
                peer = rate(partial(in_memory, path, method), SIDE**3)
                case = f"{SIDE}^3 {path.suffix} in chunks, {method} (Mvoxel/s)"
                rows.append((case, ours, "fcmseg in memory", peer, ours / peer))
        if importlib.util.find_spec("dask_ml"):
            n_voxels = (SIDE // 2) ** 3
            peer = rate(partial(dask_ml, small), n_voxels)
            for method in ("fcm", "spatial"):
                ours = rate(partial(chunked, small, method), n_voxels)
                case = f"{SIDE // 2}^3 .zarr in chunks, {method} (Mvoxel/s)"
                rows.append((case, ours, "dask-ml KMeans", peer, ours / peer))
    return rows


def capped(cap, *arguments):
    """Run the command under `ulimit -v` of `cap` GB. Returns seconds and peak resident MB."""
    limit = partial(resource.setrlimit, resource.RLIMIT_AS, (int(cap * 1e9),) * 2)
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "fcmseg", *arguments], preexec_fn=limit)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("the command failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def under_cap(gigabytes, cap, method, save="labels,overlay"):
    """Segment a float32 cube of this size."""
    side = round((gigabytes * 1e9 / 4) ** (1 / 3))
    with tempfile.TemporaryDirectory() as folder:
        path, out = Path(folder) / "volume.npy", Path(folder) / "out"
        write_npy(path, (side,) * 3, np.float32)
        return capped(cap, "segment", path, "-o", out, "--method", method, "--save", save)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        seconds, peak = under_cap(float(sys.argv[1]), float(sys.argv[2]), *sys.argv[3:])
        print(f"{seconds:.0f} s, peak resident memory {peak:.0f} MB")
    else:
        for row in run(Path()):
            print("{}: {:.1f}; {}: {:.2f}; ratio {:.2f}".format(*row))
