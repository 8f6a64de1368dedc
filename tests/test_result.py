import io
from dataclasses import replace

import nibabel as nib
import numpy as np
import PIL.Image
import pytest
from handmade import handmade
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy

from fcmseg import Image
from fcmseg.core.summary import class_sums
from fcmseg.palette import label_colors
from fcmseg.runtime.threads import using_threads


def noisy(shape, seed=0):
    return np.random.default_rng(seed).uniform(0, 100, shape)


def test_every_label_has_its_own_color():
    colors = label_colors()
    assert colors.dtype == np.uint8
    assert colors[0].tolist() == [0, 0, 0]
    assert len(np.unique(colors, axis=0)) == 256


@given(st.integers(2, 9), st.lists(st.integers(1, 12), min_size=2, max_size=3), st.integers(0, 99))
def test_uncertainty_is_normalized_entropy(n_classes, shape, seed):
    result = handmade(noisy(shape, seed), np.linspace(0, 100, n_classes))
    expected = entropy(result.memberships.astype(float), base=n_classes)
    np.testing.assert_allclose(result.uncertainty, expected, atol=2e-6)


@pytest.mark.parametrize("offset", [0, 1e12])
def test_summary_measures_each_class(offset):
    data = np.asfortranarray(noisy((40, 50, 60)) + offset)
    inside = noisy(data.shape, 1) > 30
    data[~inside] = np.nan
    result = handmade(data, [offset + 20, offset + 70], inside, spacing=(1, 2, 1.5), unit="mm")
    assert not result.uncertainty[~inside].any()
    for row in result.summary():
        own = result.labels == row["label"]
        assert (row["pixels"], row["hard_size"], row["unit"]) == (own.sum(), 3 * own.sum(), "mm^3")
        assert row["share"] == pytest.approx(own.sum() / inside.sum())
        assert row["spread"] == pytest.approx([(data[own] - offset).std()])
        assert row["mean_uncertainty"] == pytest.approx(result.uncertainty[own].mean())


def test_an_empty_class_has_a_row_of_zeros():
    row = handmade(noisy((9, 9)), [50, 900]).summary()[1]
    assert (row["pixels"], row["spread"], row["unit"]) == (0, [0], "pixels")


def test_sums_add_over_chunks_and_ignore_the_thread_count():
    result = handmade(noisy((900, 700, 2)), [[20, 20], [70, 70]])

    def sums(rows):
        data, labels = result.image.data[rows], result.labels[rows]
        return class_sums(data, labels, result.memberships[:, rows], result.centers)

    with using_threads(1):
        whole = sums(np.s_[:])
    with using_threads(2):
        np.testing.assert_array_equal(sums(np.s_[:]), whole)
    np.testing.assert_allclose(sums(np.s_[:333]) + sums(np.s_[333:]), whole)


def test_overlay_styles():
    data = np.zeros((20, 30))
    data[:, 15:] = 10
    inside = np.ones(data.shape, bool)
    inside[0] = False
    result = handmade(data, [0, 10], inside)
    colors = label_colors()
    for style in ("fill", "soft"):
        np.testing.assert_array_equal(result.overlay(style, 1)[1:], colors[result.labels[1:]])
        assert result.overlay(style)[0, [0, 29]].tolist() == [[0] * 3, [255] * 3]
    expected = [[0] * 3, colors[1], colors[2], [255] * 3]
    np.testing.assert_array_equal(result.overlay("contour")[10, 13:17], expected)
    with pytest.raises(ValueError, match="fill, contour, soft"):
        result.overlay("outline")


def test_a_photo_looks_the_same_at_any_depth():
    photo = noisy((20, 30, 3)).astype(np.uint8)
    result = handmade(photo, [[20] * 3, [70] * 3], color=True)
    for data in (photo / 255, (photo.astype(np.uint16) * 257).astype(">u2")):
        other = replace(result, image=Image(data, -1, color=True))
        np.testing.assert_array_equal(other.overlay(), result.overlay())


@given(st.permutations([0, 1, 2]), st.tuples(*[st.sampled_from([1, -1])] * 3))
def test_a_volume_looks_the_same_however_it_is_stored(order, flips):
    def picture(scan):
        spacing = scan.header.get_zooms()
        return handmade(scan.get_fdata(), [20, 70], affine=scan.affine, spacing=spacing).overlay()

    scan = nib.Nifti1Image(noisy((9, 11, 7)), np.diag([1.0, 1, 3, 1]))
    stored = scan.as_reoriented(np.column_stack([order, flips]))
    np.testing.assert_array_equal(picture(stored), picture(scan))


def test_a_volume_has_true_aspect_and_the_patients_left_on_the_left():
    data = np.zeros((40, 80, 20))
    data[:20, 40:] = 1  # left and anterior
    result = handmade(data, [0, 1], affine=np.diag([1.0, 1, 4, 1]), spacing=(1, 1, 4))
    picture = result.overlay(alpha=1)
    assert picture.shape == (320, 160 + 160 + 320 + 12, 3)
    np.testing.assert_array_equal(picture[5, [10, 150]], label_colors()[[2, 1]])
    np.testing.assert_array_equal(picture[315, 10], label_colors()[1])


def test_a_result_shows_itself():
    result = handmade(noisy((20, 30)), [20, 70])
    assert "20x30 into 2 classes by fcm" in repr(result)
    shown = PIL.Image.open(io.BytesIO(result._repr_png_()))
    np.testing.assert_array_equal(shown, result.overlay())
