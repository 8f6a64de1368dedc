"""The variants and relatives against their formulas, and the properties that each is known for."""

from functools import partial

import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import dual_annealing
from sklearn.mixture import GaussianMixture

import fcmseg
from fcmseg.cluster.centroids import DistanceRule
from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples
from fcmseg.methods import FCM, GMM, IT2, PFCM, Kernel, KMeans, KMedoids, Noise, make_method

pytestmark = pytest.mark.filterwarnings("ignore:.*class 4 is empty")  # no outliers

START = np.array([[10.0, 30, 20, 5, 9], [20, 15, 40, 9, 7], [35, 30, 10, 7, 5]])


def cloud(n=600, seed=0):
    """Three tilted classes in five channels, which are not taken for color."""
    rng = np.random.default_rng(seed)
    shapes = 2 * np.eye(5) + rng.normal(0, 0.7, (3, 5, 5))
    classes = np.arange(n) % 3
    return START[classes] + np.einsum("kfg,kg->kf", shapes[classes], rng.normal(size=(n, 5)))


def run(x, method, n_classes=3, **options):
    options = {"tol": 1e-6, "channel_axis": -1} | options
    return fcmseg.segment(x[None], n_classes, method=method, **options)


def oracle(name, x, options):
    """The centers and memberships, from the same FCM fit that the variants start at."""
    m = options.get("m", 2)
    v = oracles.converged(partial(oracles.fcm, x, m=max(m, 1)), START)[0]
    if name == "gk":
        return oracles.gk(x, v, m)
    d = oracles.squared(x, v)
    steps = {
        "pcm": partial(oracles.pcm, eta=oracles.eta(x, v, m)),
        "pfcm": partial(
            oracles.pfcm,
            eta=oracles.eta(x, v, m),
            b=options.get("weight", 1),
            power=options.get("power", 2),
        ),
        "noise": partial(oracles.noise, cost=max(d.mean(), 9 * d.min(axis=0).mean())),
        "kernel": partial(oracles.kernel, width=x.var(axis=0).sum()),
    }
    return oracles.converged(partial(steps[name], x, m=m), v)


@pytest.mark.parametrize("m", [2, 1.6])
@pytest.mark.parametrize(
    ("name", "options"),
    [(name, {}) for name in ("pcm", "pfcm", "noise", "kernel", "gk")]
    + [("pfcm", {"weight": 3, "power": 2.5})],
)
def test_variant_agrees_with_its_formulas_and_descends(name, options, m):
    x, options = cloud(), options | {"m": m}
    centers, u = oracle(name, x, options)
    result = run(x, make_method(name, **options), len(u))
    np.testing.assert_allclose(result.centers[:3], centers, atol=1e-3)
    np.testing.assert_allclose(result.memberships[:, 0], u, atol=2e-4)
    assert np.diff(result.objective).max(initial=0) <= 1e-5 * result.objective[0]


@pytest.mark.parametrize(
    ("method", "step"),
    [
        (KMeans(), partial(oracles.fcm, m=1)),
        ("kmedians", oracles.medians),
        (FCM(distance="manhattan"), partial(oracles.medians, m=2)),
        (KMedoids(), oracles.medoids),
        (KMedoids(m=2), partial(oracles.medoids, m=2)),
        (KMedoids(distance="manhattan"), partial(oracles.medoids, metric="cityblock")),
        (FCM(distance="cosine"), oracles.angular),
        (KMeans(distance="cosine"), partial(oracles.angular, m=1)),
        (FCM(distance="correlation"), partial(oracles.angular, metric="correlation")),
    ],
    ids=lambda value: "" if callable(value) else str(value),
)
def test_relative_agrees_with_its_formulas_and_descends(method, step):
    x, start = cloud(603), START + 3
    centers, u = oracles.converged(partial(step, x), start)
    result = run(x, method, init=start)
    if step is oracles.angular or getattr(step, "func", None) is oracles.angular:
        centers = oracles.means(u**result.m, x)
    np.testing.assert_allclose(result.centers, centers, atol=1e-3)
    np.testing.assert_allclose(result.memberships[:, 0], u, atol=2e-4)
    assert np.diff(result.objective).max() <= 1e-5 * result.objective[0]


def test_it2_agrees_with_a_search_over_all_split_points():
    x = cloud(150)
    centers, bounds = oracles.converged(partial(oracles.it2, x), START, 1e-6)
    result = run(x, "it2")
    np.testing.assert_allclose(result.centers, centers, atol=1e-3)
    np.testing.assert_allclose(
        [result.maps[k][:, 0] for k in ("lower", "upper")], bounds, atol=1e-4
    )
    np.testing.assert_allclose(result.memberships[:, 0], bounds.mean(axis=0), atol=1e-4)


