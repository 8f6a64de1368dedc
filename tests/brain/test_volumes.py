"""A tissue has one volume, wherever it is shown and whatever its class is called."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from commands import table

import fcmseg


def test_python_the_terminal_the_tables_and_the_report_agree(head, nifti, result, run):
    nifti(head.values).to_filename("head.nii")
    printed = run("segment head.nii -o out").out
    report, [row] = Path("out/report.html").read_text("utf-8"), table("out/volumes.csv")
    volumes = fcmseg.segment("head.nii").brain.volumes
    assert volumes["GM"] == pytest.approx(result.fractions[1].sum() * 2.5**3 / 1000, rel=1e-3)
    for (name, ml), summary in zip(volumes.items(), table(), strict=True):
        assert float(row[f"{name.lower()}_ml"]) == pytest.approx(ml, abs=1e-3)
        assert float(summary["soft_size"]) == pytest.approx(1000 * ml)
        assert re.search(rf"{name} .* {1000 * ml:,.0f} ", printed) and f"{ml:.4g}" in printed
        assert f"<td>{1000 * ml:,.0f}" in report and f"<td>{ml:.4g}" in report
        assert f"{float(summary['hard_size']):,.0f}" not in printed + report


def test_the_users_names_change_no_meaning(nifti, painted, run):
    nifti(painted(220, 110, 75)).to_filename("sub-1_T2w.nii")
    run("segment sub-1_T2w.nii -o plain --bids")
    printed = run("segment sub-1_T2w.nii -o out --bids --class-names CSF,GM,WM")
    assert "class 1 is WM, but was named CSF" in printed.err
    [plain], [named] = table("plain/volumes.csv"), table("out/volumes.csv")
    assert float(named["wm_ml"]) == float(plain["wm_ml"]) > float(named["csf_ml"])
    for file in ("label-WM_probseg.nii.gz", "dseg.tsv", "overlay.png"):
        first, second = (Path(f"{f}/sub-1/anat/sub-1_{file}") for f in ("plain", "out"))
        assert first.read_bytes() == second.read_bytes()


def test_names_alone_make_no_brain():
    bands = np.broadcast_to(np.repeat([1.0, 2, 3], 4), (12, 12, 12))
    result = fcmseg.segment(bands, spacing=1, class_names=["WM", "GM", "CSF"])
    assert (result.brain, result.meanings) == (None, ())
    np.testing.assert_array_equal(result.colors, fcmseg.palette.label_colors())


def test_a_model_that_was_renamed_keeps_its_tissues(head, nifti, result, tmp_path):
    stored = result.model.to_dict() | {"class_names": ["fluid", "gray", "white"]}
    (tmp_path / "model.json").write_text(json.dumps(stored))
    found = fcmseg.load_model(tmp_path / "model.json").segment(
        nifti(head.values), memberships=False
    )
    assert found.brain.volumes == pytest.approx(result.brain.volumes)
