import json
import shutil
import subprocess
from itertools import islice
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fcmseg.outputs import bids

SHELLS = 3 - (np.linalg.norm(np.indices((20, 20, 20)) - 9.5, axis=0) // 5).clip(0, 2).astype("u1")


def scan(name, values=None):
    noisy = np.random.default_rng(len(name)).normal(SHELLS * 60, 3).astype("f4")
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    nib.Nifti1Image(noisy if values is None else values, np.eye(4)).to_filename(name)


def test_files_given_by_name_go_to_their_subjects_folders(run):
    scan("sub-01_ses-2_T1w.nii.gz")
    run("segment sub-01_ses-2_T1w.nii.gz -o out --bids --method fcm")
    start = "out/sub-01/ses-2/anat/sub-01_ses-2"
    np.testing.assert_array_equal(nib.load(f"{start}_dseg.nii.gz").get_fdata(), SHELLS)
    assert Path(f"{start}_dseg.tsv").read_text().splitlines()[2].startswith("2\tclass 2\t#")
    assert nib.load(f"{start}_label-class3_probseg.nii.gz").get_fdata()[SHELLS == 3].min() > 0.9
    assert json.loads(Path("out/dataset_description.json").read_text())["GeneratedBy"]


@pytest.mark.skipif(not shutil.which("bids-validator-deno"), reason="needs bids-validator-deno")
def test_the_validator_finds_no_error(run):
    names = [
        *("sub-01_T1w", "sub-02_desc-preproc_T1w", "sub-02_desc-preproc_T2w", "my head"),
        *("sub-03_space-Own_res-2_T1w", "sub-04_inv-1_MP2RAGE", "sub-04_inv-2_MP2RAGE"),
    ]
    for name in names:
        scan(f"in/{name}.nii.gz")
    scan("sub-01_T2w.nii")
    options = "-o out --bids --method fcm --save memberships,overlay,uncertainty,mask"
    run(f"segment in {options} --pooled")
    run(f"segment sub-01_T2w.nii {options}")
    done = subprocess.run(
        ["bids-validator-deno", "out", "--json"], capture_output=True, check=False
    )
    found = json.loads(done.stdout)
    assert [issue for issue in found["issues"]["issues"] if issue["severity"] == "error"] == []
    assert len(found["summary"]["subjects"]) == 5


PARTS = st.sampled_from(
    ["sub-1", "ses-a", "desc-x", "inv-2", "label-GM", "T1w", "a b", "é", "run-1"]
)


@given(st.lists(PARTS, min_size=1, max_size=5))
def test_every_name_has_a_subject_and_no_entity_twice(parts):
    stems = list(islice(bids.stems("_".join(parts)), 4))
    assert len(set(stems)) == 4
    for stem in stems:
        assert stem.startswith("sub-") and bids.joined(bids.entities_of(stem)) == stem


def test_a_mask_pattern_matches_fmripreps_names(run):
    scan("prep/sub-01/anat/sub-01_desc-preproc_T1w.nii.gz"), scan("sub-01_run-1_T1w.nii.gz")
    scan("prep/sub-01/anat/sub-01_desc-brain_mask.nii.gz", (SHELLS > 1).astype("u1"))
    options = "--method fcm -c 2 --mask"
    run(f"segment prep -r -o a {options} {{entities}}_desc-brain_mask.nii.gz")
    pattern = "prep/{subject}/{session}/anat/{subject}_desc-brain_mask.nii.gz"
    run(f"segment sub-01_run-1_T1w.nii.gz -o b {options} {pattern}")
    for folder in "ab":
        [labels] = Path(folder).rglob("*_labels.nii.gz")
        np.testing.assert_array_equal(nib.load(labels).get_fdata(), SHELLS - 1)
