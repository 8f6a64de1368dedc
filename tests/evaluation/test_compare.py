import json

import numpy as np
import pytest

import fcmseg
from fcmseg.methods import FCM

TRUTH = np.repeat([[7, 0, 4]], 60, axis=0).repeat([30, 20, 25], axis=1)
IMAGE = np.random.default_rng(0).normal(np.repeat([10, 30, 50], [30, 20, 25]), 1, TRUTH.shape)


def test_labels_are_matched_to_the_truth():
    methods = ["fcm", "spatial", "hierarchical", "dbscan"]
    comparison = fcmseg.compare_methods(IMAGE, methods, truth=TRUTH)
    assert comparison.truth[0, [0, 30, 50]].tolist() == [3, 1, 2]
    assert [row["method"] for row in comparison.table] == methods
    for row in comparison.table:
        right = np.mean(comparison.labels[row["method"]] == comparison.truth)
        assert row["accuracy"] == pytest.approx(right)
        assert right > (0.9 if row["method"] == "dbscan" else 0.999)
        assert row["n_classes"] == 3
    assert comparison.table[0]["silhouette"] > 0.9
    assert len(comparison.plot().axes[0].images) == 6
    json.dumps(comparison.to_dict(), allow_nan=False)


def test_without_a_truth_the_first_method_is_the_reference():
    inside = TRUTH != 4
    comparison = fcmseg.compare_methods(IMAGE, [FCM(m=1.5), FCM(m=3)], 2, mask=inside)
    soft, softer = comparison.table
    assert (soft["method"], softer["method"], softer["agreement"]) == ("fcm 1", "fcm 2", 1)
    assert soft["partition_coefficient"] > softer["partition_coefficient"]
    np.testing.assert_array_equal(comparison.labels["fcm 2"] > 0, inside)


@pytest.mark.parametrize(("methods", "message"), [("fcm,ward", "hierarchical"), ("", "no methods")])
def test_bad_methods(methods, message):
    with pytest.raises(ValueError, match=message):
        fcmseg.compare_methods(IMAGE, methods)
