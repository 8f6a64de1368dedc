"""Centers, the bias field and volumes of a real brain."""

import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage

import fcmseg
from fcmseg.brain.contrasts import contrast_of


def volumes(result):
    return result.fractions.sum(axis=(1, 2, 3))


def test_a_ramp_and_the_order_of_the_axes_leave_the_volumes(head, nifti, result):
    ramp = np.linspace(0.9, 1.1, len(head.values))[:, None, None]
    found = fcmseg.segment(nifti((head.values * ramp).T, head.affine[:, [2, 1, 0, 3]]))
    np.testing.assert_allclose(volumes(found)[1:], volumes(result)[1:], rtol=0.01)
    both = (found.labels.T > 0) & (result.labels > 0)
    assert np.log(found.bias_field.T / result.bias_field / ramp)[both].std() < 0.005


def test_bright_vessels_move_no_center(head, nifti, result, true_mask):
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=head.values.shape), 1)
    vessels = field > np.quantile(field, 0.97)
    found = fcmseg.segment(nifti(np.where(vessels, 600, head.values)), mask=true_mask)
    gap = np.diff(result.centers[:, 0]).min()
    assert np.abs(found.centers - result.centers).max() < 0.1 * gap


def test_a_slice_gets_centers_at_pure_tissue(painted):
    values = painted(40, 100, 160)[:, :, -32]
    ours = fcmseg.segment(values, contrast="t1").centers
    plain = fcmseg.segment(values, method="fcm", mask=values > 0).centers
    assert abs(ours[0, 0] - 40) < 0.5 * abs(plain[0, 0] - 40)


def test_tissues_that_differ_by_little_more_than_their_spread_are_doubted(nifti, painted):
    assert not fcmseg.segment(nifti(painted(15, 120, 80))).warnings
    with pytest.warns(fcmseg.FitWarning) as caught:
        fcmseg.segment(nifti(painted(15, 120, 115, noise=8)))
    assert any("GM and WM differ by only" in str(warning.message) for warning in caught)


def test_an_unusual_share_of_gray_matter_is_doubted(nifti, painted, tissues):
    thinned = painted(40, 100, 160) + 60 * (ndimage.binary_dilation(tissues == 3) & (tissues == 2))
    with pytest.warns(fcmseg.FitWarning, match="of GM and WM together"):
        fcmseg.segment(nifti(thinned))


def test_a_stored_model_gives_the_same_tissues(head, nifti, result, tmp_path):
    result.model.save(tmp_path / "model.json")
    found = fcmseg.load_model(tmp_path / "model.json").segment(nifti(7 * head.values), n_threads=1)
    assert (found.class_names, found.warnings) == (result.class_names, ())
    assert (found.labels != result.labels).mean() < 1e-3


@pytest.mark.parametrize(
    ("levels", "contrast"),
    [
        ((0.6, 1, 1.18), "t1"),
        ((1.5, 1, 0.75), "t2"),
        ((1.1, 1, 0.8), "pd"),
        ((0.2, 1, 1.02), "flair"),
        ((2, 1, 1.4), None),  # a newborn's T2
    ],
)
def test_the_contrast_follows_from_the_levels(levels, contrast):
    assert contrast_of(*levels) == contrast


def test_a_t2_with_narrow_ventricles_is_no_pd_scan(data):
    with pytest.raises(fcmseg.InputError, match="it shows T2 contrast"):
        fcmseg.segment(data / "brains/clinical/p12_t2.nii.gz", contrast="t1")


@pytest.mark.parametrize(
    ("scan", "truth", "least"),
    [
        ("brains/expert/1007_t1", "brains/expert/1007_tissues", (0, 0.92, 0.9)),
        ("brainweb/t1_1mm_noise7_field20_brain", "brainweb/labels_1mm", (0.945, 0.945, 0.955)),
    ],
)
def test_public_brains(data, scan, truth, least):
    truth = np.asarray(nib.load(data / f"{truth}.nii.gz").dataobj)
    found = fcmseg.segment(data / f"{scan}.nii.gz")
    assert (fcmseg.evaluate(found, truth, mask=np.isin(truth, (1, 2, 3))).dice > least).all()


def test_wide_sulci_do_not_darken_the_center_of_gray_matter(data):
    folder = data / "brains/expert"
    found = fcmseg.segment(folder / "1128_t1.nii.gz")
    gray = np.asarray(nib.load(folder / "1128_tissues.nii.gz").dataobj) == 2
    assert found.centers[1, 0] > 0.91 * np.median(found.maps["corrected"][gray])


def test_the_deep_nuclei_are_gray_matter(data):
    found = fcmseg.segment(data / "brains/expert/1007_t1.nii.gz")
    structures = np.asarray(nib.load(data / "brains/expert/1007_structures.nii.gz").dataobj)
    assert (found.labels[np.isin(structures, (10, 12, 49, 51))] == 2).mean() > 0.8
