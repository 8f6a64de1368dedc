"""Deformable registration of the atlas to a scan that an affine transform has aligned with it.

This is Thirion's demons algorithm (Medical Image Analysis 2(3), 1998) with symmetric forces. The
moving image is a template in the scan's own contrast, which is mixed from the atlas's layers.
"""

from __future__ import annotations

import numpy as np

from fcmseg.brain.affine import regress
from fcmseg.brain.atlas import reduced_layers
from fcmseg.brain.volume import Volume, blurred, interpolate

# The voxel size in mm and the steps of each level. One more at 2 mm would triple the time.
_LEVELS = ((6, 20), (4, 15), (3, 8))
# Gaussian widths in voxels, for each step and for the whole displacement. The overlap of the warped
# atlas with experts' labels changes by about 0.01 when either is a third larger or smaller.
_FLUID, _ELASTIC = 1.1, 0.6
_REACH = 8.0  # mm beyond the brain that pull on the atlas. The scalp varies too much.
_SHADING = 20.0  # mm. Differences in brightness that are this smooth are taken for shading.


def deform(scan: Volume) -> list[Volume]:
    """Return the shifts in mm, along x, y and z, from each place in the scan to the atlas.

    The scan's world must be the atlas's, and its values must start at 0.
    """
    shifts: list[Volume] = []
    for spacing, n_steps in _LEVELS:
        layers, depth = reduced_layers(spacing, spacing / 2)
        fixed, seen = scan.reduced(spacing).on_grid(depth), scan.field_of_view(depth)
        moves = np.zeros((3, *fixed.shape), np.float32)
        for move, shift in zip(moves, shifts, strict=False):
            move += shift.on_grid(depth) / spacing
        at = np.indices(fixed.shape, np.float32) + moves
        weights = seen * np.sqrt((1 + interpolate(depth.values, at) / _REACH).clip(0, 1))
        template = _template(layers, at, fixed, weights)
        fixed *= _gain(fixed, interpolate(template, at), weights, _SHADING / spacing)
        moves = _demons(fixed, template, weights, moves, n_steps)
        shifts = [depth.with_values(move * spacing) for move in moves]
    return shifts


def _template(
    layers: np.ndarray, at: np.ndarray, fixed: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Mix the layers so that, read at the indices `at`, they come closest to the scan."""
    near = weights > 0
    at, root = at[:, near], np.sqrt(weights[near])
    mix = regress(np.stack([interpolate(layer, at) for layer in layers]) * root, fixed[near] * root)
    return np.tensordot(mix.astype(np.float32), layers, 1)


def _gain(fixed: np.ndarray, moving: np.ndarray, weights: np.ndarray, sigma: float) -> np.ndarray:
    """Return the smooth factor that brings the scan to the template's local brightness."""
    wanted, found = blurred(weights * moving.clip(0) * np.stack([moving, fixed]), sigma) + 1e-6
    return np.asarray(wanted / found)


def _demons(
    fixed: np.ndarray, template: np.ndarray, weights: np.ndarray, moves: np.ndarray, n_steps: int
) -> np.ndarray:
    grid, slope = np.indices(fixed.shape, np.float32), np.array(np.gradient(fixed))
    # Without this floor, noise in flat regions would pull as hard as an edge does.
    floor = np.float32(0.02 * fixed[weights > 0].var() + 1e-9)
    for _ in range(n_steps):
        moving = interpolate(template, grid + moves)
        difference = fixed - moving
        gradient = (slope + np.gradient(moving)) / 2
        force = 2 * weights * difference / ((gradient**2).sum(axis=0) + difference**2 + floor)
        moves = blurred(moves + blurred(gradient * force, _FLUID), _ELASTIC)
    return moves
