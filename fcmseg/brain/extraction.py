"""Find the brain's border in a whole head, starting from the registered atlas.

The border is the inner face of the skull, so the mask holds the CSF around the brain. For each
point near the atlas's border, a small neural network reads the scan along the surface's normal and
estimates how deep the point lies. A second one corrects the first. Both were trained on simulated
heads of random contrast, by scripts/make_brain_border.py.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from fcmseg.brain.affine import regress
from fcmseg.brain.atlas import CENTER, GM, load_atlas
from fcmseg.brain.registration import Registration
from fcmseg.brain.volume import Volume, blurred, transformed
from fcmseg.runtime.slabs import spans
from fcmseg.runtime.threads import parallel_map

Network = Sequence[np.ndarray]  # each layer's weights, with its biases as the last row

MAX_DEPTH = 6.0  # mm. The networks estimate the depth up to this, inside and outside.
DURA = 0.9  # mm that the mask reaches beyond the CSF
_LOWEST = -76.0  # the z of the foramen magnum in the atlas, in mm
_BAND = -18.0, 10.0  # the depths under the atlas's border, in mm, at which the true one can lie
# Where profiles are read, in mm.
_SHARP, _SOFT = np.arange(-10, 13, 2, dtype="f4"), np.arange(-12, 21, 4, dtype="f4")
_BLOCK = 2**12  # points that go through a network at a time


@dataclass(frozen=True, eq=False)
class Border:
    """What the networks see of a scan. All volumes lie in the atlas's world.

    Attributes
    ----------
    sharp, soft : Volume
        The scan in units of the local gray matter, as it is and blurred.
    depth : Volume
        The depth under the registered atlas's border, in mm.
    band : ndarray of bool
        The voxels of `depth` that are judged.
    context : ndarray of shape (features, n)
        The place of each of those voxels, and the scan's contrast.
    """

    sharp: Volume
    soft: Volume
    depth: Volume
    band: np.ndarray
    context: np.ndarray

    def features(self, estimate: np.ndarray, network: Network = ()) -> np.ndarray:
        """Return the networks' input (n, features) for an estimate of the depth.

        With a `network`, return its output instead. The input then never leaves the cache.
        """
        smooth = blurred(estimate + self.depth.values / 4, 1.5)
        maps = *np.gradient(smooth), estimate, smooth, blurred(estimate, 3)
        voxels = np.flatnonzero(self.band)

        def read(some: slice) -> np.ndarray:
            local = np.array([values.take(voxels[some]) for values in maps])
            normals = local[:3] / -(np.linalg.norm(local[:3], axis=0) + 1e-6)
            indices = np.array(np.unravel_index(voxels[some], self.band.shape), np.float32)
            points = transformed(self.depth.affine, indices)
            profiles = [
                scan.at((points[:, None] + steps[:, None] * normals[:, None]).reshape(3, -1))
                for scan, steps in ((self.sharp, _SHARP), (self.soft, _SOFT))
            ]
            rows = np.concatenate(profiles).reshape(-1, points.shape[1]) - 0.7
            return _output(network, np.vstack([rows, local[3:] / 4, self.context[:, some]]).T)

        return np.vstack(parallel_map(read, spans(len(voxels), _BLOCK)))

    def first_estimate(self) -> np.ndarray:
        return self.depth.values.clip(-MAX_DEPTH, MAX_DEPTH)

    def improved(self, estimate: np.ndarray, network: Network) -> np.ndarray:
        """Return a network's estimate of the depth, on the grid of `depth`."""
        found, estimate = self.features(estimate, network)[:, 0], self.first_estimate()
        estimate[self.band] = found
        return blurred(estimate.clip(-MAX_DEPTH, MAX_DEPTH), 0.7)


def _output(network: Network, signal: np.ndarray) -> np.ndarray:
    for index, layer in enumerate(network):
        signal = (np.maximum(signal, 0) if index else signal) @ layer[:-1] + layer[-1]
    return signal


def find_border(scan: Volume, registration: Registration, rim: float = DURA) -> Volume:
    """Return the depth in mm under the brain mask's border. It is positive inside.

    The scan's voxels should measure about 2 mm. The mask reaches `rim` mm beyond the CSF.
    """
    border = view_border(scan, registration)
    estimate = border.first_estimate()
    for network in _networks():
        estimate = border.improved(estimate, network)
    # Like other programs' masks, this one takes in the dura, but not the cisterns under the brain
    # or the spinal canal. Higher up, CSF may lie far outside the atlas's border.
    z = border.depth.affine[2, 2] * np.arange(estimate.shape[2]) + border.depth.affine[2, 3]
    reach = np.minimum(border.depth.values + 5 + 0.2 * (z + 25).clip(0), z - _LOWEST)
    estimate = np.minimum(estimate + rim, reach).astype(np.float32)
    return border.depth.with_values(estimate).moved(registration.placement.transform)


def view_border(scan: Volume, registration: Registration) -> Border:
    """Gather what the networks need to know of a scan."""
    atlas, grid = load_atlas(), registration.shifts
    scan = scan.moved(np.linalg.inv(registration.placement.transform))
    scan = scan.with_values(scan.values - np.quantile(scan.values[::2, ::2, ::2], 0.02))
    depth, *tissues = registration.warp(np.stack([atlas.depth.values, *atlas.tissues]), grid).values
    values, seen = scan.on_grid(grid), scan.field_of_view(grid)
    inside = seen & (depth > 3)
    levels = regress(np.stack(tissues)[:, inside], values[inside])
    gray = (seen & (tissues[GM] > 0.5)).astype(np.float32)
    total, count = blurred(np.stack([gray * values, gray]), 8)
    level = grid.with_values((total + 1e-4 * levels[GM]) / (count + 1e-4)).on_grid(scan)
    sharp = scan.with_values((scan.values / np.maximum(level, 1e-20)).clip(0, 2.5))
    band = (depth > _BAND[0]) & (depth < _BAND[1])
    x, y, z = (grid.positions(band) - CENTER[:, None]) / 50
    contrast = (levels[::2, None] / levels[GM]).clip(0, 3) - np.ones_like(x)
    unwarped = atlas.depth.on_grid(grid)
    context = np.vstack([abs(x), y, z, depth[band] / 8, unwarped[band] / 8, contrast])
    soft = sharp.with_values(blurred(sharp.values, 1.5))
    return Border(sharp, soft, grid.with_values(depth), band, context.astype(np.float32))


@cache
def _networks() -> list[Network]:
    with (files(__package__) / "data" / "border.npz").open("rb") as file, np.load(file) as stored:
        layers = [stored[name] for name in stored.files]
    return [layers[: len(layers) // 2], layers[len(layers) // 2 :]]
