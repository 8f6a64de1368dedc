"""Two measures of a partition that need no truth: its separation, and its agreement with edges.

FCM's objective cannot compare fits that were made with other weights or on another scale, and it
prefers to split a large class. These measures do not depend on the scale or on the classes' sizes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples

# A difference of this many times the typical one counts as half an edge.
_EDGE_SCALE = 2.5
# Only separation between these limits counts. The halves of one peak reach 0.55 to 0.64. At 0.9
# two classes are 6 sigma apart, and a wider gap would only reward debris for being very bright.
_NO_SEPARATION, _FULL_SEPARATION = 0.55, 0.9


@dataclass(frozen=True, eq=False)
class Neighborhoods:
    """Samples with their neighbors: `x` is (features, 1 + neighbors, n), each sample first."""

    x: np.ndarray

    @cached_property
    def edges(self) -> np.ndarray:
        """The edge strength at each sample, from 0 to 1. It saturates, so faint edges count too."""
        squared = (np.ptp(self.x, axis=1).astype(np.float64) ** 2).sum(axis=0)
        typical = np.mean(np.sqrt(np.sqrt(squared))) ** 2  # A few huge steps hardly move this.
        return squared / (squared + (_EDGE_SCALE * typical) ** 2 + 1e-300)

    @cached_property
    def slopes(self) -> np.ndarray:
        """How far each sample is a blend: 1 halfway up a blurred edge, 0 on a ridge or a plateau.

        The neighbors must come in opposite pairs.
        """
        steps = (self.x[:, 1:] - self.x[:, :1]).astype(np.float64)
        before, after = steps[:, ::2], steps[:, 1::2]
        rise = ((after - before) ** 2).sum(axis=(0, 1)) + 1e-300
        return self.edges * (-4 * (before * after).sum(axis=(0, 1)) / rise).clip(0, 1)

    def purity(self, labels: np.ndarray) -> float:
        """Return the share of the most blended class that is no blend. `labels` is (n,)."""
        return 1 - float((np.bincount(labels, self.slopes) / np.bincount(labels).clip(1)).max())


class Quality(NamedTuple):
    """The `separation` and the `edge_agreement` of one partition."""

    separation: float
    edge_agreement: float

    def contrast(self, debris: bool = True) -> float:
        """Return the separation that counts. It has no upper limit if no class can be `debris`."""
        return min(self.separation, _FULL_SEPARATION if debris else 1) - _NO_SEPARATION


def nearest(x: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Return the index of the nearest center for each point of x (features, ...)."""
    return Rule().assign(Samples(x.reshape(len(x), -1)), centers)[0].reshape(x.shape[1:]) - 1


def separation(samples: Samples, centers: np.ndarray) -> float:
    """Return the separation of the two closest classes, from 0 to 1.

    This is Otsu's (1979) share of the variance that lies between two classes, taken along the line
    that joins their centers, and with both classes given the same weight.
    """
    labels, w, c = nearest(samples.x, centers), samples.w, len(centers)
    gaps = ((centers[:, None] - centers) ** 2).sum(axis=2) + np.diag(np.full(c, np.inf))
    sizes = np.bincount(labels, w, c)
    if not sizes.all() or not gaps.all():
        return 0.0
    pairs = np.array(list({tuple(sorted(pair)) for pair in enumerate(gaps.argmin(axis=1))}))
    i, j = pairs.T
    directions = ((centers[j] - centers[i]) / gaps[i, j, None]).astype(np.float32)
    along = directions @ samples.x - (directions * centers[i]).sum(1, np.float32, keepdims=True)
    # What lies further than one gap beyond a center is no sign that the two overlap.
    along.clip(-1, 2, out=along)
    shares = (labels == np.arange(c, dtype=np.uint8)[:, None]) * (w / sizes[labels]).astype(
        np.float32
    )
    means, squares = (np.take_along_axis(x @ shares.T, pairs, 1) for x in (along, along**2))
    between = (means[:, 1] - means[:, 0]) ** 2 / 4
    return float((between / (between + (squares - means**2).clip(0).mean(axis=1))).min())


def edge_agreement(labels: np.ndarray, edges: np.ndarray) -> float:
    """Return the correlation between class boundaries and edge strength.

    `labels` is (1 + neighbors, n), and `edges` comes from the same `Neighborhoods`.
    """
    boundary = (labels != labels[0]).any(axis=0)
    share, spread = boundary.mean(), edges.std()
    if not 0 < share < 1 or not spread:
        return 0.0
    return float((edges[boundary].mean() - edges.mean()) / spread * np.sqrt(share / (1 - share)))
