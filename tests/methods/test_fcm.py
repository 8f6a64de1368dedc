"""Textbook FCM against published numbers, an oracle and scikit-fuzzy."""

import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.color import rgb2lab
from sklearn.datasets import load_iris, make_blobs

import fcmseg
from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples
from fcmseg.features import color


def segment_rows(rows, n_classes, **options):
    rows = np.asarray(rows, float).reshape(len(rows), 1, -1)
    options = {"method": "fcm", "channel_axis": -1, "features": "raw", **options}
    return fcmseg.segment(rows, n_classes, **options)


@pytest.fixture(scope="module")
def photo(samples):
    return fcmseg.read_image(samples / "coffee.png").data


@pytest.mark.parametrize(
    ("x", "first_row", "centers"),
    [
        ([[1, 2, 4, 7], [3, 5, 8, 9]], [0.8, 0.7, 0.2, 0.1], [[1.568, 4.051], [5.348, 8.215]]),
        ([[2, 4, 6]], [0.8, 0.6, 0.3], [[2.991]]),
        ([[1, 3, 5]], [0.9, 0.5, 0.2], [[1.600]]),
        ([[1, 4, 7]], [0.8, 0.6, 0.2], [[2.269], [6.143]]),
    ],
)
def test_worked_center_steps(x, first_row, centers):
    # With one center every membership is 1, so weights of u^2 give the step for that row.
    start = np.zeros((1, len(x)))
    for u, expected in zip([np.array(first_row), 1 - np.array(first_row)], centers, strict=False):
        sums = Rule().sums(Samples(np.array(x), u**2), start)
        np.testing.assert_allclose(Rule().update(sums, start)[0], expected, atol=1e-3)


def test_worked_membership_steps():
    points = Samples(np.array([[1, 2, 4, 7], [3, 5, 8, 9]]))
    u = Rule().assign(points, np.array([[1.568, 4.051], [5.348, 8.215]]))[1]
    np.testing.assert_allclose(u[0], [0.970, 0.952, 0.080, 0.058], atol=1e-3)
    u = Rule().assign(Samples(np.array([[4]])), np.array([[2], [8]]))[1]
    np.testing.assert_allclose(u[:, 0], [0.8, 0.2], atol=1e-6)


@pytest.mark.parametrize("init", ["k-means++", "random", "forgy", np.eye(3, 4) + 3], ids=str)
@pytest.mark.parametrize("stop", ["centers", "memberships"])
def test_iris(init, stop):
    result = segment_rows(load_iris().data, 3, init=init, stop=stop, tol=1e-5)
    expected = [
        [5.003966, 3.414089, 1.482816, 0.253546],
        [5.888932, 2.761069, 4.363952, 1.397315],
        [6.775011, 3.052382, 5.646782, 2.053547],
    ]
    np.testing.assert_allclose(result.centers, expected, atol=1e-4)
    assert result.objective[-1] == pytest.approx(60.50571, abs=1e-3)
    assert np.diff(result.objective).max() < 1e-6 * result.objective[0]


@pytest.mark.parametrize("m", [1.5, 2, 3])
@pytest.mark.parametrize("form", ["color", "gray", "float"])
def test_memberships_match_converged_scikit_fuzzy(photo, m, form):
    cmeans = pytest.importorskip("skfuzzy").cmeans
    image = photo[::3, ::2]  # more pixels than the coreset holds
    if form != "color":
        image = image[..., 1] + (form == "float") * np.random.default_rng(0).random(image.shape[:2])
    result = fcmseg.segment(image, 4, method="fcm", features="raw", m=m)
    ours = result.memberships.reshape(4, -1).astype(float)
    theirs = cmeans(image.reshape(ours.shape[1], -1).T * 1.0, 4, m, 1e-4, 200, init=ours)[1]
    assert np.abs(ours - theirs).max() < 0.002


@given(st.integers(0, 99), st.integers(2, 9), st.integers(1, 8), st.floats(1.05, 5))
def test_a_sweep_matches_the_oracle(seed, c, p, m):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rng.integers(1, 1500), p)).astype(np.float32)
    v, w = rng.normal(size=(c, p)).astype(np.float32), rng.random(len(x))
    d = oracles.squared(x, v)
    u = oracles.memberships(d, m)
    np.testing.assert_allclose(Rule(m).assign(Samples(x.T), v)[1], u, atol=2e-5)
    sums, a = Rule(m).sums(Samples(x.T, w), v), u**m * w
    np.testing.assert_allclose(sums[:, :-1], np.c_[a @ x, a.sum(axis=1)], rtol=1e-3, atol=1e-3)
    assert sums[:, -1].sum() == pytest.approx((a * d).sum(), rel=1e-4)


