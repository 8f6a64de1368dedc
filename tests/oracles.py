"""Each method in plain float64 NumPy, from its formulas.

Samples x are (n, p), centers v are (c, p), and memberships u are (c, n). Images are gray, and a
step turns centers into the next centers and the memberships that it used.
"""

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist
from skimage.morphology import reconstruction


def converged(step, v, tol=1e-9):
    for _ in range(5000):
        previous, (v, u) = v, step(v)
        if np.abs(v - previous).max() <= tol:
            break
    return v, u


def squared(x, v):
    return cdist(v, x, "sqeuclidean")


def memberships(cost, m=2):
    if m == 1:
        return (np.arange(len(cost))[:, None] == cost.argmin(axis=0)).astype(float)
    ratios = (cost.min(axis=0).clip(1e-300) / cost.clip(1e-300)) ** (1 / (m - 1))
    return ratios / ratios.sum(axis=0)


def means(a, x):
    return a @ x / a.sum(axis=1, keepdims=True)


def fcm(x, v, m=2):
    u = memberships(squared(x, v), m)
    return means(u**m, x), u


def medians(x, v, m=1):
    u = memberships(cdist(v, x, "cityblock"), m)
    return np.array([np.quantile(x, 0.5, 0, weights=a, method="inverted_cdf") for a in u**m]), u


def medoids(x, v, m=1, metric="sqeuclidean"):
    u = memberships(cdist(v, x, metric), m)
    return x[(u**m @ cdist(x, x, metric)).argmin(axis=1)], u


def angular(x, v, m=2, metric="cosine"):
    u = memberships(cdist(v, x, metric), m)
    x = x - x.mean(axis=1, keepdims=True) if metric == "correlation" else x
    return means(u**m, x / np.linalg.norm(x, axis=1, keepdims=True)), u


def eta(x, v, m=2):
    a = fcm(x, v, m)[1] ** m
    return (a * squared(x, v)).sum(axis=1, keepdims=True) / a.sum(axis=1, keepdims=True)


def typicalities(x, v, eta, power=2, b=1):
    return 1 / (1 + (b * squared(x, v) / eta) ** (1 / (power - 1)))


def pcm(x, v, eta, m=2):
    return means(typicalities(x, v, eta, m) ** m, x), memberships(squared(x, v) / eta, m)


def pfcm(x, v, eta, m=2, power=2, b=1):
    u = memberships(squared(x, v), m)
    return means(u**m + b * typicalities(x, v, eta, power, b) ** power, x), u


def noise(x, v, cost, m=2):
    u = memberships(np.vstack([squared(x, v), np.full(len(x), cost)]), m)
    return means(u[:-1] ** m, x), u


def kernel(x, v, width, m=2):
    similarity = np.exp(-squared(x, v) / width)
    u = memberships(1 - similarity, m)
    return means(u**m * similarity, x), u


def gk(x, v, m=2):
    u = fcm(x, v, m)[1]
    for _ in range(2000):
        v, cost = means(u**m, x), []
        for a, e in zip(u**m, x - v[:, None], strict=True):
            f = (a * e.T) @ e / a.sum()
            cost.append(np.linalg.det(f) ** (1 / len(f)) * (e @ np.linalg.inv(f) * e).sum(axis=1))
        previous, u = u, memberships(np.array(cost), m)
        if np.abs(u - previous).max() < 1e-9:
            break
    return v, u


def it2(x, v, m=2, m1=1.5, m2=3):
    """Returns the lower and upper memberships, stacked."""
    bounds = np.sort([memberships(squared(x, v), m) for m in (m1, m2)], axis=0)
    v = np.empty_like(v)
    for f, column in enumerate(x.T):
        left = column <= column[:, None]  # a row for each split point
        for i, (lo, hi) in enumerate(zip(*bounds**m, strict=True)):
            least = means(np.where(left, hi, lo), column[:, None]).min()
            v[i, f] = (least + means(np.where(left, lo, hi), column[:, None]).max()) / 2
    return v, bounds


