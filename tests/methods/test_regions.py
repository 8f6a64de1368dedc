import numpy as np
import pytest
from PIL import Image
from scipy.io import loadmat
from volumes import COLORS, disk_photo

import fcmseg
from fcmseg.methods.regions import Regions
from fcmseg.photo import superpixels
from fcmseg.photo.region_graph import Cues, RegionGraph


def regions(image, n_classes="auto", **options):
    return fcmseg.segment(image, n_classes, **{"method": "regions"} | options)


@pytest.fixture(scope="module")
def coffee(samples):
    return np.asarray(Image.open(samples / "coffee.png").reduce(2))


@pytest.mark.parametrize("noise", [0, 6, 30])
def test_finds_the_regions_and_their_number(noise):
    photo, truth = disk_photo(noise=noise)
    result = regions(photo)
    assert result.n_classes == 3
    assert (result.labels == truth).mean() > 0.998
    np.testing.assert_allclose(result.centers, COLORS, atol=6)


def test_memberships_are_soft_and_agree_with_the_labels(coffee):
    result = regions(coffee)
    assert 5 <= result.n_classes <= 20
    assert result.converged
    np.testing.assert_allclose(result.memberships.sum(axis=0), 1, atol=1e-5)
    np.testing.assert_array_equal(result.memberships.argmax(axis=0) + 1, result.labels)
    top = result.memberships.max(axis=0)
    assert np.median(top) > 0.85
    assert (top < 0.7).mean() > 0.01


def test_detail_changes_the_count(coffee):
    counts = [regions(coffee, method=Regions(detail=d)).n_classes for d in (-1, 0, 1)]
    assert counts[0] < counts[1] < counts[2]


@pytest.mark.parametrize("count", [2, 7, 40])
def test_a_given_count_leaves_no_class_empty(coffee, count):
    assert np.unique(regions(coffee, count).labels).tolist() == list(range(1, count + 1))


