import numpy as np
import pytest
from markers_accuracy import read_set
from markers_features import slide
from skimage.color import rgb2hed

import fcmseg
from fcmseg.features.color import STAINS, stain_amount


@pytest.mark.parametrize("stain", STAINS)
def test_each_stain_is_found_under_the_others(stain, tmp_path):
    where = np.random.default_rng(0).random((3, 6, 6)).repeat(8, 1).repeat(8, 2) > 0.5
    density = np.tensordot(0.4 * where, list(STAINS.values()), (0, 0))
    image = np.round(255 * 10**-density).astype(np.uint8)
    fcmseg.fit([image], 2, features=stain).save(tmp_path / "stain.json")
    labels = fcmseg.load_model(tmp_path / "stain.json").segment(image).labels
    np.testing.assert_array_equal(labels, where[list(STAINS).index(stain)] + 1)


def test_the_amounts_are_those_of_scikit_image():
    rgb = np.random.default_rng(0).uniform(0.01, 1, (3, 50))
    expected = 6 * rgb2hed(rgb.T).T  # It divides by the log of a millionth.
    found = np.concatenate([stain_amount(stain, rgb.copy()) for stain in STAINS])
    np.testing.assert_allclose(found, expected ** [[1.3], [1], [1]], atol=1e-6)


def test_a_gray_image_has_no_stain():
    with pytest.raises(fcmseg.InputError, match="'dab' needs an RGB image"):
        fcmseg.segment(np.eye(9), 2, features="dab")


def test_real_slides(data):
    own, peer = np.mean([slide(*pair) for pair in read_set(data / "lab" / "h-and-e")[1::2]], axis=0)
    assert own > peer
