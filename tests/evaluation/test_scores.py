import json

import nibabel as nib
import numpy as np
import pytest
from handmade import handmade
from hypothesis import given
from hypothesis import strategies as st
from skimage.metrics import variation_of_information
from sklearn import metrics

from fcmseg import evaluate


def row(text):
    return np.array([[int(digit) for digit in text]])


@given(st.integers(1, 6), st.integers(1, 6), st.integers(0, 99))
def test_scores_agree_with_scikit_learn_and_ignore_numbering(n_labels, n_classes, seed):
    rng = np.random.default_rng(seed)
    truth = rng.integers(0, n_classes, (12, 9))
    labels = np.where(rng.random(truth.shape) < 0.7, truth, rng.integers(0, 6, truth.shape))
    labels = labels % n_labels + 1
    scores, flat = evaluate(labels, truth), (truth.ravel(), labels.ravel())
    assert scores.ari == pytest.approx(metrics.adjusted_rand_score(*flat))
    assert scores.pri == pytest.approx(metrics.rand_score(*flat))
    assert scores.nmi == pytest.approx(metrics.normalized_mutual_info_score(*flat), abs=1e-9)
    assert scores.vi == pytest.approx(variation_of_information(truth, labels).sum(), abs=1e-9)
    assert evaluate(9 - labels, truth * 100_000).accuracy == scores.accuracy


def test_labels_are_matched_and_a_missing_class_scores_zero():
    scores = evaluate(row("22211111"), row("11222223"))
    assert scores.matching == {1: 2, 2: 1}
    assert scores.dice == pytest.approx([0.8, 0.8, 0])
    assert scores.jaccard == pytest.approx([2 / 3, 2 / 3, 0])
    assert scores.accuracy == 6 / 8
    assert json.loads(json.dumps(scores.to_dict()))["hd95"][2] is None


@pytest.mark.parametrize(
    ("labels", "truth", "classes", "dice"),
    [
        ("111222", "000111", (0, 1), [1, 1]),  # a truth that counts from 0
        ("0001122", "0000011", (0, 1), [1, 1]),  # pores, and padding that the truth also calls 0
        ("00011122", "00001122", (1, 2), [0.8, 1]),  # a brain whose mask is too wide
        ("00001222", "00011222", (1, 2), [2 / 3, 1]),  # or too tight
        ("111222", "011222", (0, 1, 2), [0, 0.8, 1]),  # a small class 0 that was missed
    ],
)
def test_what_zero_means(labels, truth, classes, dice):
    scores = evaluate(row(labels), row(truth))
    assert scores.classes == classes
    assert scores.dice == pytest.approx(dice)


def test_background_and_mask_can_be_stated():
    assert evaluate(row("111222"), row("011222"), background=True).classes == (1, 2)
    assert evaluate(row("001222"), row("111222")).unlabeled == 2
    assert evaluate(row("001222"), row("111222"), mask=row("001111")).accuracy == 1


def test_several_truths_are_averaged():
    scores = evaluate(row("1122"), [row("1122"), row("1111")])
    assert (scores.pri, scores.vi, scores.covering) == pytest.approx((2 / 3, 0.5, 0.75))


def test_hd95_uses_the_files_spacing(tmp_path):
    truth = np.zeros((8, 8, 12), np.uint8)
    truth[1:7, 1:7, 2:6] = 1
    for name, data in ("truth", truth), ("labels", np.roll(truth, 2, axis=2)):
        nib.save(nib.Nifti1Image(data, np.diag([1, 1, 2.5, 1])), tmp_path / f"{name}.nii")
    paths = tmp_path / "labels.nii", tmp_path / "truth.nii"
    assert evaluate(*paths).hd95 == pytest.approx([5])
    assert evaluate(*paths, spacing=(1, 1, 1)).hd95 == pytest.approx([2])


@pytest.mark.parametrize("scale", [1, 255])
def test_fractions(scale):
    result = handmade(np.array([[2.0, 4.0, 8.0]]), [2, 8])  # first class: 1, 0.8, 0
    dark = np.array([[1, 0.6, 0]])
    scores = evaluate(result, fractions=[scale * (1 - dark), scale * dark])
    assert scores.rmse == pytest.approx([0.2 / 3**0.5] * 2, rel=1e-5)
    assert scores.fuzzy_dice == pytest.approx([2.4 / 2.6, 3.2 / 3.4], rel=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"truth": row("112")}, "shape"),
        ({"truth": None}, "nothing to score against"),
        ({"mask": row("0000")}, "nothing to score"),
        ({"spacing": (1, 0)}, "each of the 2 axes"),
        ({"fractions": [row("1100")]}, "one map for each"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(row("1122"), **{"truth": row("1122")} | options)
