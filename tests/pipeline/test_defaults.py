"""Inputs on which a default could be silently wrong."""

from dataclasses import replace

import numpy as np
import phantoms
import PIL.Image
import pytest
from scipy import ndimage

import fcmseg
from fcmseg.cluster.count import count_classes
from fcmseg.cluster.samples import Samples
from fcmseg.core import crop
from fcmseg.methods import GMM, Spatial

TRUTH = phantoms.three_levels(128)
GRAY = phantoms.with_noise(60.0 * TRUTH, 6).round().astype(np.uint8)


def nuclei(blur=1.2, spread=0.15):
    """Bright disks of unequal brightness on 5% of the image, under photon noise."""
    rng, (y, x) = np.random.default_rng(0), np.indices((400, 400))
    signal = np.zeros((400, 400))
    for row, column in rng.uniform(0, 400, (45, 2)):
        signal[np.hypot(y - row, x - column) < rng.uniform(7, 10)] = 600 * rng.lognormal(0, spread)
    return rng.poisson(ndimage.gaussian_filter(signal, blur) + 100).astype("u2"), 1 + (signal > 0)


@pytest.mark.parametrize(
    ("where", "value", "spread"),
    [(np.s_[9:12, 9:12], 65535, 0.5), (np.s_[9:29, 9:29], 8000, 0.15), (np.s_[:, 9], 65535, 0.15)],
    ids=["speck", "debris", "hot column"],
)
def test_an_artifact_does_not_take_the_class_of_the_nuclei(where, value, spread):
    image, truth = nuclei(spread=spread)
    image[where] = value
    assert fcmseg.evaluate(fcmseg.segment(image, 2), truth).dice[1] > 0.8


def test_a_speck_gets_a_class_that_nothing_else_needs():
    image = nuclei()[0]
    image[9:13, 9:13] = 65535
    assert fcmseg.segment(image, 3).summary()[2]["pixels"] == 16


def test_the_zeroed_ground_of_scattered_objects_is_not_padding():
    image, truth = nuclei(blur=0.3)
    assert (fcmseg.segment(image * (image > 300), 2).labels == truth).mean() > 0.99


def resampled_ct():
    y, x = np.ogrid[-1:1:300j, -1:1:300j]
    truth = np.select(
        [np.hypot(x, y) > 1, np.hypot(x, y) < 0.1, np.hypot(x, y) < 0.7], [0, 3, 2], 1
    )
    image = np.where(truth, phantoms.with_noise(np.array([0, -1000, 40, 700])[truth], 15), -3024)
    return ndimage.zoom(image, 0.8, order=1), ndimage.zoom(truth, 0.8, order=0)


@pytest.mark.parametrize("chunked", [False, True])
def test_resampled_padding_takes_no_class(chunked):
    image, truth = resampled_ct()
    source = pytest.importorskip("dask.array").from_array(image, 70) if chunked else image
    labels = np.asarray(fcmseg.segment(source).labels)
    assert not labels[truth == 0].any()
    assert (labels == truth).mean() > 0.97


@pytest.mark.parametrize("white", [1, 255])
def test_floats_that_overshoot_white_keep_their_level(samples, white):
    photo = fcmseg.read_image(samples / "coffee.png").data[::3, ::3]
    model, floats = fcmseg.fit([photo], 4), photo * (white / 255)
    floats[0, 0] = 1.2 * white
    assert (model.segment(floats).labels == model.segment(photo).labels).mean() > 0.99
    assert (fcmseg.segment(floats, 4).labels == model.segment(photo).labels).mean() > 0.99


@pytest.mark.parametrize("other", [GRAY.astype("u2") * 257, GRAY.astype("u2") * 16, GRAY / 255])
def test_gray_of_another_depth_is_refused(other, tmp_path):
    fcmseg.fit([GRAY]).save(tmp_path / "model.json")
    with pytest.raises(ValueError, match="one type and scale"):
        fcmseg.load_model(tmp_path / "model.json").segment(other)
    with pytest.raises(ValueError, match="cannot share classes"):
        fcmseg.fit([GRAY, other])


def test_a_model_takes_its_own_scale_in_any_type():
    model = fcmseg.fit([GRAY, GRAY.astype("u2")])
    assert np.array_equal(model.segment(1.0 * GRAY).labels, model.segment(GRAY).labels)
    assert not model.segment(np.zeros((9, 9), "f4")).warnings
    with pytest.warns(fcmseg.FitWarning, match="another scale"):
        model.segment(GRAY.astype("u2") * 257)


def test_blended_edges_are_not_classes(tmp_path):
    drawing = PIL.Image.fromarray(np.uint8(255 * (phantoms.three_levels(1024) == 2)))
    shrunk = np.asarray(drawing.resize((250, 250), PIL.Image.Resampling.LANCZOS))
    logo = np.full((200, 200, 3), 255, np.uint8)
    logo[20:80, 20:80], logo[100:180, 100:180], logo[150:152, 10:90] = (255, 0, 0), (0, 0, 255), 0
    PIL.Image.fromarray(logo).save(tmp_path / "logo.jpg", quality=85)
    images = shrunk, tmp_path / "logo.jpg", nuclei(spread=0)[0]
    assert [fcmseg.suggest_classes(image).best for image in images] == [2, 4, 2]


