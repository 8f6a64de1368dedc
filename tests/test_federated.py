import json

import numpy as np
import pytest
from volumes import agreement, phases

import fcmseg
from fcmseg.federated import combine, site_sums, starting_model


def federate(sites, model):
    for _ in range(300):
        model = combine([json.dumps(site_sums(site, model)) for site in sites], tol=1e-7)
        if model.converged:
            return model
    raise AssertionError("no convergence")


@pytest.fixture(scope="module")
def images():
    """The first site sees no bright class."""
    return [phases((50, 60)).clip(max=160), phases((20, 30, 30), 1) + 9, phases((40, 40), 2)]


def test_centers_equal_the_pooled_ones(images):
    model = federate([images[0], images[1:]], [210, 90, 140])
    pooled = fcmseg.fit(images, method="fcm", tol=1e-8)
    np.testing.assert_allclose(model.centers, pooled.centers, rtol=2e-6)
    assert agreement(model.segment(images[1]), pooled.segment(images[1])) == 1


def test_color_is_clustered_in_lab():
    grays = [phases((40, 50), seed).clip(0, 255).astype(np.uint8) for seed in (0, 1)]
    photos = [np.dstack([gray, 255 - gray, gray // 2]) for gray in grays]
    start = starting_model([[90, 160, 40], [140, 110, 70], [210, 50, 100]], m=1.5, white=255)
    pooled = fcmseg.fit(photos, method="fcm", m=1.5, tol=1e-8)
    np.testing.assert_allclose(federate(photos, start).centers, pooled.centers, atol=2e-3)


def test_one_round_by_hand():
    """Pixels 1, 4, 7 and centers 2, 8 have first memberships 49/50, 4/5 and 1/26."""
    model = combine([site_sums(np.array([[1, 4]]), [2, 8]), site_sums(np.array([[7]]), [2, 8])])
    u = np.array([49 / 50, 4 / 5, 1 / 26])
    expected = [np.average([1, 4, 7], weights=w**2) for w in (u, 1 - u)]
    np.testing.assert_allclose(model.centers[:, 0], expected, rtol=1e-6)
    assert not model.converged


def test_an_answer_holds_only_the_question_and_the_sums(images, tmp_path):
    first, second = (site_sums(image, [90, 140, 210]) for image in images[:2])
    assert [key for key in first if first[key] != second[key]] == ["sums"]
    assert np.shape(first["sums"]) == (3, 3)
    combine([first, second]).save(tmp_path / "round.json")
    assert site_sums(images[0], fcmseg.load_model(tmp_path / "round.json"))["sums"] != first["sums"]


def test_a_site_may_hold_a_chunked_volume(images):
    lazy = pytest.importorskip("dask.array").from_array(images[1], 16)
    sums = [site_sums(x, [90, 140, 210], mask=images[1] > 99)["sums"] for x in (lazy, images[1])]
    np.testing.assert_allclose(*sums, rtol=1e-5)


def test_bad_answers_and_centers(images):
    good = site_sums(images[0], [90, 140])
    for answers, message in [
        ([good, site_sums(images[0], [90, 141])], "answer 2 is for other centers"),
        ([good, "{"], "answer 2 is not from site_sums"),
        ([good | {"sums": [[1, 2]]}], "wrong shape"),
        ([site_sums(images[0], [90, 140], mask=images[0] < 0)], "no site has any pixel"),
        ([], "at least one site"),
    ]:
        with pytest.raises(ValueError, match=message):
            combine(answers)
    with pytest.raises(ValueError, match="all different"):
        site_sums(images[0], [90, 90])
    with pytest.raises(ValueError, match="method 'fcm'"):
        site_sums(images[0], fcmseg.fit(images[0], method="spatial"))
