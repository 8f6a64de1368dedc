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


def test_bright_vessels_move_no_center(head, nifti, result):
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=head.values.shape), 1)
    vessels = field > np.quantile(field, 0.97)
    found = fcmseg.segment(nifti(np.where(vessels, 600, head.values)), mask=result.labels > 0)
    gap = np.diff(result.centers[:, 0]).min()
    assert np.abs(found.centers - result.centers).max() < 0.1 * gap


def test_a_slice_gets_centers_at_pure_tissue(result):
    values = result.maps["corrected"][:, :, -32]
    ours = fcmseg.segment(values, contrast="t1").centers
    plain = fcmseg.segment(values, method="fcm", mask=values > 0).centers
    assert abs(ours - result.centers)[0] < 0.5 * abs(plain - result.centers)[0]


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
