import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fcmseg

pytestmark = pytest.mark.filterwarnings("error::fcmseg.FitWarning")

LEVELS = np.array([400, 1500, 3000])


def frame(levels, sigma=60):
    truth = np.tile(np.repeat(np.arange(len(levels)), 20), (60, 1))
    return np.random.default_rng(0).normal(np.array(levels)[truth], sigma).clip(0).astype("u2")


@pytest.fixture(scope="module")
def model():
    return fcmseg.fit([frame(LEVELS)], method="fcm")


@pytest.mark.parametrize(("factor", "advice"), [(1 / 4, "by 4"), (1 / 16, "by 16"), (4, "by 0.25")])
def test_another_depth_in_the_same_type_is_named(model, factor, advice):
    with pytest.warns(fcmseg.FitWarning, match=f"multiplied {advice}; is it on another scale"):
        model.segment((frame(LEVELS) * factor).astype("u2"))


def test_ten_bit_color_under_a_twelve_bit_model():
    image = frame([[300, 400, 900], [2500, 900, 800], [3500, 3600, 2000]])
    with pytest.warns(fcmseg.FitWarning, match="multiplied by 4"):
        fcmseg.fit([image], method="fcm").segment(image // 4)


@given(st.sets(st.integers(0, 2), min_size=1), st.floats(0.8, 1.25), st.floats(0, 200))
def test_an_image_that_lacks_classes_or_differs_in_exposure_is_fine(model, present, gain, sigma):
    assert not model.segment(frame(gain * LEVELS[list(present)], sigma)).warnings
