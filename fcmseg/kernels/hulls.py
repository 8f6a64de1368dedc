"""The pixels in the convex hull of a 2-D object."""

import numpy as np

from fcmseg.kernels.jit import kernel


@kernel
def sum_left_edges(columns: np.ndarray, starts: np.ndarray, out: np.ndarray) -> None:
    """For each object, add up over its rows the first column that lies in its convex hull.

    columns[starts[i] : starts[i + 1]] holds the first column of each row of object i. The hull
    passes through the middles of the pixels' sides, as scikit-image's does. It is found by Andrew's
    monotone chain, in half pixels so that all numbers are whole.
    """
    ys, xs = np.empty((2, 2 * np.diff(starts).max() + 1), np.int64)
    for i in range(len(out)):
        own, top = columns[starts[i] : starts[i + 1]], 0
        for y in range(2 * len(own) + 1):
            x = 2 * min(own[max(y - 1, 0) // 2], own[min(y // 2, len(own) - 1)]) - y % 2
            while top > 1 and (xs[top - 1] - xs[top - 2]) * (y - ys[top - 2]) >= (
                x - xs[top - 2]
            ) * (ys[top - 1] - ys[top - 2]):
                top -= 1
            ys[top], xs[top], top = y, x, top + 1
        out[i] = corner = 0
        for y in range(1, 2 * len(own), 2):
            while ys[corner + 1] < y:
                corner += 1
            height = ys[corner + 1] - ys[corner]
            edge = xs[corner] * height + (xs[corner + 1] - xs[corner]) * (y - ys[corner])
            out[i] -= -edge // (2 * height)
