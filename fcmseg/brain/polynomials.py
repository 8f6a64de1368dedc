"""Smooth fields as sums of Legendre polynomials over an image's box."""

from __future__ import annotations

from itertools import product

import numpy as np
from numpy.polynomial.legendre import legvander

from fcmseg.core.images import Indices


class Polynomials:
    """The terms up to a total `degree`, lowest first, on an image of this (Z, Y, X) `shape`.

    Attributes
    ----------
    basis : ndarray of shape (n, terms)
        Their values at the voxels `at`.
    degrees : ndarray of shape (terms,)
        The total degree of each.
    """

    def __init__(self, shape: tuple[int, ...], at: Indices, degree: int) -> None:
        self._tables = [legvander(np.linspace(-1, 1, size), degree) for size in shape]
        ranges = (range(1 + min(degree, size // 6)) for size in shape)  # A thin axis gets fewer.
        self._powers = np.array(sorted((p for p in product(*ranges) if sum(p) <= degree), key=sum))
        z, y, x = (self._tables[axis][:, self._powers[:, axis]][at[axis]] for axis in range(3))
        self.basis, self.degrees = z * y * x, self._powers.sum(axis=1)

    def gain(self, weights: np.ndarray, reach: float) -> np.ndarray:
        """Return exp of the weighted sum at every voxel, with a geometric mean of 1 over `at`.

        A polynomial runs wild away from its data, so it is clipped at `reach` times that range.
        """
        seen = self.basis @ weights
        log = np.zeros([table.shape[1] for table in self._tables], np.float32)
        log[tuple(self._powers.T)] = weights
        log[0, 0, 0] -= seen.mean()
        for table in self._tables:
            log = np.tensordot(log, table.astype(np.float32), (0, 1))
        seen -= seen.mean()
        return np.exp(np.clip(log, reach * seen.min(), reach * seen.max(), out=log), out=log)
