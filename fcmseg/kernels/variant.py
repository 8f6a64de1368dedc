"""The variants of the sweep, apart from it so that naming one does not import Numba."""

from enum import IntEnum


class Variant(IntEnum):
    """A class's cost, and the parameters in its row of the table."""

    SQUARED = 0
    KERNEL = 1  # the squared bandwidth
    POSSIBILISTIC = 2  # eta / B, B, e, whether memberships count too, a factor on the cost
    CONSTANT = 3  # the cost
    MANHATTAN = 4  # 0
    MAHALANOBIS = 5  # 0, then a triangular A, flattened; the sums also hold the scatter
    MIXTURE = 6  # log det F - 2 log prior, then A
