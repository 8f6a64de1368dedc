"""The default method: FCM that adapts to an image's light, noise and class sizes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from fcmseg.cluster.candidates import OUTLIERS, Choice, Rating, choose_fit
from fcmseg.cluster.fitting import FitSettings
from fcmseg.cluster.loop import Fit
from fcmseg.cluster.quality import Neighborhoods
from fcmseg.cluster.samples import Samples
from fcmseg.cluster.tone import Root
from fcmseg.core.dataset import Dataset
from fcmseg.core.images import FeatureImage, MaskedImage
from fcmseg.core.steps import Step
from fcmseg.errors import check_choice, check_number
from fcmseg.features.scaler import Features
from fcmseg.methods.base import Maps, Method, TrainingData, register
from fcmseg.preprocess.padding import LeaveOutPadding, line_pieces
from fcmseg.preprocess.shading import MODES, OBJECTS, RemoveShading, find_shading
from fcmseg.preprocess.smoothing import Denoise, potts_step
from fcmseg.preprocess.thumbnail import block_sums, crosses, side_by_side

_DEGREES = {"sqrt": 2, "cbrt": 3}
_NEIGHBORHOODS = 2**13  # pixels on which the edges are compared with the class boundaries
_ONE_COLOR = 0.98  # With this share of the variance on one axis, color is only brightness.
_ONE_PEAK = 0.67  # of separation; the halves of a Gaussian have 2 / pi = 0.64
_ONE_PEAK_IN_COLOR = 0.75  # that of a flat histogram; color may part better in another direction
_BLENDED = 0.5  # of purity: most of the class lies on slopes
_CLEAR = 0.8  # of separation: 4 sigma, which smoothed noise does not reach
_TIE = 0.9  # of the best score
_MORE_EDGES = 1.5  # times the best fit's edge agreement
_NOISE_GAP = 1.6  # sigma between the halves of a Gaussian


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
    former_defaults: ClassVar = {
        "padding": "exact",
        "shading": "none",
        "tone": "linear",
        "hot_pixels": True,
    }

    strength: float = 1.0
    small_classes: bool = True
    padding: str = "auto"
    shading: str = "auto"
    objects: str = "auto"
    object_width: float | None = None
    background_level: float | None = None
    tone: str = "auto"
    hot_pixels: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("strength", self.strength, at_least=0)
        check_choice("padding", self.padding, ("auto", "exact", "none"))
        check_choice("shading", self.shading, ("auto", "none", *MODES))
        check_choice("objects", self.objects, ("auto", *OBJECTS))
        check_choice("tone", self.tone, ("auto", "linear", *_DEGREES))
        if self.object_width is not None:
            check_number("object_width", self.object_width, at_least=3)
        if self.background_level is not None:
            check_number("background_level", self.background_level)

    @property
    def steps(self) -> tuple[Step, ...]:
        steps: list[Step] = []
        if self.padding != "none":
            steps.append(LeaveOutPadding(self.padding == "exact"))
        width, level = self.object_width, self.background_level
        if self.shading in MODES and width is not None and level is not None:  # after `decide`
            steps.append(RemoveShading(self.shading, self.objects, width, level))
        return *steps, Denoise(self.strength, hot_pixels=self.hot_pixels)

    @property
    def neighborhood(self) -> int:
        return 3

    @property
    def surveys(self) -> list[Callable[[MaskedImage], Any]]:
        return [*[line_pieces] * (self.padding != "none"), *[block_sums] * (self.shading != "none")]

    @property
    def counts_own_features(self) -> bool:
        return True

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
        if settings.anchors is not None:
            return super().fit(data, settings)
        count = data.features.share(_NEIGHBORHOODS)
        pieces, noises = zip(
            *data.map_with_coreset(partial(_crosses_of, count), halo=1), strict=True
        )
        around = Neighborhoods(side_by_side(pieces))
        tones = self._tones(data.coreset, settings)
        choice = choose_fit(
            self.rule({}), data.coreset, around, settings, tones, self.small_classes
        )
        return replace(choice.fit, warnings=_doubts(choice, float(np.median(noises))))

    def _tones(self, samples: Samples, settings: FitSettings) -> list[Root | None]:
        """Return the scales to try. None is the linear one."""
        if self.tone == "linear" or isinstance(settings.init, np.ndarray):
            return [None]
        root, share = Root.of(samples, _DEGREES.get(self.tone))
        return [root] if self.tone != "auto" else [None, root] if share > _ONE_COLOR else [None]

    def assign(self, features: FeatureImage, fit: Fit) -> Maps:
        if root := Root.from_state(fit.state):
            centers = root(fit.centers.T).T
            slope = np.ptp(centers) / (np.ptp(fit.centers @ root.direction) or 1)
            features = replace(features, planes=root(features.planes), noise=features.noise * slope)
            fit = replace(fit, centers=centers)
        if features.noise:
            potts_step(features.planes, features.image.spacing, features.noise, fit.centers)
        return super().assign(features, fit)


def _doubts(choice: Choice, noise: float) -> tuple[str, ...]:
    """Return the reasons not to trust the chosen fit, each with what to try."""
    centers, separation, found = choice.fit.centers, choice.rating.quality.separation, []
    gray = centers.shape[1] == 1
    spread = np.linalg.norm(np.ptp(centers, axis=0)) / (len(centers) - 1)
    if spread < _NOISE_GAP * noise and separation < _CLEAR:
        found.append(
            "the classes are not separated: they differ by no more than the noise, so the image "
            "may hold only noise; check that it is not blank, or use fewer classes"
        )
    elif len(centers) == 2 and separation < (_ONE_PEAK if gray else _ONE_PEAK_IN_COLOR):
        found.append(
            "the classes are not separated: the values form one peak, which was cut in two; "
            "check the overlay, and try markers or other features"
        )
    shares = np.bincount(choice.rating.labels) / max(len(choice.rating.labels), 1)
    if gray and choice.rating.purity < _BLENDED and shares.min() > OUTLIERS:
        found.append(
            "one class lies mostly on the edges between others, and may be only their blur; "
            "check the overlay, and try fewer classes or markers"
        )
    if any(_is_rival(rival, choice.rating, noise) for rival in choice.rivals):
        found.append(
            "a very different fit is nearly as good; check the overlay, and try one more class, "
            "or choose the classes with markers or init"
        )
    return tuple(found)


def _is_rival(rival: Rating, best: Rating, noise: float) -> bool:
    """Tell whether a fit with other classes could as well be the wanted one."""
    if rival.score > _TIE * best.score:
        return True
    # In gray, a small and clear class may be debris on a faint structure that holds the edges.
    centers = rival.candidate.fit.centers
    real = (
        centers.shape[1] == 1 and not rival.candidate.tone and np.ptp(centers) > _NOISE_GAP * noise
    )
    return bool(real and rival.quality.edge_agreement > _MORE_EDGES * best.quality.edge_agreement)


def _crosses_of(count: int, features: FeatureImage) -> tuple[np.ndarray, float]:
    """Return the features (p, 1 + neighbors, n) around some pixels, and the image's noise."""
    at = crosses(features.image, count)
    return features.planes.reshape(len(features.planes), -1).take(at, axis=1), features.noise
