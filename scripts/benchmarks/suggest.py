"""How often `suggest_classes` finds the true count, and what it costs."""

from functools import partial

import numpy as np
from measuring import seconds, versus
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


def right_counts():
    for kind in ("gray", "color"):
        ours, index, peer = hit_rates(kind == "color")
        yield f"right count on 100 {kind} phantoms, %", ours, index, peer, ours / peer


def costs():
    def count(image, what):
        return seconds(lambda: getattr(fcmseg.suggest_classes(image), what))

    for kind in ("gray", "color"):
        image, n_classes = phantom(3, (1200, 1680), kind == "color")
        fit = seconds(partial(fcmseg.segment, image, n_classes))
        yield versus(f"count on 2 MP {kind}, s", count(image, "best"), "one fit", fit)
        yield versus(f"count and indices on 2 MP {kind}, s", count(image, "table"), "one fit", fit)


PARTS = (right_counts, costs)
