"""What a method is: plain FCM, with steps that a subclass may replace."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any, ClassVar

import numpy as np

from fcmseg.cluster.fitting import FitSettings, fit_centers
from fcmseg.cluster.loop import Fit
from fcmseg.cluster.rule import Rule
from fcmseg.core.dataset import Prepared
from fcmseg.core.images import Scene
from fcmseg.errors import check_number
from fcmseg.features.grid import Grid
from fcmseg.features.scaler import Space


@dataclass(frozen=True, eq=False)
class Maps:
    """Labels (Z, Y, X), memberships (c, Z, Y, X), and further maps whose last axes are Z, Y, X."""

    labels: np.ndarray
    memberships: np.ndarray
    extra: dict[str, np.ndarray] = field(default_factory=dict)

    @staticmethod
    def on(grid: Grid, labels: np.ndarray, memberships: np.ndarray, **extra: np.ndarray) -> Maps:
        """From arrays whose last axis runs over the grid's pixels."""

        def shaped(flat: np.ndarray) -> np.ndarray:
            return flat.reshape(*flat.shape[:-1], *grid.scene.shape)

        return Maps(shaped(labels), shaped(memberships), {k: shaped(a) for k, a in extra.items()})


def fit_rule(rule: Rule, data: Prepared, settings: FitSettings) -> Fit:
    """Converge on the sketch, and then on every pixel if the rule's sums add up."""
    exact = partial(data.sums, rule) if rule.additive and not data.sketch_is_everything else None
    return fit_centers(rule, data.sketch, settings, exact)


@dataclass(frozen=True, kw_only=True)
class Method:
    """The steps run in the order below. Fields are the user's parameters, and go into JSON.

    Parameters
    ----------
    m : float or None
        The fuzzifier, above 1. None is 2, or less where many features would collapse at 2.
    """

    name: ClassVar[str]
    # The pixels that a chunk needs from its neighbors. None: the method cannot run in chunks.
    halo: ClassVar[int | None] = 0
    hard: ClassVar[bool] = False  # m may be 1
    n_outlier_classes: ClassVar[int] = 0  # these take the last labels, whatever their centers

    m: float | None = None

    def __post_init__(self) -> None:
        if self.m is not None:
            check_number("m", self.m, **{"at_least" if self.hard else "above": 1}, whole=False)

    @property
    def keeps_units(self) -> bool:
        """False if `prepare` maps the features to others, so that centers cannot be turned back."""
        return True

    @property
    def fitting_halo(self) -> int:
        """The halo that is enough to find the centers."""
        return self.halo or 0

    def parameters(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in asdict(self).items()}

    def cost_unit(self, length: float) -> float:
        """What turns the objective into the input's units, if a feature unit has this length."""
        return length * length

    def empty_classes(self, sizes: Sequence[Any]) -> tuple[str, ...]:
        """A warning for each class of size 0. To find no outliers is fine."""
        wanted = enumerate(sizes[: len(sizes) - self.n_outlier_classes], 1)
        return tuple(f"class {label} is empty" for label, size in wanted if not size)

    def restrict(self, scene: Scene) -> Scene:
        """Leave out a whole image's background."""
        return scene

    def correct(self, scene: Scene) -> Scene:
        """Undo what is peculiar to one image, such as its gain. It is now cropped to its mask."""
        return scene

    def adapt(self, space: Space) -> Space:
        """Change how the features are centered and scaled."""
        return space

    def prepare(self, grid: Grid) -> Grid:
        """Filter the features. The planes may be overwritten."""
        return grid

    def rule(self, state: dict[str, np.ndarray]) -> Rule:
        """The membership and center steps, given what `fit` has kept in `Fit.state`."""
        return Rule(self.m or 2.0)

    def fit(self, data: Prepared, settings: FitSettings) -> Fit:
        """Find the centers, in any order."""
        return fit_rule(self.rule({}), data, settings)

    def assign(self, grid: Grid, fit: Fit) -> Maps:
        """Give each pixel its memberships, with the centers frozen."""
        return Maps.on(grid, *self.rule(fit.state).assign(grid.samples(halo=True), fit.centers))


@dataclass(frozen=True, kw_only=True)
class OneImageMethod(Method):
    """A method whose classes mean nothing in another image, so it gives no model."""

    halo: ClassVar[int | None] = None

    def run(
        self, scene: Scene, space: Space, n_classes: int | None, settings: FitSettings
    ) -> tuple[Fit, Maps]:
        """Segment into `n_classes`, or into as many as the method chooses if that is None.

        The fit's centers are channel values over `space.white(scene)`, in label order.
        """
        raise NotImplementedError
