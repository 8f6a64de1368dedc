"""Find the affine transform that lays the atlas's brain over the brain in a scan.

The tissues decide where they can. If they cannot be told apart, the skull does.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import permutations, product

import numpy as np

from fcmseg.brain.affine import PointModel, explained, refine, search_shifts
from fcmseg.brain.atlas import CENTER, CSF, GM, WM, load_atlas, reduced_layers
from fcmseg.brain.volume import Volume, blurred, transformed
from fcmseg.runtime.threads import parallel_map

# The search tries these sizes, as shares of the atlas's, from an infant's to a large adult's, and
# these nods of the head in degrees. Refinement bridges the gaps.
_SIZES, _PITCHES = (0.72, 0.85, 0.97), (-20, 0, 20, 40)
# Real brains had a fit of 0.23 to 0.7. Necks and random objects reached 0.08.
MIN_FIT = 0.14
# Real heads had a skull fit of 0.24 or more. Necks, made knees and phantoms
# with a dark shell reached 0.03.
MIN_SKULL_FIT = 0.08


@dataclass(frozen=True, eq=False)
class Placement:
    """The 4x4 `transform` from the atlas to the scan's world, and how well it fits.

    `fit` is a share of variance that the atlas explains, and a plain round object would not.
    """

    transform: np.ndarray
    fit: float


def place_atlas(scan: Volume) -> Placement:
    """Register the atlas to a head or a stripped brain, whose voxels measure about 2 mm.

    The scan's axes are trusted first. If no brain is found so, every other order and direction of
    the axes is tried, as an array or a wrong header needs.
    """
    coarse, fine = _silhouette(scan), clipped(scan, 0.9).reduced(3, 2)
    start = _by_tissues(fine, _upright_starts(coarse))
    best = _polished(fine, start)
    if start.fit < MIN_FIT:
        axes = _nearest_rotation(scan.affine)
        poses = [_pose(axes @ turn, 10, 0.9) for turn in _turns()]
        turned = _polished(fine, _by_tissues(fine, _starts(coarse, [poses], 5)))
        best = turned if turned.fit > best.fit else best
    return _from_atlas(best.transform, best.fit)


def place_by_skull(scan: Volume) -> Placement:
    """Register the atlas to a whole head by its bone and outline. The scan's axes are trusted."""
    coarse, gaps, model = _silhouette(scan), _dark_gaps(scan), _skull_model()
    soft, few = gaps.reduced(3, 3), model.subset(1000)
    starts = [refine(soft, few, start, 30) for start in _upright_starts(coarse)]
    best = max(starts, key=lambda start: _gain(gaps, start, model, 0))
    best = refine(gaps, model, best, 3)
    # Any object with a dark rind has a shell. Only a head has the bones and sinuses under it.
    x = model.points / 80
    depth = load_atlas().depth.at(model.points + CENTER[:, None])
    shells = np.exp(-0.5 * ((depth - np.arange(-18, 8, 5)[:, None]) / 3) ** 2)
    rinds = np.vstack(shells[:, None] * np.vstack([np.ones_like(depth), x, x**2, x * x[[1, 2, 0]]]))
    model = PointModel(model.points, np.vstack([rinds, model.regressors[0]]))
    # A thin vault leaves no gap to go by, and a thick scalp misleads the outline. So both count.
    by_outline = refine(coarse, _head_model(), best, 30)
    return _from_atlas((best + by_outline) / 2, _gain(gaps, best, model, len(rinds)))


def clipped(scan: Volume, share: float) -> Volume:
    """Scale a scan to run from 0 in the air to 1 at a quantile of the subject's values."""
    sample = scan.values[::2, ::2, ::2]
    low = np.quantile(sample, 0.02)
    high = np.quantile(sample[sample >= min(sample.mean(), sample.max())], share)
    return scan.with_values(((scan.values - low) / (high - low or 1)).clip(0, 1).astype(np.float32))


def _silhouette(scan: Volume) -> Volume:
    """Clip so low that a head looks alike in every contrast: bright, with a dark shell of bone."""
    return clipped(scan, 0.6).reduced(4, 4)


def _dark_gaps(scan: Volume) -> Volume:
    """Return the black top-hat, which shows bone and sinuses, but not the air around the head."""
    from scipy import ndimage

    scan = clipped(scan, 0.15).reduced(3, 2)
    return scan.with_values(ndimage.grey_closing(scan.values, 7) - scan.values)


def _from_atlas(transform: np.ndarray, fit: float) -> Placement:
    """The models' points are centered on the brain, and the atlas's are not."""
    centering = np.eye(4)
    centering[:3, 3] = -CENTER
    return Placement(transform @ centering, fit)


def _upright_starts(coarse: Volume) -> list[np.ndarray]:
    groups = [[_pose(np.eye(3), pitch, size) for pitch in _PITCHES] for size in _SIZES]
    return _starts(coarse, groups, 2)


def _starts(
    coarse: Volume, groups: Sequence[Sequence[np.ndarray]], n_kept: int
) -> list[np.ndarray]:
    """Search each pose's place, and refine the best of each group."""
    starts, places = [], _places(coarse)
    for poses in groups:
        found = search_shifts(coarse, _head_model().subset(600), poses, places)
        found.sort(key=lambda pair: -pair[0])
        starts += [start for _, start in found[:n_kept]]
    return parallel_map(lambda start: refine(coarse, _head_model(), start, 30), starts)


