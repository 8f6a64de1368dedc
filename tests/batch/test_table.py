from pathlib import Path

import nibabel as nib
import numpy as np
import PIL.Image
import pytest
from commands import BANDS, label_picture, picture, pixels_of, table

import fcmseg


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
    options = {"method": "fcm", "contrast": "t2", "mask": BANDS[None] > 0}
    result = fcmseg.segment(BANDS[None] * 1.0, spacing=500, unit="um", **options)
    assert result.brain.volumes == pytest.approx(dict.fromkeys(("CSF", "GM", "WM"), 200 * 0.05**3))


def test_a_persons_scans_are_aligned_and_give_a_mask_and_lesions(run, data):
    Path("in").mkdir()
    scans = {name: nib.load(data / f"brains/lesions/p19_{name}.nii.gz") for name in ("t1", "flair")}
    t1, flair = (scan.slicer[::2, ::2, ::2] for scan in scans.values())
    t1.to_filename("in/sub-19_T1w.nii")
    moved = flair.affine + np.outer([6, -4, 3, 0], [0, 0, 0, 1])
    nib.Nifti1Image(np.asarray(flair.dataobj), moved).to_filename("in/sub-19_FLAIR.nii")
    order = "--include *_T1w.nii --include *_FLAIR.nii"
    run(f"segment in -o out --register {order} --contrast t1 --bids --save mask,lesions")
    mask, lesions = (
        nib.load(f"out/sub-19/anat/sub-19_{name}.nii.gz").get_fdata() > 0.5
        for name in ("desc-brain_mask", "label-lesion_probseg")
    )
    truth = nib.load(data / "brains/lesions/p19_lesions.nii.gz").get_fdata()[::2, ::2, ::2] > 0
    assert 2 * (lesions & truth).sum() / (lesions.sum() + truth.sum()) > 0.55
    assert mask[truth].mean() > 0.99 and not mask[0].any()
    found = float(table("out/volumes.csv")[0]["lesions_ml"])
    assert found == pytest.approx(lesions.sum() * np.prod(t1.header.get_zooms()) / 1000, rel=1e-3)


def test_a_tissue_has_one_color_in_every_contrast(run):
    picture("a.png"), label_picture("m.png", BANDS > 0)
    colors = []
    for contrast, column in (("t1", 20), ("t2", 0)):
        run(f"segment a.png -o out --method fcm --contrast {contrast} --mask m.png")
        with PIL.Image.open("out/a_labels.png") as labels:
            painted = labels.convert("RGB").getpixel((column, 0))
        colors.append(f'#{bytes(painted).hex()}"></i>WM')
        assert colors[-1] in Path("out/report.html").read_text("utf-8")
    assert colors[0] == colors[1]
