import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from fcmseg import filters
from fcmseg.runtime.threads import using_threads

shapes = st.lists(st.integers(1, 14), min_size=2, max_size=3).map(tuple)
seeds = st.integers(0, 999)


@given(shapes, seeds, st.sampled_from([("symmetric", "reflect"), ("edge", "nearest")]))
def test_the_gaussian_is_scipys(shape, seed, modes):
    rng = np.random.default_rng(seed)
    array, sigmas = rng.random(shape), rng.uniform(0, 4, len(shape))
    expected = ndimage.gaussian_filter(array, sigmas, truncate=3, mode=modes[1])
    np.testing.assert_allclose(filters.gaussian(array, sigmas, 3, modes[0]), expected, atol=1e-5)


@given(shapes, seeds, st.sampled_from([np.int64, np.float32, bool]))
def test_the_maximum_is_scipys(shape, seed, dtype):
    rng = np.random.default_rng(seed)
    values, window = rng.uniform(-99, 99, shape), 2 * rng.integers(0, 9, len(shape)) + 1
    array = values > 90 if dtype is bool else values.astype(dtype)
    expected = ndimage.maximum_filter(array, window, mode="nearest")
    np.testing.assert_array_equal(filters.window_maximum(array, window), expected)


@given(shapes, seeds, st.sampled_from([0.02, 0.3, 0.9]))
def test_the_distances_are_scipys(shape, seed, share_outside):
    rng = np.random.default_rng(seed)
    mask, spacing = rng.random(shape) > share_outside, 1e-9 * rng.uniform(0.2, 5, len(shape))
    mask.flat[rng.integers(mask.size)] = False
    expected = ndimage.distance_transform_edt(mask, spacing)
    np.testing.assert_allclose(filters.distance_transform(mask, spacing), expected, rtol=1e-5)


def test_threads_change_no_bit():
    array = np.random.default_rng(0).random((40, 130, 150), np.float32)

    def filtered(n_threads):
        with using_threads(n_threads):
            return (
                filters.gaussian(array, (1, 2, 3), 3),
                filters.window_maximum(array, (3, 5, 7)),
                filters.distance_transform(array > 0.001, (2, 1, 1)),
            )

    np.testing.assert_array_equal(filtered(1), filtered(3))
