import numpy as np
import pytest
from PIL import Image

import fcmseg
from fcmseg.features.texture import texture_planes


def stripes():
    y, x = np.indices((128, 128))
    truth = np.where(np.hypot(y - 64, x - 64) < 36, 3, 1 + (x > 64))
    image = np.choose(truth - 1, [np.sin(0.9 * x), np.sin(0.9 * y), np.sin(0.64 * (x + y))])
    return image + np.random.default_rng(0).normal(0, 0.2, truth.shape), truth


@pytest.mark.parametrize("method", ["fcm", "spatial", "regions"])
def test_stripes_are_told_apart_by_direction(method):
    image, truth = stripes()
    result = fcmseg.segment(image, 3, method=method, features="texture")
    assert fcmseg.evaluate(result, truth).accuracy > 0.9


def test_contrast_is_the_difference_between_neighbors():
    columns = np.broadcast_to(np.arange(40, dtype=np.float32) % 2, (1, 1, 40, 40))
    features = texture_planes(3 * columns, None)[:, 0, 20, 20]
    np.testing.assert_allclose(features[1:], [3, 0, 3, 3] * 2, atol=1e-4)
    assert features[0] == pytest.approx(1.5, abs=0.02)


def test_an_outline_is_no_texture():
    step = (np.indices((1, 60, 60))[2:] >= 30).astype(np.float32)
    features = texture_planes(step, None)
    assert features[1:].max() < 0.05
    np.testing.assert_allclose(features[:1], step, atol=0.01)


@pytest.mark.parametrize("shape", [(1, 30, 40), (9, 10, 11), (1, 2, 50), (1, 1, 5)])
def test_masked_pixels_change_nothing(shape):
    rng = np.random.default_rng(0)
    planes, inside = rng.random((2, *shape), np.float32), rng.random(shape) > 0.2
    features = texture_planes(planes, inside)
    assert features.shape == (2 + (10 if shape[0] > 1 else 8), *shape)
    assert np.isfinite(features).all()
    np.testing.assert_array_equal(
        texture_planes(np.where(inside, planes, np.nan), inside), features
    )


def test_markers_find_the_rare_classes(data):
    truth = np.asarray(Image.open(data / "rare" / "sandstone_0200_labels.png")) + 1
    markers = truth * (np.random.default_rng(0).random(truth.shape) < 0.01)
    image = data / "rare" / "sandstone_0200.png"
    result = fcmseg.segment(image, features="texture", markers=markers, mask=False)
    assert fcmseg.evaluate(result, truth, mask=markers == 0).dice.mean() > 0.84
