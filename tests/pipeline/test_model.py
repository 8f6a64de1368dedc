"""Pooled fits, feature spaces and stored models."""

import json
from pathlib import Path

import numpy as np
import phantoms
import pytest

import fcmseg
from fcmseg import Features

TRUTH = phantoms.three_levels(96)
PALETTE = np.array([[0, 0, 0], [6, 6, 9], [200, 70, 60], [220, 220, 140]])
PHOTO = phantoms.with_noise(PALETTE[TRUTH], 1.5).clip(0, 255).round().astype(np.uint8)
STORED = Path(__file__).parents[1] / "stored"


def test_an_image_that_lacks_a_class_does_not_invent_it():
    lacking = np.minimum(TRUTH, 2)
    images = [phantoms.with_noise(50.0 * truth, 8) for truth in (TRUTH, lacking)]
    model = fcmseg.fit(images, 3)
    np.testing.assert_allclose(model.centers[:, 0], [50, 100, 150], atol=1)
    assert (model.segment(images[1]).labels == lacking).mean() > 0.999


def test_pooling_equals_one_large_image(samples):
    photo = fcmseg.read_image(samples / "chelsea.png").data
    pooled = fcmseg.fit([photo[:40], photo[40:]], 3, method="fcm")
    whole = fcmseg.segment(photo, 3, method="fcm")
    np.testing.assert_allclose(pooled.centers, whole.centers, atol=0.05)


def test_a_dark_image_keeps_the_models_white():
    deep = PHOTO.astype(np.uint16) * 257
    model = fcmseg.fit([deep], 3)
    assert deep[:20, :20].max() < 4095
    assert (model.segment(deep[:20, :20]).labels == 1).all()
    assert (model.segment(np.zeros_like(PHOTO)).labels == 1).all()
    for other in (PHOTO, PHOTO / 255):
        assert np.array_equal(model.segment(other).labels, TRUTH)


@pytest.mark.parametrize(
    "features",
    [
        "raw",
        "hsv",
        "gray",
        Features("lab", scaling="zscore"),
        Features("raw", scaling="minmax", pca=2),
        Features(position=0.1),
    ],
    ids=str,
)
def test_a_model_holds_its_features_scale(features, tmp_path):
    fcmseg.fit([PHOTO], 3, features=features).save(tmp_path / "model.json")
    result = fcmseg.load_model(tmp_path / "model.json").segment(PHOTO[20:])
    assert np.array_equal(result.labels, TRUTH[20:])
    np.testing.assert_allclose(result.centers, PALETTE[1:], atol=2)


def test_scaling_lets_a_small_feature_count():
    rng = np.random.default_rng(0)
    own = np.dstack([rng.normal(0, 1000, TRUTH.shape), rng.normal(TRUTH > 2, 0.01)])
    image = 1.0 * (TRUTH > 2)
    for scaling, separated in (None, False), ("zscore", True), ("minmax", True):
        result = fcmseg.segment(
            image, 2, method="fcm", features=Features(array=own, scaling=scaling)
        )
        assert ((result.labels == image + 1).mean() > 0.99) == separated


def test_a_position_weight_splits_equal_areas():
    image = phantoms.with_noise(np.zeros((40, 120)), 1)
    labels = fcmseg.segment(image, 2, method="fcm", features=Features(position=20)).labels
    assert {*labels[:, :50].ravel()}.isdisjoint(labels[:, 70:].ravel())


def test_other_channels_are_refused():
    model = fcmseg.fit([PHOTO[..., 0]], 3)
    with pytest.raises(ValueError, match="3 channel"):
        model.segment(PHOTO)


@pytest.mark.parametrize(
    ("keys", "value"),
    [
        (["format"], "other"),
        (["format_version"], 99),
        (["values"], [[1.0]]),
        (["method", "m"], 0.5),
        (["method", "surprise"], 1),
        (["fit", "centers"], [[0, 0, 0], [1, 1, 1], [np.nan] * 3]),
        (["fit"], {}),
        (["space", "scale"], [0, 1, 1]),
        (["space"], None),
    ],
)
def test_a_damaged_model_is_refused(keys, value, tmp_path):
    stored = place = fcmseg.fit([PHOTO], 3).to_dict()
    for key in keys[:-1]:
        place = place[key]
    place[keys[-1]] = value
    (tmp_path / "bad.json").write_text(json.dumps(stored))
    with pytest.raises(ValueError, match=r"bad\.json: not a valid fcmseg model"):
        fcmseg.load_model(tmp_path / "bad.json")


def test_a_model_of_format_1_still_opens():
    result = fcmseg.load_model(STORED / "model_format_1.json").segment(PHOTO)
    assert np.array_equal(result.labels, TRUTH)
    np.testing.assert_allclose(result.centers, PALETTE[1:], atol=1)
