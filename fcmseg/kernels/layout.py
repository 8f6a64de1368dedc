"""How kernels see an image: float32 planes of shape (features, Z, Y, X), near unit scale."""

from enum import IntEnum

import numpy as np

# Excluded pixels hold this value. It is so far from all data that every similarity weight to it
# is exactly 0, so filters need no mask; and it is finite, so 0 times it is 0.
OUTSIDE = np.float32(1e15)
# Data are clipped to this many times their usual range, which keeps squares within float32.
LIMIT = np.float32(1e9)

TILE = 1024  # samples that a sweep works on at a time
# One row of sums a block, whichever thread computes it: results do not depend on thread count.
BLOCK = 8 * TILE


class Variant(IntEnum):
    """A class's cost, and the parameters in its row of the table."""

    SQUARED = 0
    KERNEL = 1  # the squared bandwidth
    POSSIBILISTIC = 2  # eta / B, B, e, whether memberships count too, a factor on the cost
    CONSTANT = 3  # the cost
    MANHATTAN = 4  # 0
    MAHALANOBIS = 5  # 0, then a triangular A, flattened; the sums also hold the scatter
    MIXTURE = 6  # log det F - 2 log prior, then A
