"""The ICBM152 2009c atlas at 2 mm (Fonov et al., NeuroImage 54(1), 2011). See data/NOTICE."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from fcmseg.brain.volume import Volume

CSF, GM, WM = range(3)
NAMES = "CSF", "GM", "WM"
CENTER = np.array([0.0, -20.0, 10.0])  # of the atlas's brain, in mm


@dataclass(frozen=True, eq=False)
class Atlas:
    """Maps on one grid.

    Attributes
    ----------
    depth : Volume
        The distance in mm from the brain's surface. It is negative outside the brain.
    tissues : ndarray of shape (3, Z, Y, X)
        The probabilities of CSF, GM and WM, continued beyond the brain as CSF.
    layers : ndarray of shape (6, Z, Y, X)
        A head of any contrast is close to a weighted sum of these: CSF, GM and WM inside the
        brain, and a constant, the T1 and the T2 template outside it.
    nuclei, cerebellum : ndarray of shape (Z, Y, X)
        The probabilities of the deep gray nuclei, and of the cerebellum with the brainstem.
    """

    depth: Volume
    tissues: np.ndarray
    layers: np.ndarray
    nuclei: np.ndarray
    cerebellum: np.ndarray


@cache
def load_atlas() -> Atlas:
    """Read the atlas that ships with the package."""
    with (files(__package__) / "data" / "icbm152.npz").open("rb") as file, np.load(file) as maps:
        depth = Volume(maps["depth"] / np.float32(4), maps["affine"])
        names = "gm", "wm", "t1", "t2", "nuclei", "cerebellum"
        gm, wm, t1, t2, nuclei, cerebellum = (maps[name] / np.float32(255) for name in names)
    tissues = np.stack([(1 - gm - wm).clip(0), gm, wm])
    outside = (0.5 - depth.values / 2).clip(0, 1)
    layers = np.stack([*tissues * (1 - outside), outside, outside * t1, outside * t2])
    return Atlas(depth, tissues, layers, nuclei, cerebellum)


@cache
def reduced_layers(spacing: float, sigma: float) -> tuple[np.ndarray, Volume]:
    """Return the layers and the depth on a coarser grid. Both arguments are in mm."""
    atlas = load_atlas()
    layers = atlas.depth.with_values(atlas.layers).reduced(spacing, sigma)
    return layers.values, atlas.depth.reduced(spacing)
