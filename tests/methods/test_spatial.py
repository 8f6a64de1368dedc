"""The default method, on phantoms with known classes."""

import lab_accuracy
import numpy as np
import phantoms
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage import data as pictures

import fcmseg
from fcmseg.methods import Spatial

TRUTH = phantoms.three_levels()


def dice(labels, truth, label):
    found, true = labels == label, truth == label
    return 2 * (found & true).sum() / (found.sum() + true.sum())


def accuracy(image, truth=TRUTH, **options):
    return (fcmseg.segment(image, int(truth.max()), **options).labels == truth).mean()


@pytest.mark.parametrize(
    "image",
    [phantoms.with_gaussian_noise(TRUTH, 0.05), phantoms.with_salt_and_pepper(TRUTH, 0.2)],
    ids=["gaussian", "salt and pepper"],
)
def test_heavy_noise(image):
    assert accuracy(image) >= max(accuracy(image, method="frfcm"), 0.995)


def test_rician_noise():
    assert accuracy(phantoms.with_rician_noise(50.0 * (TRUTH - 1), 20)) > 0.995


def test_impulses_in_color():
    image = np.array([[0, 0, 0], [40, 40, 120], [200, 70, 60], [220, 220, 140]], np.uint8)[TRUTH]
    draw = np.random.default_rng(0).random(image.shape)
    image[draw < 0.03], image[draw > 0.97] = 0, 255
    assert accuracy(image) > 0.995


@pytest.mark.parametrize("share", [0.003, 0.02])
@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize("shape", [(384, 384), (64, 64, 64)])
def test_small_classes_get_their_own_label(share, sign, shape):
    blobs = phantoms.blobs(share, shape)
    labels = fcmseg.segment(phantoms.with_noise(100 + 50 * sign * blobs, 10), 2).labels
    assert dice(labels == (1 if sign < 0 else 2), blobs, True) > 0.95


def test_a_small_class_beside_wide_ones():
    blobs = phantoms.blobs(0.01)
    truth = np.where(blobs, 1, 2 + (np.indices(blobs.shape)[1] > 150))
    texture = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=truth.shape), 6)
    image = phantoms.with_noise(50 * truth + 7 * texture / texture.std(), 4)
    assert dice(fcmseg.segment(image, 3).labels, truth, 1) > 0.9
    plain = fcmseg.segment(image, 3, method=Spatial(small_classes=False), init="random")
    assert dice(plain.labels, truth, 1) < 0.5


@pytest.mark.parametrize("sigma", [0, 10])
@pytest.mark.parametrize("depth", [1, 12])
def test_hot_pixels_take_no_class(sigma, depth):
    truth = np.stack([TRUTH] * depth).squeeze()
    image = phantoms.with_hot_pixels(phantoms.with_noise(50.0 * truth, sigma))
    assert accuracy(image, truth) > 0.999


def test_lines_one_pixel_wide_survive():
    lines = phantoms.thin_lines()
    assert (
        dice(fcmseg.segment(phantoms.with_noise(80.0 * lines, 10), 2).labels, lines + 1, 2) > 0.98
    )


def test_dense_diagonal_lines_are_not_noise():
    truth = 1 + (np.indices((128, 128)).sum(axis=0) % 4 == 0)
    assert accuracy(phantoms.with_noise(8.0 * truth, 1), truth) > 0.98


@pytest.mark.parametrize("sigma", [0, 3])
def test_classes_with_no_spatial_order_are_not_noise(sigma):
    truth = np.random.default_rng(0).integers(1, 4, (64, 64))
    assert accuracy(phantoms.with_noise(80.0 * truth, sigma), truth) > 0.99


def test_a_small_class_under_correlated_noise():
    blobs = phantoms.blobs(0.005)
    noise = ndimage.gaussian_filter(phantoms.with_noise(0.0 * blobs, 1), 1)
    assert dice(fcmseg.segment(5 * blobs + noise / noise.std(), 2).labels, blobs + 1, 2) > 0.85


def test_a_line_through_the_slices_survives():
    line = np.zeros((40, 40, 40), bool)
    line[:, 20, 20] = line[:, 7, 30] = line[9, :, 5] = True
    assert dice(fcmseg.segment(phantoms.with_noise(80.0 * line, 10), 2).labels, line + 1, 2) > 0.95


