"""What users stored with a release opens in every later one.

Each folder under stored/ was written by that release, and is never remade. Its models were fitted
to the inputs below, and labels.npz holds the labels that the release gave with them.
"""

import json
import shutil
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from commands import table

import fcmseg
from fcmseg.cli import main
from fcmseg.outputs.record import read_record

STORED = Path(__file__).parent / "stored"
INPUTS = {
    "gray": ("phantom.png", np.s_[::2, ::2]),
    "color": ("chelsea.png", np.s_[::3, ::3]),
    "brain": ("brain_t1.nii.gz", np.s_[::4, ::4, ::4]),
}


def input_for(model, samples):
    kind = model.stem.partition("_")[0]
    if kind == "head":
        return nib.load(samples / "head_t1.nii.gz").slicer[::2, ::2, ::2]
    if kind == "shaded":
        nuclei = fcmseg.read_image(samples / "nuclei.png").data
        ramp = np.linspace(0, 1, nuclei.shape[1])
        return nuclei * (0.4 + 0.6 * ramp) + 60 * ramp
    file, index = INPUTS[kind]
    return fcmseg.read_image(samples / file).data[index]


@pytest.mark.parametrize("path", sorted(STORED.glob("*/models/*.json")), ids=lambda path: path.stem)
def test_a_stored_model_opens_whole_and_keeps_its_labels(path, samples):
    stored, model = json.loads(path.read_text()), fcmseg.load_model(path)
    assert (
        stored["method"].items()
        <= ({"name": model.method.name} | model.method.parameters()).items()
    )
    assert (list(model.class_names), model.options) == (stored["class_names"], stored["options"])
    labels = model.segment(input_for(path, samples)).labels
    # Another processor may round a tie the other way.
    assert (labels != np.load(path.with_name("labels.npz"))[path.stem]).mean() < 2e-4


@pytest.mark.parametrize("run", sorted(STORED.glob("*/run")), ids=lambda run: run.parent.name)
def test_a_stored_run_is_read_whole_and_its_files_stay_its_own(run, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(run, tmp_path / "run"))
    record = Path("results/bands.json")
    stored = json.loads(record.read_text())
    opened = read_record(record)
    assert all(opened[key] == stored[key] for key in stored.keys() - {"format_version"})
    with pytest.raises(SystemExit, match="0"):
        main(["segment", "bands.png", "-o", "results", "-c", "2", "--save", "labels"])
    assert sorted(path.name for path in Path("results").glob("bands*")) == [
        "bands.json",
        "bands_labels.png",
    ]
    assert read_record(record)["n_classes"] == 2


def test_a_stored_study_keeps_its_volumes_when_another_image_joins_it(run, samples):
    shutil.copytree(STORED / "0.2.0/study/results", "out")
    before = table("out/volumes.csv")
    run(f"segment {samples}/phantom.png -o out")
    assert table("out/volumes.csv") == before
    assert "GM" in Path("out/report.html").read_text("utf-8")
