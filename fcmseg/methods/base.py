"""What a method is, what it is given to fit, and the registry of methods by name."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import partial
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from fcmseg.cluster.count import Count
from fcmseg.cluster.fitting import FitSettings, doubts, fit_centers
from fcmseg.cluster.loop import Fit
from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples, joined
from fcmseg.core.dataset import CORESET_SIZE, Coreset, Dataset, build_coreset, coreset_piece
from fcmseg.core.images import FeatureImage, MaskedImage
from fcmseg.core.steps import Step
from fcmseg.errors import InputError, check_choice, check_number
from fcmseg.features.scaler import Features, FeatureScaler

T = TypeVar("T")
State = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Maps:
    """One part's labels (Z, Y, X), memberships (c, Z, Y, X) and further maps (..., Z, Y, X)."""

    image: MaskedImage
    labels: np.ndarray
    memberships: np.ndarray
    extra: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def from_flat(
        cls, image: MaskedImage, labels: np.ndarray, memberships: np.ndarray, **extra: np.ndarray
    ) -> Maps:
        """Take arrays whose last axis runs over the image's pixels."""

        def shaped(flat: np.ndarray) -> np.ndarray:
            return flat.reshape(*flat.shape[:-1], *image.shape)

        return cls(image, shaped(labels), shaped(memberships), {k: shaped(extra[k]) for k in extra})


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The features of all pixels that a method fits its centers to."""

    features: Dataset
    scaler: FeatureScaler
    n_classes: int
    _built: list[Coreset] = field(default_factory=list, init=False)

    @property
    def coreset(self) -> Samples:
        """Weighted samples that stand for all pixels: a fine histogram, or a spread of pixels."""
        return self._coreset.samples

    @property
    def sample_size(self) -> int:
        """The pixels that each image gives to the coreset. Many classes get more."""
        return self.features.share(max(CORESET_SIZE, min(1024 * self.n_classes, 4 * CORESET_SIZE)))

    def fit(self, rule: Rule, settings: FitSettings) -> Fit:
        """Converge on the coreset, and then on every pixel if the rule's sums add up."""
        exact = partial(self.sums, rule) if rule.additive and not self._coreset.exact else None
        return fit_centers(rule, self.coreset, settings, exact)

    def sums(self, rule: Rule, centers: np.ndarray) -> np.ndarray:
        """Sweep once over every pixel."""
        return sum(self.features.map(lambda part: rule.sums(part.samples(), centers)), np.zeros(()))

    def sample(self) -> tuple[Samples, np.ndarray]:
        """Return a weighted sample of the features, and the same pixels' values (n, channels)."""
        count, scaler = self.sample_size, self.scaler

        def draw(part: FeatureImage) -> tuple[Samples, np.ndarray]:
            at = part.image.sample(count)
            return part.sample_at(at), scaler.values_at(part.image, at)

        features, values = zip(*self.features.map(draw), strict=True)
        return joined(features), np.vstack(values)

    def map_with_coreset(self, function: Callable[[FeatureImage], T], halo: int) -> list[T]:
        """Call `function` on each part, and build the coreset in the same pass if it is not built.

        Each pass over chunks or a folder has to denoise them again.
        """
        if self._built:
            return list(self.features.map(function, halo))
        answers, piece_of = [], partial(coreset_piece, self.sample_size)

        def pieces() -> Iterator[Any]:
            for piece, answer in self.features.map(
                lambda part: (piece_of(part), function(part)), halo
            ):
                answers.append(answer)
                yield piece

        self._built.append(build_coreset(self.features, pieces(), self.n_classes))
        return answers

    @property
    def _coreset(self) -> Coreset:
        if not self._built:
            self.map_with_coreset(lambda part: None, 0)
        return self._built[0]


