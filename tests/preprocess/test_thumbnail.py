"""The reduced copy, and its filters beside SciPy's."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from fcmseg.core.dataset import InMemory
from fcmseg.core.images import MaskedImage
from fcmseg.lab.thumbnail import Thumbnail, enlarged, window_mean, window_sum


@given(st.tuples(*[st.integers(1, 12)] * 3), st.tuples(*[st.integers(0, 9)] * 3))
def test_window_filters(shape, radii):
    array, window = np.random.default_rng(0).random(shape), [2 * radius + 1 for radius in radii]
    sums = ndimage.uniform_filter(array, window, mode="constant") * np.prod(window)
    np.testing.assert_allclose(window_sum(array, window), sums)
    for valid in (array >= 0, array > 0.5):
        means = window_mean(array, valid, window)
        totals = window_sum(array * valid, window)
        np.testing.assert_allclose(means * window_sum(valid, window), totals, atol=1e-9)


def test_a_ramp_survives_reducing_and_enlarging():
    ramp = np.indices((1, 500, 700)).sum(axis=0).astype(float)
    image = MaskedImage(ramp[..., None])
    thumbnail, back = Thumbnail.of(InMemory(image)), np.zeros_like(ramp)
    for box, field in enlarged(thumbnail.values[..., 0], image):
        back[box] = field
    assert thumbnail.valid.size <= 2**16
    np.testing.assert_allclose(back[:, 5:-5, 5:-5], ramp[:, 5:-5, 5:-5], atol=0.5)


def test_blocks_follow_the_spacing():
    image = MaskedImage(np.zeros((20, 400, 400, 1), np.uint8), spacing=(10, 1, 1))
    thumbnail = Thumbnail.of(InMemory(image))
    assert thumbnail.valid.shape[0] == 20
    assert thumbnail.window(50) == [5, 15, 15]
