import numpy as np
import pytest
from markers_accuracy import dice
from markers_features import fundus
from scipy import ndimage

import fcmseg

pytestmark = pytest.mark.filterwarnings("error", "ignore:.*a very different fit")


def lines(width, size=200):
    y, x = np.indices((size, size))
    return np.abs((y + 12 * np.sin(x / 30)) % 100 - 50) < width / 2


def noise(shape):
    return np.random.default_rng(0).normal(0, 3, shape)


def test_vessels_under_a_vignette_with_a_dark_rim_in_the_mask():
    image, truth, mask = fundus(1, 0.015, 400)
    labels = fcmseg.segment(image, 2, features="ridges", mask=mask).labels
    assert dice(labels[mask], truth[mask]) > 0.75


@pytest.mark.parametrize("width", [3, 20])
@pytest.mark.parametrize("sign", [1, -1])
def test_dark_or_bright_lines_are_class_2_and_a_step_is_not(sign, width):
    truth = lines(width)
    image = 100 + sign * 40 * truth + 50 * (np.arange(200) > 120) + noise(truth.shape)
    assert dice(fcmseg.segment(image, 2, features="ridges").labels, truth + 1) > 0.85


def test_dark_and_bright_lines_together():
    truth = lines(3)
    image = 100 + np.where(np.arange(200) < 100, 40, -40)[:, None] * truth + noise(truth.shape)
    assert dice(fcmseg.segment(image, 2, features="ridges").labels, truth + 1) > 0.85


def test_tubes_in_thick_slices_and_a_stored_model(tmp_path):
    axes = np.zeros((20, 48, 48), bool)
    axes[5, 12, :] = axes[13, :, 30] = True
    truth = ndimage.distance_transform_edt(~axes, (2, 1, 1)) < 2.5
    volume, options = 50 + 40 * truth + noise(truth.shape), {"spacing": (2, 1, 1)}
    fcmseg.fit([volume], 2, features="ridges", **options).save(tmp_path / "tubes.json")
    labels = fcmseg.load_model(tmp_path / "tubes.json").segment(3 * volume, **options).labels
    assert dice(labels, truth + 1) > 0.85


def test_one_short_line_in_a_wide_field_of_noise():
    truth = np.zeros((500, 500), bool)
    truth[100:103, 20:120] = True
    labels = fcmseg.segment(100 + 20 * truth + noise(truth.shape), 2, features="ridges").labels
    assert dice(labels, truth + 1) > 0.85
