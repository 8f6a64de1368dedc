"""The table's soft sizes, against areas that are known exactly."""

import numpy as np
import phantoms
import pytest

import fcmseg


@pytest.mark.parametrize("share", [0.003, 0.05, 0.5])
def test_noise_does_not_swell_a_small_class(share):
    blobs = phantoms.blobs(share)
    result = fcmseg.segment(phantoms.with_noise(100 * blobs, 20), 2)
    sizes = [row["soft_size"] for row in result.summary()]
    assert sizes[1] == pytest.approx(blobs.sum(), rel=0.03)
    assert sum(sizes) == pytest.approx(blobs.size)


def test_blended_pixels_are_shared():
    image = np.zeros((40, 40))
    image[:, :20], image[:, 20] = 100, 45
    bright = fcmseg.segment(image, 2, method="fcm").summary()[1]
    assert bright["hard_size"] == 800
    assert bright["soft_size"] == pytest.approx(image.sum() / 100, abs=4)
