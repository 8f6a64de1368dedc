"""The `mri` method where the atlas does not fit, and on BrainWeb. See also tests/brain/."""

import nibabel as nib
import numpy as np
import phantoms
import pytest
from scipy import ndimage

import fcmseg

SHAPE = (64, 72, 64)
RADIUS = np.linalg.norm((np.indices(SHAPE).T / (np.array(SHAPE) - 1) * 2 - 1), axis=-1).T
BRAIN = RADIUS < 0.72
T1, T2 = np.array([40.0, 100, 140]), np.array([220.0, 110, 75])


def simulated_fractions():
    relief = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=SHAPE), 3)
    tissue = np.digitize(relief, np.quantile(relief, [0.15, 0.6]))
    return np.stack([ndimage.gaussian_filter(1.0 * (tissue == i), 0.6) for i in range(3)]) * BRAIN


FRACTIONS = simulated_fractions()
TRUTH = (FRACTIONS.argmax(axis=0) + 1) * BRAIN
FIELD = phantoms.bumpy_field(BRAIN)


def scan(levels=T1, field=1.0, sigma=7, seed=0, skull=False, air=False):
    signal = np.tensordot(levels, FRACTIONS, 1)
    if skull:
        signal += np.select([BRAIN, RADIUS < 0.8, RADIUS < 0.9], [0, 12, 180])
    noisy = phantoms.with_rician_noise(signal * field, sigma, seed)
    return (noisy if air else noisy * (signal > 0)).astype(np.float32)


def nifti(values):
    return nib.Nifti1Image(values, np.eye(4))  # too small for the atlas to be tried


def accuracy(result):
    return (result.labels == TRUTH)[BRAIN].mean()


def test_the_field_is_recovered():
    image = scan(field=FIELD)
    result = fcmseg.segment(nifti(image))
    assert result.method == "mri"
    assert result.class_names == ("class 1", "class 2", "class 3")
    assert np.array_equal(result.labels > 0, BRAIN)
    assert np.log(result.bias_field / FIELD)[BRAIN].std() < 0.01
    np.testing.assert_allclose(result.maps["corrected"] * result.bias_field, image, rtol=1e-5)
    assert accuracy(result) > 0.97
    assert accuracy(fcmseg.segment(image, method="fcm", mask=BRAIN)) < 0.92


def test_no_field_is_invented():
    assert np.abs(fcmseg.segment(nifti(scan())).bias_field - 1).max() < 0.01


def test_fractions_beat_memberships():
    result, plain = fcmseg.segment(nifti(scan())), fcmseg.segment(scan(), method="fcm", mask=BRAIN)
    np.testing.assert_allclose(result.fractions.sum(axis=0), BRAIN, atol=1e-6)
    ours, theirs = ((u - FRACTIONS)[:, BRAIN].std() for u in (result.fractions, plain.memberships))
    assert ours < 0.7 * theirs
    np.testing.assert_allclose(result.centers[:, 0], T1, atol=2.5)
    assert plain.fractions is None and plain.bias_field is None


def test_noisy_air_is_left_out():
    result = fcmseg.segment(scan(air=True), contrast="t1")
    assert accuracy(result) > 0.96
    assert abs(result.centers[0, 0] - T1[0]) < 5
    assert not result.labels[RADIUS > 0.8].any()


def test_dark_csf_at_the_rim_of_a_stripped_brain_is_not_air():
    assert accuracy(fcmseg.segment(nifti(scan(np.array([10, 100, 140]))))) > 0.96


def test_a_second_contrast_helps():
    first, second = scan(sigma=14), scan(T2, sigma=10, seed=1)
    both = fcmseg.segment(np.stack([first, second], axis=-1), method="mri", channel_axis=-1)
    assert both.bias_field.shape == (2, *SHAPE)
    assert accuracy(both) > accuracy(fcmseg.segment(first, method="mri")) + 0.005


def test_the_contrast_names_the_tissues():
    assert fcmseg.segment(scan(), contrast="t1").class_names == ("CSF", "GM", "WM")
    assert fcmseg.segment(scan(T2), contrast="T2").class_names == ("WM", "GM", "CSF")


@pytest.mark.parametrize("air", [True, False], ids=["noisy air", "zeroed air"])
def test_tissue_names_need_a_brain_mask(air):
    head = scan(skull=True, air=air)
    with pytest.raises(ValueError, match=r"skull.*brain mask"):
        fcmseg.segment(head, contrast="t1")
    assert accuracy(fcmseg.segment(head, contrast="t1", mask=BRAIN)) > 0.97


def test_a_ct_gets_no_field_and_keeps_its_water():
    hounsfield = np.select([RADIUS < 0.6, RADIUS < 0.8], [0, 900], -1000)
    result = fcmseg.segment(nifti(phantoms.with_noise(hounsfield, 3).round().astype(np.int16)))
    assert (result.method, result.bias_field) == ("spatial", None)
    assert (result.labels[RADIUS < 0.6] == 2).all()


