"""A global search for starting centers, on the objective as a function of the centers alone."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples
from fcmseg.errors import InputError

Objective = Callable[[np.ndarray], float]
# Called with the objective and an array of (low, high) rows, as SciPy's global optimizers are.
Optimizer = Callable[[Objective, np.ndarray], Any]

_SEARCHED_SAMPLES = 2048


def search(optimizer: Optimizer, samples: Samples, n_classes: int, rule: Rule) -> np.ndarray:
    """Minimize J with the memberships eliminated (Hathaway and Bezdek 1995), in the data's box."""
    few = samples.select(slice(None, None, -(-len(samples) // _SEARCHED_SAMPLES)))
    box = np.column_stack([samples.x.min(axis=1), samples.x.max(axis=1)]).astype(np.float64)
    box[:, 1] = np.maximum(box[:, 1], box[:, 0] + 1e-6)  # optimizers refuse an empty range
    bounds, total = np.tile(box, (n_classes, 1)), few.w.sum()

    def objective(flat: np.ndarray) -> float:
        return rule.objective(few, np.reshape(flat, (n_classes, -1))) / total

    found = optimizer(objective, bounds)
    best = np.array(getattr(found, "x", found), np.float64)
    if best.size != len(bounds) or not np.isfinite(best).all():
        raise InputError(f"the optimizer given as init must return {len(bounds)} finite numbers")
    return best.reshape(n_classes, -1)


def differential_evolution(starts: list[np.ndarray], rng: np.random.Generator) -> Optimizer:
    """Return SciPy's differential evolution (Storn and Price 1997) of these sets of centers."""
    from scipy import optimize

    return partial(
        optimize.differential_evolution,
        strategy="rand1bin",
        maxiter=100,
        tol=1e-3,
        mutation=0.5,
        recombination=0.9,
        seed=rng,
        polish=False,  # the fit does that
        # Sorted, so that the candidates agree on which center is which.
        init=np.array([centers[np.argsort(centers[:, 0])].ravel() for centers in starts]),
    )
