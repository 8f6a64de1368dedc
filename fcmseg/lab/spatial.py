"""The default method: FCM that adapts to an image's light, noise and class sizes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fcmseg.cluster.fitting import FitSettings
from fcmseg.cluster.loop import Fit
from fcmseg.cluster.tone import Root
from fcmseg.core.dataset import Dataset
from fcmseg.core.images import FeatureImage
from fcmseg.core.steps import Step
from fcmseg.errors import choice, number
from fcmseg.features.scaler import Features
from fcmseg.lab.shading import MODES, OBJECTS, RemoveShading, find_shading
from fcmseg.pipeline.choosing import ROOTS, fit_best
from fcmseg.pipeline.method import Maps, Method, register
from fcmseg.pipeline.training import TrainingData
from fcmseg.preprocess.padding import LeaveOutPadding
from fcmseg.preprocess.smoothing import Denoise, potts_step


@register
@dataclass(frozen=True, kw_only=True)
class Spatial(Method):
    """FCM after shading correction and edge-preserving denoising, with a Potts step at the end.

    Each "auto" is decided from the image, reported in `result.notes`, and kept in the model.
    docs/lab-images.md explains the decisions.

    Parameters
    ----------
    strength : float
        Multiplies the measured noise. 0 turns the smoothing off.
    small_classes : bool
        Let a small class have its own label where FCM would rather split a large one, and keep
        far outliers from taking a class.
    padding : "auto", "exact" or "none"
        Leave out a fill around the image. "exact" takes only one exact value in a gray image, and
        asks for less evidence.
    shading : "auto", "none", "subtract" or "divide"
        What to do with an uneven background. Haze is subtracted, and uneven light divided out.
    objects : "auto", "bright" or "dark"
        Whether the objects are brighter or darker than that background.
    object_width : float or None
        In pixels of the finest spacing. Anything wider counts as background.
    background_level : float or None
        The brightness that the background is given; for color, white is 255. None is its median.
    tone : "auto", "linear", "sqrt" or "cbrt"
        The scale on which brightness is clustered. A root keeps dim objects beside bright ones.
    hot_pixels : bool
        Replace each single pixel that lies beyond the range of the others by its neighbors' median.

    Examples
    --------
    >>> Spatial(shading="divide", objects="dark").tone
    'auto'
    """

    name = "spatial"
    fits_on_sample = True

    strength: float = number(1.0, at_least=0)
    small_classes: bool = True
    padding: str = choice("auto", ("auto", "exact", "none"))
    shading: str = choice("auto", ("auto", "none", *MODES))
    objects: str = choice("auto", ("auto", *OBJECTS))
    object_width: float | None = number(None, at_least=3)
    background_level: float | None = number(None)
    tone: str = choice("auto", ("auto", "linear", *ROOTS))
    hot_pixels: bool = False

    @property
    def steps(self) -> tuple[Step, ...]:
        steps: list[Step] = []
        if self.padding != "none":
            steps.append(LeaveOutPadding(self.padding == "exact"))
        if self.shading != "none":
            width, level = self.object_width, self.background_level
            steps.append(RemoveShading(self.shading, self.objects, width or 0, level or 0))
        return *steps, Denoise(self.strength, hot_pixels=self.hot_pixels)

    @property
    def neighborhood(self) -> int:
        return 3

    def decide(
        self, images: Dataset, features: Features, n_classes: int | None
    ) -> tuple[Self, tuple[str, ...]]:
        required, step = self.shading in MODES, None
        if required or (self.shading == "auto" and features.pointwise):
            modes = (self.shading,) if required else MODES
            objects = OBJECTS if self.objects == "auto" else (self.objects,)
            step = find_shading(images, n_classes, modes, objects, self.object_width, required)
        if step is None:
            return replace(self, shading="none"), ()
        level = step.level if self.background_level is None else self.background_level
        settled = replace(self, shading=step.mode, objects=step.objects, object_width=step.width)
        return replace(settled, background_level=level), (str(step),)

    def fit(self, data: TrainingData, settings: FitSettings) -> Fit:
        return fit_best(self.rule({}), data, settings, self.tone, self.small_classes)

    def assign(self, features: FeatureImage, fit: Fit) -> Maps:
        if root := Root.from_state(fit.state):
            centers = root(fit.centers.T).T
            slope = np.ptp(centers) / (np.ptp(fit.centers @ root.direction) or 1)
            features = replace(features, planes=root(features.planes), noise=features.noise * slope)
            fit = replace(fit, centers=centers)
        if features.noise:
            potts_step(features.planes, features.image.spacing, features.noise, fit.centers)
        return super().assign(features, fit)
