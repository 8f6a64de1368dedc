"""The published spatial methods against their formulas and their papers."""

import numpy as np
import oracles
import phantoms
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from skimage.morphology import disk

import fcmseg
from fcmseg.core.images import FeatureImage, MaskedImage, exclude
from fcmseg.features.windows import local, reconstructed
from fcmseg.methods import FCMS, FLICM, FRFCM, SFCM, EnFCM, make_method


def scan(shape, channels=1):
    """Three noisy bands under a mask with holes, and wild values outside it."""
    rng = np.random.default_rng(0)
    bands = 3 * np.indices(shape).sum(axis=0) // sum(shape)
    image = rng.normal(50 + 40 * bands[..., None], 9, (*shape, channels))
    inside = rng.random(shape) > 0.1
    image[~inside] = 1e6
    return image, inside


def run(image, inside, method):
    return fcmseg.segment(image, 3, method=method, mask=inside, channel_axis=-1, tol=1e-6)


@pytest.mark.parametrize(("shape", "channels"), [((37, 41), 1), ((9, 10, 11), 1), ((30, 20), 2)])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("sfcm", {}),
        ("sfcm", {"p": 0, "q": 2}),
        ("sfcm", {"m": 1.7, "p": 1.5, "q": 0.5, "window": 3}),
        ("fcm_s", {}),
        ("fcm_s", {"form": "s1", "m": 2.5}),
        ("fcm_s", {"form": "s2", "alpha": 1.0}),
        ("enfcm", {}),
        ("flicm", {}),
        ("flicm", {"m": 1.6}),
    ],
)
def test_agrees_with_its_formulas(name, options, shape, channels):
    image, inside = scan(shape, channels)
    x, start = image[inside], np.repeat([[50.0], [90], [130]], channels, axis=1)

    def step(v):
        return getattr(oracles, name)(x, v, inside, **options)

    centers, u = step(start) if name == "flicm" else oracles.converged(step, start, 1e-6)
    result = run(image, inside, make_method(name, **options))
    np.testing.assert_allclose(result.centers, centers, atol=0.01)
    np.testing.assert_allclose(result.memberships[:, inside], u, atol=2e-3)
    assert not result.memberships[:, ~inside].any()
    assert (result.labels[inside] == result.memberships[:, inside].argmax(axis=0) + 1).all()


@pytest.mark.parametrize("shape", [(37, 41), (9, 10, 11)])
def test_frfcm_agrees_with_scikit_image(shape):
    image, inside = scan(shape)
    centers, u = oracles.frfcm(image[..., 0], np.array([[50.0], [90], [130]]), inside)
    result = run(image, inside, "frfcm")
    np.testing.assert_allclose(result.centers, centers, atol=0.01)
    np.testing.assert_allclose(result.memberships[:, inside], u, atol=1e-3)


def test_color_reconstruction_moves_whole_colors_in_order():
    levels = np.random.default_rng(0).random((1, 30, 30)).astype(np.float32)
    planes = np.stack([levels, -levels / 2, levels / 4])
    found = reconstructed(FeatureImage(planes, MaskedImage(np.moveaxis(planes, 0, -1))), 3)
    wanted = oracles.opened_and_closed(levels[0], np.ones((30, 30), bool), disk(3))
    np.testing.assert_array_equal(found[:, 0], [wanted, -wanted / 2, wanted / 4])


@given(arrays(np.int8, st.tuples(*[st.integers(1, 6)] * 3), elements=st.integers(-1, 4)))
def test_filters_match_on_any_small_masked_volume(values):
    inside, planes = values >= 0, values[None].astype(np.float32)
    if inside.any():
        medians = oracles.window_median(planes[:, inside], inside)
        np.testing.assert_array_equal(local("median", planes, inside, 3)[:, inside], medians)
        wanted = oracles.opened_and_closed(planes[0], inside)
        found = reconstructed(
            FeatureImage(exclude(planes, inside), MaskedImage(values[..., None], inside)), 1
        )
        np.testing.assert_array_equal(found[0, inside], wanted[inside])


@pytest.mark.parametrize(
    "method",
    [
        SFCM(q=0),
        *(FCMS(alpha=0, form=form) for form in ("s", "s1", "s2")),
        EnFCM(alpha=0),
        FLICM(window=1),
        FRFCM(radius=0, window=1),
    ],
    ids=repr,
)
def test_without_its_neighbors_it_is_fcm(method):
    image, inside = scan((37, 41))
    np.testing.assert_allclose(
        run(image, inside, method).memberships, run(image, inside, "fcm").memberships, atol=1e-4
    )


@pytest.mark.parametrize("form", ["s", "s1", "s2"])
def test_fcm_s_descends(form):
    image, inside = scan((37, 41))
    objective = fcmseg.segment(
        image[..., 0], 3, method=FCMS(form=form), mask=inside, init=[40, 50, 60]
    ).objective
    assert len(objective) > 5
    assert np.diff(objective).max() <= 1e-6 * objective[0]


@pytest.mark.parametrize("name", ["sfcm", "fcm_s", "flicm"])
def test_default_tolerance_reaches_the_fixed_point_of_a_large_image(name):
    image = phantoms.with_gaussian_noise(phantoms.three_levels(192), 0.02)
    loose, tight = (fcmseg.segment(image, 3, method=name, tol=tol) for tol in (2e-4, 2e-6))
    np.testing.assert_allclose(loose.centers, tight.centers, atol=0.1)


@pytest.mark.parametrize(
    ("spoil", "amount", "published"),
    [(phantoms.with_gaussian_noise, 0.05, 99.64), (phantoms.with_salt_and_pepper, 0.2, 99.86)],
)
def test_frfcm_nears_its_published_accuracy(spoil, amount, published):
    """The paper's levels, class shares and noise, on a square between two grounds."""
    truth = np.tile(np.where(np.arange(256) < 115, 1, 3), (256, 1))
    truth[77:179, 77:179] = 2
    runs = [fcmseg.segment(spoil(truth, amount, seed), 3, method="frfcm") for seed in range(3)]
    accuracy = 100 * np.mean([result.labels == truth for result in runs])
    assert accuracy == pytest.approx(published, abs=0.3)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("sfcm", {"window": 4}, "window must be odd"),
        ("sfcm", {"p": 0, "q": 0}, "both be 0"),
        ("fcm_s", {"form": "s3"}, "form must be one of s, s1, s2"),
        ("enfcm", {"alpha": -1}, "alpha must be a number, at least 0"),
        ("flicm", {"alpha": 1}, "no parameter 'alpha'; it takes m, window"),
        ("frfcm", {"radius": 1.5}, "radius must be a whole number"),
    ],
)
def test_wrong_parameters_are_named(name, options, cause):
    with pytest.raises(ValueError, match=cause):
        make_method(name, **options)
