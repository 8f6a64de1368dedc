"""The conventions that every method keeps."""

import importlib.util

import numpy as np
import pytest

import fcmseg
from fcmseg.methods import METHODS
from fcmseg.pipeline.method import OneImageMethod

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

GRAYS = np.array([[40], [120], [200]])
COLORS = np.array([[30, 40, 110], [190, 80, 60], [220, 230, 150]])


@pytest.fixture(params=METHODS)
def method(request):
    if request.param == "autoencoder" and not importlib.util.find_spec("torch"):
        pytest.skip("needs the deep extra")
    return request.param


def bands(shape, levels, sigma=5):
    """Three bands along the last axis, in the order bright, dark, middle."""
    truth = np.broadcast_to(np.array([3, 1, 2])[np.arange(shape[-1]) * 3 // shape[-1]], shape)
    image = np.random.default_rng(0).normal(levels[truth - 1], sigma).round().astype(np.uint8)
    return (image[..., 0] if levels.shape[1] == 1 else image), truth


def run(image, method, **options):
    return fcmseg.segment(image, 4 if method == "noise" else 3, method=method, **options)


@pytest.mark.parametrize("levels", [GRAYS, COLORS], ids=["gray", "color"])
@pytest.mark.parametrize("shape", [(48, 60), (12, 20, 36)], ids=["2d", "3d"])
def test_a_masked_image(method, shape, levels):
    image, truth = bands(shape, levels)
    mask = np.ones(shape, bool)
    mask[:3], mask[..., 5:9, 10:16] = False, False
    options = {"mask": mask, "channel_axis": None if levels is GRAYS else -1}
    image.flags.writeable = False
    result = run(image, method, **options)

    assert result.method == method
    assert (result.labels.dtype, result.labels.shape) == (np.uint8, shape)
    assert result.memberships.dtype == np.float32
    assert result.memberships.shape == (result.n_classes, *shape)
    assert np.array_equal(result.labels > 0, mask)
    assert (result.labels == truth)[mask].mean() > 0.95
    np.testing.assert_allclose(result.memberships.sum(axis=0), mask, atol=1e-5)
    assert result.memberships.min() >= 0
    own = np.take_along_axis(result.memberships, result.labels[None].clip(1) - 1, 0)[0]
    np.testing.assert_allclose(own, result.memberships.max(axis=0), atol=1e-6)
    np.testing.assert_allclose(result.centers[:3], levels, atol=10)
    assert 0 <= result.uncertainty.min() <= result.uncertainty.max() <= 1

    spoiled = image.copy()
    spoiled[~mask] = 255
    assert np.array_equal(run(spoiled, method, **options).memberships, result.memberships)


def test_missing_values_are_outside_and_do_not_spread(method):
    image, _ = bands((48, 60), GRAYS)
    gappy = image.astype(np.float32)
    gappy[7, 7], gappy[20:24, 30:33], gappy[40, 50] = np.nan, np.inf, -np.inf
    result, masked = run(gappy, method), run(image, method, mask=np.isfinite(gappy))
    assert np.isfinite(result.memberships).all()
    assert np.array_equal(result.labels, masked.labels)


def test_the_thread_count_changes_nothing(method):
    image, _ = bands((300, 420), COLORS, sigma=8)
    one, three = run(image, method, n_threads=1), run(image, method, n_threads=3)
    assert np.array_equal(one.memberships, three.memberships)
    assert np.array_equal(one.centers, three.centers)


def test_the_storage_of_gray_data_changes_no_label(method):
    image, _ = bands((72, 90), GRAYS, sigma=9)
    forms = {
        "uint16": image.astype(np.uint16) * 257,
        "big-endian": image.astype(">i4"),
        "Fortran": np.asfortranarray(image, np.float32),
        "strided": np.repeat(image, 2, axis=1)[:, ::2],
        "tiny": image * 1e-50,
        "huge": image * 1e50,
        "RGB": np.dstack([image] * 3),
    }
    if method != "mri":
        forms |= {"offset": image + 1e12, "negative": image.astype(np.int16) - 1000}
    expected = run(image, method).labels
    for name, form in forms.items():
        assert np.array_equal(run(form, method).labels, expected), name


def test_the_bit_depth_of_color_changes_no_label(method):
    image, _ = bands((48, 60), COLORS)
    expected = run(image, method)
    twelve_bit = (image * (4095 / 255)).round().astype(np.uint16)
    forms = {1: image / 255, 255: image * 1.0, 4095: twelve_bit, 65535: image * np.uint16(257)}
    for white, form in forms.items():
        result = run(form, method)
        # Twelve bits cannot hold these values exactly.
        assert (result.labels != expected.labels).mean() <= 0.01 * (white == 4095), white
        np.testing.assert_allclose(result.centers[:3] * 255 / white, expected.centers[:3], atol=2)


def test_a_saved_model_repeats_the_fit(method, tmp_path):
    image, _ = bands((48, 60), COLORS)
    if issubclass(METHODS[method], OneImageMethod):
        with pytest.raises(ValueError, match="cannot share its classes"):
            fcmseg.fit([image], method=method)
        return
    expected = run(image, method)
    fcmseg.fit([image], expected.n_classes, method=method).save(tmp_path / "model.json")
    model = fcmseg.load_model(tmp_path / "model.json")
    np.testing.assert_allclose(model.segment(image).memberships, expected.memberships, atol=1e-5)
    blank = model.segment(np.zeros_like(image), mask=False)
    np.testing.assert_allclose(blank.memberships.sum(axis=0), 1, atol=1e-5)
    assert not model.segment(image, mask=np.zeros(image.shape[:2])).labels.any()


@pytest.mark.parametrize(
    ("image", "options", "cause"),
    [
        (np.full((20, 20), 7), {}, "constant"),
        (np.zeros((20, 20)), {}, "constant"),
        (np.eye(20) + 5, {}, "only 2 distinct values"),
        (np.ones((1, 1)), {}, "constant"),
        (np.full((20, 20), np.nan), {}, "no pixel"),
        (np.arange(400).reshape(20, 20), {"mask": np.zeros((20, 20))}, "mask is empty"),
        (np.arange(400).reshape(20, 20), {"mask": np.ones((20, 21))}, "shape"),
        (np.arange(400).reshape(20, 20), {"m": 0.5}, "m must be"),
    ],
)
def test_data_that_cannot_be_split_give_the_cause(method, image, options, cause):
    with pytest.raises(ValueError, match=cause):
        run(image, method, **options)
