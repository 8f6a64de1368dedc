"""The centroid of an interval type-2 fuzzy set."""

import numpy as np

from fcmseg.kernels.jit import kernel


@kernel
def interval_middles(
    x: np.ndarray, order: np.ndarray, low: np.ndarray, high: np.ndarray, middles: np.ndarray
) -> None:
    """Halfway between the least and greatest mean of x under weights from `low` to `high` (c, n).

    `order` sorts x. From either end, a sample takes its high weight as long as it lies beyond
    the mean so far, and so pulls it outwards (Karnik and Mendel 2001).
    """
    for i in range(len(low)):
        lo, hi = low[i], high[i]
        least_mass = least_moment = 0.0
        for k in range(len(x)):
            least_mass += lo[k]
            least_moment += lo[k] * x[k]
        middles[i] = 0
        for sign in (1, -1):
            mass, moment = least_mass, least_moment
            for k in order[::sign]:
                if sign * (x[k] * mass - moment) > 0:
                    break
                mass += hi[k] - lo[k]
                moment += (hi[k] - lo[k]) * x[k]
            middles[i] += moment / max(2 * mass, 1e-300)
