"""Build the atlas that ships in fcmseg/brain/data/icbm152.npz.

    python scripts/make_atlas.py TEMPLATE LABEL_MAPS

TEMPLATE holds ICBM152 2009c at 2 mm: T1w, T2w, gm, wm and brain_mask, each as .nii.gz.
LABEL_MAPS holds SynthSeg's training label maps (github.com/BBillot/SynthSeg, Apache-2.0). They
tell where the deep nuclei and the cerebellum lie, which the template's tissue maps do not.
"""

import argparse
from pathlib import Path

import nibabel as nib
import numpy as np
from scipy import ndimage

import fcmseg.brain
from fcmseg.brain.placement import place_atlas
from fcmseg.brain.registration import register_atlas
from fcmseg.brain.volume import Volume, blurred, transformed

TARGET = Path(fcmseg.brain.__file__).parent / "data" / "icbm152.npz"
# FreeSurfer's label numbers.
REGIONS = {
    "nuclei": [10, 11, 12, 13, 26, 28, 49, 50, 51, 52, 58, 60],
    "cerebellum": [7, 8, 16, 46, 47],  # with the brainstem
}
T1_VALUES = {
    0.25: [4, 5, 14, 15, 43, 44, 72],
    0.65: [3, 8, 17, 18, 42, 47, 53, 54],
    0.8: [10, 11, 12, 26, 49, 50, 51, 58],
    1.0: [2, 7, 13, 16, 25, 28, 30, 41, 46, 52, 57, 60, 62, 85],
}


def load(path):
    image = nib.as_closest_canonical(nib.load(path))
    return Volume(np.asarray(image.dataobj, np.float32), image.affine)


def template_maps(folder):
    """Return the template's maps, and the depth under its brain's surface in quarters of a mm."""
    files = {"t1": "T1w", "t2": "T2w", "gm": "gm", "wm": "wm"}
    maps = {name: as_bytes(load(folder / f"{file}.nii.gz").values) for name, file in files.items()}
    mask = load(folder / "brain_mask.nii.gz")
    inside = mask.values > 0.5
    inner, outer = (ndimage.distance_transform_edt(side, 2) for side in (inside, ~inside))
    depth = ndimage.gaussian_filter(np.where(inside, inner - 1, 1 - outer), 0.7)
    return maps | {"depth": np.round(4 * depth).clip(-127, 127).astype("i1"), "affine": mask.affine}


def region_maps(folder, shape, affine):
    """Register each label map, and count how often each region lands on each voxel."""
    counts = np.zeros((len(REGIONS) + 1, *shape), np.float32)
    for path in sorted(folder.glob("*.nii.gz")):
        labels = load(path)
        t1 = sum(value * np.isin(labels.values, numbers) for value, numbers in T1_VALUES.items())
        scan = labels.with_values(t1).reduced(2)
        brain = (labels.values > 0) & (labels.values < 500)
        points = register_atlas(scan, place_atlas(scan)).to_atlas(labels.positions(brain))
        voxels = np.rint(transformed(np.linalg.inv(affine), points)).astype(int)
        flat = np.ravel_multi_index(voxels, shape, mode="clip")
        for count, numbers in zip(counts, [*REGIONS.values(), range(500)], strict=True):
            hits = np.isin(labels.values[brain], numbers)
            count += np.bincount(flat, hits, count.size).reshape(shape)
    counts = blurred(counts + counts[:, ::-1], 0.5)  # Each hemisphere serves for both.
    return dict(zip(REGIONS, as_bytes(counts[:-1] / (counts[-1] + 1)), strict=True))


def as_bytes(shares):
    return np.round(255 * shares).astype(np.uint8)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("template", type=Path)
    parser.add_argument("label_maps", type=Path)
    arguments = parser.parse_args()
    maps = template_maps(arguments.template)
    # Registration reads the atlas, but not its regions.
    np.savez_compressed(TARGET, **maps, **dict.fromkeys(REGIONS, 0 * maps["gm"]))
    regions = region_maps(arguments.label_maps, maps["gm"].shape, maps["affine"])
    np.savez_compressed(TARGET, **maps, **regions)
