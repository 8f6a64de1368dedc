"""Published methods that consult a pixel's neighbors in every iteration."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fcmseg.cluster.fitting import FitSettings, fit_centers
from fcmseg.cluster.loop import Fit
from fcmseg.cluster.rule import NO_LABELS, NO_MEMBERSHIPS, Rule, count_blocks, over_blocks
from fcmseg.cluster.samples import NO_WEIGHTS
from fcmseg.core.images import FeatureImage
from fcmseg.core.lattice import Lattice
from fcmseg.errors import InputError, number
from fcmseg.methods.filtered import Windowed
from fcmseg.pipeline.method import Maps, register
from fcmseg.pipeline.training import TrainingData

_MAX_PASSES = 200


class _Workspace:
    """One image on a lattice, with the buffers that its sweeps use again and again."""

    def __init__(self, features: FeatureImage, radius: int, n_classes: int, m: float) -> None:
        image, self.m = features.image, float(m)
        self.lattice = lattice = Lattice(image.shape, radius)
        self.x, self.w = lattice.flat(features.planes), NO_WEIGHTS
        if image.chunk or image.weights is not None:  # a halo is seen, but does not count
            self.w = np.zeros(lattice.size, np.float32)
            weights = 1 if image.weights is None else image.weights[image.core]
            lattice.image(self.w)[image.core] = weights
        self.field = np.zeros((n_classes, lattice.size), np.float32)
        self.u = np.zeros((n_classes, lattice.size), np.float32)
        self.labels = np.zeros(lattice.size, np.uint8)
        self.started = False  # whether `u` holds the memberships of an earlier sweep

    def plain(self, v: np.ndarray, out: np.ndarray) -> None:
        """Write the memberships of plain FCM."""
        outputs = np.empty((0, 0, 0)), out, self.labels
        task = partial(Rule().kernel(v), self.x, NO_WEIGHTS, v, self.m, *outputs)
        over_blocks(task, self.lattice.size, 8)

    def sweep(
        self, v: np.ndarray, window: tuple[np.ndarray, ...], powers: list[float], store: bool
    ) -> np.ndarray:
        from fcmseg.kernels.neighbor_sweep import neighbor_sweep

        rows = np.zeros((count_blocks(self.lattice.size), len(v), v.shape[1] + 2))
        inputs = self.field, window, np.array(powers, np.float64), self.x, self.w, v, self.m
        outputs = (self.u, self.labels) if store else (NO_MEMBERSHIPS, NO_LABELS)
        over_blocks(partial(neighbor_sweep, *inputs, rows, *outputs), self.lattice.size, 32)
        return rows.sum(axis=0)


@dataclass(frozen=True, kw_only=True)
class _InLoop(Windowed):
    """The coreset stands in for the image between the few sweeps that see the neighbors."""

    @property
    def neighborhood(self) -> int | None:
        return self.window // 2

    def sweep(self, work: _Workspace, v: np.ndarray, store: bool) -> np.ndarray:
        """Return the sums at the centers v. With `store`, also keep memberships and labels."""
        raise NotImplementedError

    def fit(self, data: TrainingData, settings: FitSettings) -> Fit:
        workspaces = data.features.then(
            partial(self._workspace, settings.n_classes), self.neighborhood
        )

        def exact(centers: np.ndarray) -> np.ndarray:
            v = np.array(centers, np.float32, order="C")
            return sum(workspaces.map(partial(self.sweep, v=v, store=False)), np.zeros(()))

        return fit_centers(self.rule({}), data.coreset, settings, exact)

    def assign(self, features: FeatureImage, fit: Fit) -> Maps:
        work = self._workspace(len(fit.centers), features)
        self.sweep(work, np.array(fit.centers, np.float32, order="C"), store=True)
        labels, memberships = (work.lattice.image(a).copy() for a in (work.labels, work.u))
        return Maps(features.image, labels, memberships)

    def _workspace(self, n_classes: int, features: FeatureImage) -> _Workspace:
        return _Workspace(features, self.window // 2, n_classes, self.m or 2)


@register
@dataclass(frozen=True, kw_only=True)
class SFCM(_InLoop):
    """Spatial FCM (Chuang et al. 2006): u becomes u^p h^q, with h its sum over the window.

    Parameters
    ----------
    p, q : float
        The powers, from 0 to 4. (1, 0) is FCM.
    """

    name = "sfcm"

    window: int = number(5, at_least=1, at_most=15, whole=True)
    p: float = number(1.0, at_least=0, at_most=4)
    q: float = number(1.0, at_least=0, at_most=4)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.p or self.q):
            raise InputError("p and q cannot both be 0")

    def sweep(self, work: _Workspace, v: np.ndarray, store: bool) -> np.ndarray:
        steps = work.lattice.steps()
        rows = work.lattice.offsets(steps[steps[:, 2] == 0])
        along = np.arange(len(steps) // len(rows), dtype=np.int64)
        # Means in place of sums keep h under 1, and cancel when u is normalized.
        taps = [np.full(len(part), 1 / len(part), np.float32) for part in (rows, along)]
        work.plain(v, work.field)
        return work.sweep(v, (rows, taps[0], along, taps[1]), [self.p, self.q], store)


@register
@dataclass(frozen=True, kw_only=True)
class FLICM(_InLoop):
    """Fuzzy local information c-means (Krinidis and Chatzis 2010): neighbors add to the cost."""

    name = "flicm"

    @property
    def neighborhood(self) -> None:
        return None  # Each pass carries a pixel's influence one step further.

    def sweep(self, work: _Workspace, v: np.ndarray, store: bool) -> np.ndarray:
        """Pass over the memberships until they settle, from FCM's or from the last sweep's."""
        if not work.started:
            work.plain(v, work.u)
            work.started = True
        costs: list[float] = []
        for _ in range(_MAX_PASSES):
            sums = self._pass(work, v)
            cost = sums[:, -1].sum()
            # Two back too, since a few pixels can flip for ever.
            if any(abs(cost - earlier) <= 1e-5 * cost for earlier in costs[-2:]):
                break
            costs.append(cost)
        return sums

    def _pass(self, work: _Workspace, v: np.ndarray) -> np.ndarray:
        from fcmseg.kernels.neighbor_sweep import fuzzy_factor

        steps = work.lattice.steps(own=False)
        taps = (1 / (1 + np.linalg.norm(steps, axis=1))).astype(np.float32)
        window = work.lattice.offsets(steps), taps, np.zeros(1, np.int64), np.ones(1, np.float32)
        task = partial(fuzzy_factor, work.x, v, work.m, work.u, work.field)
        over_blocks(task, work.lattice.size, 8)
        return work.sweep(v, window, [], store=True)
