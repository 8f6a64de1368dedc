"""Class centers at pure tissue, and the fractions of voxels that hold two tissues.

FCM's centers are means, which mixed voxels pull toward each other. In a young brain, which has
little pure CSF, the darkest center even lands between CSF and GM. A voxel is half of each tissue
midway between their pure values, so those values are the centers here. They are medians and
quantiles, which vessels, fat, contrast agent and lesions do not move.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from fcmseg.brain.atlas import CSF, GM, WM
from fcmseg.brain.registration import Priors
from fcmseg.brain.volume import Volume
from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples
from fcmseg.core.images import values_at
from fcmseg.kernels.layout import LIMIT
from fcmseg.runtime.slabs import spans
from fcmseg.runtime.threads import parallel_map

_SURE = 0.7  # the atlas's probability above which a voxel counts toward a tissue's center
# Most CSF is mixed with GM, so its purest share is taken. 0.2 would raise GM's Dice against
# experts by 0.001, but at the cost of CSF in the sulci.
_PUREST = 0.3
_RARE, _LEAST_CSF = 0.06, 0.005  # shares of the voxels
_FEWEST = 20  # voxels that a median is taken from
# Pure tissue scatters around its center, so this first part of the way to another is no mixture.
_SCATTER = 0.08
_BLOCK = 2**17


class Voxels(NamedTuple):
    """Sampled voxels: their features, which are `flat`, and the tissue that the atlas is `sure` of.

    `sure` is -1 where it is sure of none, and everywhere if there is no atlas. `inner` voxels lie
    away from the mask's rim, which may hold air, bone or scalp.
    """

    samples: Samples
    flat: np.ndarray
    sure: np.ndarray
    inner: np.ndarray


def rough_levels(values: np.ndarray, priors: Priors) -> np.ndarray:
    """Return the median of each tissue in one channel, with the atlas as weights."""
    return np.array([priors.samples_of(t, values).quantiles([0.5]).item() for t in (CSF, GM, WM)])


def sure_tissues(priors: Priors, flat: np.ndarray) -> np.ndarray:
    """Return the tissue of each voxel that is typical of one, and -1 for the others."""
    csf, gm, wm = priors.tissues
    # Near the surface, dark voxels may be bone or lie outside the brain. Nuclei are brighter than
    # the cortex, and thin WM is mixed with it.
    typical = [
        (csf > _SURE) & (priors.depth > 8),
        (gm > _SURE) & (priors.nuclei < 0.1),
        (wm > 0.9) & flat,
    ]
    return np.select(typical, [CSF, GM, WM], -1)


def centers_from_atlas(voxels: Voxels) -> np.ndarray | None:
    """Return the centers (3, features) of CSF, GM and WM, or None if a tissue is too rare."""
    members = [voxels.samples.select(voxels.sure == tissue) for tissue in (CSF, GM, WM)]
    if min(map(len, members)) < _FEWEST:
        return None
    centers = np.array([_median(samples) for samples in members])
    centers[CSF] = _purest(members[CSF], centers[GM])
    # Wide sulci put much CSF where the atlas has cortex, so GM keeps only what is nearest to it.
    for _ in range(3):
        nearest = Rule().assign(members[GM], centers)[0] - 1 == GM
        if nearest.sum() >= _FEWEST:
            centers[GM] = _median(members[GM].select(nearest))
    return centers


def gray_spread(voxels: Voxels, centers: np.ndarray) -> float:
    """Return GM's standard deviation toward WM, as a share of the distance between them."""
    along = np.abs(position(voxels.samples.x[:, voxels.sure == GM], centers[GM], centers[WM]))
    near = along[along < 1]  # Further away lie other tissues, which the atlas has missed.
    return float(1.4826 * np.median(near if 2 * len(near) > len(along) else along))


