"""Gaussian smoothing that sees nothing outside the mask."""

from __future__ import annotations

import numpy as np

from fcmseg.filters import gaussian


def blur(planes: np.ndarray, inside: np.ndarray | None, sigma: float) -> np.ndarray:
    """Smooth (..., Z, Y, X) along its spatial axes. Values outside the mask are not meaningful."""
    sigmas = [0.0] * (planes.ndim - 3) + [sigma] * 3
    if inside is None:
        return gaussian(planes, sigmas, 3)
    support = np.maximum(blur(inside.astype(np.float32), None, sigma), 1e-12)
    return blur(np.where(inside, planes, 0), None, sigma) / support
