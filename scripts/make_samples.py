"""Remake sample_images/ from scikit-image, nilearn and a seeded phantom."""

import shutil
from importlib.resources import files
from pathlib import Path

import imageio.v3 as iio
import numpy as np
from phantoms import three_levels

FOLDER = Path(__file__).parents[1] / "sample_images"
BRAIN = "datasets/data/mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz"


def main():
    for photo in ("coffee.png", "chelsea.png"):
        shutil.copyfile(files("skimage") / "data" / photo, FOLDER / photo)
    shutil.copyfile(files("nilearn") / BRAIN, FOLDER / "brain_t1.nii.gz")
    truth = three_levels()
    noisy = np.random.default_rng(0).normal(np.array([0, 70, 128, 186])[truth], 22)
    iio.imwrite(FOLDER / "phantom.png", noisy.round().clip(0, 255).astype(np.uint8))
    (FOLDER / "truth").mkdir(exist_ok=True)
    iio.imwrite(FOLDER / "truth" / "phantom.png", truth)


if __name__ == "__main__":
    main()
