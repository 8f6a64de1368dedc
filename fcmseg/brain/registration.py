"""Deforms the placed atlas to follow a scan, and looks up what it expects there."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from fcmseg.brain.affine import regress
from fcmseg.brain.atlas import CENTER, load_atlas, reduced_layers
from fcmseg.brain.placement import Placement, clipped
from fcmseg.brain.volume import Volume, blurred, transformed
from fcmseg.cluster.samples import Samples
from fcmseg.filters import interpolate
from fcmseg.runtime.slabs import spans
from fcmseg.runtime.threads import in_parallel, parallel_map

# The voxel size in mm and the steps of each level. One more at 2 mm would triple the time.
_LEVELS = ((6, 20), (4, 15), (3, 8))
# Gaussian widths in voxels, for each step and for the whole displacement. The overlap of the warped
# atlas with experts' labels changes by about 0.01 when either is a third larger or smaller.
_FLUID, _ELASTIC = 1.1, 0.6
_REACH = 8.0  # mm beyond the brain that pull on the atlas. The scalp varies too much.
_SHADING = 20.0  # mm. Differences in brightness that are this smooth are taken for shading.


@dataclass(frozen=True, eq=False)
class Priors:
    """What the atlas expects at n points of a scan. The fields are those of `Atlas`."""

    tissues: np.ndarray
    depth: np.ndarray
    nuclei: np.ndarray
    cerebellum: np.ndarray

    def select(self, which: np.ndarray) -> Priors:
        return Priors(*(values[..., which] for values in vars(self).values()))

    def samples_of(self, tissue: int, values: np.ndarray) -> Samples:
        """Weight one channel's values (n,) by how sure the atlas is of this tissue."""
        return Samples(values[None], np.square(np.square(self.tissues[tissue])) + np.float32(1e-9))


@dataclass(frozen=True, eq=False)
class Registration:
    """An affine `placement`, and the `shifts` in mm along x, y and z that follow its inverse."""

    placement: Placement
    shifts: Volume

    def to_atlas(self, points: np.ndarray) -> np.ndarray:
        """Map coordinates (3, n) in the scan's world to the atlas's."""
        aligned = transformed(np.linalg.inv(self.placement.transform), points)
        return aligned + self.shifts.at(aligned)

    def priors(self, points: np.ndarray) -> Priors:
        """Look up the atlas at coordinates (3, n) in the scan's world."""
        maps = _prior_maps()
        pieces = [points[:, some] for some in spans(points.shape[1], 2**14)] or [points]
        found = np.hstack(parallel_map(lambda piece: maps.at(self.to_atlas(piece)), pieces))
        return Priors(found[:3], *found[3:])

    def warp(self, values: np.ndarray, grid: Volume | None = None) -> Volume:
        """Lay a map of the atlas, or a stack of them, over the scan.

        The result has the voxels of `grid`, a volume in the atlas's world, or else the atlas's.
        """
        source = load_atlas().depth.with_values(values)
        grid = grid or source
        # The axes of both grids are x, y and z.
        to_source = np.linalg.solve(source.affine, grid.affine).astype(np.float32)
        at = self.shifts.with_values(self.shifts.values / np.float32(source.spacing[0])).on_grid(
            grid
        )
        for axis, indices in enumerate(np.indices(grid.shape, np.float32, sparse=True)):
            at[axis] += to_source[axis, axis] * indices + to_source[axis, 3]
        return grid.with_values(interpolate(values, at)).moved(self.placement.transform)


@cache
def _prior_maps() -> Volume:
    atlas = load_atlas()
    maps = *atlas.tissues, atlas.depth.values, atlas.nuclei, atlas.cerebellum
    return atlas.depth.with_values(np.stack(maps))


def register_atlas(scan: Volume, placement: Placement) -> Registration:
    """Deform the placed atlas to follow a scan of about 2 mm voxels, whose air is near 0."""
    aligned = scan.moved(np.linalg.inv(placement.transform))
    return Registration(placement, deform(clipped(_without_shading(aligned), 0.85)))


