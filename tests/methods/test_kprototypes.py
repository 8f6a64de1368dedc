import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kmodes.kmodes import KModes
from kmodes.kprototypes import KPrototypes as PeerPrototypes
from sklearn.metrics import adjusted_rand_score

import fcmseg
from fcmseg import FuzzyCMeans
from fcmseg.methods import KPrototypes

CATEGORICAL = [1, 2, 4, 5, 6]
MODES = np.array([[0, 0, 1, 2, 3], [1, 2, 0, 0, 1], [3, 1, 2, 1, 0]])


def table(n=600, seed=0):
    """Three clusters, with numbers in columns 0 and 3 and four categories in each of the others."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(3, size=n)
    x = rng.normal(2.0 * truth[:, None], 1, (n, 7))
    x[:, CATEGORICAL] = np.where(
        rng.random((n, 5)) < 0.75, MODES[truth], rng.integers(4, size=(n, 5))
    )
    return x, truth


@pytest.mark.filterwarnings("ignore:.*did not converge")
@given(st.integers(0, 99), st.sampled_from([1.25, 1.7, 2]), st.floats(0.1, 10))
def test_the_fit_is_a_fixed_point_of_the_papers_formulas(seed, m, weight):
    x = table(200, seed)[0]
    model = FuzzyCMeans(
        3, m=m, categorical_features=CATEGORICAL, categorical_weight=weight, tol=1e-5
    )
    centers = model.fit(x).cluster_centers_
    u, following = oracles.kprototypes_step(x, centers, CATEGORICAL, weight, m)
    np.testing.assert_allclose(model.predict_proba(x), u.T, atol=1e-4)
    np.testing.assert_allclose(following, centers, atol=1e-3)
    costs = model.transform(x) ** 2
    assert -model.score(x) == pytest.approx((u.T**m * costs).sum(), rel=1e-4)


def test_hard_prototypes_equal_those_of_kmodes():
    x = table()[0]
    peer = PeerPrototypes(3, gamma=1.5, n_init=2, random_state=0).fit(x, categorical=CATEGORICAL)
    ours = FuzzyCMeans(3, method="kmeans", categorical_features=CATEGORICAL, categorical_weight=1.5)
    assert adjusted_rand_score(ours.fit_predict(x), peer.labels_) == 1
    assert ours.objective_ == pytest.approx(peer.cost_, rel=1e-5)


def test_hard_modes_equal_those_of_kmodes():
    x = table()[0][:, CATEGORICAL].astype(int)
    peer = KModes(3, n_init=1).fit(x)
    ours = FuzzyCMeans(3, method="kmeans", categorical_features=range(5), n_init=3).fit(x)
    assert ours.cluster_centers_.tolist() == sorted(peer.cluster_centroids_.tolist())
    assert ours.objective_ == pytest.approx(peer.cost_)


@pytest.mark.parametrize("columns", [CATEGORICAL, list(range(7))], ids=["mixed", "categories"])
def test_defaults_find_the_clusters_whatever_the_units_and_names(columns):
    x, truth = table(40_000)
    x[:, columns] = x[:, columns].round()
    named = x.astype(object) * 1000
    named[:, columns] = np.char.add("kind ", (-x[:, columns] + 0.0).astype(str))
    first, second = (FuzzyCMeans(3, categorical_features=columns).fit(rows) for rows in (x, named))
    assert adjusted_rand_score(first.labels_, truth) > 0.85
    memberships = first.predict_proba(x), second.predict_proba(named)
    np.testing.assert_allclose(*np.sort(memberships), atol=2e-3)  # The order follows the names.
    assert set(second.cluster_centers_[:, 1]) == {"kind 0.0", "kind -1.0", "kind -3.0"}


def test_missing_and_unseen_categories():
    rows = [[0.0, "a"], [0.1, "a"], [5.0, np.nan], [5.1, np.nan]]
    model = FuzzyCMeans(2, categorical_features=[False, True], categorical_weight=100).fit(rows)
    assert model.predict([[4.0, "a"], [1.0, np.nan], [1.0, "new"], [4.0, "new"]]).tolist() == [
        0,
        1,
        0,
        1,
    ]


def test_columns_of_a_data_frame_by_name():
    frame = pytest.importorskip("pandas").DataFrame({"age": [1, 2, 8, 9], "pet": list("ccdd")})
    centers = FuzzyCMeans(2, categorical_features=["pet"]).fit(frame).cluster_centers_
    assert centers[:, 1].tolist() == ["c", "d"]


def test_an_image_in_memory_in_chunks_and_through_a_stored_model(tmp_path):
    x, truth = table(3600)
    image, method = x.reshape(60, 60, 7), KPrototypes(categorical=CATEGORICAL)
    result = fcmseg.segment(image, channel_axis=-1, method=method)
    assert (result.labels.ravel() == truth + 1).mean() > 0.95
    np.testing.assert_allclose(result.centers[:, CATEGORICAL], MODES, atol=1e-5)
    result.model.save(tmp_path / "model.json")
    again = fcmseg.load_model(tmp_path / "model.json").segment(image, channel_axis=-1)
    np.testing.assert_array_equal(again.memberships, result.memberships)
    lazy = pytest.importorskip("dask.array").from_array(image, (25, 40, 7))
    np.testing.assert_array_equal(
        fcmseg.segment(lazy, channel_axis=-1, method=method).labels, result.labels
    )
    with pytest.raises(ValueError, match="whole numbers from 0"):
        fcmseg.segment(image, channel_axis=-1, method=KPrototypes(categorical=[0]))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"categorical_features": [7]}, "does not name columns"),
        ({"categorical_features": ["a"]}, "does not name columns"),
        ({"method": "gk"}, "needs Euclidean"),
        ({"init": "random"}, "start from k-means"),
        ({"categorical_weight": -1}, "weight must be"),
    ],
)
def test_wrong_options_are_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        FuzzyCMeans(**{"categorical_features": CATEGORICAL} | options).fit(table()[0])
