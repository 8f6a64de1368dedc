"""Remake sample_images/ from scikit-image, nilearn and a seeded phantom."""

import shutil
from importlib.resources import files
from pathlib import Path

import numpy as np
import PIL.Image
from phantoms import three_levels

FOLDER = Path(__file__).parents[1] / "sample_images"
BRAIN = "datasets/data/mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz"


def main():
    for photo in ("coffee.png", "chelsea.png"):
        shutil.copyfile(files("skimage") / "data" / photo, FOLDER / photo)
    shutil.copyfile(files("nilearn") / BRAIN, FOLDER / "brain_t1.nii.gz")
    truth = three_levels()
    noisy = np.random.default_rng(0).normal(np.array([0, 70, 128, 186])[truth], 22)
    PIL.Image.fromarray(noisy.round().clip(0, 255).astype(np.uint8)).save(FOLDER / "phantom.png")
    (FOLDER / "truth").mkdir(exist_ok=True)
    PIL.Image.fromarray(truth).save(FOLDER / "truth" / "phantom.png")


if __name__ == "__main__":
    main()
