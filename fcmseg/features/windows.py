"""The filters of the published spatial methods. They see only the pixels inside the mask."""

from functools import partial
from typing import Any

import numpy as np

from fcmseg.core.images import FeatureImage, exclude
from fcmseg.core.lattice import Lattice


def local(
    statistic: str, planes: np.ndarray, inside: np.ndarray | None, size: int, own: bool = True
) -> np.ndarray:
    """The "mean" or "median" of each window, with or without its own pixel; 0 outside the mask."""
    from fcmseg.kernels import windows

    kernel = windows.window_median if statistic == "median" else windows.window_mean
    lattice, out = Lattice(planes.shape[1:], size // 2), np.zeros(planes.shape, np.float32)
    for plane, target in zip(planes, out, strict=True):
        flat = _filtered(
            lattice, kernel, _with_gaps(lattice, plane, inside, np.float32), lattice.steps(own)
        )
        np.copyto(target, lattice.image(flat), where=True if inside is None else inside)
    return out


def reconstructed(features: FeatureImage, radius: int) -> np.ndarray:
    """The planes opened and then closed by reconstruction, with a square or, for color, a disk.

    Colors are ordered along their first principal component and move whole, so none is invented.
    """
    planes, inside = features.planes, features.image.mask
    if len(planes) == 1:
        flattened = _open_and_close(planes[0], inside, radius, disk=False)
        return exclude(flattened[None].astype(np.float32), inside)
    n = planes[0].size
    # A key is a whole number: the color's rank, then the pixel that it came from.
    keys = _ranks(features, 2**52 // n) * n + np.arange(n).reshape(planes.shape[1:])
    sources = np.nan_to_num(_open_and_close(keys, inside, radius, disk=True)).astype(np.int64) % n
    return exclude(np.take(planes.reshape(len(planes), n), sources, axis=1), inside)


def _ranks(features: FeatureImage, levels: int) -> np.ndarray:
    """Whole numbers under `levels` that rise along the first principal component."""
    sample = features.sample(2**12).x.astype(np.float64)
    if sample.shape[1] < 2:
        return np.zeros(features.image.shape)
    axis = np.linalg.eigh(np.cov(sample))[1][:, -1]
    axis *= np.sign(axis[np.abs(axis).argmax()])
    along = np.einsum("f,f...->...", axis, features.planes)
    # The arctangent keeps the order and bounds it, however far an outlier lies.
    return np.floor((np.arctan(along) / np.pi + 0.5) * (levels - 1))


def _open_and_close(
    plane: np.ndarray, inside: np.ndarray | None, radius: int, disk: bool
) -> np.ndarray:
    from fcmseg.kernels.windows import erode, reconstruct

    lattice = Lattice(plane.shape, radius)
    steps = lattice.steps(own=False)
    touching = lattice.offsets(steps[np.abs(steps).max(axis=1) == 1])
    footprint = steps[(steps**2).sum(axis=1) <= radius**2] if disk else steps
    flat = _with_gaps(lattice, plane, inside, np.float64)
    for _ in range(2):  # closing is opening of the negative
        seed = _filtered(lattice, erode, flat, footprint)
        reconstruct(seed, flat, touching, lattice.span.start, lattice.span.stop)
        flat = np.negative(seed, out=seed)
    return lattice.image(flat)


def _with_gaps(
    lattice: Lattice, plane: np.ndarray, inside: np.ndarray | None, dtype: type
) -> np.ndarray:
    """Return one plane as the window kernels read it, with NaN wherever no pixel counts."""
    flat = lattice.flat(plane, np.nan, dtype)
    if inside is not None:
        np.copyto(lattice.image(flat), np.nan, where=~inside)
    return flat


def _filtered(lattice: Lattice, kernel: Any, flat: np.ndarray, steps: np.ndarray) -> np.ndarray:
    out = lattice.blank(fill=np.nan, dtype=flat.dtype)
    lattice.run(partial(kernel, flat, lattice.offsets(steps), out))
    return out
