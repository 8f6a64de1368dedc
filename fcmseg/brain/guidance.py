"""Lets the atlas settle what intensity cannot, by moving voxels between the tissues' centers.

Memberships and fractions are then FCM's own, of the moved voxels.
"""

from __future__ import annotations

from functools import cache

import numpy as np

from fcmseg.brain.atlas import CSF, GM, WM, load_atlas
from fcmseg.brain.extraction import DURA
from fcmseg.brain.subject import Brain, grid_of
from fcmseg.brain.tissues import position
from fcmseg.core.images import FeatureImage

# Log odds that are added in GM's favor: everywhere, since the cortex varies more than WM does, and
# in the deep nuclei, which are nearly as bright as WM. Set on six scans with experts' labels.
_CORTEX, _NUCLEI = 1.0, 5.0


def guide(features: FeatureImage, brain: Brain, centers: np.ndarray, spread: float) -> None:
    """Move the features in place. `centers` are those of CSF, GM and WM.

    `spread` is GM's standard deviation, as a share of its distance from WM.
    """
    image = features.image
    assert image.mask is not None
    x = features.planes[:, image.mask]
    # Under Gaussian classes, prior odds shift the boundary by spread^2 times their log. So the
    # atlas has little say where the tissues are well apart. The factor gives about that shift.
    power = min(3 * spread**2, 0.5)
    odds = np.exp(power * brain.atlas_map(image, _white_log_odds())[image.mask])
    along = position(x, centers[GM], centers[WM]).clip(0, 1)
    moved = along * odds / (along * odds + 1 - along)
    x += (moved - along) * _column(centers[WM] - centers[GM])
    if "lesions" in image.maps:
        x = np.where(image.maps["lesions"][image.mask] > 0.5, _column(centers[WM]), x)
    if brain.border is not None:
        # The mask's rim holds dura, vessels and some bone, which resemble GM or WM.
        rim = brain.border.on_grid(grid_of(image))[image.mask] - DURA
        beyond = brain.atlas_map(image, load_atlas().depth.values)[image.mask]
        x += (-(rim + beyond + 1) / 2).clip(0, 1) * (_column(centers[CSF]) - x)
    features.planes[:, image.mask] = x


@cache
def _white_log_odds() -> np.ndarray:
    """Return the atlas's log odds of WM against GM.

    The odds of CSF are left alone, since one person's sulci do not lie where the atlas's do.
    """
    atlas = load_atlas()
    gm, wm = atlas.tissues[GM], atlas.tissues[WM]
    ratio = (wm * (1 - atlas.nuclei) + 0.1) / (gm + wm * atlas.nuclei + 0.1)
    return np.asarray(np.log(ratio) - _CORTEX - _NUCLEI * atlas.nuclei)


def _column(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32)[:, None]
