"""Reasons to doubt that a scan's classes are the tissues of an adult's whole brain."""

import numpy as np

from fcmseg.brain.atlas import CSF, GM, WM, reduced_layers
from fcmseg.brain.placement import Placement
from fcmseg.brain.volume import Volume

# The T1 scans of the 20 adults that these were tried on lie within each limit.
_BRAIN_ML = 850, 2200
_GRAY_SHARE = 0.40, 0.75  # of GM and WM together
_MOST_SPREAD = 0.5  # of GM, as a share of its distance from WM
_GOOD_FIT = 0.2
_MOST_UNSEEN = 0.03


def doubts_of_placement(scan: Volume, placement: Placement) -> tuple[str, ...]:
    """Check that the atlas fits well, at an adult's size, and that the scan holds all of it."""
    depth = reduced_layers(4, 2)[1].moved(placement.transform)
    inside, doubts = depth.values > 0, []
    if placement.fit < _GOOD_FIT:
        doubts.append(
            f"the scan fits the atlas poorly (fit {placement.fit:.2f}); look at the overlay"
        )
    if not _BRAIN_ML[0] < (ml := inside.sum() * depth.voxel_ml) < _BRAIN_ML[1]:
        doubts.append(
            f"the brain measures about {ml:.0f} ml, unlike an adult's. Check the voxel size. The "
            "tissues of an infant look different, and their names and volumes may be wrong"
        )
    if (unseen := 1 - scan.covers(depth.positions(inside)).mean()) > _MOST_UNSEEN:
        doubts.append(
            f"about {unseen:.0%} of the brain lies outside the scan, so the volumes are too low"
        )
    return tuple(doubts)


def doubts_of_separation(spread: float) -> tuple[str, ...]:
    """Check GM's standard deviation, given as a share of its distance from WM."""
    if spread <= _MOST_SPREAD:
        return ()
    return (
        f"GM and WM differ by only {1 / spread:.1f} times GM's own spread, so their volumes are "
        "unreliable. A 3-D T1 without contrast agent separates them best",
    )


def doubts_of_shares(counts: np.ndarray, with_atlas: bool) -> tuple[str, ...]:
    """Check how many voxels CSF, GM and WM have."""
    gray = counts[GM] / max(counts[GM] + counts[WM], 1)
    if not with_atlas and counts[CSF] > counts[WM]:
        return ("there is more CSF than WM, so the contrast may not be the stated one",)
    if with_atlas and not _GRAY_SHARE[0] < gray < _GRAY_SHARE[1]:
        return (f"GM is {gray:.0%} of GM and WM together, where about 55 to 65% is usual",)
    return ()
