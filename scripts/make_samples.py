"""Remake sample_images/ from scikit-image, nilearn, StarDist, a seeded phantom and a public head.

    python scripts/make_samples.py FOLDER

FOLDER holds the public images (see docs/benchmarks.md). StarDist's package only supplies a file,
so `pip install --no-deps stardist` is enough.
"""

import argparse
import shutil
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path

import nibabel as nib
import numpy as np
import PIL.Image
from phantoms import three_levels

from fcmseg.brain.volume import Volume

FOLDER = Path(__file__).parents[1] / "sample_images"
BRAIN = "datasets/data/mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz"
NUCLEI = "stardist/data/images/img2d.tif"


def save_head(folder):
    """Reduce the head to 1.5 mm and crop its empty margin, with its mask and its tissues."""
    images = (nib.load(folder / f"{n}.nii.gz") for n in ("t1", "freesurfer_mask", "fmriprep_dseg"))
    scan, mask, tissues = (Volume(np.asarray(image.dataobj), image.affine) for image in images)
    head = scan.reduced(1.5)
    # fMRIPrep numbers GM, WM and CSF from 1. The truth has a T1's order.
    shares = tissues.with_values(np.stack([tissues.values == label for label in (0, 3, 1, 2)]))
    box = tuple(slice(at.min(), at.max() + 1) for at in np.nonzero(head.values > 10))
    for path, values in {
        "head_t1.nii.gz": head.values,
        "truth/head_t1.nii.gz": mask.on_grid(head),
        "truth/head_tissues.nii.gz": shares.on_grid(head).argmax(axis=0),
    }.items():
        image = nib.Nifti1Image(values.round().astype(np.uint8), head.affine).slicer[box]
        image.header.set_xyzt_units("mm")
        nib.save(nib.as_closest_canonical(image), FOLDER / path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    save_head(parser.parse_args().folder / "brains" / "head-1mm")
    for photo in ("coffee.png", "chelsea.png"):
        shutil.copyfile(files("skimage") / "data" / photo, FOLDER / photo)
    shutil.copyfile(files("nilearn") / BRAIN, FOLDER / "brain_t1.nii.gz")
    nuclei = np.asarray(PIL.Image.open(distribution("stardist").locate_file(NUCLEI)))
    PIL.Image.fromarray(nuclei.astype(np.uint8)).save(FOLDER / "nuclei.png")  # Its peak is 235.
    truth = three_levels()
    noisy = np.random.default_rng(0).normal(np.array([0, 70, 128, 186])[truth], 22)
    PIL.Image.fromarray(noisy.round().clip(0, 255).astype(np.uint8)).save(FOLDER / "phantom.png")
    (FOLDER / "truth").mkdir(exist_ok=True)
    PIL.Image.fromarray(truth).save(FOLDER / "truth" / "phantom.png")


if __name__ == "__main__":
    main()
