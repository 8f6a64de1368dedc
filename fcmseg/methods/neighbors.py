"""Published methods that consult a pixel's neighbors in every iteration."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from fcmseg.cluster.fitting import FitSettings, fit_centers
from fcmseg.cluster.loop import Fit
from fcmseg.cluster.rule import NO_LABELS, NO_MEMBERSHIPS, Rule, count_chunks, over_chunks
from fcmseg.cluster.samples import NO_WEIGHTS
from fcmseg.core.dataset import Prepared
from fcmseg.errors import InputError, check_number
from fcmseg.features.grid import Grid
from fcmseg.features.lattice import Lattice
from fcmseg.kernels.layout import OUTSIDE
from fcmseg.methods.base import Maps
from fcmseg.methods.filtered import Windowed

_MAX_PASSES = 200


class _Sheet:
    """One image on a lattice, with the buffers that its sweeps use again and again."""

    def __init__(self, grid: Grid, radius: int, n_classes: int, m: float) -> None:
        scene, self.m = grid.scene, float(m)
        self.lattice = lattice = Lattice(scene.shape, radius)
        self.x, self.w = lattice.flat(grid.planes, OUTSIDE), NO_WEIGHTS
        if scene.place or scene.weights is not None:  # a halo is seen, but does not count
            self.w = np.zeros(lattice.size, np.float32)
            weights = 1 if scene.weights is None else scene.weights[scene.core]
            lattice.image(self.w)[scene.core] = weights
        self.field = np.zeros((n_classes, lattice.size), np.float32)
        self.u = np.zeros((n_classes, lattice.size), np.float32)
        self.labels = np.zeros(lattice.size, np.uint8)

    def plain(self, v: np.ndarray, out: np.ndarray) -> None:
        """Write the memberships of plain FCM."""
        outputs = np.empty((0, 0, 0)), out, self.labels
        task = partial(Rule().kernel(v), self.x, NO_WEIGHTS, v, self.m, *outputs)
        over_chunks(task, self.lattice.size, 8)

    def sweep(
        self, v: np.ndarray, window: tuple[np.ndarray, ...], powers: list[float], store: bool
    ) -> np.ndarray:
        from fcmseg.kernels.neighbor_sweep import neighbor_sweep

        rows = np.zeros((count_chunks(self.lattice.size), len(v), v.shape[1] + 2))
        inputs = self.field, window, np.array(powers, np.float64), self.x, self.w, v, self.m
        outputs = (self.u, self.labels) if store else (NO_MEMBERSHIPS, NO_LABELS)
        over_chunks(partial(neighbor_sweep, *inputs, rows, *outputs), self.lattice.size, 32)
        return rows.sum(axis=0)


@dataclass(frozen=True, kw_only=True)
class _InLoop(Windowed):
    """The sketch stands in for the image between the few sweeps that see the neighbors."""

    def sweep(self, sheet: _Sheet, v: np.ndarray, fresh: bool, store: bool) -> np.ndarray:
        """The sums at centers v. The sheet is `fresh` if it holds nothing from an earlier sweep."""
        raise NotImplementedError

    def fit(self, data: Prepared, settings: FitSettings) -> Fit:
        def exact(centers: np.ndarray) -> np.ndarray:
            return sum(data.map(partial(self._sums, centers)), np.zeros(()))

        return fit_centers(self.rule({}), data.sketch, settings, exact)

    def assign(self, grid: Grid, fit: Fit) -> Maps:
        sheet = grid.scene.memo.pop("sheet", None) or self._sheet(grid, fit.centers)
        self.sweep(sheet, np.array(fit.centers, np.float32, order="C"), fresh=True, store=True)
        return Maps(sheet.lattice.image(sheet.labels).copy(), sheet.lattice.image(sheet.u).copy())

    def _sheet(self, grid: Grid, centers: np.ndarray) -> _Sheet:
        return _Sheet(grid, self.window // 2, len(centers), self.m or 2)

    def _sums(self, centers: np.ndarray, grid: Grid) -> np.ndarray:
        memo = grid.scene.memo
        if fresh := "sheet" not in memo:
            memo["sheet"] = self._sheet(grid, centers)
        return self.sweep(memo["sheet"], np.array(centers, np.float32, order="C"), fresh, False)


@dataclass(frozen=True, kw_only=True)
class SFCM(_InLoop):
    """Spatial FCM (Chuang et al. 2006): u becomes u^p h^q, with h its sum over the window.

    Parameters
    ----------
    p, q : float
        The powers, from 0 to 4. (1, 0) is FCM.
    """

    name = "sfcm"

    window: int = 5
    p: float = 1.0
    q: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("p", self.p, at_least=0, at_most=4)
        check_number("q", self.q, at_least=0, at_most=4)
        if not (self.p or self.q):
            raise InputError("p and q cannot both be 0")

    def sweep(self, sheet: _Sheet, v: np.ndarray, fresh: bool, store: bool) -> np.ndarray:
        steps = sheet.lattice.steps()
        rows = sheet.lattice.offsets(steps[steps[:, 2] == 0])
        along = np.arange(len(steps) // len(rows), dtype=np.int64)
        # Means in place of sums keep h under 1, and cancel when u is normalized.
        taps = [np.full(len(part), 1 / len(part), np.float32) for part in (rows, along)]
        sheet.plain(v, sheet.field)
        return sheet.sweep(v, (rows, taps[0], along, taps[1]), [self.p, self.q], store)


@dataclass(frozen=True, kw_only=True)
class FLICM(_InLoop):
    """Fuzzy local information c-means (Krinidis and Chatzis 2010): neighbors add to the cost."""

    name = "flicm"
    halo = None  # each pass carries a pixel's influence one step further

    def sweep(self, sheet: _Sheet, v: np.ndarray, fresh: bool, store: bool) -> np.ndarray:
        """Pass over the memberships until they settle, from FCM's or from the last sweep's."""
        if fresh:
            sheet.plain(v, sheet.u)
        costs: list[float] = []
        for _ in range(_MAX_PASSES):
            sums = self._pass(sheet, v)
            cost = sums[:, -1].sum()
            # Two back too, since a few pixels can flip for ever.
            if any(abs(cost - earlier) <= 1e-5 * cost for earlier in costs[-2:]):
                break
            costs.append(cost)
        return sums

    def _pass(self, sheet: _Sheet, v: np.ndarray) -> np.ndarray:
        from fcmseg.kernels.neighbor_sweep import dissent

        steps = sheet.lattice.steps(own=False)
        taps = (1 / (1 + np.linalg.norm(steps, axis=1))).astype(np.float32)
        window = sheet.lattice.offsets(steps), taps, np.zeros(1, np.int64), np.ones(1, np.float32)
        task = partial(dissent, sheet.x, v, sheet.m, sheet.u, sheet.field)
        over_chunks(task, sheet.lattice.size, 8)
        return sheet.sweep(v, window, [], store=True)
