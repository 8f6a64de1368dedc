"""Fits the three classes of an MR scan, and gives each voxel its memberships and fractions.

Where the classes are tissues, `Fit.state["tissue"]` holds each one's index in `atlas.NAMES`. Where
the atlas gave the centers, `Fit.state["spread"]` holds GM's spread, once for each class.
"""

from dataclasses import replace
from functools import cache, partial
from itertools import product

import numpy as np

from fcmseg.brain.atlas import CSF, GM, NAMES, WM, load_atlas
from fcmseg.brain.checks import doubts_of_separation, doubts_of_shares
from fcmseg.brain.contrasts import TISSUES
from fcmseg.brain.extraction import DURA
from fcmseg.brain.subject import Head, grid_of, head_of
from fcmseg.brain.tissues import (
    Voxels,
    centers_from_atlas,
    flattest,
    gray_spread,
    position,
    pure_share,
    purified,
    sure_tissues,
    tissue_fractions,
)
from fcmseg.brain.volume import transformed
from fcmseg.cluster.fitting import FitSettings, fit_centers, without_outliers
from fcmseg.cluster.loop import Fit
from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples, joined
from fcmseg.core.dataset import Dataset
from fcmseg.core.images import FeatureImage, Indices, MaskedImage
from fcmseg.runtime.slabs import spans
from fcmseg.runtime.threads import parallel_map

_N_VOXELS = 2**17
_RIM = 3  # voxels
# Log odds that are added in GM's favor: everywhere, since the cortex varies more than WM does, and
# in the deep nuclei, which are nearly as bright as WM. Set on six scans with experts' labels.
_CORTEX, _NUCLEI = 1.0, 5.0


def fit_tissues(
    rule: Rule, features: Dataset, coreset: Samples, settings: FitSettings, contrast: str | None
) -> Fit:
    """Find three centers at pure tissue, by the atlas if the scans fit it."""
    samples, *flags = zip(*features.map(partial(_sample, features.share(_N_VOXELS))), strict=True)
    voxels = Voxels(joined(samples), *map(np.concatenate, flags))
    if (centers := centers_from_atlas(voxels)) is not None:
        spread = gray_spread(voxels, centers)
        state = {"tissue": np.arange(3.0), "spread": np.full(3, spread)}
        objective = (rule.objective(coreset, centers),)
        return Fit(centers, objective, True, state, warnings=doubts_of_separation(spread))
    fit = fit_centers(rule, without_outliers(coreset, 3), settings)
    state = (
        {"tissue": np.array([NAMES.index(name) for name in TISSUES[contrast]], float)}
        if contrast
        else {}
    )
    return replace(fit, centers=purified(fit.centers, voxels), state=state)


def assign_tissues(
    rule: Rule, features: FeatureImage, fit: Fit
) -> tuple[MaskedImage, np.ndarray, np.ndarray, np.ndarray]:
    """Return the image with any new warnings, and flat labels, memberships and fractions."""
    image, head = features.image, head_of(features.image)
    order = np.argsort(fit.state.get("tissue", []))
    if head and "spread" in fit.state:
        guide(features, head, fit.centers[order], float(fit.state["spread"][0]))
    samples = features.samples()
    labels, memberships = rule.assign(samples, fit.centers)
    if len(order):
        counts = np.array([np.count_nonzero(labels == index + 1) for index in order])
        image = replace(image, warnings=image.warnings + doubts_of_shares(counts, bool(head)))
    return image, labels, memberships, tissue_fractions(samples.x, labels, fit.centers)


def _sample(count: int, features: FeatureImage) -> Voxels:
    image, head = features.image, head_of(features.image)
    at = image.sample(count)
    if image.weights is not None:
        at = tuple(axis[image.weights[at] > 0] for axis in at)
    flat = flattest(features.planes, at)
    sure = sure_tissues(head.priors(image, at), flat) if head else np.full(len(flat), -1)
    gray = np.flatnonzero(sure == GM)
    pure = flattest(features.planes, tuple(axis[gray] for axis in at), pure_share(grid_of(image)))
    sure[gray[~pure]] = -1
    holes = ~image.data[at].any(axis=-1)  # Zeros in a stripped brain are not CSF.
    sure[holes] = -1
    if "lesions" in image.maps:
        sure[image.maps["lesions"][at] > 0] = -1
    return Voxels(features.sample_at(at), flat, sure, _inner(image, at) & ~holes)


def _inner(image: MaskedImage, at: Indices) -> np.ndarray:
    """Tell which voxels still have the mask `_RIM` voxels away, in each direction."""
    inner = np.ones(len(at[0]), bool)
    if image.mask is not None:
        for axis, step in product(range(3), (-_RIM, _RIM)):
            moved = list(at)
            moved[axis] = (at[axis] + step).clip(0, image.shape[axis] - 1)
            inner &= image.mask[tuple(moved)]
    return inner


def guide(features: FeatureImage, head: Head, centers: np.ndarray, spread: float) -> None:
    """Let the atlas settle what intensity cannot, by moving voxels between the centers, in place.

    Memberships and fractions are then FCM's own, of the moved voxels. `centers` are those of CSF,
    GM and WM. `spread` is GM's standard deviation, as a share of its distance from WM.
    """
    image, grid = features.image, grid_of(features.image)
    mask, lesions = np.asarray(image.mask), image.maps.get("lesions")
    atlas = head.registration.warp(_guiding_maps())
    # Under Gaussian classes, prior odds shift the boundary by spread^2 times their log. So the
    # atlas has little say where the tissues are well apart. The factor gives about that shift.
    power = min(3 * spread**2, 0.5)

    def move(slab: slice) -> None:
        planes, inside = features.planes[:, slab], mask[slab]
        indices = np.array(np.nonzero(inside), np.float32)
        indices[0] += slab.start
        points, x = transformed(grid.affine, indices), planes[:, inside]
        log_odds, beyond = atlas.at(points)
        odds, along = np.exp(power * log_odds), position(x, centers[GM], centers[WM]).clip(0, 1)
        moved = along * odds / (along * odds + 1 - along)
        x += (moved - along) * _column(centers[WM] - centers[GM])
        if lesions is not None:
            x = np.where(lesions[slab][inside] > 0.5, _column(centers[WM]), x)
        if head.border is not None:
            # The mask's rim holds dura, vessels and some bone, which resemble GM or WM.
            rim = head.border.at(points) - DURA
            x += (-(rim + beyond + 1) / 2).clip(0, 1) * (_column(centers[CSF]) - x)
        for plane, row in zip(planes, x, strict=True):
            plane[inside] = row

    parallel_map(move, spans(len(mask), 8))


@cache
def _guiding_maps() -> np.ndarray:
    """Return the atlas's log odds of WM against GM, and its depth.

    The odds of CSF are left alone, since one person's sulci do not lie where the atlas's do.
    """
    atlas = load_atlas()
    gm, wm = atlas.tissues[GM], atlas.tissues[WM]
    ratio = (wm * (1 - atlas.nuclei) + 0.1) / (gm + wm * atlas.nuclei + 0.1)
    return np.stack([np.log(ratio) - _CORTEX - _NUCLEI * atlas.nuclei, atlas.depth.values])


def _column(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32)[:, None]
