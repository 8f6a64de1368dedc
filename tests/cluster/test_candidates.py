"""The measures that judge a fit, the start that needs no seed, and the square-root scale."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.filters import threshold_otsu

from fcmseg.cluster.candidates import split_start
from fcmseg.cluster.quality import Neighborhoods, edge_agreement, separation
from fcmseg.cluster.samples import Samples
from fcmseg.cluster.tone import Root

NOISE = np.random.default_rng(0).normal(size=100_000)


@pytest.mark.parametrize("share", [0.01, 0.5])
def test_separation_does_not_depend_on_the_sizes(share):
    x = NOISE + 10 * (np.arange(len(NOISE)) < share * len(NOISE))
    assert separation(Samples(x[None]), np.array([[0.0], [10]])) == pytest.approx(
        25 / 26, abs=0.005
    )


def test_the_halves_of_a_gaussian():
    centers = np.array([[-0.8], [0.8]])
    assert separation(Samples(NOISE[None]), centers) == pytest.approx(2 / np.pi, abs=0.015)


def test_edge_agreement_is_a_correlation():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1, 3, 500))
    labels, edges = x[0] > 1, Neighborhoods(x).edges
    expected = np.corrcoef(labels.any(axis=0) != labels.all(axis=0), edges)[0, 1]
    assert edge_agreement(labels, edges) == pytest.approx(expected)


def test_the_first_cut_is_otsus_threshold():
    x = np.random.default_rng(0).gamma(2, 20, 5000).astype(np.uint8)
    low = x <= threshold_otsu(x)
    centers = np.sort(split_start(Samples(x[None]), 2).ravel())
    np.testing.assert_allclose(centers, [x[low].mean(), x[~low].mean()])


@given(st.integers(0, 99), st.integers(2, 9), st.integers(1, 4))
def test_the_start_ignores_the_order_of_the_samples(seed, n_classes, n_features):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n_features, 60))
    first, second = (split_start(Samples(a), n_classes) for a in (x, rng.permutation(x, axis=1)))
    assert len(np.unique(first, axis=0)) == n_classes
    np.testing.assert_allclose(np.sort(first, axis=0), np.sort(second, axis=0), atol=1e-6)


@pytest.mark.parametrize("degree", [2, 3])
def test_a_root_turns_back_along_its_line(degree):
    x = (np.outer([1, 2, -1], np.linspace(0, 1, 50)) + 3).astype(np.float32)
    root, share = Root.of(Samples(x), degree)
    assert share == pytest.approx(1)
    np.testing.assert_allclose(root.inverse(root(x).T), x.T, atol=1e-5)


def test_only_a_dark_image_gets_the_cube_root():
    skewed = np.random.default_rng(0).lognormal(0, 2, (1, 1000))
    assert [Root.of(Samples(x), None)[0].degree for x in (skewed, -skewed)] == [3, 2]