@pytest.mark.parametrize("method", ["fcm", "frfcm", "enfcm"])
def test_the_count_does_not_depend_on_the_method(samples, method):
    assert fcmseg.segment(samples / "phantom.png", "auto", method=method).n_classes == 3


def test_markers_saved_as_gray_levels_are_refused():
    with pytest.raises(ValueError, match="128, 255, which would give 255 classes"):
        fcmseg.segment(GRAY, markers=np.array([0, 0, 128, 255])[TRUTH])


def test_a_fourth_measurement_is_not_silently_taken_for_alpha():
    with pytest.warns(fcmseg.FitWarning, match="channel_axis=-1"):
        fcmseg.segment(np.stack([GRAY] * 4, axis=-1))


def test_a_mixture_does_not_spend_a_class_on_a_clipped_value():
    truth = 1 + (TRUTH == 2)
    image = phantoms.with_noise(60.0 * (truth - 1), 14).clip(0).round()
    full, default = (fcmseg.segment(image, 2, method=m) for m in (GMM(covariance="full"), "gmm"))
    assert (full.labels == truth).mean() < 0.7 < 0.95 < (default.labels == truth).mean()


def test_class_names_must_match_the_classes():
    with pytest.raises(ValueError, match="2 class_names for 3 classes"):
        replace(fcmseg.segment(GRAY), class_names=("a", "b"))


def test_arrays_keep_their_own_outputs(tmp_path):
    saved = [fcmseg.segment(image).save(tmp_path)[-1].name for image in (GRAY, GRAY.T, GRAY)]
    assert saved == ["image.json", "image_2.json", "image.json"]


@pytest.mark.parametrize("method", ["fcm", "spatial", "sfcm"])
@pytest.mark.parametrize("shape", [(1100, 1100), (110, 110, 110)], ids=["2-D", "3-D"])
def test_packing_a_sparse_mask_changes_no_label(shape, method, monkeypatch):
    mask = phantoms.blobs(0.02, shape) if len(shape) == 2 else phantoms.blobs(0.003, shape)
    image = phantoms.with_noise(1.0 * phantoms.blobs(0.5, shape, seed=1), 0.15)
    model = fcmseg.fit([image], 2, method=Spatial(strength=0) if method == "spatial" else method)
    assert crop.pack(mask.reshape(-1, *shape[-2:]), 8)
    packed = model.segment(image, mask=mask), fcmseg.segment(image, 2, method=method, mask=mask)
    monkeypatch.setattr(crop, "_LEAST_PIXELS", np.inf)
    whole = model.segment(image, mask=mask), fcmseg.segment(image, 2, method=method, mask=mask)
    np.testing.assert_allclose(packed[0].memberships, whole[0].memberships, atol=1e-5)
    assert np.array_equal(packed[1].labels > 0, mask)
    assert (packed[1].labels == whole[1].labels)[mask].mean() > 0.999


def test_many_classes_converge_to_a_fixed_point(samples):
    photo = fcmseg.read_image(samples / "chelsea.png").data
    result = fcmseg.segment(photo, 16, method="fcm", features="raw")
    weights = result.memberships.reshape(16, -1).astype(float) ** 2
    means = weights @ photo.reshape(-1, 3) / weights.sum(axis=1, keepdims=True)
    assert result.converged
    np.testing.assert_allclose(result.centers, means, atol=0.01)


def test_rare_bright_pixels_do_not_look_like_another_scale():
    image = (100 + 3000 * phantoms.blobs(0.003)).astype("u2")
    model = fcmseg.fit([image, image.astype("f4")], 2)
    assert np.array_equal(model.segment(image.astype("i4")).labels, 1 + (image > 100))


def test_the_count_with_dots_or_few_weighted_pixels():
    dots, weights = np.zeros((99, 99)), np.zeros(GRAY.shape)
    dots[::9, ::9], weights[35:45] = 1, 1
    assert fcmseg.segment(dots, "auto", method="fcm").n_classes == 2
    assert fcmseg.segment(GRAY, "auto", sample_weight=weights).n_classes == 3


def test_the_blurred_edge_between_large_classes_is_no_class():
    truth = np.where(phantoms.blobs(0.003, seed=1), 3, 1 + phantoms.blobs(0.5))
    image = phantoms.with_noise(ndimage.gaussian_filter(np.array([0, 50, 110, 200.0])[truth], 1), 8)
    assert fcmseg.evaluate(fcmseg.segment(image), truth).dice.min() > 0.8


@pytest.mark.parametrize("chunked", [False, True])
def test_one_bright_pixel_keeps_the_white_level(samples, chunked):
    photo = fcmseg.read_image(samples / "coffee.png").data[::3, ::3] * np.uint16(16)
    spoiled = photo.copy()
    spoiled[70, 90] = 65535
    source = pytest.importorskip("dask.array").from_array(spoiled, 80) if chunked else spoiled
    result = fcmseg.segment(source, 4)
    assert result.model.scaler.whites == {"uint16": 4095}
    assert (np.asarray(result.labels) == fcmseg.segment(photo, 4).labels).mean() > 0.995


def test_whole_numbers_with_little_noise_are_no_comb_of_classes():
    levels = np.random.default_rng(0).normal(10 + 12 * (phantoms.three_levels() == 2), 1.2)
    count = count_classes(Samples(levels.round().reshape(1, -1)), 10)
    assert (count.best, count.weak) == (2, False)