def position(x: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Project features (p, ...) onto the line that runs from 0 at `start` to 1 at `end`."""
    toward = (end - start) / (np.sum((end - start) ** 2) + 1e-30)
    return np.asarray(
        sum(row * float(weight) for row, weight in zip(x, toward, strict=True))
    ) - float(start @ toward)


def purified(centers: np.ndarray, voxels: Voxels) -> np.ndarray:
    """Move three of FCM's centers to pure tissue, where there is no atlas.

    The smaller of the two outer classes is taken for CSF. Each round keeps the voxels that are
    nearest to the last centers, so fewer of them mix two tissues.
    """
    centers = _with_dark_csf(centers[np.argsort(centers[:, 0])], voxels)
    for _ in range(10):
        labels = Rule().assign(voxels.samples, centers)[0] - 1
        sizes = np.bincount(labels, voxels.samples.w, 3)
        small, large = (0, 2) if sizes[0] < sizes[2] else (2, 0)
        wanted = {small: voxels.inner, 1: True, large: voxels.flat}
        for label, usable in wanted.items():
            if (which := (labels == label) & usable).sum() >= _FEWEST:
                members = voxels.samples.select(which)
                centers[label] = (
                    _purest(members, centers[1]) if label == small else _median(members)
                )
    return centers


def _with_dark_csf(centers: np.ndarray, voxels: Voxels) -> np.ndarray:
    """Give the center of a rare bright class to CSF, if some lies far below the darkest center.

    A rare bright class is the CSF of a T2, in which nothing is darker than WM. Otherwise it is
    vessels, fat or brighter slices, which FCM prefers to a T1's CSF if that is rarer still.
    """
    values = voxels.samples.x[0]
    bright = values > centers[1:, 0].mean()
    dark = (values < 2 * centers[0, 0] - centers[1, 0]) & voxels.inner
    if bright.mean() > _RARE or dark.sum() < max(_FEWEST, _LEAST_CSF * len(dark)):
        return centers
    return np.vstack([_median(voxels.samples.select(dark)), centers[:2]])


def _median(samples: Samples) -> np.ndarray:
    return np.asarray(samples.quantiles([0.5])[0], np.float64)


def _purest(samples: Samples, other: np.ndarray) -> np.ndarray:
    """Return the median of the samples that lie furthest from the `other` tissue."""
    along = position(samples.x, other, _median(samples))
    return _median(samples.select(along >= np.quantile(along, 1 - _PUREST)))


def pure_share(grid: Volume) -> float:
    """Return the share of the cortex's voxels that count as pure. Large voxels are mostly mixed.

    A fifth is always kept, since a center that rests on fewer is unsteady.
    """
    return float(np.clip(0.001 / grid.voxel_ml, 0.2, 1))


def flattest(planes: np.ndarray, at: tuple[np.ndarray, ...], share: float = 0.33) -> np.ndarray:
    """Tell which of these voxels belong to the share that differs least from its neighbors."""
    own = values_at(planes, at)

    def difference(direction: tuple[int, int]) -> np.ndarray:
        (axis, step), moved = direction, list(at)
        moved[axis] = (at[axis] + step).clip(0, planes.shape[1 + axis] - 1)
        return np.asarray(np.abs(values_at(planes, moved) - own).sum(axis=0))

    rough = np.max(parallel_map(difference, product(range(3), (-1, 1))), axis=0).astype(np.float64)
    return rough <= (np.fmin(np.quantile(rough, share), LIMIT) if len(rough) else 0)


def tissue_fractions(x: np.ndarray, labels: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Take each voxel as a linear mix of its own class and one that is next in brightness."""
    c = len(centers)
    fractions = np.zeros((c, len(labels)), np.float32)
    order = np.argsort(centers[:, 0])
    rank = np.argsort(order)
    partners = order[np.stack([rank - 1, rank + 1]).clip(0, c - 1)]
    towards = centers[partners] - centers
    towards /= (towards**2).sum(axis=-1, keepdims=True) + 1e-30
    start, towards = (centers * towards).sum(axis=-1).astype(np.float32), towards.astype(np.float32)

    def mix(block: slice) -> None:
        at = block.start + np.flatnonzero(labels[block])
        own = labels[at].astype(np.intp) - 1
        darker, brighter = (
            sum(x[f, at] * towards[side, :, f][own] for f in range(len(x))) - start[side][own]
            for side in (0, 1)
        )
        share = ((np.maximum(darker, brighter) - _SCATTER) / (1 - 2 * _SCATTER)).clip(0, 0.5)
        fractions[partners[(brighter > darker).astype(np.intp), own], at] = share
        fractions[own, at] = 1 - share

    parallel_map(mix, spans(len(labels), _BLOCK))
    return fractions
