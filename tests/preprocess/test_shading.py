"""Uneven light and haze: removed where they hide the objects, and nothing else is."""

import numpy as np
import phantoms
import pytest
from scipy import ndimage
from skimage import data as pictures
from skimage.filters import threshold_sauvola

import fcmseg
from fcmseg.methods import Spatial


def dice(found, true):
    return 2 * (found & true).sum() / (found.sum() + true.sum())


def light(shape):
    """A gain that falls from 1 in the middle to 0.2 in the corners."""
    axes = np.meshgrid(*(np.linspace(-1, 1, n) for n in shape), indexing="ij", sparse=True)
    return np.exp(-1.6 * sum(axis**2 for axis in axes) / len(shape))


def vignetted(shape=(256, 256), objects=180, seed=0):
    blobs = phantoms.blobs(0.1, shape, seed)
    image = phantoms.with_noise(np.where(blobs, objects, 100) * light(shape), 2, seed)
    return image.clip(0, 255).round().astype(np.uint8), blobs


@pytest.mark.parametrize("objects", [40, 180], ids=["dark", "bright"])
@pytest.mark.parametrize("shape", [(256, 256), (48, 80, 80)], ids=["2-D", "3-D"])
def test_objects_under_uneven_light(shape, objects):
    image, blobs = vignetted(shape, objects)
    result = fcmseg.segment(image, 2)
    assert dice(result.labels == 1 + (objects > 100), blobs) > 0.95
    assert "uneven background" in result.notes[0]
    ratio = np.sort(result.centers.ravel())
    assert ratio[1] / ratio[0] == pytest.approx(max(objects / 100, 100 / objects), rel=0.2)
    off = fcmseg.segment(image, 2, method=Spatial(shading="none"))
    assert dice(off.labels == 1 + (objects > 100), blobs) < 0.6


def test_stained_objects_under_uneven_light():
    blobs = phantoms.blobs(0.1, (256, 256))
    colors = np.where(blobs[..., None], [130, 80, 150], [235, 225, 215])
    image = phantoms.with_noise(colors * light(blobs.shape)[..., None], 2).astype(np.uint8)
    labels = fcmseg.segment(image, 2).labels
    assert dice(labels == 1, blobs) > 0.95
    assert (fcmseg.segment(image * np.uint16(257), 2).labels == labels).mean() > 0.999


@pytest.mark.parametrize("scale", [1e-50, 1e50])
def test_the_unit_changes_no_label(scale):
    image = vignetted()[0].astype(float)
    assert (
        fcmseg.segment(image * scale, 2).labels == fcmseg.segment(image, 2).labels
    ).mean() > 0.9999


def test_haze_is_subtracted():
    blobs = phantoms.blobs(0.1, (256, 256))
    result = fcmseg.segment(phantoms.with_noise(30 * blobs + 10 + 90 * light(blobs.shape), 2), 2)
    assert dice(result.labels == 2, blobs) > 0.95
    assert result.model.method.shading == "subtract"
    assert np.ptp(result.centers) == pytest.approx(30, abs=3)


def test_a_page_gives_its_text():
    page = pictures.page()
    assert dice(fcmseg.segment(page, 2).labels == 1, page < threshold_sauvola(page, 25)) > 0.88


def test_each_coin_is_one_object():
    sizes = np.bincount(ndimage.label(fcmseg.segment(pictures.coins(), 2).labels == 2)[0].ravel())
    coins = sizes[1:][sizes[1:] > 50]
    assert len(coins) == 24
    assert 900 < coins.min() < coins.max() < 3500


def lesion():
    """One large, textured and soft-edged brown patch on skin, in a view with dark corners."""
    rng, radius = np.random.default_rng(0), np.hypot(*(np.indices((200, 200)) - 100)) / 100
    texture = ndimage.gaussian_filter(rng.normal(size=radius.shape), 1.5)
    density = (0.8 + texture) / (1 + np.exp((radius - 0.6) / 0.03))
    image = [225, 180, 165] * np.exp(-density[..., None] * [0.6, 0.9, 1.1])
    image *= ((1 - 0.08 * radius**2) * (1 - 0.9 / (1 + np.exp((1.35 - radius) / 0.02))))[..., None]
    return phantoms.with_noise(image, 2).clip(0, 255).astype(np.uint8), radius < 0.6


