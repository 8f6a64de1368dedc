import pickle

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.utils.estimator_checks import check_estimator

from fcmseg import FitWarning, FuzzyCMeans
from fcmseg.methods import PFCM

IRIS = load_iris().data
# KMeans fails this too: the random start differs between weighted and repeated samples.
START_DEPENDS_ON_REPEATS = {"check_sample_weight_equivalence_on_dense_data": "as for KMeans"}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("method", ["fcm", "kmeans", "kmedoids", "pfcm", "kernel", "gk", "it2"])
def test_scikit_learns_checks(method):
    check_estimator(FuzzyCMeans(method=method), expected_failed_checks=START_DEPENDS_ON_REPEATS)


def test_iris_reference_values():
    model = FuzzyCMeans(3, tol=1e-6).fit(IRIS)
    centers = [
        (5.003966, 3.414089, 1.482816, 0.253546),
        (5.888932, 2.761069, 4.363952, 1.397315),
        (6.775011, 3.052382, 5.646782, 2.053547),
    ]
    np.testing.assert_allclose(model.cluster_centers_, centers, atol=2e-5)
    assert (model.m_, (model.labels_ == load_iris().target).sum()) == (2, 134)
    assert [model.objective_, -model.score(IRIS)] == pytest.approx([60.50571] * 2, abs=1e-4)
    assert (model.predict_proba(IRIS) ** 2).sum() / 150 == pytest.approx(0.7833975, abs=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_25_blobs_in_30_features_with_defaults(seed):
    X, truth = make_blobs(5000, 30, centers=25, random_state=seed)
    model = FuzzyCMeans(25).fit(X)
    assert adjusted_rand_score(truth, model.labels_) > 0.99
    assert 1 < model.m_ < 2


def test_a_fuzzifier_that_collapses_is_reported():
    with pytest.warns(FitWarning, match="collapsed"):
        FuzzyCMeans(3, m=2).fit(np.random.default_rng(0).normal(size=(500, 30)))


def test_kmeans_matches_scikit_learn_on_more_than_the_sketch():
    X = make_blobs(60_000, 3, centers=4, cluster_std=3, random_state=0)[0]
    ours = FuzzyCMeans(4, method="kmeans", init=X[:4], tol=1e-6).fit(X)
    peer = KMeans(4, init=ours.cluster_centers_, tol=0).fit(X)
    np.testing.assert_allclose(ours.cluster_centers_, peer.cluster_centers_, atol=5e-3)
    assert ours.objective_ == pytest.approx(peer.inertia_, rel=1e-5)


def test_gmm_scores_its_likelihood():
    model = FuzzyCMeans(3, method="gmm", tol=1e-8).fit(IRIS)
    peer = GaussianMixture(3, means_init=model.cluster_centers_, tol=1e-8, random_state=0).fit(IRIS)
    assert model.score(IRIS) == pytest.approx(-model.objective_, abs=0.01)
    gain = model.score(IRIS[:50]) - model.score(IRIS[50:100])
    assert gain == pytest.approx(50 * (peer.score(IRIS[:50]) - peer.score(IRIS[50:100])), abs=0.1)


@pytest.mark.parametrize("method", ["fcm", "kmedians", "pfcm", "gk", "it2"])
def test_a_weight_counts_as_repeats(method):
    weights = np.random.default_rng(0).integers(0, 4, 150)
    model = FuzzyCMeans(3, method=method, init=IRIS[::50], tol=1e-6)
    weighted = model.fit(IRIS, sample_weight=weights).cluster_centers_, model.objective_
    model.fit(np.repeat(IRIS, weights, axis=0))
    np.testing.assert_allclose(weighted[0], model.cluster_centers_, atol=1e-3)
    assert weighted[1] == pytest.approx(model.objective_, rel=1e-4)


@pytest.mark.parametrize("options", [{}, {"method": "gk"}, {"distance": "cosine"}])
def test_batches_approach_the_full_fit(options):
    X = make_blobs(20_000, 3, centers=[(9, 0, 0), (1, 9, 0), (5, 0, 9)], random_state=0)[0]
    full, model = FuzzyCMeans(**options).fit(X).cluster_centers_, FuzzyCMeans(**options)
    errors = [abs(model.partial_fit(x).cluster_centers_ - full).max() for x in np.split(X, 100)]
    assert errors[-1] < 0.01 < errors[0]


@pytest.mark.parametrize("distance", ["euclidean", "manhattan", "cosine", "correlation"])
def test_transform_gives_the_distances_behind_the_labels(distance):
    model = FuzzyCMeans(distance=distance).fit(IRIS)
    wanted = cdist(IRIS, model.cluster_centers_, distance.replace("manhattan", "cityblock"))
    np.testing.assert_allclose(model.transform(IRIS), wanted, atol=2e-3)
    assert (model.transform(IRIS).argmin(axis=1) == model.labels_).all()


def test_a_method_object_brings_its_parameters_and_maps():
    model = pickle.loads(pickle.dumps(FuzzyCMeans(method=PFCM(weight=2), m=1.8).fit(IRIS)))
    near, far = model.predict_maps([model.cluster_centers_[0], [50] * 4])["typicalities"]
    assert (model.m_, near[0], far.max()) == pytest.approx((1.8, 1, 0), abs=1e-3)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "sfcm"}, "method must be one of fcm, kmeans"),
        ({"method": "gk", "distance": "cosine"}, "no parameter 'distance'"),
        ({"n_clusters": 200}, "n_samples=150"),
        ({"n_clusters": 150}, "only 149 distinct values"),
        ({"init": [[1, 2]] * 3}, "init has 2 features"),
        ({"m": 0.5}, "m must be"),
    ],
)
def test_wrong_options_are_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        FuzzyCMeans(**options).fit(IRIS)