@given(st.integers(0, 999))
def test_a_clean_drawing_is_not_smoothed(seed):
    rng = np.random.default_rng(seed)
    truth = TRUTH[::2, ::2].copy()
    for _ in range(12):  # dots, lines and boxes
        y, x, height, width = *rng.integers(0, 120, 2), *rng.choice([1, 2, 30], 2)
        truth[y : y + height, x : x + width] = rng.integers(1, 4)
    result = fcmseg.segment(60 * truth, 3)
    assert np.array_equal(result.labels, truth)
    assert result.memberships.max(axis=0).min() > 0.9999


def test_memberships_stay_soft_at_a_blurred_boundary():
    ramp = np.clip((np.arange(121) - 56) / 8, 0, 1) * np.ones((100, 1))
    across = fcmseg.segment(phantoms.with_noise(100 * ramp, 5), 2).memberships[1].mean(axis=0)
    assert across[60] == pytest.approx(0.5, abs=0.05)
    assert 0.15 < across[59] < 0.35
    assert across[:50].max() < 0.02


def test_thick_slices_are_not_mixed():
    truth = 1 + np.arange(24)[:, None, None] % 2 * np.ones((24, 48, 48), int)
    image = phantoms.with_noise(20.0 * truth, 10)
    assert accuracy(image, truth, spacing=(5, 1, 1)) > 0.99
    assert accuracy(image, truth) < 0.9


DISK = np.hypot(*(np.indices(TRUTH.shape) - 128)) < 110


@pytest.mark.parametrize("value", [0, -2000, 255])
def test_padding_is_left_out_unless_the_user_keeps_it(value):
    image = np.where(DISK, phantoms.with_noise(50.0 * TRUTH, 8), value)
    image[120:130, 120:130] = value  # does not reach the border
    result = fcmseg.segment(image, 4)
    assert np.array_equal(result.labels > 0, DISK)
    assert "padding" in result.notes[0]
    assert fcmseg.segment(image, 4, mask=False).labels.all()
    assert fcmseg.segment(image, 4, method="fcm").labels.all()


@pytest.mark.parametrize(
    "image",
    [
        50 * TRUTH * DISK,
        ndimage.gaussian_filter(50.0 * TRUTH * DISK, 2),
        phantoms.with_noise(60.0 * TRUTH * DISK, 8).clip(0),
        phantoms.with_noise(60.0 * TRUTH * DISK - 12, 8).clip(0),
        phantoms.with_noise(ndimage.gaussian_filter(90.0 * TRUTH * DISK, 4) - 40, 5).clip(0),
    ],
    ids=["drawing", "blurred drawing", "clipped noise", "mostly clipped noise", "clipped slope"],
)
def test_what_is_not_padding(image):
    assert fcmseg.segment(image, 4).labels.all()


def test_sandstone(data):
    scores = []
    for path in sorted((data / "rare").glob("*0.png")):
        image = fcmseg.read_image(path).data
        truth = fcmseg.read_image(path.with_stem(path.stem + "_labels")).data + 1
        labels = fcmseg.segment(path, 4).labels
        scores += [dice(labels[image > 0], truth[image > 0], label) for label in (1, 2, 3, 4)]
    assert len(scores) == 12
    assert np.mean(scores) >= 0.87


def test_markers_choose_the_classes_and_their_numbers():
    image = phantoms.with_noise(50.0 * TRUTH, 8)
    wanted = np.array([0, 2, 3, 1])[TRUTH]
    markers = wanted * (np.random.default_rng(0).random(TRUTH.shape) < 0.002)
    result = fcmseg.segment(image, markers=markers)
    assert (result.labels == wanted).mean() > 0.999
    assert (result.memberships.max(axis=0)[markers > 0] == 1).all()
    with pytest.raises(ValueError, match="markers go up to 3"):
        fcmseg.segment(image, 2, markers=markers)


def nuclei(seed=0):
    """Disks of very unequal brightness on a dark ground, under photon noise."""
    rng, (y, x), signal = np.random.default_rng(seed), np.indices((256, 256)), np.zeros((256, 256))
    for row, column in rng.uniform(0, 256, (30, 2)):
        signal[np.hypot(y - row, x - column) < 10] = 600 * rng.lognormal(0, 0.6)
    return rng.poisson(ndimage.gaussian_filter(signal, 1) + 100).astype("u2"), 1 + (signal > 0)