def window_sum(values, inside, taps):
    """Over the pixels inside the mask, for each row of values (rows, n)."""
    images = np.zeros((len(values), *inside.shape))
    images[:, inside] = values
    return np.array([ndimage.correlate(image, taps, mode="constant")[inside] for image in images])


def ring(ndim):
    taps = np.ones((3,) * ndim)
    taps[(1,) * ndim] = 0
    return taps


def window_mean(values, inside, taps):
    return window_sum(values, inside, taps) / window_sum(np.ones_like(values), inside, taps)


def window_median(values, inside):
    images = np.full((len(values), *inside.shape), np.nan)
    images[:, inside] = values
    padded = np.pad(images, [(0, 0)] + [(1, 1)] * inside.ndim, constant_values=np.nan)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (1,) + (3,) * inside.ndim)
    return np.nanmedian(windows[:, inside].reshape(*values.shape, -1), axis=-1)


def sfcm(x, v, inside, m=2, p=1, q=1, window=5):
    u = memberships(squared(x, v), m)
    u = u**p * window_sum(u, inside, np.ones((window,) * inside.ndim)) ** q
    u /= u.sum(axis=0)
    return means(u**m, x), u


def fcm_s(x, v, inside, m=2, alpha=3.8, form="s"):
    if form == "s":
        other = window_mean(x.T, inside, ring(inside.ndim)).T
        extra = window_mean(squared(x, v), inside, ring(inside.ndim))
    else:
        mean = window_mean(x.T, inside, np.ones((3,) * inside.ndim))
        other = (mean if form == "s1" else window_median(x.T, inside)).T
        extra = squared(other, v)
    u = memberships(squared(x, v) + alpha * extra, m)
    return means(u**m, (x + alpha * other) / (1 + alpha)), u


def enfcm(x, v, inside, m=2, alpha=3.8):
    return fcm((x + alpha * window_mean(x.T, inside, ring(inside.ndim)).T) / (1 + alpha), v, m)


def flicm(x, v, inside, m=2):
    taps = ring(inside.ndim) / (1 + np.linalg.norm(np.indices((3,) * inside.ndim) - 1, axis=0))
    u = fcm(x, v, m)[1]
    for _ in range(300):
        d = squared(x, v)
        u = memberships(d + window_sum((1 - u) ** m * d, inside, taps), m)
        v = means(u**m, x)
    return v, u


def opened_and_closed(image, inside, footprint=None):
    footprint = np.ones((3,) * image.ndim) if footprint is None else footprint
    for _ in range(2):
        top, bottom = image.max() + 1, image.min() - 1
        seed = ndimage.minimum_filter(
            np.where(inside, image, top), footprint=footprint, mode="constant", cval=top
        )
        image = -reconstruction(np.where(inside, seed, bottom), np.where(inside, image, bottom))
    return image


def frfcm(image, v, inside, m=2):
    x = opened_and_closed(image, inside)[inside][:, None]
    v, u = converged(lambda v: fcm(x, v, m), v)
    u = window_median(u, inside)
    return v, u / u.sum(axis=0)


def kprototypes_step(x, centers, categorical, weight, m):
    """Huang and Ng 1999, for rows x: the memberships (c, n), and the next centers."""
    numeric = [f for f in range(x.shape[1]) if f not in categorical]
    d = ((x[:, numeric] - centers[:, None, numeric]) ** 2).sum(axis=2)
    d = d + weight * (x[:, categorical] != centers[:, None, categorical]).sum(axis=2)
    closeness = np.maximum(d, 1e-30) ** (-1 / (m - 1))
    u = closeness / closeness.sum(axis=0)
    centers = u**m @ x / (u**m).sum(axis=1, keepdims=True)
    for f in categorical:
        centers[:, f] = [np.bincount(x[:, f].astype(int), a).argmax() for a in u**m]
    return u, centers
