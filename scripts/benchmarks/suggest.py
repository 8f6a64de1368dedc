"""How often `suggest_classes` finds the true count, and what it costs.

Run as `python scripts/benchmarks/suggest.py`.
"""

import timeit
from pathlib import Path

import numpy as np
from scipy import ndimage

import fcmseg


def phantom(seed, shape=(192, 192), color=False):
    """Patches of 2 to 8 classes, each 5 sigma from its nearest and at least 1% of the image."""
    rng = np.random.default_rng(seed)
    count = 2 + seed % 7
    shares = 0.01 + (1 - 0.01 * count) * rng.dirichlet(np.ones(count))
    relief = ndimage.gaussian_filter(rng.normal(size=shape), min(shape) / 16, mode="wrap")
    bands = np.digitize(relief, np.quantile(relief, shares.cumsum()[:-1]))
    centers = 5.0 * np.arange(count) if not color else _scattered(count, rng)
    sigma = 100 / np.abs(centers).max() if color else 4
    values = 128 * color + sigma * rng.normal(centers[rng.permutation(count)][bands])
    return (values.clip(0, 255).round().astype(np.uint8) if color else values), count


def _scattered(count, rng):
    centers = np.zeros((1, 3))
    while len(centers) < count:
        step = rng.normal(size=3)
        trial = rng.choice(centers) + 5.001 * step / np.linalg.norm(step)
        if np.linalg.norm(centers - trial, axis=1).min() >= 5:
            centers = np.vstack([centers, trial])
    return np.vstack([centers - centers.mean(axis=0), [8, 8, 8]])  # the last bounds sigma


def hit_rates(color, n_phantoms=100):
    """The percentage of right counts: ours, and that of the best single validity index."""
    ours, by_index = [], []
    for seed in range(n_phantoms):
        image, count = phantom(seed, color=color)
        suggestion = fcmseg.suggest_classes(image)
        ours.append(suggestion.best == count)
        by_index.append([choice == count for choice in suggestion.choices.values()])
    rates = 100 * np.mean(by_index, axis=0)
    return 100 * np.mean(ours), list(suggestion.choices)[rates.argmax()], rates.max()


def costs(color):
    image, count = phantom(3, (1200, 1680), color)
    calls = (
        lambda: fcmseg.suggest_classes(image).best,
        lambda: fcmseg.suggest_classes(image).table,
        lambda: fcmseg.segment(image, count),
    )
    return [min(timeit.repeat(call, number=1, repeat=4)) for call in calls]


def run(data: Path) -> list[tuple[str, float, str, float, float]]:
    """Rows of case, ours, peer's name, peer, and ours over the peer. No data is needed."""
    rows = []
    for kind, color in ("gray", False), ("color", True):
        ours, index, peer = hit_rates(color)
        rows.append((f"right count on 100 {kind} phantoms, %", ours, index, peer))
        count, table, fit = costs(color)
        rows.append((f"count on 2 MP {kind}, s", count, "one fit", fit))
        rows.append((f"count and all indices on 2 MP {kind}, s", table, "one fit", fit))
    return [(*row, row[1] / row[3]) for row in rows]


if __name__ == "__main__":
    for case, ours, name, peer, ratio in run(Path()):
        print(f"{case:44}{ours:8.3f}   {name:18}{peer:8.3f}{ratio:7.2f}x")