@pytest.mark.parametrize("gray", [False, True])
def test_a_large_object_is_no_background(gray):
    image, patch = lesion()
    labels = fcmseg.segment(image.mean(axis=2) if gray else image, 2).labels
    assert dice(labels == 1, patch) > (0.85 if gray else 0.9)


@pytest.mark.parametrize("gray", [False, True])
def test_hair_does_not_make_a_large_object_the_background(gray):
    image, patch = lesion()
    rng, (y, x), hair = np.random.default_rng(0), np.indices(patch.shape) - 100, 0.0
    for angle, offset in zip(rng.uniform(0, np.pi, 9), rng.uniform(-80, 80, 9), strict=True):
        hair = np.maximum(hair, np.exp(-((x * np.cos(angle) + y * np.sin(angle) - offset) ** 2)))
    image = image * np.exp(-hair[..., None])
    result = fcmseg.segment(image.mean(axis=2) if gray else image.astype(np.uint8), 2)
    assert result.model.method.shading == "none"
    assert dice(result.labels == 1, patch) > 0.8


def test_noise_in_the_colors_does_not_hide_uneven_light():
    image, blobs = vignetted()
    noisy = phantoms.with_noise(image[..., None] * np.array([1, 0.9, 0.8]), 8).clip(0, 255)
    assert dice(fcmseg.segment(noisy.astype(np.uint8), 2).labels == 2, blobs) > 0.9


@pytest.mark.parametrize(
    ("image", "n_classes"),
    [
        (phantoms.with_noise(50.0 * phantoms.three_levels(), 20), 3),
        (phantoms.with_noise(50.0 * phantoms.three_levels(), 5), 2),
        (phantoms.with_noise(100 + 50.0 * phantoms.blobs(0.1), 5), 2),
        (pictures.camera(), 2),
        (pictures.coffee(), 2),
        (pictures.chelsea(), 4),
    ],
    ids=["noisy", "a class too few", "blobs", "camera", "coffee", "chelsea"],
)
def test_an_even_image_is_left_alone(image, n_classes):
    assert fcmseg.segment(image, n_classes).model.method.shading == "none"


def test_the_user_can_set_each_decision():
    image, blobs = vignetted()
    method = Spatial(shading="divide", objects="bright", object_width=31, background_level=50)
    result = fcmseg.segment(image, 2, method=method)
    assert dice(result.labels == 2, blobs) > 0.95
    assert result.centers[0, 0] == pytest.approx(50, abs=4)
    assert result.model.method.object_width == 31
    with pytest.raises(ValueError, match="shading"):
        Spatial(shading="flat")


def test_a_pooled_model_evens_out_each_image(tmp_path):
    scenes = [vignetted(seed=seed) for seed in range(3)]
    images = [image // divisor for (image, _), divisor in zip(scenes, (1, 2, 3), strict=True)]
    fcmseg.fit(images[:2], 2).save(tmp_path / "model.json")
    result = fcmseg.load_model(tmp_path / "model.json").segment(images[2])
    assert dice(result.labels == 2, scenes[2][1]) > 0.95
    assert not result.warnings


def test_a_picture_can_be_pooled_with_a_volume():
    (picture, blobs), (volume, _) = vignetted((128, 128)), vignetted((48, 80, 80))
    assert dice(fcmseg.fit([picture, volume], 2).segment(picture).labels == 2, blobs) > 0.95


def test_pixels_outside_the_mask_do_not_count():
    image, blobs = vignetted()
    mask = np.hypot(*(np.indices(image.shape) - 128)) < 120
    mask[100:140, 100:140] = False
    labels = fcmseg.segment(np.where(mask, image, np.nan), 2).labels
    assert dice(labels == 2, blobs & mask) > 0.95
    assert (
        fcmseg.segment(np.where(mask, image, 255), 2, mask=mask).labels == labels
    ).mean() > 0.999


@pytest.mark.parametrize("shape", [(300, 410), (40, 90, 90)], ids=["2-D", "3-D"])
def test_chunks_get_the_same_correction(shape):
    image, mask = vignetted(shape)[0], np.zeros(shape, bool)
    mask[..., 20:-9, 31:] = True
    chunks = pytest.importorskip("dask.array").from_array(image, max(shape) // 2)
    whole, chunked = (fcmseg.segment(source, 2, mask=mask) for source in (image, chunks))
    assert whole.model.method.shading != "none"
    assert chunked.notes == whole.notes
    np.testing.assert_allclose(chunked.centers, whole.centers, rtol=1e-3)
    assert (np.asarray(chunked.labels) == whole.labels).mean() > 0.9999
