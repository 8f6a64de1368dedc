import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from fcmseg.features.pyramid import Pyramid, derivatives, fill_outside
from fcmseg.lab.multiscale import FilterBank, count_responses

shapes = st.tuples(st.integers(1, 7), st.integers(1, 20), st.integers(1, 20))
spacings = st.tuples(*[st.sampled_from([1.0, 1.3, 4.0])] * 3)


def random(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


@given(shapes)
def test_the_filters_match_scipy(shape):
    planes, pyramid = random(2, *shape), Pyramid(shape, (1, 1, 1), 1)
    expected = planes
    for axis in (1, 2, 3):
        expected = ndimage.correlate1d(
            expected, np.array([1, 4, 6, 4, 1]) / 16, axis, mode="nearest"
        )
    np.testing.assert_allclose(pyramid.blur(planes, 0), expected, atol=1e-6)
    even = expected[:, ::2, ::2, ::2]
    halved = pyramid.reduce(planes, 0, 1)[tuple(map(slice, even.shape))]
    np.testing.assert_allclose(halved, even, atol=1e-6)
    highest = ndimage.maximum_filter(planes, (1, 3, 3, 3), mode="nearest")
    np.testing.assert_array_equal(pyramid.blur(planes, 0, maximum=True), highest)


@given(shapes, spacings)
def test_sampled_responses_are_those_that_are_projected(shape, spacing):
    everywhere = tuple(np.indices(shape).reshape(3, -1))
    bank = FilterBank.of(random(2, *shape), spacing, everywhere)
    matrix = random(3, count_responses(2))
    projected = bank.project(matrix).reshape(3, -1)
    np.testing.assert_allclose(projected, matrix @ bank.at(everywhere).T, atol=1e-4)


def test_the_derivatives_of_a_quadratic():
    y, x = np.indices((9, 9)) * np.array([2.0, 0.5])[:, None, None]
    found = derivatives((x * x + 3 * x * y)[None], np.array([1, 0.5, 2]))[:, 0, 4, 4]
    low, high = np.linalg.eigvalsh([[2, 3], [3, 0]])
    assert found == pytest.approx([np.hypot(2 * 2 + 3 * 8, 3 * 2), high, low], rel=1e-4)


@given(shapes, spacings)
def test_filling_keeps_the_inside_and_stays_in_its_range(shape, spacing):
    planes, mask = 5 + random(1, *shape), random(*shape) > 0.9
    mask[0, 0, 0] = True
    filled = fill_outside(np.where(mask, planes, np.nan), mask, spacing)
    np.testing.assert_allclose(filled[:, mask], planes[:, mask], rtol=1e-6)
    assert 4.999 < filled.min() <= filled.max() < 6.001