@dataclass(frozen=True, kw_only=True)
class Method:
    """A list of steps and a rule. As it stands, it has no steps and the rule of fuzzy c-means.

    A subclass is a frozen dataclass. Its fields are the user's parameters, and go into JSON.

    Parameters
    ----------
    m : float or None
        The fuzzifier, above 1. None is 2, or less where many features would collapse at 2.

    Attributes
    ----------
    name : str
        What `method=` and stored models call it.
    steps : tuple of Step
        What is done to an image before it is clustered.
    neighborhood : int or None
        How many pixels `assign` looks beyond each pixel. None means the whole image.
    maps : mapping
        The names of its further maps, each with its value outside the mask.
    hard : bool
        The fuzzifier may be 1.
    fits_on_sample : bool
        `fit` reads only sampled pixels, and takes no sums over all of them.
    n_outlier_classes : int
        This many classes take the last labels, whatever their centers.
    former_defaults : mapping
        The parameters that models in format 1 lack, with the values under which those were fitted.
    """

    name: ClassVar[str]
    maps: ClassVar[Mapping[str, float]] = {}
    hard: ClassVar[bool] = False
    fits_on_sample: ClassVar[bool] = False
    n_outlier_classes: ClassVar[int] = 0
    former_defaults: ClassVar[Mapping[str, Any]] = {}

    m: float | None = None

    def __post_init__(self) -> None:
        if self.m is not None:
            check_number("m", self.m, **{"at_least" if self.hard else "above": 1}, whole=False)

    @property
    def steps(self) -> Sequence[Step]:
        return ()

    @property
    def neighborhood(self) -> int | None:
        return 0

    def rule(self, state: State) -> Rule:
        """Return the membership and center updates, given what `fit` has kept in `Fit.state`."""
        return Rule(self.m or 2.0)

    def fit(self, data: TrainingData, settings: FitSettings) -> Fit:
        """Find the centers, in any order."""
        return data.fit(self.rule({}), settings)

    def assign(self, features: FeatureImage, fit: Fit) -> Maps:
        """Give each pixel its label and memberships, with the centers frozen."""
        labels, memberships = self.rule(fit.state).assign(features.samples(halo=True), fit.centers)
        return Maps.from_flat(features.image, labels, memberships)

    # Few methods need to change what follows.

    @property
    def halo(self) -> int | None:
        """The pixels that a chunk needs from its neighbors. None: chunks cannot be used."""
        halos = [self.neighborhood, *(step.halo for step in self.steps)]
        return None if None in halos else sum(filter(None, halos))

    @property
    def surveys(self) -> Sequence[Callable[[MaskedImage], Any]]:
        """Functions that its steps are likely to `map` over an unchanged gray image, with no halo.

        The first pass over chunks calls them ahead, and each then saves reading the image again.
        """
        return ()

    @property
    def keeps_units(self) -> bool:
        """False if a step maps the features to others, so that centers cannot be turned back."""
        return True

    @property
    def adapts_to_scale(self) -> bool:
        """Whether a model also suits images whose values are on another scale."""
        return False

    @property
    def counts_own_features(self) -> bool:
        """Whether classes are counted after the method's own denoising, and not `spatial`'s."""
        return not self.keeps_units

    def for_job(self, n_classes: int | None, contrast: str | None, masked: bool) -> Self:
        """Return the method for these options of a call. `masked`: every image has a mask."""
        if contrast is not None and not masked:
            raise InputError(f"with method {self.name!r}, contrast needs a brain mask")
        return self

    def class_names(self, fit: Fit) -> tuple[str, ...] | None:
        """Return the names of a fit's classes, if the method knows what they are."""
        return None

    def decide(
        self, images: Dataset, features: Features, n_classes: int | None
    ) -> tuple[Method, tuple[str, ...]]:
        """Settle the parameters that depend on the job, and return notes on what was chosen.

        This sees the cropped images. A model stores the settled method, and never decides again.
        """
        return self, ()

    def adjust_scaler(self, scaler: FeatureScaler) -> FeatureScaler:
        """Change how the features are centered and scaled."""
        return scaler

    def adjust_count(self, count: Count, most: int) -> Count:
        """Correct an automatic number of classes by what the method knows of its images."""
        return count

    def doubts(self, fit: Fit, coreset: Samples) -> tuple[str, ...]:
        """Return the reasons not to trust a fit whose centers are in label order."""
        inliers = fit.centers[: len(fit.centers) - self.n_outlier_classes]
        return *doubts(replace(fit, centers=inliers), self.m or 2, coreset), *fit.warnings

    def cost_unit(self, length: float) -> float:
        """Return what turns the objective into the input's units, given a feature unit's length."""
        return length * length

    def empty_classes(self, sizes: Sequence[Any]) -> tuple[str, ...]:
        """Return a warning for each class of size 0. To find no outliers is fine."""
        wanted = enumerate(sizes[: len(sizes) - self.n_outlier_classes], 1)
        return tuple(f"class {label} is empty" for label, size in wanted if not size)

    def parameters(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in asdict(self).items()}


@dataclass(frozen=True, kw_only=True)
class OneImageMethod(Method):
    """A method that fits and assigns in one go. Its classes mean nothing in another image."""

    @property
    def neighborhood(self) -> None:
        return None

    def segment(
        self,
        image: MaskedImage,
        scaler: FeatureScaler,
        n_classes: int | None,
        settings: FitSettings,
    ) -> tuple[Fit, Maps]:
        """Segment into `n_classes`, or into as many as the method chooses if that is None.

        The fit's centers are channel values over `scaler.white(image)`, in label order.
        """
        raise NotImplementedError


M = TypeVar("M", bound=type[Method])

#: The methods by name. The command, stored models and the tests all read this one table.
METHODS: dict[str, type[Method]] = {}


def register(method: M) -> M:
    """Make a method known by its name, to `method=` and to `load_model`.

    Parameters
    ----------
    method : type
        A frozen dataclass that derives from `Method` and has a `name` of its own.

    Returns
    -------
    type
        The same class, so that this can be a decorator.

    Examples
    --------
    >>> @register
    ... @dataclass(frozen=True, kw_only=True)
    ... class Crisp(Method):
    ...     name = "crisp"
    ...     m: float = 1.2
    >>> make_method("crisp")
    Crisp(m=1.2)
    >>> del METHODS["crisp"]
    """
    if not (isinstance(method, type) and issubclass(method, Method) and "name" in vars(method)):
        raise InputError(f"register takes a subclass of Method with its own name; got {method!r}")
    if "__dataclass_fields__" not in vars(method) and getattr(method, "__annotations__", None):
        raise InputError(f"{method.__name__} must be a dataclass, or its parameters would be lost")
    known = METHODS.get(method.name, method)
    # The same class may come again, as it does when a notebook's cell is run twice.
    if (known.__module__, known.__qualname__) != (method.__module__, method.__qualname__):
        raise InputError(
            f"the name {method.name!r} is taken by {known.__module__}.{known.__name__}"
        )
    METHODS[method.name] = method
    return method


def make_method(name: str, /, **parameters: Any) -> Method:
    """Return the method of this name, with these parameters."""
    if isinstance(name, str) and name not in METHODS:
        from importlib.metadata import entry_points

        for plugin in entry_points(group="fcmseg.methods", name=name):
            register(plugin.load())
    check_choice("method", name, METHODS)
    known = [field.name for field in fields(METHODS[name])]
    for parameter in parameters:
        if parameter not in known:
            raise InputError(
                f"method {name!r} has no parameter {parameter!r}; it takes {', '.join(known)}"
            )
    return METHODS[name](**parameters)
