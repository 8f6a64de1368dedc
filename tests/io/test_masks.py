"""Masks that resampling has left with fractions, and masks that must stay as they are."""

import numpy as np
import pytest
from scipy import ndimage

from fcmseg import segment

RNG = np.random.default_rng(0)
IMAGE = RNG.random((60, 70))
DISK = (np.hypot(*np.mgrid[-30:30, -35:35]) < 22).astype(float)
LINEAR, SPLINE = (ndimage.rotate(DISK, 17, reshape=False, order=order) for order in (1, 3))
LABELS = (DISK * (np.arange(DISK.size).reshape(DISK.shape) % 255 + 1)).astype(np.uint8)
BYTES = np.rint(255 * LINEAR).astype(np.uint8)

CUT = {
    "linear": (LINEAR, LINEAR >= 0.5),
    "spline": (SPLINE, SPLINE >= 0.5),
    "with NaN": (np.where(LINEAR == 0, np.nan, LINEAR), LINEAR >= 0.5),
    "0 to 255": (BYTES, BYTES >= 128),
    "percent": (np.rint(100 * LINEAR).astype(np.uint8), np.rint(100 * LINEAR) >= 50),
    "spline of percent": (100 * SPLINE, SPLINE >= 0.5),
    "spline of 0 to 255": (255 * SPLINE, SPLINE >= 0.5),
}
KEPT = {
    "0 and 255": (255 * DISK).astype(np.uint8),
    "255 labels": LABELS,
    **{
        f"{n} numbered objects": DISK * (np.arange(DISK.size).reshape(DISK.shape) % n + 1)
        for n in (100, 160, 450)
    },
    "labels as floats": LABELS % 4 * 1.0,
    "a few labels and much of 255": np.where(LABELS > 100, 255, LABELS),
    "z-scores": DISK * RNG.normal(size=DISK.shape),
    "small measurements": DISK * RNG.uniform(1e-4, 3e-3, DISK.shape),
}


def segmented(mask, chunks):
    if not chunks:
        return segment(IMAGE, method="fcm", mask=mask)
    da = pytest.importorskip("dask.array")
    return segment(da.from_array(IMAGE, 25), method="fcm", mask=da.from_array(mask, 16))


@pytest.mark.parametrize("chunks", [False, True])
@pytest.mark.parametrize("name", CUT)
def test_a_mask_with_fractions_is_cut_at_half(name, chunks):
    mask, inside = CUT[name]
    result = segmented(mask, chunks)
    np.testing.assert_array_equal(result.labels > 0, inside)
    assert any("fractions" in note for note in result.notes)


@pytest.mark.parametrize("name", KEPT)
def test_any_other_mask_is_inside_where_it_is_not_zero(name):
    np.testing.assert_array_equal(segmented(KEPT[name], False).labels > 0, KEPT[name] != 0)


def test_the_rule_sees_all_chunks_of_a_mask(monkeypatch):
    monkeypatch.setattr("fcmseg.io.masks._WINDOW_PIXELS", 300)
    np.testing.assert_array_equal(segmented(BYTES, True).labels > 0, BYTES >= 128)
