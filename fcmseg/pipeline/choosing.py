"""Fits an image in several ways, keeps the best fit, and says when it is doubtful."""

from dataclasses import replace
from functools import partial

import numpy as np

from fcmseg.cluster.candidates import OUTLIERS, Choice, Rating, choose_fit
from fcmseg.cluster.fitting import FitSettings
from fcmseg.cluster.loop import Fit
from fcmseg.cluster.quality import Neighborhoods
from fcmseg.cluster.rule import Rule
from fcmseg.cluster.tone import Root
from fcmseg.core.images import FeatureImage, crosses, side_by_side
from fcmseg.pipeline.training import TrainingData

ROOTS = {"sqrt": 2, "cbrt": 3}
_NEIGHBORHOODS = 2**13  # pixels on which the edges are compared with the class boundaries
_ONE_COLOR = 0.98  # With this share of the variance on one axis, color is only brightness.
_ONE_PEAK = 0.67  # of separation; the halves of a Gaussian have 2 / pi = 0.64
_ONE_PEAK_IN_COLOR = 0.75  # that of a flat histogram; color may part better in another direction
_BLENDED = 0.5  # of purity: most of the class lies on slopes
_CLEAR = 0.8  # of separation: 4 sigma, which smoothed noise does not reach
_TIE = 0.9  # of the best score
_MORE_EDGES = 1.5  # times the best fit's edge agreement
_NOISE_GAP = 1.6  # sigma between the halves of a Gaussian


def fit_best(
    rule: Rule, data: TrainingData, settings: FitSettings, tone: str, small_classes: bool
) -> Fit:
    """Return the best of `choose_fit`'s candidates. `tone` is "auto", "linear" or in `ROOTS`."""
    if settings.anchors is not None:
        return data.fit(rule, settings)
    count = data.features.share(_NEIGHBORHOODS)
    pieces, noises = zip(*data.map_with_coreset(partial(_crosses_of, count), halo=1), strict=True)
    tones: list[Root | None] = [None]
    if tone != "linear" and not isinstance(settings.init, np.ndarray):
        root, share = Root.of(data.coreset, ROOTS.get(tone))
        if tone != "auto":
            tones = [root]
        elif share > _ONE_COLOR:
            tones.append(root)
    around = Neighborhoods(side_by_side(pieces))
    choice = choose_fit(rule, data.coreset, around, settings, tones, small_classes)
    return replace(choice.fit, warnings=_doubts(choice, float(np.median(noises))))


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
