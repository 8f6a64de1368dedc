import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markers_accuracy import read_set
from markers_features import f1
from skimage.measure import regionprops

import fcmseg

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def balls(shape, *each, spacing=1.0):
    grid = np.moveaxis(np.indices(shape), 0, -1) * spacing
    return np.any([np.linalg.norm(grid - at, axis=-1) < radius for *at, radius in each], axis=0)


def result_of(levels, n_classes=2, **options):
    return fcmseg.segment(100.0 * levels, n_classes, method="fcm", channel_axis=None, **options)


@pytest.mark.parametrize("zoom", [0.5, 1, 4])
def test_holes_are_filled_specks_dropped_and_pairs_split_at_any_size(zoom):
    def draw(*each):
        return balls((int(90 * zoom), int(130 * zoom)), *each, spacing=1 / zoom)

    mask = draw((24, 24, 14), (24, 46, 14), (64, 30, 14), (60, 90, 14), (20, 100, 7), (80, 60, 2))
    result = result_of(mask & ~draw((64, 30, 5)))
    objects = result.objects(2)
    assert len(objects) == objects.labels.max() == 5
    np.testing.assert_array_equal(objects.labels > 0, mask & ~draw((80, 60, 2)))
    assert len(result.objects(2, split=False)) == 4
    assert len(result.objects(2, min_size=0)) == 6
    assert len(result.objects(2, min_size=200 * zoom**2)) == 4
    for unfilled in (False, 20 * zoom**2):
        assert not result.objects(2, fill_holes=unfilled).labels[draw((64, 30, 5))].any()


def test_long_things_stay_whole():
    y, x = np.indices((100, 100)) - 50
    ellipse = np.hypot((x + y) / 55, (x - y) / 14) < 1
    assert len(result_of(ellipse | (np.abs(x - 0.3 * y - 38) < 3) & (y < -5)).objects()) == 2


def test_a_small_lobe_stays_with_its_object_unless_its_neck_is_narrow():
    others = [(25, x, 14) for x in (25, 65, 105)]
    for distance, count in ((19, 4), (22.5, 5)):
        mask = balls((100, 130), *others, (70, 40, 14), (70, 40 + distance, 9))
        assert len(result_of(mask).objects(2)) == count


def test_an_object_that_the_edge_cuts_off_is_no_speck():
    mask = balls((60, 130), *((25, x, 14) for x in (25, 65, 105)), (69, 40, 14), (50, 85, 4))
    assert [row["touches_border"] for row in result_of(mask).objects(2).table].count(True) == 1
    assert len(result_of(mask).objects(2)) == 4


def test_a_blot_does_not_set_the_size_of_many_small_things():
    dots = [(y, x, 4) for y in range(10, 100, 20) for x in (10, 30, 50)]
    assert len(result_of(balls((100, 160), (50, 110, 40), *dots)).objects()) == 16


def test_the_table_is_in_physical_units_also_for_oblong_pixels():
    mask = balls((60, 200), (30, 40, 20), (0, 85, 12), spacing=np.array([1, 0.5]))
    objects = result_of(mask, spacing=(1, 0.5), unit="um").objects("class 2")
    cut, whole = json.loads(json.dumps(objects.table))
    assert tuple(whole) == objects.columns
    expected = {"y": 30, "x": 40, "size": 400 * np.pi, "diameter": 40, "major_axis": 40}
    expected |= {"perimeter": 40 * np.pi, "circularity": 1, "mean_1": 100, "membership": 1}
    assert {key: whole[key] for key in expected} == pytest.approx(expected, rel=0.03)
    assert (whole["unit"], whole["touches_border"], cut["touches_border"]) == ("um", False, True)


def test_shapes_agree_with_regionprops():
    y, x = np.indices((80, 80)) - 40
    objects = result_of(np.hypot((x + y) / 40, (x - y) / 20) < 1).objects()
    [row], [region] = objects.table, regionprops(objects.labels)
    found = [row[key] for key in ("major_axis", "minor_axis", "perimeter")]
    expected = [region.axis_major_length, region.axis_minor_length, region.perimeter_crofton]
    assert found == pytest.approx(expected, rel=0.01)


def test_balls_in_thick_slices():
    spacing = np.array([2.0, 1, 1])
    mask = balls((24, 30, 40), (14, 15, 15, 10), (30, 15, 21, 10), spacing=spacing)
    table = result_of(mask, spacing=spacing, unit="mm").objects().table
    assert [row["z"] for row in table] == pytest.approx([14, 30], abs=0.6)
    assert [row["diameter"] for row in table] == pytest.approx([20, 20], rel=0.03)


def test_classes_are_joined_and_the_mask_is_a_border():
    cells = balls((40, 80), (20, 20, 12), (20, 60, 12)) * 1 + balls((40, 80), (20, 20, 5))
    objects = result_of(cells, 3, mask=np.indices((40, 80))[1] < 68).objects([3, 2])
    assert (objects.classes, objects.name) == ((2, 3), "class 2 + class 3")
    assert [row["touches_border"] for row in objects.table] == [False, True]
    assert [row["membership"] for row in objects.table] == pytest.approx([1, 1])


@pytest.mark.parametrize("everywhere", [1, 2])
def test_a_class_that_is_empty_or_everywhere(everywhere):
    result = result_of(np.eye(8))
    objects = replace(result, labels=np.full((8, 8), everywhere, np.uint8)).objects(2)
    assert [row["pixels"] for row in objects.table] == [64] * (everywhere - 1)
    assert objects.columns == result.objects(2).columns


@given(st.sampled_from([(17, 23), (1, 30), (1, 9, 9), (5, 8, 7)]), st.integers(0, 99))
def test_splitting_numbers_each_pixel_once(shape, seed):
    mask = np.random.default_rng(seed).random(shape) > 0.5
    objects = result_of(mask).objects(min_size=0, fill_holes=False)
    np.testing.assert_array_equal(objects.labels > 0, mask)
    assert [row["pixels"] for row in objects.table] == list(np.bincount(objects.labels[mask])[1:])


@pytest.mark.parametrize(
    "bad", [{"label": 3}, {"label": "cells"}, {"label": []}, {"min_size": -1}, {"split": -2}]
)
def test_bad_options(bad):
    with pytest.raises(fcmseg.InputError, match=r"label|no class is named|min_size|split"):
        result_of(np.eye(8)).objects(**bad)


@pytest.mark.filterwarnings("ignore::fcmseg.FitWarning")
@pytest.mark.parametrize(("name", "least"), [("nuclei-u2os", 0.9), ("nuclei-3t3", 0.8)])
def test_real_nuclei(data, name, least):
    pairs = read_set(data / "lab" / name, "instances")[1::2]
    scores = [f1(fcmseg.segment(image, 2).objects().labels, truth) for image, truth in pairs]
    assert np.mean(scores) > least


@given(st.integers(0, 999), st.sampled_from([0.01, 0.2, 0.35, 0.6]))
def test_outlines_of_ragged_objects_are_scikit_images(seed, share):
    mask = np.random.default_rng(seed).random((23, 31)) < share
    mask[seed % 23, seed % 31] = True
    result = fcmseg.segment(mask, 2, method="fcm")
    objects = result.objects(2, min_size=0, fill_holes=False, split=False)
    found = [(row["solidity"], row["perimeter"]) for row in objects.table]
    expected = [(one.solidity, one.perimeter_crofton) for one in regionprops(objects.labels)]
    np.testing.assert_allclose(found, expected)
