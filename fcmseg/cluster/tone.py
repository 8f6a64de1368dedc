"""Clustering on a root of the brightness, for data whose spread grows with their level.

Objects of very unequal brightness on a dark ground form one class with a long tail. FCM puts the
boundary halfway between the centers, and so loses the dim objects. The square root, which also
evens out photon noise (Anscombe 1948), makes the two spreads more alike. Objects on a nearly black
ground need the cube root, which makes skewed values nearly Gaussian (Wilson and Hilferty 1931).
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fcmseg.cluster.samples import Samples
from fcmseg.kernels.layout import LIMIT, OUTSIDE

_DARKEST = 0.002  # of the samples lie below black, so that a few dead pixels do not set it
_DARK = 1 / 32  # of the range; the ground of clean fluorescence lies under this, and haze does not


@dataclass(frozen=True, eq=False)
class Root:
    """Maps features x to one value, the root of `direction . (x - black)`, or 0 below black."""

    black: np.ndarray
    direction: np.ndarray
    degree: int = 2

    @classmethod
    def of(cls, samples: Samples, degree: int | None = 2) -> tuple[Root, float]:
        """Lay it along the samples' main axis. Also return that axis's share of their variance.

        A `degree` of None is 3 if most samples are dark, and else 2.
        """
        x, w = samples.x.astype(np.float64), samples.w / samples.w.sum()
        mean = x @ w
        x -= mean[:, None]
        variances, axes = np.linalg.eigh((x * w) @ x.T)
        direction = axes[:, -1] * (-1 if axes[0, -1] < 0 else 1)
        along = Samples((direction @ x)[None], w)
        low, median, high = along.quantiles([_DARKEST, 0.5, 1 - _DARKEST]).ravel()
        degree = degree or (3 if median - low < _DARK * (high - low) else 2)
        return cls(mean + low * direction, direction, degree), variances[-1] / (
            variances.sum() or 1
        )

    @classmethod
    def from_state(cls, state: dict[str, np.ndarray]) -> Root | None:
        """Return the one that `state` wrote into a fit's state, if it did."""
        if "black" not in state:
            return None
        return cls(state["black"][0], state["direction"][0], int(state["degree"][0, 0]))

    def state(self, n_classes: int) -> dict[str, np.ndarray]:
        """Return arrays for `Fit.state`, where each has one row a class."""
        return {name: np.tile(row, (n_classes, 1)) for name, row in vars(self).items()}

    def __str__(self) -> str:
        return "square root" if self.degree == 2 else "cube root"

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Map features (p, ...) to (1, ...). Excluded pixels stay excluded."""
        height = np.einsum("f,f...->...", self.direction.astype(np.float32), x)[None]
        height -= np.float32(self.direction @ self.black)
        (np.sqrt if self.degree == 2 else np.cbrt)(height.clip(0, out=height), out=height)
        np.copyto(height, OUTSIDE, where=x[:1] > LIMIT)
        return height

    def inverse(self, centers: np.ndarray) -> np.ndarray:
        """Turn centers (c, 1) back into features (c, p)."""
        return self.black + centers**self.degree * self.direction
