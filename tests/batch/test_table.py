from dataclasses import replace
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from commands import BANDS, label_picture, picture, pixels_of, table

import fcmseg
from fcmseg.outputs.volumes import tissue_volumes


def test_classes_take_the_users_names(run):
    picture("a.png", BANDS.clip(2))
    run("segment a.png -o out --class-names glass,=cell")
    assert [row["name"] for row in table()] == ["glass", "'=cell"]
    run("fit a.png -o model.json --class-names glass,<b>")
    run("segment a.png -o out --model model.json")
    assert [row["name"] for row in table()] == ["glass", "<b>"]
    assert "&lt;b&gt;" in Path("out/report.html").read_text("utf-8")
    run("segment a.png -o out --model model.json --class-names x,y")
    assert [row["name"] for row in table()] == ["x", "y"]
    run("segment a.png -o out --class-names x,y -c 3", status=2)


def test_the_mask_can_be_saved(run):
    picture("a.png"), label_picture("m.png", BANDS > 1)
    run("segment a.png -o out -c 2 --mask m.png --save mask")
    np.testing.assert_array_equal(pixels_of("out/a_mask.png"), BANDS > 1)


def test_volumes_have_a_row_for_each_scan(run, samples):
    brain = nib.load(samples / "brain_t1.nii.gz").slicer[::3, ::3, ::3]
    Path("in").mkdir()
    for name in ("sub-01_ses-a_T1w", "sub-02_T1w"):
        brain.to_filename(f"in/{name}.nii.gz")
    run("segment in -o out --contrast t1 --bids --save fractions")
    rows = table("out/volumes.csv")
    assert [(row["subject"], row["session"]) for row in rows] == [
        ("sub-01", "ses-a"),
        ("sub-02", ""),
    ]
    milliliters = np.prod(brain.header.get_zooms()) / 1000
    for tissue in ("CSF", "GM", "WM"):
        fraction = nib.load(f"out/sub-02/anat/sub-02_label-{tissue}_fraction.nii.gz").get_fdata()
        found = float(rows[1][f"{tissue.lower()}_ml"])
        assert found == pytest.approx(fraction.sum() * milliliters, rel=1e-4)
    inside = np.count_nonzero(nib.load("out/sub-02/anat/sub-02_dseg.nii.gz").get_fdata())
    assert float(rows[1]["total_ml"]) == pytest.approx(inside * milliliters, rel=1e-3)


def test_volumes_are_in_milliliters_whatever_the_unit():
    result = fcmseg.segment(BANDS[None] * 1.0, method="fcm", spacing=500, unit="um")
    result = replace(result, class_names=("WM", "GM", "CSF"), maps={"lesions": BANDS[None] / 5})
    expected = dict.fromkeys(("CSF", "GM", "WM", "lesions"), 200 * 0.05**3)
    assert tissue_volumes(result) == pytest.approx(expected)
