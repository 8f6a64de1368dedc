"""Segmentations built from the textbook formula, for tests of what reads a result."""

import numpy as np

from fcmseg import Image, Segmentation


def handmade(data, centers, inside=None, **geometry):
    centers = np.array(centers, float).reshape(len(centers), -1)
    image = Image(data, channel_axis=-1 if centers.shape[1] > 1 else None, **geometry)
    distances = np.stack([((image.channels_last() - v) ** 2).sum(-1) for v in centers])
    weights = 1 / np.maximum(distances, 1e-30)
    inside = np.ones(image.shape, bool) if inside is None else inside
    memberships = np.where(inside, weights / weights.sum(0), 0).astype(np.float32)
    labels = np.where(inside, memberships.argmax(0) + 1, 0).astype(np.uint8)
    names = tuple(f"class {i + 1}" for i in range(len(centers)))
    objective = np.array([9.0, 4.0, 3.5])
    return Segmentation(image, labels, memberships, centers, names, "fcm", 2.0, 3, True, objective)
