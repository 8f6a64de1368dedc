"""Recognizes MR volumes, and names the tissues of each contrast."""

import numpy as np

from fcmseg.image import Image

# By rising intensity.
TISSUES = {"t1": ("CSF", "GM", "WM"), "t2": ("WM", "GM", "CSF"), "pd": ("WM", "GM", "CSF")}


def is_mr_volume(image: Image) -> bool:
    """Take a volume in a medical format for MR, unless its modality or values say otherwise."""
    if image.family != "medical" or len(image.shape) != 3 or image.color:
        return False
    if image.modality is not None:
        return image.modality == "MR"
    values = image.data[::4, ::4, ::4]
    values = values[np.isfinite(values)]
    if not len(values):
        return True
    # Air is -1000 HU and fat -100. MR is never negative, but for a little ringing.
    low, high = np.quantile(values.astype(np.float64), [0.005, 0.995])
    return not (low < -30 and low < -0.03 * high)
