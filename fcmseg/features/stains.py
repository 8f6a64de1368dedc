"""The amount of a histological stain, by color deconvolution (Ruifrok and Johnston 2001)."""

from __future__ import annotations

import numpy as np

# The optical density of each stain in red, green and blue, from that paper.
STAINS = {"hematoxylin": (0.65, 0.70, 0.29), "eosin": (0.07, 0.99, 0.11), "dab": (0.27, 0.57, 0.78)}
_UNMIXING = dict(zip(STAINS, np.linalg.inv(list(STAINS.values())).T, strict=True))
# Cytoplasm and stroma take up some hematoxylin too. This power keeps them with the ground. It was
# chosen on half of the slides in scripts/markers_features.py, where it adds 0.01 to the Dice.
_NUCLEAR_POWER = 1.3
_DARKEST = 1 / 255  # of white; a pixel of 0 would have an infinite density


def stain_amount(stain: str, rgb: np.ndarray) -> np.ndarray:
    """Turn planes of RGB over white into one plane of optical density. This overwrites them."""
    np.log10(np.clip(rgb, _DARKEST, None, out=rgb), out=rgb)
    amount = np.einsum("f,f...->...", -_UNMIXING[stain].astype(rgb.dtype), rgb)
    np.maximum(amount, 0, out=amount)
    return (amount**_NUCLEAR_POWER if stain == "hematoxylin" else amount)[None]
