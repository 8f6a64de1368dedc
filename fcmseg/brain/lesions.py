"""White matter lesions: patches of a FLAIR that are brighter than healthy gray matter.

This follows the idea of Schmidt et al. (NeuroImage 59(4), 2012): outliers of the FLAIR's
intensity are seeds where the atlas expects white matter, and lesions grow from them.
"""

from dataclasses import replace

import numpy as np

from fcmseg.brain.atlas import CSF, GM, WM, load_atlas
from fcmseg.brain.subject import Head, grid_of, head_of
from fcmseg.core.images import MaskedImage
from fcmseg.core.steps import Step
from fcmseg.filters import gaussian

# In standard deviations of GM above its median: a lesion's edge, what 3 cubic mm of it must reach,
# and what is added to both outside white matter. Set on two people with multiple sclerosis.
_EDGE, _SEED, _ELSEWHERE = 1.75, 3.0, 1.5
_SEED_ML = 0.003


class FindLesions(Step):
    """Add the map "lesions", from 0 to 1, if a channel of a brain is a FLAIR."""

    stage = "normalize"

    def apply(self, part: MaskedImage, measured: None) -> MaskedImage:
        head = head_of(part)
        if head is None or "flair" not in head.contrasts:
            return part
        channel = head.contrasts.index("flair")
        lesions = _lesion_map(part, head, channel)
        ml = np.count_nonzero(lesions > 0.5) * grid_of(part).voxel_ml
        note = f"found {ml:.1f} ml of lesions in the FLAIR, and counted them as WM"
        return replace(part, maps={**part.maps, "lesions": lesions}, notes=(*part.notes, note))


def _lesion_map(image: MaskedImage, head: Head, channel: int) -> np.ndarray:
    from scipy import ndimage

    atlas, grid = load_atlas(), grid_of(image, channel)
    flair = gaussian(grid.values, 0.7 / grid.spacing, 4)
    at = image.sample(2**15)
    priors = head.priors(image, at)
    gray = flair[at][(priors.tissues[GM] > 0.7) & (priors.nuclei < 0.1)]
    if len(gray) < 20:
        return np.zeros_like(flair)
    air = (head.air / image.gain)[channel]
    gray = gray[gray - air > 0.75 * (np.median(gray) - air)]  # without sulci
    level, upper = np.quantile(gray, [0.5, 0.84]).astype(np.float32)
    # Registration pulls the ventricles and the nuclei over the lesions that line them.
    deep = (atlas.tissues[CSF] + atlas.nuclei) * (atlas.depth.values > 20)
    white = head.atlas_map(image, (atlas.tissues[WM] + deep).clip(0, 1))
    excess = (flair - level) / (upper - level + np.float32(1e-6)) - _ELSEWHERE * (1 - white)
    patches, count = ndimage.label(bright := (excess > _EDGE) & image.mask)
    numbers = patches[bright]
    seeds = np.bincount(numbers, excess[bright] > _SEED, count + 1) * grid.voxel_ml
    in_white = np.bincount(numbers, white[bright] - 0.5, count + 1) > 0
    near = ndimage.binary_dilation(((seeds >= _SEED_ML) & in_white)[patches], mask=image.mask)
    return np.asarray((0.5 + (excess - _EDGE) / 2).clip(0, 1) * near, np.float32)
