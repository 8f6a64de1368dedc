"""scikit-learn's clusterers that have no centers, for comparisons.

They cost the square of the sample count, so they cluster a sample, and every other point takes
the label of the nearest one in it.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np


def _hierarchical(sample: np.ndarray, n_classes: int) -> np.ndarray:
    from sklearn.cluster import AgglomerativeClustering

    return AgglomerativeClustering(n_classes, linkage="ward").fit_predict(sample)


def _dbscan(sample: np.ndarray, n_classes: int) -> np.ndarray:
    """It finds its own count. The radius makes 90% of the points dense."""
    from scipy.spatial import KDTree
    from sklearn.cluster import DBSCAN

    neighbors = max(2, len(sample) // 100)
    radius = np.quantile(KDTree(sample).query(sample, neighbors)[0][:, -1], 0.9)
    levels = np.unique(sample, axis=0)
    if len(levels) > 4 * n_classes:  # noise in whole numbers: reach at least the next one
        radius = max(radius, 1.01 * np.median(KDTree(levels).query(levels, 2)[0][:, 1]))
    return DBSCAN(radius + 1e-9, min_samples=neighbors).fit_predict(sample)


BASELINES: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {
    "hierarchical": _hierarchical,
    "dbscan": _dbscan,
}


def label_all(name: str, sample: np.ndarray, points: np.ndarray, n_classes: int) -> np.ndarray:
    """Labels from 1 by rising first feature, and 0 for DBSCAN's noise. Points are rows."""
    from scipy.spatial import KDTree

    found = BASELINES[name](sample, n_classes)
    means = [sample[found == cluster, 0].mean() for cluster in range(found.max() + 1)]
    numbers = np.append(np.argsort(np.argsort(means)) + 1, 0).astype(np.uint8)  # noise is -1
    distinct, first = np.unique(sample, axis=0, return_index=True)
    return numbers[found[first]][KDTree(distinct).query(points)[1]]