@pytest.mark.parametrize("color", [False, True])
def test_dim_objects_are_kept_beside_bright_ones(color, tmp_path):
    image, truth = nuclei()
    image = (image[..., None] * [0, 1, 0.2]).astype("u2") if color else image
    result = fcmseg.segment(image, 2)
    linear = fcmseg.segment(image, 2, method=Spatial(tone="linear"))
    assert dice(result.labels, truth, 2) > 0.9 > dice(linear.labels, truth, 2)
    assert result.notes[-1] == "clustered the cube root of the brightness"
    means = [image[truth == label].mean(axis=0).max() for label in (1, 2)]
    assert result.centers.max(axis=1) == pytest.approx(means, rel=0.15)
    result.model.save(tmp_path / "model.json")
    again = fcmseg.load_model(tmp_path / "model.json").segment(image)
    assert np.array_equal(again.labels, result.labels)


@pytest.mark.parametrize("step", [7, 25, 100])
def test_single_pixel_spots_are_a_class(step):
    spots = np.zeros((256, 256), bool)
    spots[5::step, 5::step] = True
    image = phantoms.with_noise(200 + 2000 * spots, 10)
    result = fcmseg.segment(image, 2)
    assert np.array_equal(result.labels == 2, spots)
    assert not result.warnings


def test_hot_pixels_are_replaced_on_request():
    image = phantoms.with_hot_pixels(phantoms.with_noise(50.0 * TRUTH, 5))
    assert accuracy(image, method=Spatial(hot_pixels=True)) > 0.9999 > accuracy(image)


def test_small_plants_on_textured_soil():
    plants = phantoms.blobs(0.01, (256, 256))
    soil = pictures.gravel()[:256, :256, None] / 128 * [105, 85, 68]
    image = phantoms.with_noise(np.where(plants[..., None], [75, 125, 45], soil), 3).clip(0, 255)
    labels = fcmseg.segment(image.astype(np.uint8), 2).labels
    assert max(dice(labels == label, plants, True) for label in (1, 2)) > 0.95


def test_the_seed_changes_nothing():
    photo = pictures.astronaut()[::4, ::4]
    first, second = (fcmseg.segment(photo, 6, random_state=seed) for seed in (1, 2))
    assert np.array_equal(first.memberships, second.memberships)


@pytest.mark.parametrize("n_classes", [2, 3, 4])
@pytest.mark.parametrize("blur", [0, 0.7])
def test_a_blank_well_gets_a_warning(n_classes, blur):
    image = 30 + ndimage.gaussian_filter(phantoms.with_noise(np.zeros((128, 128)), 5), blur)
    with pytest.warns(fcmseg.FitWarning, match="not separated"):
        fcmseg.segment(image, n_classes)


def test_classes_under_heavy_noise_get_no_warning():
    assert not fcmseg.segment(phantoms.with_gaussian_noise(TRUTH, 0.05)).warnings


def test_tied_fits_get_a_warning():
    """Either the speck or the texture may be what the user is after."""
    image = 1.0 * pictures.gravel()[:256, :256]
    image[100:112, 100:112] = 600
    with pytest.warns(fcmseg.FitWarning, match="very different fit"):
        fcmseg.segment(image, 2)


@pytest.mark.parametrize(
    ("name", "least"),
    [("nuclei-u2os", 0.945), ("nuclei-3t3", 0.85), ("pages", 0.86), ("sem-superalloy", 0.87)],
)
def test_real_lab_images(data, name, least):
    scores = []
    for path in sorted((data / "lab" / name).glob("*.png")):
        truth = fcmseg.read_image(path.parent / "truth" / path.name).data
        scores.append(lab_accuracy.dice(fcmseg.segment(path, 2).labels, truth))
    assert np.mean(scores) > least


@pytest.mark.parametrize("n_channels", [2, 6])
def test_hot_pixels_take_no_class_in_several_channels(n_channels):
    levels = np.array([[0, 0, 0], [1, 2, 1], [2, 1, 1], [3, 2, 3]])[:, np.arange(n_channels) % 3]
    image = phantoms.with_noise(levels[TRUTH], 0.15)
    image[np.random.default_rng(1).random(TRUTH.shape) < 0.0025] = 300
    assert accuracy(image, channel_axis=-1) > 0.995


def test_a_class_of_blurred_edges_gives_a_warning():
    blurred = ndimage.gaussian_filter(100.0 * phantoms.blobs(0.3), 1.5)
    image = phantoms.with_noise(blurred, 1)
    with pytest.warns(fcmseg.FitWarning, match="only their blur"):
        fcmseg.segment(image, 3)
    assert not fcmseg.segment(image, 2).warnings


def test_colors_without_a_valley_give_a_warning():
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(200, 200)), 2)
    flat = np.tanh(0.5 * field / field.std())[..., None]
    with pytest.warns(fcmseg.FitWarning, match="one peak"):
        fcmseg.segment((128 + flat * [60, 20, -60]).astype(np.uint8), 2)