@pytest.mark.parametrize("covariance", ["full", "tied"])
def test_gmm_is_scikit_learns_posterior(covariance):
    x = cloud() + np.random.default_rng(1).normal(0, 5, (600, 5))
    peer = GaussianMixture(3, covariance_type=covariance, means_init=START, tol=1e-9, max_iter=999)
    result = run(x, GMM(covariance=covariance), tol=1e-9)
    np.testing.assert_allclose(result.memberships[:, 0].T, peer.fit(x).predict_proba(x), atol=2e-3)
    assert np.diff(result.objective).max() <= 1e-6 * abs(result.objective[0])


@pytest.mark.parametrize("name", ["pcm", "pfcm"])
def test_typicalities_and_objective_follow_the_paper(name):
    x = cloud()
    eta, result = oracles.eta(x, run(x, "fcm").centers), run(x, name)
    t, d = oracles.typicalities(x, result.centers, eta), oracles.squared(x, result.centers)
    np.testing.assert_allclose(result.typicalities[:, 0], t, atol=1e-4)
    fuzzy = result.memberships[:, 0] ** 2 * (name == "pfcm")
    wanted = ((fuzzy + t**2) * d + eta * (1 - t) ** 2).sum()
    assert result.objective[-1] == pytest.approx(wanted, rel=1e-4)


@pytest.mark.parametrize(
    "method", [PFCM(weight=0), Noise(reach=1e4), Kernel(bandwidth=1e4), IT2(spread=1)], ids=repr
)
def test_limit_is_fcm(method):
    result = run(cloud(), method, 3 + isinstance(method, Noise))
    np.testing.assert_allclose(result.memberships[:3], run(cloud(), "fcm").memberships, atol=1e-4)


@pytest.mark.parametrize("copies", [1, 2])
def test_gk_on_one_feature_or_on_copies_of_it_is_fcm(copies):
    x = np.repeat(cloud()[:, :1], copies, axis=1)
    np.testing.assert_allclose(run(x, "gk").memberships, run(x, "fcm").memberships, atol=2e-3)


def test_gk_separates_long_parallel_classes():
    rng = np.random.default_rng(0)
    truth = np.arange(40_000) % 2  # more than the coreset holds
    x = np.column_stack([rng.normal(6 * truth, 0.7), rng.normal(3 * truth, 6)])
    assert (run(x, "fcm", 2).labels[0] == truth + 1).mean() < 0.9
    assert (run(x, "gk", 2).labels[0] == truth + 1).mean() > 0.99


@pytest.mark.parametrize("name", ["kmedians", "noise", "kernel", "pcm", "pfcm"])
def test_robust_methods_keep_their_classes_among_far_outliers(name):
    x = cloud(3000)
    x[:6] = 3000
    result = run(x, name, 3 + (name == "noise"))
    assert (result.labels[0, 6:] == np.arange(6, 3000) % 3 + 1).mean() > 0.99
    if name == "noise":
        assert (result.labels[0, :6] == 4).all()


def test_dark_outliers_still_take_the_last_label():
    x = cloud()[:, :1]
    x[:3] = -500
    assert (run(x, "noise", 4).labels[0, :3] == 4).all()


@pytest.mark.parametrize("m", [1.3, 1.5, 1.0625])
@pytest.mark.parametrize(("p", "c"), [(8, 4), (9, 3), (10, 9), (30, 6)])
def test_wide_tables_take_the_blocked_sweep_to_the_same_sums(p, c, m):
    rng = np.random.default_rng(0)
    x, v, w = rng.normal(size=(2500, p)), rng.normal(size=(c, p)), rng.random(2500)
    u = oracles.fcm(x, v, m)[1]
    sums = Rule(m).sums(Samples(x.T, w), v)
    np.testing.assert_allclose(Rule().update(sums, v), oracles.means(w * u**m, x), atol=1e-5)
    np.testing.assert_allclose(Rule(m).assign(Samples(x.T), v)[1], u, atol=1e-5)


def test_noise_converges_where_its_outliers_average_to_the_middle_class():
    levels = np.repeat([-1.0, 0, 1], 10_000)
    result = run(np.random.default_rng(0).normal(levels, 0.1)[:, None], "noise", 4, tol=2e-4)
    assert result.n_iter < 30
    assert result.centers.ravel() == pytest.approx([-1, 0, 1, 0], abs=0.05)


def test_kmeans_by_hand():
    x = [(1.5, 8.5), (2, 7.5), (2.5, 9), (5.5, 5), (6, 6), (8.5, 2), (9, 1.5), (8, 3)]
    result = run(np.array(x), "kmeans", init=[x[0], x[3], x[5]])
    np.testing.assert_allclose(result.centers, [(2, 8.333), (5.75, 5.5), (8.5, 2.167)], atol=1e-3)
    assert result.labels.tolist() == [[1, 1, 1, 2, 2, 3, 3, 3]]