@pytest.mark.parametrize("m", [1.1, 2, 3])
def test_centers_at_zero_distance_share_the_membership(m):
    u = Rule(m).assign(Samples(np.array([[1.0, 5.0]])), np.array([[1.0], [1.0], [5.0]]))[1]
    assert u.tolist() == [[0.5, 0], [0.5, 0], [0, 1]]


def test_weights_act_like_repeats():
    rng = np.random.default_rng(1)
    rows, counts = rng.normal(size=(60, 2)), rng.integers(0, 5, 60)
    weighted = segment_rows(rows, 3, init=rows[:3], sample_weight=counts[:, None], tol=1e-5)
    repeated = segment_rows(rows.repeat(counts, axis=0), 3, init=rows[:3], tol=1e-5)
    np.testing.assert_allclose(weighted.centers, repeated.centers, atol=1e-4)


def test_one_iteration_from_given_centers_is_the_textbook_step(photo):
    start = np.array([[20.0, 10, 5], [150, 70, 30], [240, 200, 160]])
    with pytest.warns(fcmseg.FitWarning, match="did not converge"):
        result = fcmseg.segment(photo, 3, method="fcm", features="raw", init=start, max_iter=1)
    assert (result.n_iter, result.converged) == (1, False)
    expected = oracles.fcm(photo.reshape(-1, 3), start)[0]
    np.testing.assert_allclose(result.centers, expected, atol=1e-3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_classes", [12, 32])
def test_many_classes_reach_a_fixed_point_of_all_pixels(photo, n_classes):
    result = fcmseg.segment(photo, n_classes, method="fcm", features="raw")
    step = oracles.fcm(photo.reshape(-1, 3), result.centers)[0] - result.centers
    assert np.abs(step).max() < 0.005


def test_restarts_keep_the_lowest_objective():
    rows = make_blobs(600, centers=12, cluster_std=0.2, random_state=0)[0]
    one, many = (segment_rows(rows, 12, init="forgy", m=1.3, n_init=n) for n in (1, 30))
    assert many.objective[-1] < 0.8 * one.objective[-1]


def test_values_that_the_sample_misses_still_count():
    image = np.zeros((700, 700, 2))
    image[3, 5], image[600, 11] = (1, 0), (2, 9)
    result = fcmseg.segment(image, 3, method="fcm", channel_axis=-1)
    assert (result.labels[3, 5], result.labels[600, 11]) == (2, 3)


def test_collapse_and_empty_classes_are_reported():
    rows = np.random.default_rng(0).normal(size=(500, 12))
    with pytest.warns(fcmseg.FitWarning, match="collapsed"):
        segment_rows(rows, 3, m=2)
    with pytest.warns(fcmseg.FitWarning) as caught:
        result = segment_rows(rows[:, 0], 3, init=[1, 1, -1])
    assert "class 3 is empty" in result.warnings
    assert len(caught) == 2


def test_the_default_m_does_not_collapse_many_features():
    rows, truth = make_blobs(2000, 30, centers=25, random_state=0)
    result = segment_rows(rows, 25)
    assert 1 < result.m < 2
    assert fcmseg.evaluate(result.labels, truth[:, None] + 1).ari > 0.9


def test_lab_matches_scikit_image_and_turns_back():
    rgb = np.random.default_rng(0).random((4000, 3)) ** 3
    lab = color.to_lab(np.array(rgb.T, np.float32, order="C")).T
    np.testing.assert_allclose(100 * lab, rgb2lab(rgb), atol=2e-3)
    np.testing.assert_allclose(color.from_lab(lab), rgb, atol=1e-4)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_fits_survive_threads_and_fork(photo):
    expected = fcmseg.segment(photo).labels
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(fcmseg.segment, [photo] * 4))
    with multiprocessing.get_context("fork").Pool(2) as children:
        results += children.map_async(fcmseg.segment, [photo] * 2).get(120)
    assert all(np.array_equal(result.labels, expected) for result in results)


@pytest.mark.parametrize(
    "options",
    [
        {"n_classes": 1},
        {"n_classes": 256},
        {"n_classes": 2.5},
        {"m": 1},
        {"m": np.nan},
        {"method": "fmc"},
        {"features": "rgb"},
        {"init": "best"},
        {"init": [[1, 2, 3]]},
        {"max_iter": 0},
        {"n_threads": 0},
        {"contrast": "dwi"},
        {"sample_weight": -np.ones((400, 600))},
    ],
    ids=lambda options: next(iter(options)),
)
def test_a_wrong_option_is_named(photo, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        fcmseg.segment(photo, **options)


def test_an_empty_file_is_named(tmp_path):
    (tmp_path / "nothing.png").touch()
    with pytest.raises((ValueError, OSError), match=r"nothing\.png.*empty"):
        fcmseg.segment(tmp_path / "nothing.png")
