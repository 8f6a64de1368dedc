"""The method for markers: it learns from them what each class looks like."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from fcmseg.cluster.fitting import FitSettings
from fcmseg.cluster.loop import Fit
from fcmseg.cluster.rule import Rule
from fcmseg.core.dataset import Dataset
from fcmseg.core.images import FeatureImage, MaskedImage
from fcmseg.errors import InputError
from fcmseg.features.scaler import Features
from fcmseg.lab.spatial import Spatial
from fcmseg.pipeline.marks import marked_pixels, marked_samples
from fcmseg.pipeline.method import Maps, Method, State, register
from fcmseg.pipeline.training import TrainingData

_LEAST_AGREEMENT = 0.7  # of a class's marks; right strokes reached over 0.8 on lab images


@register
@dataclass(frozen=True, kw_only=True)
class Markers(Method):
    """Fuzzy classes with several prototypes each, in filter responses that the markers weigh.

    This is what "auto" means if markers are given. A class may hold several looks, or differ from
    another only by texture. Its model allows for a change of exposure between images. If a class
    has no marks, the result comes from `Spatial`, with the centers tied to the marks; without any
    markers, it is that of plain FCM. docs/markers.md has the details.

    Parameters
    ----------
    learned : dict or None
        The prototypes and the weights of the filters. A fit with markers sets this.

    Examples
    --------
    >>> import fcmseg
    >>> image = np.repeat([[10.0, 50.0, 90.0]], 20, axis=1) * np.ones((30, 1))
    >>> marks = np.zeros(image.shape, int)
    >>> marks[15, 5:15] = marks[15, 45:55] = 1
    >>> marks[15, 25:35] = 2
    >>> fcmseg.segment(image, markers=marks).labels[0, 10::20].tolist()
    [1, 2, 1]
    """

    name = "markers"

    learned: dict[str, Any] | None = field(default=None, repr=False, hash=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.learned is not None:
            self._model()

    @property
    def neighborhood(self) -> int | None:
        return 0 if self.learned is None else None

    def rule(self, state: State) -> Rule:
        return super().rule(state) if self.learned is None else _LearnedRule(self.m or 2.0)

    def decide(
        self, images: Dataset, features: Features, n_classes: int | None
    ) -> tuple[Method, tuple[str, ...]]:
        found = [one for one in images.map(_marked_classes) if one.classes]
        if not found and self.learned is None:
            return self, ("no markers were given, so the classes are those of plain FCM",)
        if not found:
            raise InputError("to apply what was learned from markers, call the model's segment")
        unmarked = sorted(set(range(n_classes or 2)).difference(*(one.classes for one in found)))
        # The options of an earlier result hold what was learned, and spell out its features.
        chosen_features = features != Features() and self.learned is None
        if unmarked or chosen_features or any(one.weighted for one in found):
            given = "features or sample weights were given"
            why = f"class {unmarked[0] + 1} has no marks" if unmarked else given
            method, notes = Spatial(m=self.m, padding="none").decide(images, features, n_classes)
            return method, (f"{why}, so 'spatial' ran, with its centers tied to the marks", *notes)
        learned, note = _learn(images, max(one.n_channels for one in found))
        return replace(self, m=self.m or 2.0, learned=learned), (note,)

    def fit(self, data: TrainingData, settings: FitSettings) -> Fit:
        """Return the mean of each class's marks. These centers describe the classes in tables."""
        if self.learned is None:
            return super().fit(data, settings)
        assert isinstance(settings.init, np.ndarray)
        marked, classes = marked_samples(data.features)
        objective = np.square(marked.x.T - settings.init[classes]).sum()
        doubts = tuple(
            f"only {share:.0%} of the marks of class {number} look more like it than like another "
            "class; check that they are right, or join the classes"
            for number, share in enumerate(self._model().agreement, 1)
            if share < _LEAST_AGREEMENT
        )
        return Fit(settings.init, (float(objective),), converged=True, warnings=doubts)

    def assign(self, features: FeatureImage, fit: Fit) -> Maps:
        if self.learned is None:
            return super().assign(features, fit)
        image, model = features.image, self._model()
        if len(model.means) != len(fit.centers) or image.n_channels not in (1, model.axes.shape[1]):
            raise InputError(f"{image.name}: the markers were on images with other channels")
        if not image.n_inside:
            return super().assign(features, fit)
        memberships = model.similarities(image)
        highest = memberships.max(axis=0)
        labels, below = np.ones(image.shape, np.uint8), np.ones(image.shape, bool)
        for own in memberships[:-1]:  # Counting the classes before the highest beats argmax.
            below &= own < highest
            labels += below
        if self.m != 2:
            np.power(memberships / highest, 1 / ((self.m or 2) - 1), out=memberships)
        memberships /= memberships.sum(axis=0)
        if image.mask is not None:
            labels *= image.mask
            memberships *= image.mask
        return Maps(image, labels, memberships)

    def _model(self) -> Any:
        from fcmseg.lab.marker_model import MarkerModel

        return MarkerModel.from_dict(self.learned)


class _LearnedRule(Rule):
    """The centers only describe the classes. The prototypes decide, at any exposure."""

    merged_spreads = None
    needs_scale = False


class _Marks(NamedTuple):
    classes: set[int]
    n_channels: int
    weighted: bool


def _marked_classes(image: MaskedImage) -> _Marks:
    marked = () if image.markers is None else np.unique(marked_pixels(image)[1]).tolist()
    return _Marks(set(marked), image.n_channels, image.weights is not None)


def _learn(images: Dataset, n_channels: int) -> tuple[dict[str, Any], str]:
    from fcmseg.lab.marker_model import choose_axes, learn_model, sample_marks

    axes, samples = None, []
    for parts in images:
        image = parts.example
        if image.markers is None:
            continue
        if image.n_channels not in (1, n_channels):
            raise InputError(
                f"{image.name}: has {image.n_channels} channel(s), but others have {n_channels}"
            )
        marks = marked_pixels(image)
        axes = choose_axes(image, *marks, n_channels) if axes is None else axes
        samples.append(sample_marks(image, *marks, axes))
    assert axes is not None
    model = learn_model(samples, axes)
    counts = ", ".join(f"{n} for class {c}" for c, n in enumerate(np.bincount(model.classes), 1))
    return model.to_dict(), f"learned the classes from markers; prototypes: {counts}"