def test_pooled_scans_may_differ_in_gain():
    model = fcmseg.fit([nifti(scan()), nifti(9 * scan(field=FIELD, seed=1))])
    result = model.segment(nifti(0.01 * scan(seed=2)))
    assert accuracy(result) > 0.97
    np.testing.assert_allclose(result.centers[:, 0], 0.01 * T1, atol=0.03)


def test_a_swapped_contrast_is_doubted():
    with pytest.warns(fcmseg.FitWarning, match="more CSF than WM"):
        fcmseg.segment(scan(T2), contrast="t1")


def test_a_weak_ramp_is_corrected():
    ramp = np.linspace(0.97, 1.03, SHAPE[0])[:, None, None]
    field = fcmseg.segment(scan(field=ramp), method="mri").bias_field
    assert np.log(field / ramp)[BRAIN].std() < 0.3 * np.log(ramp * BRAIN + ~BRAIN)[BRAIN].std()


def test_brainweb_fractions(data):
    folder = data / "brainweb"
    path, mask = folder / "t1_2mm_noise7_field20.nii.gz", folder / "mask_2mm.nii.gz"
    true = [folder / f"fuzzy_{name}_2mm.nii.gz" for name in ("csf", "gm", "wm")]
    ours, plain = (
        fcmseg.evaluate(fcmseg.segment(path, method=method, mask=mask), fractions=true, mask=mask)
        for method in ("auto", "fcm")
    )
    assert np.linalg.norm(ours.rmse) < 0.7 * np.linalg.norm(plain.rmse)


@pytest.mark.parametrize(("share", "value"), [(0.003, 260), (0.01, 450)])
def test_vessels_do_not_take_the_class_of_white_matter(share, value):
    vessels = phantoms.blobs(share, SHAPE, seed=5) & BRAIN
    assert accuracy(fcmseg.segment(nifti(np.where(vessels, np.float32(value), scan())))) > 0.95


def test_the_fringe_of_a_resampled_brain_is_not_csf():
    result = fcmseg.segment(nifti(ndimage.rotate(scan(), 8, reshape=False, order=3)))
    assert abs(result.centers[0, 0] - T1[0]) < 5


def test_a_smoothed_head_still_has_air_and_a_skull():
    head = nifti(ndimage.gaussian_filter(scan(skull=True, air=True), 0.7))
    assert not fcmseg.segment(head).labels[RADIUS > 1].any()
    with pytest.raises(ValueError, match="skull"):
        fcmseg.segment(head, contrast="t1")


def test_other_methods_name_the_tissues_under_a_mask():
    assert fcmseg.segment(scan(), method="fcm", mask=BRAIN, contrast="t1").class_names[0] == "CSF"
    with pytest.raises(ValueError, match="needs a brain mask"):
        fcmseg.segment(scan(), method="fcm", contrast="t1")


def test_a_brain_gets_three_classes(samples):
    assert fcmseg.suggest_classes(samples / "brain_t1.nii.gz").best == 3


@pytest.mark.parametrize(("contrast", "least"), [("t2", 0.95), ("pd", 0.91)])
def test_brainweb_in_other_contrasts(data, contrast, least):
    truth = np.asarray(nib.load(data / "brainweb/labels_1mm.nii.gz").dataobj)
    path = data / f"brainweb/{contrast}_1mm_noise0_field0_brain.nii.gz"
    scores = fcmseg.evaluate(fcmseg.segment(path), truth, mask=np.isin(truth, (1, 2, 3)))
    assert scores.matching == {1: 3, 2: 2, 3: 1}
    assert scores.dice.mean() > least


def test_holes_of_zeros_take_no_class():
    holes = phantoms.blobs(0.005, SHAPE, seed=5) & (RADIUS < 0.6)
    result = fcmseg.segment(nifti(scan(np.array([245.0, 220, 190]), sigma=8) * ~holes))
    assert (result.labels == 4 - TRUTH)[BRAIN & ~holes].mean() > 0.9


def test_brighter_slices_do_not_shift_the_tissues_where_csf_is_rare():
    image = scan()
    image[:, 30:36] *= 1.3
    mask = BRAIN & ((TRUTH > 1) | (RADIUS < 0.4))
    assert (fcmseg.segment(nifti(image), mask=mask).labels == TRUTH)[mask].mean() > 0.85


def test_the_rare_csf_of_a_t2_keeps_its_class():
    mask = BRAIN & ((TRUTH > 1) | (RADIUS < 0.4))
    assert (fcmseg.segment(nifti(scan(T2)), mask=mask).labels == 4 - TRUTH)[mask].mean() > 0.9
