"""Divides out the smooth gain of an MR scan: value = field x tissue value + noise."""

from dataclasses import dataclass, replace

import numpy as np

from fcmseg.brain.atlas import GM, WM
from fcmseg.brain.fields import atlas_field, plain_field
from fcmseg.brain.registration import Priors
from fcmseg.brain.subject import grid_of, head_of
from fcmseg.brain.tissues import flattest, pure_share, rough_levels
from fcmseg.cluster.samples import few_distinct
from fcmseg.core.images import Indices, MaskedImage, exclude, to_planes, values_at
from fcmseg.core.steps import Step
from fcmseg.preprocess.smoothing import light_blur

_N_VOXELS = 2**16
_FEWEST = 200  # flat voxels to which a field is fitted


@dataclass(frozen=True)
class CorrectBias(Step):
    """Divide by the bias field, if `with_field`, and by a gain that makes scans comparable."""

    stage = "normalize"

    with_field: bool
    n_tissues: int
    weak_fields: bool

    def apply(self, image: MaskedImage, measured: None) -> MaskedImage:
        at, head = image.sample(_N_VOXELS), head_of(image)
        if not len(at[0]) or image.color:
            return image
        level, priors = _level(image.data[at]), head.priors(image, at) if head else None
        # The field scales what lies above the air's value, which z-scoring moves away from 0.
        air = head.air if head else np.zeros(image.n_channels)
        planes = exclude(to_planes(image.data, air, level), image.mask)
        field, notes = np.ones_like(planes), image.notes
        if self.with_field and np.quantile(values_at(planes, at), 0.01) < -0.2:
            notes += ("fitted no bias field, since many values are negative",)
        elif self.with_field:
            self._fit_field(field, planes, image, at, priors)
        planes /= field
        values = values_at(planes, at)
        gain = _brain_level(values, priors) if priors else _level(values.T)
        if air.any():
            planes += (air / level).astype(np.float32)[:, None, None, None]
        if image.mask is not None:
            np.copyto(field, 1, where=~image.mask)
            np.copyto(planes, 0, where=~image.mask)
        wide = np.float32 if 1e-30 < level.min() <= level.max() < 1e30 else np.float64
        corrected = planes * level.astype(wide)[:, None, None, None]
        planes /= gain.astype(np.float32)[:, None, None, None]
        one = slice(None) if len(planes) > 1 else 0
        maps = {**image.maps, "bias_field": field[one], "corrected": corrected[one]}
        data = np.moveaxis(planes, 0, -1)
        return replace(image, data=data, gain=level * gain, notes=notes, maps=maps)

    def _fit_field(
        self,
        field: np.ndarray,
        planes: np.ndarray,
        image: MaskedImage,
        at: Indices,
        priors: Priors | None,
    ) -> None:
        """Write the field into `field`, unless there is too little flat tissue to fit one."""
        smooth = light_blur(planes, image.spacing)
        values = values_at(smooth, at)
        usable = flattest(smooth, at, min(pure_share(grid_of(image)), 0.5) if priors else 0.33)
        usable &= ((values > 0.02) & (values < 10)).all(axis=0)
        if priors:
            usable &= (priors.nuclei < 0.1) & (priors.depth > 0)  # Nuclei are neither GM nor WM.
        values, at = values[:, usable], tuple(axis[usable] for axis in at)
        if usable.sum() < _FEWEST or few_distinct(values, self.n_tissues).shape[1] < self.n_tissues:
            return
        if priors:
            field[:] = [atlas_field(row, priors.select(usable), at, image.shape) for row in values]
        else:
            field[:] = plain_field(values, at, image.shape, self.n_tissues, self.weak_fields)


def _brain_level(values: np.ndarray, priors: Priors) -> np.ndarray:
    """Return the value of each channel's brightest tissue, so that no channel rules the others."""
    levels = np.array([rough_levels(row, priors) for row in values])
    # How pure the CSF is depends on age. Only between channels does its weight matter more.
    brightest = levels[:, [GM, WM] if len(levels) == 1 else slice(None)].max(axis=1)
    return np.where(brightest > 0, brightest, 1)


def _level(values: np.ndarray) -> np.ndarray:
    """Return a bright, well-filled part of each channel's histogram, such as WM in a T1."""
    magnitudes = np.abs(values.astype(np.float64))
    level = np.quantile(magnitudes, np.linspace(0.8, 0.95, 16), axis=0).mean(axis=0)
    return np.where(level > 0, level, magnitudes.max(axis=0) + (magnitudes.max(axis=0) == 0))