def test_a_given_count_groups_look_alikes_that_do_not_touch():
    y, x = np.indices((150, 200))
    truth = 1 + (np.hypot(y % 50 - 25, x % 50 - 25) < 16) * (1 + (y // 50 + x // 50) % 2)
    photo = COLORS[truth - 1] + np.random.default_rng(0).normal(0, 5, (*truth.shape, 3))
    assert (regions(photo.astype(np.uint8), 3).labels == truth).mean() > 0.995


def test_tells_textures_of_one_mean_apart():
    truth = 1 + (np.indices((128, 128))[1] > 64)
    image = np.random.default_rng(0).normal(0, truth**2)
    assert fcmseg.evaluate(regions(image, 2), truth).accuracy > 0.97


@pytest.mark.parametrize("shrunk", [False, True])
def test_threads_and_masked_pixels_change_nothing(coffee, shrunk, monkeypatch):
    if shrunk:
        monkeypatch.setattr(superpixels, "WORKING_PIXELS", 6000)
    y, x = np.indices(coffee.shape[:2])
    mask = (np.hypot(y - 100, x - 150) < 125) & (x % 70 > 3) | (y + x == 0)
    one = regions(coffee, mask=mask, n_threads=1)
    other = regions(np.where(mask[..., None], coffee, 255 - coffee), mask=mask, n_threads=3)
    np.testing.assert_array_equal(one.memberships, other.memberships)
    np.testing.assert_array_equal(one.labels > 0, mask)
    np.testing.assert_allclose(one.memberships.sum(axis=0), mask, atol=1e-5)


def test_units_of_a_gray_image_change_nothing(coffee):
    gray = coffee[..., 1]
    expected = regions(gray).labels
    for other in (
        gray / 255,
        gray.astype(np.uint16) * 200 + 77,
        np.asfortranarray(gray * 1e-3 + 1e5),
    ):
        np.testing.assert_array_equal(regions(other).labels, expected)


def test_borders_are_placed_at_full_size(monkeypatch):
    monkeypatch.setattr(superpixels, "WORKING_PIXELS", 10_000)
    photo, truth = disk_photo(size=431)
    assert (regions(photo, 3).labels != truth).sum() < 30


def test_a_volume():
    truth = 1 + (np.linalg.norm(np.indices((30, 34, 38)) - 16, axis=0) < 11)
    volume = truth + np.random.default_rng(0).normal(0, 0.15, truth.shape)
    assert (regions(volume).labels == truth).mean() > 0.995


@pytest.mark.parametrize("shape", [(1, 12), (12, 1), (2, 2), (3, 400)])
def test_tiny_and_thin_images(shape):
    truth = 1 + (np.indices(shape)[np.argmax(shape)] >= max(shape) / 2)
    np.testing.assert_array_equal(regions(truth, 2).labels, truth)


def test_a_mask_in_more_pieces_than_classes():
    photo, truth = disk_photo()
    mask = (np.indices(truth.shape) % 6 < 4).all(axis=0)
    assert (regions(photo, 3, mask=mask).labels == truth)[mask].mean() > 0.97


def test_markers_decide_what_belongs_together():
    photo, truth = disk_photo()
    markers = np.zeros_like(truth)
    markers[5, 5] = markers[60, 72] = 2
    markers[5, 150] = 1
    labels = regions(photo, markers=markers).labels
    assert (labels == np.where(truth == 2, 1, 2)).mean() > 0.995


def test_unmarked_classes_take_the_free_numbers():
    photo, truth = disk_photo()
    markers = np.zeros_like(truth)
    markers[60, 72] = 1
    assert (regions(photo, 3, markers=markers).labels == truth % 3 + 1).mean() > 0.995


def test_what_cannot_be_done_is_refused():
    photo, truth = disk_photo()
    with pytest.raises(ValueError, match="use markers"):
        regions(photo, 3, init=COLORS)
    with pytest.raises(ValueError, match="superpixels"):
        regions(photo, 30, method=Regions(n_superpixels=10))
    with pytest.raises(ValueError, match="n_superpixels"):
        Regions(n_superpixels=0)
    markers = np.zeros_like(truth)
    markers[0, :2] = 1, 2
    with pytest.raises(ValueError, match="shares its superpixel"):
        regions(photo, markers=markers)


def test_merging_in_place_equals_regrouping_at_each_step():
    rng = np.random.default_rng(0)
    rows = rng.random((12, 80)).astype(np.float32)
    rows[:, 1] = 0
    ends = np.array([(a, b) for a in range(12) for b in (a + 1, a + 3) if b < 12])
    graph = RegionGraph(rows, ends, rng.random((len(ends), 3)), 0.5, 0.1)
    cues = Cues(*rng.random(9))
    tree, groups = graph.tree(cues), np.arange(12)
    for height in tree.heights:
        merged = graph.grouped(groups)
        costs = merged.costs(cues)
        assert height == pytest.approx(costs.min(), abs=1e-4)
        kept, joined = merged.ends[costs.argmin()]
        groups = np.unique(np.where(groups == joined, kept, groups), return_inverse=True)[1]
    assert groups.max() == 0


def test_accuracy_on_photos_that_were_not_tuned_on(data):
    rows = []
    for path in sorted((data / "bsds500-val").glob("*.jpg"))[1::2]:
        stored = loadmat(path.with_suffix(".mat"))["groundTruth"][0]
        scores = fcmseg.evaluate(regions(path), [one["Segmentation"][0, 0] for one in stored])
        rows.append((scores.pri, scores.vi, scores.covering))
    pri, vi, covering = np.mean(rows, axis=0)
    assert pri > 0.78
    assert vi < 1.75
    assert covering > 0.57


def test_supervoxels_follow_the_spacing():
    planes = np.zeros((1, 24, 96, 96), np.float32)
    cells = superpixels.find_superpixels(planes, None, (4.0, 1.0, 1.0), 64).cells
    depth, _, width = np.ptp(np.argwhere(cells == cells[9, 36, 36]), axis=0) + 1
    assert 3 < width / depth < 5