def test_kmeans_moves_an_empty_center_to_the_worst_sample():
    x = np.array([[0.0], [1], [10], [11], [30]])
    assert run(x, "kmeans", init=[0, 10, 900]).centers.ravel() == pytest.approx([0.5, 10.5, 30])


@given(st.integers(0, 2**32 - 1), st.sampled_from(["cosine", "correlation"]))
def test_angular_distances_ignore_each_pixels_scale(seed, distance):
    x, rng = cloud(90), np.random.default_rng(seed)
    changed = x * rng.uniform(0.1, 10, (90, 1)) + rng.normal(0, 9, (90, 1)) * (distance != "cosine")
    labels = [run(rows, FCM(distance=distance)).labels.ravel() for rows in (x, changed)]
    assert len(set(zip(*labels, strict=True))) == 3


@given(st.lists(st.integers(-9, 9), min_size=3, max_size=40, unique=True), st.floats(1, 3))
def test_medoids_are_distinct_samples(values, m):
    samples, centers = Samples(np.array([values])), np.array(values[:3], float)[:, None]
    rule = DistanceRule(m, medoids=True)
    medoids = rule.update(rule.sums(samples, centers), centers).round(9).ravel()
    assert len(set(medoids) & set(values)) == 3


@pytest.mark.parametrize("name", ["kmedians", "kmedoids", "gmm", "pfcm", "noise", "gk", "it2"])
def test_markers_number_the_classes(name):
    markers = np.zeros((1, 600), np.uint8)
    markers[0, :30] = np.tile([3, 1, 2], 10)
    result = run(cloud(), name, 3 + (name == "noise"), markers=markers)
    assert (result.labels[0] == np.tile([3, 1, 2], 200)).mean() > 0.99


def uneven_classes():
    """Eight tight classes, on which a start from random samples mostly ends in a poor minimum."""
    rng = np.random.default_rng(0)
    levels = np.array([0, 10, 20, 30, 60, 70, 120, 130.0])
    return rng.normal(np.repeat(levels, [200, 40, 40, 200, 40, 40, 200, 40]), 1)[:, None], levels


@pytest.mark.parametrize("init", ["evolution", partial(dual_annealing, seed=0)])
def test_a_global_search_finds_the_best_minimum(init):
    x, levels = uneven_classes()
    result = run(x, "fcm", 8, init=init)
    np.testing.assert_allclose(result.centers.ravel(), levels, atol=0.6)
    assert result.objective[-1] < 0.5 * run(x, "fcm", 8, init="forgy").objective[-1]


def test_an_optimizer_minimizes_the_objective_with_memberships_eliminated():
    x, seen = cloud(), []

    def optimizer(objective, bounds):
        assert bounds.shape == (15, 2)
        scale = np.ptp(x[:, 0]) / np.ptp(bounds[0])
        flat = (START - x.min(axis=0)).ravel() / scale + bounds[:, 0]
        seen.append(objective(flat) * scale**2)
        return flat

    run(x, "fcm", init=optimizer)
    assert seen == pytest.approx([(1 / (1 / oracles.squared(x, START)).sum(axis=0)).mean()], 1e-4)
    with pytest.raises(ValueError, match="must return 15 finite numbers"):
        run(x, "fcm", init=lambda objective, bounds: [1, 2])


def test_the_swarm_example_reaches_one_minimum(samples):
    pytest.importorskip("mealpy")
    import swarm_search

    objectives = swarm_search.compare(samples / "phantom.png", 3)
    assert len(objectives) == 5
    assert list(objectives.values()) == pytest.approx([objectives["evolution"]] * 5, rel=1e-4)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("fcm", {"m": 1}, "m must be a number, above 1"),
        ("fcm", {"distance": "chebyshev"}, "distance must be one of euclidean, manhattan"),
        ("fcm", {"distance": "correlation"}, "needs at least 3 channels or features; got 2"),
        ("kmeans", {"m": 2}, "m must be 1"),
        ("kmedians", {"distance": "cosine"}, "distance must be one of manhattan"),
        ("gmm", {"covariance": "diag"}, "covariance must be one of auto, full, tied"),
        ("pfcm", {"power": 1}, "power must be"),
        ("noise", {"reach": 0}, "reach must be"),
        ("kernel", {"sigma": 1}, "no parameter 'sigma'; it takes m, bandwidth"),
        ("it2", {"spread": 0.5}, "spread must be"),
    ],
)
def test_wrong_parameters_are_named(name, options, cause):
    with pytest.raises(ValueError, match=cause):
        run(cloud()[:, :2], make_method(name, **options))
