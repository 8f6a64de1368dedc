import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris

import fcmseg
from fcmseg.cluster.count import count_classes
from fcmseg.cluster.fitting import FitSettings, fit_centers
from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples
from fcmseg.cluster.validity import Pairs, fuzzy_indices


def stripes(widths, gap=5.0, seed=0):
    """A stripe for each class, `gap` sigma from the next."""
    levels = np.repeat(gap * np.arange(len(widths)), widths)
    return np.random.default_rng(seed).normal(levels, size=(100, len(levels)))


def test_iris_indices():
    points = load_iris().data
    samples = Samples(points.T)
    centers = fit_centers(Rule(), samples, FitSettings(3, tol=1e-6)).centers
    found = fuzzy_indices(samples, centers, 2)
    found |= Pairs(points).rate(*Rule().assign(samples, centers))[0]
    published = {
        "objective": 60.50571,
        "partition_coefficient": 0.7833975,
        "partition_entropy": 0.3954916,
        "xie_beni": 0.1369,
        "fukuyama_sugeno": -444.564,
        "silhouette": 0.5495,
        "fuzzy_silhouette": 0.6208,
        "davies_bouldin": 0.6692,
        "calinski_harabasz": 560.22,
        "dunn": 0.1050,
    }
    assert found == pytest.approx(published, rel=1e-5, abs=1e-4)


@given(st.lists(st.integers(4, 60), min_size=2, max_size=8), st.integers(0, 99))
def test_classes_five_sigma_apart_are_counted(widths, seed):
    assert fcmseg.suggest_classes(stripes(widths, seed=seed)).best == len(widths)


def test_many_features():
    rng = np.random.default_rng(0)
    points = rng.normal(0, 3, (5, 20))[rng.integers(5, size=3000)] + rng.normal(size=(3000, 20))
    assert count_classes(Samples(points.T), 10).best == 5


def test_auto_takes_the_suggestion_at_any_scale():
    image = stripes([50, 10, 30, 20])
    assert fcmseg.segment(image, "auto").n_classes == 4
    assert fcmseg.segment(image * 1e-9 + 1, "auto", method="fcm").n_classes == 4


def test_hot_pixels_and_whole_numbers_make_no_classes():
    image = stripes([40, 30, 30], gap=6).round()
    image.flat[::1003] = 2000
    suggestion = fcmseg.suggest_classes(image, method="fcm")
    assert (suggestion.best, suggestion.weak) == (3, False)


def test_a_drawing_has_a_class_for_each_level():
    suggestion = fcmseg.suggest_classes(np.repeat([[0, 1, 2, 9]], 20, axis=0), channel_axis=None)
    assert suggestion.best == 4
    assert [row["n_classes"] for row in suggestion.table] == [2, 3, 4]
    json.dumps(suggestion.to_dict(), allow_nan=False)


def test_weak_evidence_is_named():
    noise = fcmseg.suggest_classes(stripes([100]), method="fcm")
    assert (noise.best, noise.weak) == (2, True)
    assert "weak evidence" in str(noise)
    capped = fcmseg.suggest_classes(stripes([20] * 5, gap=9), max_classes=3)
    assert (capped.best, capped.weak) == (3, True)


def test_indices_agree_on_an_easy_image_and_are_plotted():
    suggestion = fcmseg.suggest_classes(stripes([30] * 3, gap=10), max_classes=5, method="fcm")
    choices = suggestion.choices
    del choices["fukuyama_sugeno"], choices["stability"]  # flat from 3 on; tied with 2
    assert set(choices.values()) == {3}
    assert suggestion.table[1]["stability"] == 1
    figure = suggestion.plot()
    figure.savefig(io.BytesIO(), dpi=30)
    assert len(figure.axes) == 13
    curve = suggestion.plot("dunn").axes[0].lines[0].get_ydata()
    assert list(curve) == [row["dunn"] for row in suggestion.table]


def test_bad_input():
    with pytest.raises(ValueError, match="max_classes"):
        fcmseg.suggest_classes(stripes([9, 9]), max_classes=1)
    with pytest.raises(ValueError, match="constant"):
        fcmseg.suggest_classes(np.ones((9, 9)))


def test_the_count_of_a_photo_ignores_the_seed(samples):
    photo = fcmseg.read_image(samples / "chelsea.png").data[::2, ::2]
    assert len({fcmseg.suggest_classes(photo, random_state=seed).best for seed in range(3)}) == 1
