"""The one loop: sums from centers, centers from sums."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from fcmseg.cluster.rule import ROUNDING, Rule
from fcmseg.cluster.samples import Samples

Sweep = Callable[[np.ndarray], np.ndarray]
Change = Callable[[np.ndarray, np.ndarray], float]

MAX_ITER = 5000
TOL = 2e-4
_PLAIN = 5  # iterations before momentum sets in
_ROUND = 200  # iterations on a coreset between two exact sweeps


@dataclass(frozen=True, eq=False)
class Fit:
    """Centers, how they were reached, and any further arrays with one row a class.

    `notes` and `warnings` are what a method wants to tell the user of this fit.
    """

    centers: np.ndarray
    objective: tuple[float, ...] = ()
    converged: bool = False
    state: dict[str, np.ndarray] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def n_iter(self) -> int:
        return len(self.objective)

    def reordered(self, order: np.ndarray) -> Fit:
        state = {name: rows[order] for name, rows in self.state.items()}
        return replace(self, centers=self.centers[order], state=state)


def membership_change(rule: Rule, samples: Samples) -> Change:
    def change(old: np.ndarray, new: np.ndarray) -> float:
        return float(np.abs(rule.assign(samples, new)[1] - rule.assign(samples, old)[1]).max())

    return change


@dataclass(frozen=True)
class Stopping:
    """Stop after `max_iter` iterations, or when all the change still to come is under `tol`."""

    max_iter: int = MAX_ITER
    tol: float = TOL
    change: Change = Rule().change

    def reached(self, changes: list[float]) -> bool:
        """Changes shrink geometrically, so their rate tells what is left.

        Testing the last change alone would stop on a plateau, and at once after a random start.
        """
        if changes[-1] <= min(self.tol, 10 * ROUNDING):
            return True
        if len(changes) < 3:
            return False
        rate = max(changes[-1] / changes[-2], changes[-2] / changes[-3])
        return changes[-1] < self.tol * (1 - rate)


def iterate(rule: Rule, sweep: Sweep, fit: Fit, stopping: Stopping) -> Fit:
    """Continue `fit` until it converges or has used its iterations."""
    centers, objective = fit.centers, list(fit.objective)
    changes: list[float] = []
    converged = False
    while not converged and len(objective) < stopping.max_iter:
        sums = sweep(centers)
        objective.append(float(sums[:, -1].sum()))
        previous, centers = centers, rule.update(sums, centers)
        changes.append(stopping.change(previous, centers))
        converged = stopping.reached(changes)
    return replace(fit, centers=centers, objective=tuple(objective), converged=converged)


def iterate_quickly(rule: Rule, sweep: Sweep, fit: Fit, stopping: Stopping) -> Fit:
    """`iterate`, with momentum once that proves slow (Nesterov 1983; O'Donoghue and Candes 2015).

    Many classes along a smooth density creep for thousands of plain iterations.
    """
    plain = replace(stopping, max_iter=min(stopping.max_iter, fit.n_iter + _PLAIN))
    fit = iterate(rule, sweep, fit, plain if rule.m > 1 else stopping)  # hard labels move in jumps
    centers, previous, objective = fit.centers, fit.centers, list(fit.objective)
    run, longest, converged = 0, _PLAIN, fit.converged
    while not converged and len(objective) < stopping.max_iter:
        ahead = centers + run / (run + 3) * (centers - previous)
        sums = sweep(ahead)
        objective.append(min(float(sums[:, -1].sum()), objective[-1]))
        previous, centers = centers, rule.update(sums, ahead)
        run = run + 1 if np.vdot(centers - ahead, centers - previous) > 0 else 0
        # What is left is step / (1 - rate), and a run lasts about 3 / sqrt(1 - rate). Allow half.
        longest = max(longest, run)
        step = stopping.change(ahead, centers)
        converged = step * (longest / 1.5) ** 2 < stopping.tol or stopping.reached([step])
    return replace(fit, centers=centers, objective=tuple(objective), converged=converged)


def iterate_with_coreset(
    rule: Rule, exact: Sweep, coreset: Sweep, fit: Fit, stopping: Stopping, n_features: int
) -> Fit:
    """Reach the fixed point of the `exact` sweep while calling it only a few times.

    The error of a small coreset of the data changes little as the centers move. Each round
    measures that error once, and iterates on the coreset with it taken out.
    """
    length, last_move, last_shift = _ROUND, np.inf, 0.0
    kept: tuple[Fit, np.ndarray, np.ndarray] | None = None
    shrinking = True
    while fit.n_iter < stopping.max_iter:
        true, estimate = exact(fit.centers), coreset(fit.centers)
        if kept and not shrinking and true[:, -1].sum() > kept[1][:, -1].sum() * (1 + ROUNDING):
            # The coreset misled, as it can with many classes. Go back, and trust it less far.
            length = min(length, fit.n_iter - kept[0].n_iter) // 2
            fit, true, estimate = kept
            if length < 4:
                return iterate_quickly(rule, exact, fit, stopping)
        # The error also corrects the objectives that were estimated so far.
        shift = float(true[:, -1].sum() - estimate[:, -1].sum())
        before = replace(fit, objective=tuple(j + shift - last_shift for j in fit.objective))
        kept, last_shift = (before, true, estimate), shift
        one_round = replace(stopping, max_iter=min(stopping.max_iter, fit.n_iter + length))
        fit = iterate_quickly(
            rule, _corrected(coreset, true, estimate, n_features), before, one_round
        )
        move = stopping.change(before.centers, fit.centers)
        # A round leaves a few percent of its move undone.
        if move <= 10 * stopping.tol and fit.converged:
            return fit
        shrinking, last_move = move < 0.7 * last_move, min(move, last_move)
    return replace(fit, converged=False)


def _corrected(coreset: Sweep, true: np.ndarray, estimate: np.ndarray, p: int) -> Sweep:
    """A sweep that gives `true` where the coreset gave `estimate`. Column p holds the masses.

    Means are shifted and masses scaled. Adding the difference of the sums could make a small
    class's mass negative, and send its center away.
    """
    seen = estimate[:, p : p + 1] > 0
    mass = np.where(seen, estimate[:, p : p + 1], 1)
    ratio = seen * true[:, p : p + 1] / mass
    error = true - ratio * estimate

    def sweep(centers: np.ndarray) -> np.ndarray:
        sums = coreset(centers)
        corrected = ratio * sums + error * np.where(seen, sums[:, p : p + 1] / mass, 1)
        corrected[:, -1] = sums[:, -1] + true[:, -1] - estimate[:, -1]
        return corrected

    return sweep
