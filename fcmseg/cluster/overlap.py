"""The table of overlaps between two labelings, and what follows from it alone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


def _compact(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values that occur, and each pixel's index among them."""
    labels = labels.ravel()
    if labels.min() < 0 or labels.max() > 65535:
        return np.unique(labels, return_inverse=True)
    labels = labels.astype(np.intp)
    present = np.bincount(labels) > 0
    return np.flatnonzero(present), (present.cumsum() - 1)[labels]


def _pairs(counts: np.ndarray) -> float:
    return float((counts * (counts - 1.0)).sum() / 2)


def _bits(counts: np.ndarray) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(-(shares * np.log2(shares)).sum())


@dataclass(frozen=True)
class Overlap:
    """`counts[i, j]` pixels have the label `labels[i]` and the true class `classes[j]`.

    scikit-learn's scores would each count all the pixels again, which takes seconds on a volume.
    """

    labels: np.ndarray
    classes: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, labels: np.ndarray, truth: np.ndarray) -> Overlap:
        (names, rows), (classes, columns) = _compact(labels), _compact(truth)
        counts = np.bincount(rows * len(classes) + columns, minlength=len(names) * len(classes))
        return cls(names, classes, counts.reshape(len(names), len(classes)))

    def matching(self, with_zero: bool = False) -> dict[int, int]:
        """Class -> label, one to one, with the most pixels in common. Label 0 is never matched."""
        from scipy.optimize import linear_sum_assignment

        rows = np.flatnonzero(self.labels)
        columns = np.flatnonzero((self.classes != 0) | with_zero)
        chosen = linear_sum_assignment(self.counts[np.ix_(rows, columns)].T, maximize=True)
        return {
            int(self.classes[columns[j]]): int(self.labels[rows[i]])
            for j, i in zip(*chosen, strict=True)
        }

    def jaccard(self) -> np.ndarray:
        """Of every label with every class."""
        sizes = self.counts.sum(1)[:, None] + self.counts.sum(0)
        return self.counts / (sizes - self.counts)

    def rand(self) -> tuple[float, float]:
        """The Rand index, plain and adjusted for chance."""
        both, ours, theirs = map(_pairs, (self.counts, self.counts.sum(1), self.counts.sum(0)))
        if ours == theirs == both:
            return 1.0, 1.0
        total = _pairs(self.counts.sum(keepdims=True))
        chance = ours * theirs / total
        plain = 1 - (ours + theirs - 2 * both) / total
        return plain, (both - chance) / ((ours + theirs) / 2 - chance)

    def information(self) -> tuple[float, float]:
        """Normalized mutual information, and variation of information in bits."""
        apart = _bits(self.counts.sum(1)) + _bits(self.counts.sum(0))
        variation = max(2 * _bits(self.counts) - apart, 0.0)
        return (1 - variation / apart if apart else 1.0), variation

    def covering(self) -> float:
        """The mean over pixels of their class's best Jaccard index with any label."""
        return float(np.average(self.jaccard().max(0), weights=self.counts.sum(0)))
