import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from fcmseg.brain.volume import Volume, blurred
from fcmseg.filters import interpolate

shapes = st.tuples(*[st.integers(1, 9)] * 3)


@given(shapes, st.integers(0, 99))
def test_interpolation_is_scipys(shape, seed):
    rng = np.random.default_rng(seed)
    values, at = rng.random(shape), rng.uniform(-3, 12, (3, 50))
    expected = ndimage.map_coordinates(values, at, order=1, mode="nearest")
    np.testing.assert_allclose(interpolate(values, at), expected, atol=1e-5)


@given(shapes, st.integers(0, 99))
def test_a_crop_around_points_keeps_their_values(shape, seed):
    rng = np.random.default_rng(seed)
    volume = Volume(rng.random(shape), np.diag([2, -1, 3, 1]))
    points = rng.uniform(-9, 20, (3, 1)) + rng.uniform(-4, 4, (3, 5))
    crop = volume.cropped(volume.box_around(points))
    np.testing.assert_allclose(crop.at(points), volume.at(points), atol=1e-5)


@given(shapes, st.integers(0, 99))
def test_a_grid_is_its_points(shape, seed):
    rng = np.random.default_rng(seed)
    scan = Volume(rng.random((6, 7, 8)), np.diag([2, -1, 1.5, 1]))
    grid = Volume(np.ones(shape, bool), np.r_[rng.normal(0, 2, (3, 4)), [[0, 0, 0, 1]]])
    points = grid.positions(grid.values)
    np.testing.assert_allclose(scan.on_grid(grid).ravel(), scan.at(points), atol=1e-4)
    assert np.array_equal(scan.field_of_view(grid).ravel(), scan.covers(points))


def test_reducing_keeps_a_ramp_in_its_place():
    scan = Volume(np.indices((41, 50, 20))[1], np.diag([0.9, -0.7, 3, 1]))
    small = scan.reduced(2)
    inner = np.pad(np.ones(np.array(small.values.shape) - 6, bool), 3)
    np.testing.assert_allclose(small.values[inner], small.positions(inner)[1] / -0.7, atol=0.01)


def test_the_blur_is_gaussian():
    values = np.pad(np.random.default_rng(0).random((5, 6, 7)), 12)
    np.testing.assert_allclose(
        blurred(values, 1.4), ndimage.gaussian_filter(values, 1.4), atol=1e-4
    )
