import numpy as np
import pytest
from volumes import phases

import fcmseg
from fcmseg.runtime import progress

IMAGE = phases((80, 90))


class CancelledError(Exception):
    pass


def test_a_callback_hears_each_stage_and_changes_nothing():
    heard = []
    result = fcmseg.segment(IMAGE, progress=lambda *report: heard.append(report))
    stages = list(dict.fromkeys(stage for stage, _, _ in heard))
    assert (stages[0], *stages[-2:]) == ("Reading", "Fitting", "Segmenting")
    np.testing.assert_array_equal(result.memberships, fcmseg.segment(IMAGE).memberships)


def test_images_and_chunks_are_counted():
    heard = []
    model = fcmseg.fit([IMAGE] * 3, progress=lambda *report: heard.append(report))
    assert ("Fitting", 2, 3) in heard
    lazy = pytest.importorskip("dask.array").from_array(IMAGE, 45)
    model.segment(lazy, progress=lambda *report: heard.append(report)).summary()
    assert heard[-1] == ("Segmenting", 4, 4)


def test_raising_cancels_in_the_middle_of_a_fit(monkeypatch):
    monkeypatch.setattr(progress, "_INTERVAL", -1)
    stages = []

    def cancel(stage, done, total):
        stages.append(stage)
        if stages.count("Fitting") == 10:
            raise CancelledError

    with pytest.raises(CancelledError):
        fcmseg.segment(IMAGE, method="flicm", progress=cancel)
    assert stages[-1] == "Fitting"
    fcmseg.segment(IMAGE)
    assert stages.count("Fitting") == 10  # The callback ended with its call.
