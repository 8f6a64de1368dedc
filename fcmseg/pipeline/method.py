"""What a method is, and the registry of methods by name."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, ClassVar, TypeVar

import numpy as np

from fcmseg.cluster.count import Count
from fcmseg.cluster.fitting import FitSettings
from fcmseg.cluster.loop import Fit
from fcmseg.cluster.rule import Rule
from fcmseg.core.dataset import Dataset
from fcmseg.core.images import FeatureImage, MaskedImage
from fcmseg.core.result import Findings
from fcmseg.core.steps import Step
from fcmseg.errors import InputError, check_choice, check_fields, number
from fcmseg.features.scaler import Features, FeatureScaler
from fcmseg.pipeline.training import TrainingData

State = dict[str, np.ndarray]
Doubts = Callable[[Sequence[Any]], tuple[str, ...]]  # gives warnings from the sizes of the classes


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
    findings : type
        The subclass of `Findings` that its results carry, with their own tables and figures.
    fits_on_sample : bool
        `fit` reads only sampled pixels, and takes no sums over all of them.
    """

    name: ClassVar[str]
    maps: ClassVar[Mapping[str, float]] = {}
    findings: ClassVar[type[Findings]] = Findings
    fits_on_sample: ClassVar[bool] = False

    m: float | None = number(None, above=1)

    def __post_init__(self) -> None:
        check_fields(self)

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

    def parameters(self) -> dict[str, Any]:
        """Return the fields as the JSON values that a model stores."""
        return {name: np.asarray(value).tolist() for name, value in asdict(self).items()}


def halo_of(method: Method) -> int | None:
    """Return the pixels that a chunk needs from its neighbors, or None if chunks cannot be used."""
    halos = [method.neighborhood, *(step.halo for step in method.steps)]
    return None if None in halos else sum(filter(None, halos))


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
