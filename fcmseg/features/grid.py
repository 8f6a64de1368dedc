"""Features on the pixel grid, in the layout that the kernels read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fcmseg.cluster.samples import Samples
from fcmseg.core.images import Scene
from fcmseg.kernels.layout import LIMIT, OUTSIDE
from fcmseg.runtime.threads import in_parallel

_BLOCK = 2**16  # pixels converted at a time, so that temporaries stay in the cache


@dataclass(frozen=True, eq=False)
class Grid:
    """`planes` is float32 (features, Z, Y, X), with `OUTSIDE` at excluded pixels."""

    planes: np.ndarray
    scene: Scene

    def samples(self, halo: bool = False) -> Samples:
        """Every pixel in C order; those of a chunk's halo only on request."""
        box = (slice(None),) * 3 if halo else self.scene.core
        weights = self.scene.weights
        return Samples(
            self.planes[:, *box].reshape(len(self.planes), -1),
            None if weights is None else weights[box].ravel(),
        )

    def sample(self, count: int) -> Samples:
        """About `count` pixels inside the mask, weighted to stand for all of them."""
        return self.sample_at(self.scene.sample(count))

    def sample_at(self, at: tuple[np.ndarray, ...]) -> Samples:
        """The same, for pixels that `Scene.sample` has already drawn."""
        weights = self.scene.weights
        each = np.full(len(at[0]), self.scene.n_inside / max(len(at[0]), 1))
        return Samples(values_at(self.planes, at), each if weights is None else each * weights[at])


def values_at(planes: np.ndarray, at: Sequence[np.ndarray]) -> np.ndarray:
    """The features (p, n) of the pixels with these indices along Z, Y and X."""
    return planes[:, at[0], at[1], at[2]]


def to_planes(
    values: np.ndarray, offset: np.ndarray | float = 0.0, scale: np.ndarray | float = 1.0
) -> np.ndarray:
    """(values - offset) / scale as float32 planes, from channels-last values of any dtype."""
    depth, height, width, p = values.shape
    planes = np.empty((p, depth, height, width), np.float32)
    narrow = values.dtype.itemsize <= 2 or values.dtype == np.float32
    # Wider types are centered before they are narrowed, or a large offset would swallow them.
    work = np.float32 if narrow and _fits_float32(scale) else np.float64
    offsets, scales = (np.broadcast_to(a, p).astype(work) for a in (offset, scale))
    rows = max(1, _BLOCK // width)
    slices = max(1, rows // height)
    blocks = [
        np.s_[z : z + slices, y : y + rows]
        for z in range(0, depth, slices)
        for y in range(0, height, rows)
    ]

    def convert(first: int, end: int) -> None:
        with np.errstate(all="ignore"):  # excluded pixels may hold anything
            for block in blocks[first:end]:
                for f in range(p):
                    out = planes[f][block]
                    part = out if work is np.float32 else np.empty(out.shape)
                    part[...] = values[block][..., f]
                    part -= offsets[f]
                    np.divide(part, scales[f], out=out, casting="same_kind")
                    if values.dtype.kind == "f" or not narrow:
                        np.clip(out, -LIMIT, LIMIT, out=out)

    in_parallel(convert, len(blocks))
    return planes


def _fits_float32(scale: np.ndarray | float) -> bool:
    return bool(np.min(scale) > 1e-30 and np.max(scale) < 1e30)


def exclude(planes: np.ndarray, inside: np.ndarray | None) -> np.ndarray:
    if inside is not None:
        np.copyto(planes, OUTSIDE, where=~inside)
    return planes
