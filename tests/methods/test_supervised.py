"""The method `markers`: classes that are learned from a few strokes."""

import json
from pathlib import Path

import numpy as np
import pytest
from markers_accuracy import dice, ours, read_set, score, strokes
from scipy import ndimage

import fcmseg

pytestmark = pytest.mark.filterwarnings("error")

SHAPE = (160, 160)


def blobs(seed, share=0.4, sigma=12, shape=SHAPE):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), sigma)
    return field > np.quantile(field, 1 - share)


def noise(seed, shape=SHAPE):
    return np.random.default_rng(100 + seed).normal(size=shape)


def disks(seed, share):
    rng, found, (y, x) = np.random.default_rng(seed), np.zeros(SHAPE, bool), np.indices(SHAPE)
    while found.mean() < share:
        found |= np.hypot(y - rng.integers(10, 150), x - rng.integers(10, 150)) < 9
    return found


def cells(seed, share=0.2):
    truth = disks(seed, share)
    return 20 + 100.0 * truth + 6 * noise(seed), truth + 1


def two_looks(seed):
    truth = blobs(seed, sigma=6)
    return 120 + truth * np.where(blobs(seed + 9, 0.5), 60, -60) + 8 * noise(seed), truth + 1


def grain(seed):
    return 120 + np.where(blobs(seed), 20, 6) * noise(seed), blobs(seed) + 1


def stripes(seed):
    return 120 + 30 * np.sin(np.where(blobs(seed), *np.indices(SHAPE))), blobs(seed) + 1


def model_of(image, truth, **options):
    return fcmseg.fit([image], markers=[strokes(truth, 0)], **options)


@pytest.mark.parametrize("scene", [two_looks, grain, stripes])
def test_classes_that_values_cannot_tell_apart_carry_over_to_another_exposure(scene):
    image, truth = scene(1)
    assert dice(model_of(*scene(0)).segment(0.4 * image).labels, truth) > 0.93


@pytest.mark.parametrize("marked", [0.03, 0.6])
@pytest.mark.parametrize("share", [0, 0.01, 0.6])
def test_the_amount_of_a_class_is_not_taken_for_exposure(marked, share):
    image, truth = cells(1, share)
    labels = model_of(*cells(0, marked)).segment(image).labels
    assert np.mean(labels != truth) < 5e-4 + share / 20


def test_another_bit_depth_and_white_balance_change_nothing():
    gray, truth = cells(0)
    image = (gray[..., None] * [1.5, 1.0, 0.7]).clip(0, 255).astype(np.uint8)
    model = model_of(image, truth)
    other = image * np.array([100, 200, 150], np.uint16)
    assert np.mean(model.segment(other).labels == model.segment(image).labels) > 0.999


@pytest.mark.parametrize("offset", [-1000, 1e12])
def test_values_far_from_zero(offset):
    (a, truth_a), (b, truth_b) = cells(0), cells(1)
    assert dice(model_of(a + offset, truth_a).segment(b + offset).labels, truth_b) > 0.98


def test_the_marks_of_several_images_add_up_and_keep_their_numbers():
    (a, truth_a), (b, truth_b), (c, truth_c) = cells(0), cells(1), cells(2)
    marks = [(strokes(truth_a, 0) == 1) * 2, None, (strokes(truth_c, 0) == 2) * 1]
    for method in ("auto", "fcm"):
        model = fcmseg.fit([a, b, c], markers=marks, method=method)
        assert np.mean(model.segment(b).labels == 3 - truth_b) > 0.99


def test_marked_images_may_differ_in_exposure():
    (a, truth_a), (b, truth_b), (c, truth_c) = map(two_looks, range(3))
    model = fcmseg.fit([a, 3 * b], markers=[strokes(truth_a, 0), strokes(truth_b, 0)])
    assert dice(model.segment(c).labels, truth_c) > 0.97


def test_one_set_of_markers_is_not_stamped_on_many_images():
    image, truth = cells(0)
    with pytest.raises(fcmseg.InputError, match=r"each of the 2 images, such as \[marks, None\]"):
        fcmseg.fit([image, image], markers=strokes(truth, 0))


