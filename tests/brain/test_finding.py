"""From a whole head to a brain mask, and the scans that must not get tissue names."""

from unittest.mock import Mock

import numpy as np
import pytest
from scipy import ndimage

import fcmseg
from fcmseg.brain import finding

UNNAMED = ("class 1", "class 2", "class 3")


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def test_a_raw_head_gets_a_mask_and_tissue_names(result, true_mask):
    assert result.class_names == ("CSF", "GM", "WM")
    assert dice(result.labels > 0, true_mask) > 0.955
    assert not result.warnings


def test_a_z_scored_head_in_a_noisy_background(head, nifti, result):
    air = ~ndimage.binary_fill_holes(head.values > 15)
    noisy = np.where(air, np.random.default_rng(0).uniform(0, 220, air.shape), head.values)
    found = fcmseg.segment(nifti((noisy - noisy.mean()) / noisy.std()))
    assert dice(found.labels == 3, result.labels == 3) > 0.95
    assert dice(found.labels > 0, result.labels > 0) > 0.97


def test_a_stripped_t2_keeps_its_mask_and_gets_its_own_names(nifti, painted, tissues):
    found = fcmseg.segment(nifti(painted(220, 110, 75)))
    assert found.class_names == ("WM", "GM", "CSF")
    assert np.array_equal(found.labels > 0, tissues > 0)
    assert dice(found.labels == 1, tissues == 3) > 0.9
    assert found.model.method.contrast == "t2"
    assert found.bias_field[tissues > 0].std() < 0.02  # It was painted without one.


def test_a_wrong_contrast_is_refused(nifti, painted, result):
    with pytest.raises(fcmseg.InputError, match="is no T1 scan; it shows T2"):
        result.model.segment(nifti(painted(220, 110, 75)))


def made_organ(kind):
    """Return a knee, or a head-sized phantom with a dark shell and a bright rind, at 4 mm."""
    rng, points = np.random.default_rng(0), 4 * (np.indices((50, 56, 50)).T - (25, 28, 25))
    blobs = ndimage.gaussian_filter(rng.normal(size=(50, 56, 50)), 1.5)
    tissue = 50 + 50 * np.digitize(blobs / blobs.std(), [-1, 0.3])

    def radius(axes, z=0):
        return np.linalg.norm((points - (0, 0, z)) / axes, axis=-1).T

    if kind == "knee":
        leg = radius((65, 70, np.inf))
        bone = np.minimum(radius((42, 36, 60), 58), radius((40, 32, 60), -64))
        return np.select([bone < 1, bone < 1.12, leg < 0.85, leg < 1], [170, 10, tissue, 190])
    egg = radius((68, 86, 64))
    return np.select([egg < 1, egg < 1.1, egg < 1.22], [tissue, 10, 170])


def test_a_phantom_with_a_skull_is_refused(nifti):
    with pytest.raises(fcmseg.InputError, match="found no brain"):
        fcmseg.segment(nifti(made_organ("phantom"), np.diag([4, 4, 4, 1])), contrast="t1")


def test_another_organ_gets_no_names(nifti):
    knee = made_organ("knee")
    found = fcmseg.segment(nifti(knee, np.diag([4, 4, 4, 1])))
    assert found.class_names == UNNAMED
    assert found.labels[knee > 0].all()


def test_a_head_without_tissue_contrast_gets_a_mask_and_a_warning(head, nifti, true_mask):
    noise = np.random.default_rng(0).uniform(0.5, 1.5, true_mask.shape)
    scan = nifti(np.where(true_mask, head.values[true_mask].mean() * noise, head.values))
    with pytest.warns(fcmseg.FitWarning, match="cannot be trusted"):
        found = fcmseg.segment(scan)
    assert found.class_names == UNNAMED
    assert dice(found.labels > 0, true_mask) > 0.94
    assert found.model.method.atlas  # The model will strip other heads too.


@pytest.mark.filterwarnings("ignore::fcmseg.FitWarning")
@pytest.mark.parametrize("options", [{"mask": False}, {"n_classes": 4}], ids=str)
def test_the_whole_head_is_kept_on_request(head, nifti, true_mask, options):
    found = fcmseg.segment(nifti(head.values), **options)
    assert found.class_names[:3] == UNNAMED
    assert np.count_nonzero(found.labels) > 1.5 * true_mask.sum()


def test_a_pooled_fit_places_the_atlas_once_on_a_scan(nifti, monkeypatch):
    monkeypatch.setattr(finding, "place_atlas", spy := Mock(wraps=finding.place_atlas))
    fcmseg.fit([nifti(made_organ("knee"), np.diag([4, 4, 4, 1]))] * 2)
    assert spy.call_count == 1


def test_a_slice_with_its_skull_is_refused(head):
    with pytest.raises(fcmseg.InputError, match="skull"):
        fcmseg.segment(head.values[:, :, -30], contrast="t1")


def test_a_small_brain_that_is_cut_off_is_doubted(head, nifti, true_mask):
    scan = nifti(head.values[:, :, :-22], head.affine * [0.8, 0.8, 0.8, 1])
    with pytest.warns(fcmseg.FitWarning) as caught:
        found = fcmseg.segment(scan, mask=true_mask[:, :, :-22])
    assert "unlike an adult's" in str(caught[0].message)
    assert "lies outside the scan" in str(caught[1].message)
    assert np.array_equal(found.labels > 0, true_mask[:, :, :-22])


def test_the_rim_of_dura_counts_as_csf(result, true_mask):
    """Dura is as bright as the cortex, so only its place tells that it is no GM."""
    rim = (result.labels > 0) & ~ndimage.binary_erosion(result.labels > 0) & ~true_mask
    like_gray = rim & (result.maps["corrected"] > result.centers[:2].mean())
    assert like_gray.sum() > 100
    assert (result.labels[like_gray] == 1).mean() > 0.6


@pytest.mark.filterwarnings("ignore::fcmseg.FitWarning")
@pytest.mark.parametrize("fault", ["takes in the scalp", "only a small part"])
def test_a_mask_that_is_no_brain_gets_no_tissue_names(head, nifti, true_mask, fault):
    mask = ndimage.binary_dilation(true_mask, iterations=8)
    if "small" in fault:
        mask = ndimage.binary_erosion(true_mask, iterations=12)
    found = fcmseg.segment(nifti(head.values), mask=mask)
    assert (found.class_names, found.brain) == (UNNAMED, None)
    assert fault in found.notes[0]


@pytest.mark.parametrize(
    ("scan", "doubt"),
    [("formats/mha/mha.mha", "fits the atlas poorly"), ("brains/tumors/head1_t1c.nii.gz", "bone")],
)
def test_real_heads_that_fit_the_atlas_badly_are_doubted(data, scan, doubt):
    pytest.importorskip("SimpleITK")
    with pytest.warns(fcmseg.FitWarning) as caught:
        fcmseg.segment(data / scan)
    assert any(doubt in str(warning.message) for warning in caught)
