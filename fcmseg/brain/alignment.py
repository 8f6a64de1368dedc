"""Rigid registration between two scans of one head, of any two contrasts."""

from dataclasses import replace

import numpy as np

from fcmseg.brain.affine import PointModel, explained, refine
from fcmseg.brain.placement import MIN_FIT, clipped, place_atlas
from fcmseg.brain.volume import Volume, blurred, transformed
from fcmseg.errors import InputError
from fcmseg.image import Image

_N_KNOTS = 12  # of the broken line that maps the fixed scan's values to the moving scan's
# Aligned pairs of contrasts had a correlation ratio of 0.36 to 0.83. Two people's heads can
# reach 0.28, so this only catches what is no head at all.
_LEAST_MATCH = 0.15


def aligned(image: Image, like: Image) -> Image:
    """Move a scan rigidly onto another of the same head, and resample it to that one's grid."""
    moving, fixed = _as_volume(image), _as_volume(like)
    transform, match = find_rigid(moving, fixed)
    if match < _LEAST_MATCH:
        raise InputError(
            f"{image.name} could not be aligned with {like.name} (correlation ratio {match:.2f}, "
            f"under {_LEAST_MATCH}); check that they show the same head"
        )
    moving = moving.moved(np.linalg.inv(transform))
    valid = moving.field_of_view(fixed)
    if image.valid is not None:
        valid &= moving.with_values(image.valid).on_grid(fixed) > 0.99
    center = transformed(fixed.affine, (np.array(fixed.values.shape)[:, None] - 1) / 2)
    shift = np.linalg.norm(transformed(transform, center) - center)
    turn = np.degrees(np.arccos(np.clip((np.trace(transform[:3, :3]) - 1) / 2, -1, 1)))
    note = f"aligned {image.name} by a shift of {shift:.1f} mm and a turn of {turn:.1f} degrees"
    data = moving.on_grid(fixed)
    return replace(
        like,
        data=data,
        channel_axis=None,
        valid=None if valid.all() else valid,
        path=image.path,
        notes=(*image.notes, note),
    )


def find_rigid(moving: Volume, fixed: Volume) -> tuple[np.ndarray, float]:
    """Return the 4x4 rigid transform from the fixed scan's world to the moving scan's.

    It maximizes the correlation ratio (Roche et al., MICCAI 1998), which is returned too. The
    starts are the headers' own alignment, and the one that each scan's fit to the atlas implies.
    """
    moving, fixed = (clipped(scan.reduced(2), 0.98) for scan in (moving, fixed))
    starts = [np.eye(4)]
    placements = place_atlas(moving), place_atlas(fixed)
    if min(placement.fit for placement in placements) > MIN_FIT:
        starts.append(_rigid_between(*(placement.transform for placement in placements)))
    scan, model = moving.reduced(4, 3), _model(fixed.reduced(4, 3)).subset(4000)
    best = max(
        (refine(scan, model, start, None) for start in starts), key=lambda t: _match(scan, model, t)
    )
    model = _model(fixed).subset(30_000)
    best = refine(moving, model, best, None)
    return best, _match(moving, model, best)


def _as_volume(image: Image) -> Volume:
    if image.affine is None or len(image.shape) != 3 or image.n_channels != 1:
        raise InputError(
            f"{image.name}: only a gray 3-D scan with an orientation can be registered"
        )
    return Volume(np.nan_to_num(image.data, posinf=0, neginf=0), image.affine)


def _model(scan: Volume) -> PointModel:
    """Return the subject's voxels, with regressors that make any broken line of their values."""
    inside = blurred(scan.values > 0.5 * scan.values.mean(), 4 / scan.spacing[0]) > 0.3
    knots = np.linspace(0, 1, _N_KNOTS)[:, None]
    hats = (1 - np.abs(scan.values[inside] - knots) * (_N_KNOTS - 1)).clip(0)
    return PointModel(scan.positions(inside), hats)


def _match(scan: Volume, model: PointModel, transform: np.ndarray) -> float:
    points = transformed(transform, model.points)
    seen = scan.covers(points)
    return explained(model.regressors[:, seen], scan.at(points[:, seen])) * min(
        3 * seen.sum() / max(len(seen), 1), 1
    )


def _rigid_between(moving: np.ndarray, fixed: np.ndarray) -> np.ndarray:
    """Return the rigid transform that is nearest to `moving` after the inverse of `fixed`."""
    left, _, right = np.linalg.svd(moving[:3, :3] @ np.linalg.inv(fixed[:3, :3]))
    rigid = np.eye(4)
    rigid[:3, :3] = left @ right
    rigid[:3, 3] = moving[:3, 3] - rigid[:3, :3] @ fixed[:3, 3]
    return rigid
