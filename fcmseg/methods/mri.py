from dataclasses import dataclass

from fcmseg.methods.spatial import Spatial

TISSUES = {"t1": ("CSF", "GM", "WM"), "t2": ("WM", "GM", "CSF"), "pd": ("WM", "GM", "CSF")}


def is_mr_volume(image):
    return image.family == "medical" and len(image.shape) == 3


@dataclass(frozen=True, kw_only=True)
class MRI(Spatial):
    name = "mri"
    brain_only: bool = False