def undeformed(placement: Placement) -> Registration:
    """Return a registration that is only affine, for a scan whose tissues would mislead."""
    grid = reduced_layers(3, 1.5)[1]
    return Registration(placement, grid.with_values(np.zeros((3, *grid.shape), np.float32)))


def _without_shading(scan: Volume) -> Volume:
    """Divide an aligned scan by a quadratic field, which would else move the atlas's border."""
    layers, depth = reduced_layers(4, 2)
    inner = depth.values > 6
    points = depth.positions(inner)
    values = scan.at(points)
    usable = scan.covers(points) & (values > 0.25 * np.median(values))
    places = (points[:, usable] - CENTER[:, None]) / 70
    terms = np.vstack([places, places**2, layers[:3, inner][:, usable]])
    weights = regress(terms, np.log(values[usable])).astype(np.float32)
    coarse = scan.reduced(8)
    places = (coarse.positions(np.ones(coarse.values.shape)) - CENTER[:, None]) / 70
    places /= np.linalg.norm(places, axis=0).clip(1.3) / 1.3  # It is known only inside the brain.
    field = np.exp(weights[:6] @ np.vstack([places, places**2])).reshape(coarse.values.shape)
    return scan.with_values(scan.values / coarse.with_values(field).on_grid(scan))


def deform(scan: Volume) -> Volume:
    """Return the shifts in mm, along x, y and z, from each place in the scan to the atlas.

    The scan's world must be the atlas's, and its values must start at 0. This is Thirion's demons
    algorithm (Medical Image Analysis 2(3), 1998) with symmetric forces. The moving image is a
    template in the scan's own contrast, which is mixed from the atlas's layers.
    """
    shifts = Volume(np.zeros((3, 1, 1, 1)), scan.affine)
    for spacing, n_steps in _LEVELS:
        layers, depth = reduced_layers(spacing, spacing / 2)
        fixed, seen = scan.reduced(spacing).on_grid(depth), scan.field_of_view(depth)
        moves = shifts.on_grid(depth) / spacing
        at = np.indices(fixed.shape, np.float32) + moves
        weights = seen * np.sqrt((1 + interpolate(depth.values, at) / _REACH).clip(0, 1))
        template = _template(layers, at, fixed, weights)
        fixed *= _gain(fixed, interpolate(template, at), weights, _SHADING / spacing)
        moves = _demons(fixed, template, weights, moves, n_steps)
        shifts = depth.with_values(moves * spacing)
    return shifts


def _template(
    layers: np.ndarray, at: np.ndarray, fixed: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Mix the layers so that, read at the indices `at`, they come closest to the scan."""
    near = weights > 0
    at, root = at[:, near], np.sqrt(weights[near])
    mix = regress(interpolate(layers, at) * root, fixed[near] * root)
    return np.tensordot(mix.astype(np.float32), layers, 1)


def _gain(fixed: np.ndarray, moving: np.ndarray, weights: np.ndarray, sigma: float) -> np.ndarray:
    """Return the smooth factor that brings the scan to the template's local brightness."""
    wanted, found = blurred(weights * moving.clip(0) * np.stack([moving, fixed]), sigma) + 1e-6
    return np.asarray(wanted / found)


def _demons(
    fixed: np.ndarray, template: np.ndarray, weights: np.ndarray, moves: np.ndarray, n_steps: int
) -> np.ndarray:
    from fcmseg.kernels.demons import demons_force

    grid, force = np.indices(fixed.shape, np.float32), np.empty_like(moves)
    # Without this floor, noise in flat regions would pull as hard as an edge does.
    floor = np.float32(0.02 * fixed[weights > 0].var() + 1e-9)
    for _ in range(n_steps):
        moving = interpolate(template, grid + moves)
        in_parallel(partial(demons_force, fixed, moving, weights, floor, force), len(fixed), 8)
        moves = blurred(moves + blurred(force, _FLUID), _ELASTIC)
    return moves
