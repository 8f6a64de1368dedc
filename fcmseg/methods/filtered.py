"""Published methods that filter the image before clustering it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fcmseg.cluster.fitting import FitSettings, fit_centers
from fcmseg.cluster.loop import Fit
from fcmseg.cluster.samples import joined
from fcmseg.cluster.variants import FlooredRule
from fcmseg.core.dataset import SAMPLE_SIZE, Prepared
from fcmseg.errors import InputError, check_choice, check_number
from fcmseg.features.grid import Grid, exclude
from fcmseg.features.windows import local, reconstructed
from fcmseg.methods.base import Maps, Method
from fcmseg.runtime.threads import in_parallel


@dataclass(frozen=True, kw_only=True)
class Windowed(Method):
    """A method that looks at a square or cube of pixels, whatever their spacing.

    Parameters
    ----------
    window : int
        The odd number of pixels along its side.
    """

    window: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("window", self.window, at_least=1, at_most=15, whole=True)
        if self.window % 2 == 0:
            raise InputError(f"window must be odd; got {self.window}")

    @property
    def halo(self) -> int | None:  # type: ignore[override]
        return self.window // 2


@dataclass(frozen=True, kw_only=True)
class EnFCM(Windowed):
    """Enhanced FCM (Szilagyi et al. 2003): FCM on a blend of each pixel and its neighbors' mean.

    Parameters
    ----------
    alpha : float
        The neighbors' weight, against 1 for the pixel. 0 is FCM.
    """

    name = "enfcm"

    alpha: float = 3.8

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("alpha", self.alpha, at_least=0, at_most=1e6)

    @property
    def share(self) -> float:
        return float(self.alpha / (1 + self.alpha))

    def prepare(self, grid: Grid) -> Grid:
        planes, inside = grid.planes, grid.scene.inside
        planes += self.share * (local("mean", planes, inside, self.window, own=False) - planes)
        return Grid(exclude(planes, inside), grid.scene)


@dataclass(frozen=True, kw_only=True)
class FCMS(EnFCM):
    """FCM_S (Ahmed et al. 2002), and its forms S1 and S2 (Chen and Zhang 2004).

    Each cost is 1 + alpha times the squared distance from a blend like EnFCM's, plus a floor that
    no center changes. So the neighbors are read once, and not in every iteration.

    Parameters
    ----------
    form : "s", "s1" or "s2"
        Add alpha times the neighbors' mean cost, or the cost of the window's mean or median.
    """

    name = "fcm_s"

    form: str = "s"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("form", self.form, ("s", "s1", "s2"))

    def prepare(self, grid: Grid) -> Grid:
        inside, share = grid.scene.inside, self.share
        around = partial(local, inside=inside, size=self.window, own=self.form != "s")
        x = grid.planes if inside is None else np.where(inside, grid.planes, np.float32(0))
        typical = around("median" if self.form == "s2" else "mean", x)
        floor = share * (1 - share) * _squared(typical - x)
        if self.form == "s":
            floor += share * np.maximum(around("mean", _squared(x)) - _squared(typical), 0)
        floored = exclude(np.concatenate([x + share * (typical - x), np.sqrt(floor)]), inside)
        grid.scene.memo["floored"] = floored
        return Grid(floored[:-1], grid.scene)

    def fit(self, data: Prepared, settings: FitSettings) -> Fit:
        rule = self._floored_rule()
        if not isinstance(settings.init, np.ndarray):
            start = fit_centers(self.rule({}), data.sketch, settings).centers
            settings = replace(settings, init=start)

        def exact(centers: np.ndarray) -> np.ndarray:
            parts = data.map(lambda grid: rule.sums(_floored(grid).samples(), centers))
            return sum(parts, np.zeros(()))

        count = max(SAMPLE_SIZE // data.dataset.n_images, 16)
        sketch = joined(data.map(lambda grid: _floored(grid).sample(count)))
        return fit_centers(rule, sketch, settings, exact)

    def assign(self, grid: Grid, fit: Fit) -> Maps:
        samples = _floored(grid).samples(halo=True)
        del grid.scene.memo["floored"]
        return Maps.on(grid, *self._floored_rule().assign(samples, fit.centers))

    def _floored_rule(self) -> FlooredRule:
        return FlooredRule(self.m or 2.0, gain=1 + self.alpha)


def _squared(planes: np.ndarray) -> np.ndarray:
    return np.einsum("f...,f...->...", planes, planes)[None]


def _floored(grid: Grid) -> Grid:
    return Grid(grid.scene.memo["floored"], grid.scene)


@dataclass(frozen=True, kw_only=True)
class FRFCM(Windowed):
    """Fast and robust FCM (Lei et al. 2018): reconstruction, FCM, then a median of memberships.

    Parameters
    ----------
    radius : int or None
        Of the structuring element. None is 1 for gray (a square) and 3 for color (a disk).
    """

    name = "frfcm"
    halo = None  # reconstruction reaches across the whole image

    radius: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.radius is not None:
            check_number("radius", self.radius, at_least=0, at_most=15, whole=True)

    def prepare(self, grid: Grid) -> Grid:
        published = 1 if len(grid.planes) == 1 else 3
        radius = published if self.radius is None else self.radius
        return Grid(reconstructed(grid, radius), grid.scene)

    def assign(self, grid: Grid, fit: Fit) -> Maps:
        from fcmseg.kernels.windows import renormalize

        maps = super().assign(grid, fit)
        medians = local("median", maps.memberships, grid.scene.inside, self.window)
        rows = [array.reshape(len(array), -1) for array in (medians, maps.memberships)]
        labels = maps.labels.reshape(-1)
        in_parallel(lambda *span: renormalize(*rows, labels, *span), len(labels), 2**15)
        return maps
