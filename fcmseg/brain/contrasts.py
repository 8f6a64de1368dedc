"""Recognizes MR volumes, and tells their contrast."""

import numpy as np

from fcmseg.brain.affine import regress
from fcmseg.brain.atlas import CENTER, CSF, WM, reduced_layers
from fcmseg.brain.registration import Registration
from fcmseg.brain.tissues import rough_levels
from fcmseg.brain.volume import Volume, transformed
from fcmseg.image import Image

# By rising intensity.
TISSUES = {
    "t1": ("CSF", "GM", "WM"),
    "t2": ("WM", "GM", "CSF"),
    "pd": ("WM", "GM", "CSF"),
    "flair": ("CSF", "WM", "GM"),
}


def find_contrast(registration: Registration, scan: Volume, air: float) -> str | None:
    """Name a brain scan's contrast from the brightness of the atlas's tissues in it."""
    depth = reduced_layers(4, 2)[1]
    in_atlas = depth.positions(depth.values > 6)
    points = transformed(registration.placement.transform, in_atlas)
    values = scan.cropped(scan.box_around(points)).at(points)  # A whole head is slow to convert.
    seen = scan.covers(points) & np.isfinite(values)
    values, in_atlas = values[seen] - air, in_atlas[:, seen]
    priors = registration.priors(points[:, seen])
    csf, gm, _ = rough_levels(values, priors)
    # GM and WM may differ less than shading, sulci and lesions do, so those are set aside.
    tissue = (priors.nuclei < 0.1) & (
        (np.abs(values - csf) >= 0.75 * abs(gm - csf)) | (abs(gm - csf) < 0.3 * gm)
    )
    places = (in_atlas - CENTER[:, None]) / 100
    terms = np.vstack([priors.tissues[WM], np.ones(len(values)), places, places**2])[:, tissue]
    step = regress(terms, np.minimum(values[tissue], np.quantile(values, 0.9)))[0]
    if csf > gm:  # Narrow ventricles hold little pure CSF, and only that tells a T2 from a PD.
        csf = priors.samples_of(CSF, values).quantiles([0.85]).item()
    return contrast_of(csf, gm, gm + step)


def contrast_of(csf: float, gm: float, wm: float) -> str | None:
    """Name the contrast in which CSF, GM and WM have these levels above the air's.

    Returns None if no usual scan of an adult's brain has them.
    """
    # WM's lead over GM was at least 0.4 of GM's over CSF in T1 scans, and at most 0.06 in FLAIRs.
    if wm - gm > 0.15 * max(gm - csf, 0):
        return "t1" if csf < gm else None
    # CSF is nulled in a FLAIR. It was 1.1 times as bright as GM in PD scans, and over 2 in T2s.
    return "flair" if csf < 0.8 * wm else "pd" if csf < 1.4 * gm else "t2"


def agree(first: str | None, second: str | None) -> bool:
    """Tell whether two contrasts name the tissues alike. T2 and PD shade into each other."""
    return TISSUES.get(first or "") == TISSUES.get(second or "")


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