def test_a_masked_volume_with_thick_slices():
    shape, options = (16, 64, 64), {"spacing": (3, 1, 1)}
    truths = [blobs(seed, sigma=(3, 9, 9), shape=shape) + 1 for seed in (0, 1)]
    a, b = (100 + np.where(t == 2, 20, 5) * noise(i, shape) for i, t in enumerate(truths))
    marks, mask = np.zeros(shape, int), np.ones(shape, bool)
    marks[8], mask[:, :9] = strokes(truths[0][8], 1), False
    model = fcmseg.segment(a, markers=marks, **options).model
    result = model.segment(b, mask=mask, **options)
    assert np.mean((result.labels == truths[1])[mask]) > 0.92
    np.testing.assert_allclose(result.memberships.sum(axis=0), mask, atol=1e-5)
    np.testing.assert_array_equal(result.labels, (result.memberships.argmax(axis=0) + 1) * mask)
    spoiled = model.segment(np.where(mask, b, np.nan), **options)
    np.testing.assert_array_equal(spoiled.memberships, result.memberships)


def test_a_faint_band_among_many_decides():
    truth = blobs(0) + 1
    cube = 100 + noise(0, (*SHAPE, 20)) + 30 * blobs(5)[..., None]
    cube[..., 7] += 6 * truth
    result = fcmseg.segment(cube, markers=strokes(truth, 1), channel_axis=-1)
    assert dice(result.labels, truth) > 0.95


@pytest.mark.parametrize("where", [np.s_[:, 10::20], np.s_[10::20, 10::20]], ids=["lines", "dots"])
def test_things_of_one_pixel_survive(where):
    truth, marks = np.ones(SHAPE, int), np.zeros(SHAPE, int)
    truth[where], marks[:60, :12] = 2, 1
    labels = fcmseg.segment(50 * truth + 4 * noise(0), markers=marks * truth).labels
    assert dice(labels, truth) > 0.98


def test_a_stored_model_keeps_its_memberships():
    """It fails if a filter or a constant changes. Models then need a way to keep the old ones."""
    folder = Path(__file__).parent / "stored_markers"
    with np.load(folder / "expected.npz") as file:
        stored = dict(file)
    result = fcmseg.load_model(folder / "model.json").segment(stored["image"])
    np.testing.assert_allclose(result.memberships, stored["memberships"], atol=0.005)


def test_the_fuzzifier_softens_the_memberships_and_keeps_the_labels():
    image, truth = grain(0)
    crisp, soft = (model_of(image, truth, m=m).segment(image) for m in (1.3, 3))
    np.testing.assert_array_equal(crisp.labels, soft.labels)
    assert crisp.uncertainty.mean() < soft.uncertainty.mean() / 2


def test_a_stored_model_gives_the_same_result_and_a_damaged_one_is_refused(tmp_path):
    (image, truth), path = two_looks(0), tmp_path / "model.json"
    model = model_of(image, truth)
    model.save(path)
    again = fcmseg.load_model(path).segment(image, n_threads=1)
    np.testing.assert_array_equal(again.memberships, model.segment(image).memberships)
    stored = json.loads(path.read_text())
    stored["method"]["learned"]["projection"].pop()
    path.write_text(json.dumps(stored))
    with pytest.raises(fcmseg.InputError, match=r"model\.json.*projection"):
        fcmseg.load_model(path)


def test_marks_that_contradict_each_other_are_doubted():
    image, truth = cells(0)
    marks = strokes(truth, 0)
    marks[(marks == 1) & (noise(1) > 0)] = 3
    with pytest.warns(fcmseg.FitWarning, match="of the marks of class [13] look more like"):
        fcmseg.fit([image], markers=[marks])


def test_a_class_without_marks_is_found_by_its_values():
    image, truth = cells(0)
    result = fcmseg.segment(image, 2, markers=strokes(truth, 0) == 2)
    assert (result.method, dice(result.labels, 3 - truth) > 0.99) == ("spatial", True)
    assert "class 2 has no marks" in result.notes[0]


@pytest.mark.parametrize("image", [[[0, 9]], [[0], [9]], [[[0, 9]] * 2] * 2])
def test_the_smallest_images(image):
    marks = (np.array(image) > 0) + 1
    model = fcmseg.fit([np.array(image)], markers=[marks])
    np.testing.assert_array_equal(model.segment(np.array(image)).labels, marks)


@pytest.mark.filterwarnings("ignore::fcmseg.FitWarning")
@pytest.mark.parametrize(("name", "least"), [("blood-2", 0.7), ("nuclei-3t3", 0.8)])
def test_real_images(data, name, least):
    assert score(ours, read_set(data / "lab" / name)[1::4])[0] > least