def _by_tissues(fine: Volume, starts: Sequence[np.ndarray]) -> Placement:
    _interior_model()  # here, so that the threads need not each build it
    fits = parallel_map(partial(_tissue_fit, fine), starts)
    return max(map(Placement, starts, fits), key=lambda one: one.fit)


def _polished(fine: Volume, start: Placement) -> Placement:
    transform = refine(fine, _brain_model(), start.transform, 3)
    return Placement(transform, _tissue_fit(fine, transform))


def _tissue_fit(scan: Volume, transform: np.ndarray) -> float:
    model = _interior_model()
    points = transformed(transform, model.points)
    seen = scan.covers(points)
    values, regressors = scan.at(points[:, seen]), model.regressors[:, seen]
    fits = []
    # In ranks, a few bright vessels count for less. In values, a FLAIR's dark CSF counts for more.
    for target in (values, np.searchsorted(np.sort(values), values)):
        shading = explained(regressors[2:], target)
        fits.append((explained(regressors, target) - shading) / (1.001 - shading))
    # A small part of the brain is matched too easily, so it counts for less.
    return float(max(fits) * min(3 * seen.mean(), 1))


def _gain(scan: Volume, transform: np.ndarray, model: PointModel, n_plain: int) -> float:
    """Return the share that the model explains of what its first `n_plain` regressors leave."""
    points = transformed(transform, model.points)
    seen = scan.covers(points)
    values, regressors = scan.at(points[:, seen]), model.regressors[:, seen]
    plain = explained(regressors[:n_plain], values)
    return float((explained(regressors, values) - plain) / (1.001 - plain) * seen.mean())


@cache
def _skull_model() -> PointModel:
    """Return the dark gaps of the atlas's head, with a free level for the skull's vault."""
    atlas = load_atlas()
    gaps = _dark_gaps(atlas.depth.with_values(0.6 * atlas.layers[:3].sum(axis=0) + atlas.layers[4]))
    depth = atlas.depth.on_grid(gaps)
    near = (depth > -14) & (depth < 8)
    vault = np.exp(-0.5 * ((depth[near] + 3) / 3) ** 2)
    regressors = np.vstack([gaps.values[near], vault, np.ones_like(vault)])
    return PointModel(gaps.positions(near) - CENTER[:, None], regressors).subset(6000)


@cache
def _head_model() -> PointModel:
    """Return the brain and 22 mm around it, with a free level for bone, marrow and scalp."""
    layers, depth = reduced_layers(4, 4)
    near = depth.values > -22
    shells = np.exp(-0.5 * ((depth.values[near] + np.array([[4], [9], [14]])) / 3) ** 2)
    points = depth.positions(near) - CENTER[:, None]
    return PointModel(points, np.vstack([layers[:, near], shells])).subset(1500)


@cache
def _brain_model() -> PointModel:
    """Return the brain and the bone next to it. The scalp varies too much for a close fit."""
    layers, depth = reduced_layers(4, 2)
    near = depth.values > -6
    points = depth.positions(near) - CENTER[:, None]
    shading = _shading(points) * (layers[GM, near] + layers[WM, near])
    return PointModel(points, np.vstack([layers[:, near], shading])).subset(8000)


@cache
def _interior_model() -> PointModel:
    """Return the brain without its outline, which any round object would match."""
    layers, depth = reduced_layers(4, 2)
    inside = depth.values > 6
    points = depth.positions(inside) - CENTER[:, None]
    return PointModel(points, np.vstack([layers[[CSF, WM]][:, inside], _shading(points)])).subset(
        8000
    )


def _shading(points: np.ndarray) -> np.ndarray:
    return np.vstack([points / 100, ((points / 100) ** 2).sum(axis=0)])


def _places(scan: Volume) -> np.ndarray:
    """Return the voxels (3, n), 8 mm apart, of the liter that lies deepest in the subject."""
    filled = blurred(np.minimum(scan.values, scan.values.mean()), 5)[::2, ::2, ::2]
    order = np.argsort(-filled, axis=None, kind="stable")[:2000]
    return 2 * np.array(np.unravel_index(np.sort(order), filled.shape))


def _pose(turn: np.ndarray, pitch: float, size: float) -> np.ndarray:
    cos, sin = np.cos(np.radians(pitch)), np.sin(np.radians(pitch))
    pose = np.eye(4)
    pose[:3, :3] = size * turn @ [[1, 0, 0], [0, cos, -sin], [0, sin, cos]]
    return pose


def _turns() -> list[np.ndarray]:
    """Return the 24 rotations of a cube. A brain is too symmetric to need their mirror images."""
    signs = list(product((1, -1), repeat=3))
    turns = [np.eye(3)[list(order)] * sign for order in permutations(range(3)) for sign in signs]
    return [turn for turn in turns if np.linalg.det(turn) > 0]


def _nearest_rotation(affine: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(affine[:3, :3])
    return np.asarray(left @ right * np.sign(np.linalg.det(affine)))
