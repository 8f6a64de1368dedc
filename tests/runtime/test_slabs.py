import numpy as np
import pytest

from fcmseg.preprocess.smoothing import smooth
from fcmseg.runtime import slabs
from fcmseg.runtime.threads import using_threads


@pytest.mark.parametrize("shape", [(3, 1, 203, 50), (1, 150, 9, 11)])
@pytest.mark.parametrize("sigma", [0.01, 0.3], ids=["one average", "five"])
def test_smoothing_in_strips_changes_no_bit(shape, sigma, monkeypatch):
    planes = np.random.default_rng(0).normal(0, sigma, shape).astype(np.float32)
    options = (1, 1, 1), np.full(len(planes), sigma), 1.0
    monkeypatch.setattr(slabs, "_STRIP_HALOS", 999)
    smooth(whole := planes.copy(), *options)
    monkeypatch.setattr(slabs, "_STRIP_HALOS", 2)
    with using_threads(2):
        smooth(planes, *options)
    np.testing.assert_array_equal(planes, whole)
