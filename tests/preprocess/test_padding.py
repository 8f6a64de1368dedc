"""What is padding on real pictures, and what is not."""

import numpy as np
import phantoms
import pytest
from skimage import data as pictures

import fcmseg
from fcmseg.methods import Spatial


@pytest.mark.parametrize("dither", [0, 1])
@pytest.mark.parametrize("color", [False, True])
def test_the_black_fill_of_a_slide(color, dither):
    truth = 2 - phantoms.blobs(0.4, (160, 160))
    truth[:60, :50] = truth[110:, 90:] = 0
    levels = np.array([[0, 0, 0], [200, 120, 170], [240, 238, 240]])[:, slice(3) if color else 1]
    rng = np.random.default_rng(0)
    image = np.where(levels[truth], rng.normal(levels[truth], 4), 0)
    image = (image + rng.integers(-dither, dither + 1, image.shape)).clip(0, 255).astype(np.uint8)
    assert (fcmseg.segment(image, 2).labels == truth).mean() > 0.999
    assert fcmseg.segment(image, 2, method=Spatial(padding="none")).labels.all()


@pytest.mark.parametrize(
    "image",
    [
        (pictures.camera() * 1.5).clip(0, 255).astype(np.uint8),
        pictures.coins() * (pictures.coins() > 110),
        np.pad(pictures.chelsea()[::2, ::2], ((30, 30), (30, 30), (0, 0)), constant_values=255),
    ],
    ids=["overexposed sky", "zeroed ground", "white paper"],
)
def test_real_pixels_are_kept(image):
    assert fcmseg.segment(image).labels.all()
