"""MR volumes: `spatial` with a bias field and partial-volume fractions."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from fcmseg.brain.bias import estimate_field
from fcmseg.brain.head import find_air, find_fringe, has_skull
from fcmseg.brain.partial_volume import flattest, pure_extremes, tissue_fractions
from fcmseg.brain.tissues import fit_tissues
from fcmseg.cluster.fitting import FitSettings
from fcmseg.cluster.loop import Fit
from fcmseg.cluster.peaks import large_peaks
from fcmseg.cluster.samples import Samples, few_distinct, joined
from fcmseg.cluster.small_classes import OUTLIERS, without_far
from fcmseg.core.dataset import Prepared
from fcmseg.core.images import Scene
from fcmseg.errors import InputError, check_number
from fcmseg.features.grid import Grid, exclude, to_planes, values_at
from fcmseg.image import Image
from fcmseg.methods.base import Maps, Method
from fcmseg.methods.spatial import Spatial
from fcmseg.preprocess.smoothing import light_blur

# By rising intensity.
TISSUES = {"t1": ("CSF", "GM", "WM"), "t2": ("WM", "GM", "CSF"), "pd": ("WM", "GM", "CSF")}

_N_VOXELS = 2**16


def is_mr_volume(image: Image) -> bool:
    """A volume in a medical format, unless its modality or Hounsfield units say otherwise."""
    if image.family != "medical" or len(image.shape) != 3 or image.color:
        return False
    if image.modality is not None:
        return image.modality == "MR"
    values = image.data[::4, ::4, ::4]
    values = values[np.isfinite(values)]
    if not len(values):
        return True
    # Air is -1000 HU and fat -100. MR is never negative, but for a little ringing.
    low, high = np.quantile(values.astype(np.float64), [0.005, 0.995])
    return not (low < -30 and low < -0.03 * high)


@dataclass(frozen=True, kw_only=True)
class MRI(Spatial):
    """`spatial` for MR: no air, a bias field, centers at pure tissue, and fractions.

    Parameters
    ----------
    bias : bool
        Estimate a bias field.
    n_tissues : int or None
        The tissues that the field is fitted to. None follows `n_classes`.
    brain_only : bool
        Refuse a scan that has a skull and no mask. `contrast=` sets it.
    """

    name: ClassVar[str] = "mri"
    halo: ClassVar[int | None] = None
    folded: ClassVar[bool] = True

    bias: bool = True
    n_tissues: int | None = None
    brain_only: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.n_tissues is not None:
            check_number("n_tissues", self.n_tissues, at_least=2, at_most=255, whole=True)

    def restrict(self, scene: Scene) -> Scene:
        if scene.masked:
            return scene
        scene = super().restrict(scene)
        if (air := find_air(scene, self.brain_only)) is not None:
            scene = scene.without(air, "left out the air around the subject")
        if (fringe := find_fringe(scene)) is not None:
            scene = scene.without(fringe, "left out a fringe that fades into the background")
        if self.brain_only and has_skull(scene):
            raise InputError(
                f"{scene.name}: the scan still has its skull, so its classes are not CSF, GM and "
                "WM. Give a brain mask, for example from SynthStrip (mri_synthstrip), HD-BET, "
                "FSL's bet or antsBrainExtraction.sh, or leave out the contrast"
            )
        return scene

    def correct(self, scene: Scene) -> Scene:
        """Divide by the field, and by a gain that makes scans comparable."""
        at = scene.sample(_N_VOXELS)
        if not len(at[0]) or scene.color:
            return scene
        level = _level(scene.data[at])
        planes = exclude(to_planes(scene.data, 0.0, level), scene.inside)
        field, notes = np.ones_like(planes), scene.notes
        if self.bias and np.quantile(values_at(planes, at), 0.01) < -0.2:
            notes += ("fitted no bias field, since many values are negative",)
        elif self.bias:
            field = self._field(planes, scene, at)
        if scene.inside is not None:
            np.copyto(field, 1, where=~scene.inside)
            np.copyto(planes, 0, where=~scene.inside)
        planes /= field
        gain = _level(values_at(planes, at).T)
        wide = np.float32 if 1e-30 < level.min() <= level.max() < 1e30 else np.float64
        corrected = planes * level.astype(wide)[:, None, None, None]
        planes /= gain.astype(np.float32)[:, None, None, None]
        one = slice(None) if len(planes) > 1 else 0
        return replace(
            scene,
            data=np.moveaxis(planes, 0, -1),
            gain=level * gain,
            notes=notes,
            maps={"bias_field": field[one], "corrected": corrected[one]},
        )

    def _field(self, planes: np.ndarray, scene: Scene, at: tuple[np.ndarray, ...]) -> np.ndarray:
        smooth = light_blur(planes, scene.spacing)
        values = values_at(smooth, at)
        usable = flattest(smooth, at) & ((values > 0.02) & (values < 10)).all(axis=0)
        n_tissues = self.n_tissues or 3
        values = values[:, usable]
        if usable.sum() < 200 or few_distinct(values, n_tissues).shape[1] < n_tissues:
            return np.ones_like(planes)
        return estimate_field(values, tuple(axis[usable] for axis in at), scene.shape, n_tissues)

    def peaks(self, samples: Samples) -> np.ndarray:
        """The two largest and the darkest. Others are mixed voxels, or slices of another gain."""
        peaks = large_peaks(samples, valley=0.85)
        return peaks[[i for i, peak in enumerate(peaks) if i < 2 or peak[0] == peaks[:, 0].min()]]

    def fit(self, data: Prepared, settings: FitSettings) -> Fit:
        if settings.anchors is not None:
            return super().fit(data, settings)
        if settings.n_classes == 3 and self.small_classes:
            space = data.space
            zero = space.from_values(np.zeros((1, space.n_channels))) if space.invertible else None
            fit = fit_tissues(self.rule({}), data.sketch, settings, self.peaks, zero)
        else:
            fit = super().fit(data, settings)
        count = max(_N_VOXELS // data.dataset.n_images, 256)
        voxels = joined(data.map(lambda grid: _flagged_sample(grid, count)))
        peaks = self.peaks(without_far(data.sketch, OUTLIERS, settings.n_classes))
        return replace(fit, centers=pure_extremes(fit.centers, voxels.x, voxels.w > 0, peaks))

    def assign(self, grid: Grid, fit: Fit) -> Maps:
        # No vote among neighbors: cortex and sulci are sheets only a voxel or two thick.
        maps = Method.assign(self, grid, fit)
        fractions = tissue_fractions(grid.samples().x, maps.labels.ravel(), fit.centers)
        return replace(maps, extra={"fractions": fractions.reshape(maps.memberships.shape)})


def _level(values: np.ndarray) -> np.ndarray:
    """A bright, well-filled part of each channel's histogram, such as white matter in T1."""
    magnitudes = np.abs(values.astype(np.float64))
    level = np.quantile(magnitudes, np.linspace(0.8, 0.95, 16), axis=0).mean(axis=0)
    return np.where(level > 0, level, magnitudes.max(axis=0) + (magnitudes.max(axis=0) == 0))


def _flagged_sample(grid: Grid, count: int) -> Samples:
    """Some voxels, with a weight of 1 on the flat ones and 0 on the others."""
    at = grid.scene.sample(count)
    return Samples(values_at(grid.planes, at), flattest(grid.planes, at))
