import subprocess
import sys

import numpy as np
import pytest
from volumes import COLORS, disk_photo

import fcmseg
from fcmseg.features import deep
from fcmseg.features.scaler import Features
from fcmseg.methods.autoencoder import Autoencoder, clustering_loss

QUICK = Autoencoder(epochs=8)


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(scope="module")
def tiny(torch, tmp_path_factory):
    """Features from a model with random weights. They still depend on each patch's color."""
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    config = transformers.Dinov2Config(
        hidden_size=64, num_hidden_layers=1, num_attention_heads=2, patch_size=4, image_size=32
    )
    folder = tmp_path_factory.mktemp("model")
    transformers.Dinov2Model(config).save_pretrained(folder)
    return Features("deep", model=str(folder))


@pytest.mark.parametrize(
    ("method", "least"), [("fcm", 0.97), ("spatial", 0.97), ("regions", 0.995)]
)
def test_deep_features_find_the_regions(tiny, method, least):
    photo, truth = disk_photo()
    assert (fcmseg.segment(photo, 3, method=method, features=tiny).labels == truth).mean() > least


def test_a_saved_model_gives_another_image_the_same_classes(tiny, tmp_path):
    photo, truth = disk_photo()
    fcmseg.fit([photo], 3, method="fcm", features=tiny).save(tmp_path / "model.json")
    labels = fcmseg.load_model(tmp_path / "model.json").segment(photo[:, :80]).labels
    assert (labels == truth[:, :80]).mean() > 0.95


def test_masked_pixels_change_nothing(tiny):
    photo, truth = disk_photo()
    mask = np.indices(truth.shape).sum(axis=0) % 100 > 20
    one, other = (
        fcmseg.segment(image, 3, method="fcm", features=tiny, mask=mask).memberships
        for image in (photo, photo * mask[..., None])
    )
    np.testing.assert_array_equal(one, other)


def test_a_gray_volume_is_sampled_as_it_is_spread(tiny):
    volume = np.random.default_rng(0).random((1, 2, 50, 70), np.float32)
    patches = deep.deep_patches(volume, None, tiny.model).projected()
    at = np.array([0, 1, 1]), np.array([0, 20, 49]), np.array([69, 33, 0])
    np.testing.assert_allclose(patches.at(at), patches.planes()[:, *at], atol=1e-4)


def test_many_features_do_not_collapse_the_centers(tiny):
    noise = np.random.default_rng(0).integers(0, 256, (128, 128, 3), np.uint8)
    result = fcmseg.segment(noise, 3, method="fcm", features=tiny)
    assert result.m < 1.5
    assert result.memberships.max(axis=0).mean() > 0.45


def test_unusable_models_and_images_are_refused(tiny, tmp_path):
    with pytest.raises(ValueError, match="cannot load the model"):
        fcmseg.segment(disk_photo()[0], features=Features("deep", model=str(tmp_path)))
    with pytest.raises(ValueError, match="gray or RGB"):
        fcmseg.segment(disk_photo()[0][..., :2], channel_axis=-1, features=tiny)


def test_torch_is_imported_only_on_request():
    code = "import sys, fcmseg; fcmseg.fit; assert not {'torch', 'transformers'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("options", [{"features": "deep"}, {"method": "autoencoder"}])
def test_a_missing_extra_is_named(monkeypatch, options):
    monkeypatch.setitem(sys.modules, "torch", None)
    deep._load.cache_clear()
    with pytest.raises(ValueError, match=r"\[deep\]"):
        fcmseg.segment(disk_photo()[0], **options)


def test_the_autoencoder_finds_the_classes_repeatably(torch):
    photo, truth = disk_photo()
    mask, state = np.indices(truth.shape)[0] > 9, torch.get_rng_state()
    one, other = (fcmseg.segment(photo, 3, method=QUICK, mask=mask, n_threads=n) for n in (1, 2))
    np.testing.assert_array_equal(one.labels, truth * mask)
    np.testing.assert_array_equal(one.memberships, other.memberships)
    np.testing.assert_allclose(one.centers, COLORS, atol=2)
    assert torch.equal(torch.get_rng_state(), state)


def test_the_autoencoder_keeps_the_markers_numbers(torch):
    photo, truth = disk_photo()
    markers = np.zeros_like(truth)
    markers[5, 5], markers[5, 150], markers[60, 72] = 3, 2, 1
    np.testing.assert_array_equal(
        fcmseg.segment(photo, method=QUICK, markers=markers).labels, 4 - truth
    )


def test_the_clustering_loss_is_a_divergence(torch):
    u = torch.tensor([[0.5, 0.5], [0.25, 0.75]])
    assert clustering_loss(u, u).item() == pytest.approx(0, abs=1e-7)
    assert clustering_loss(u, torch.eye(2)).item() == pytest.approx(np.log(2 * 4 / 3) / 2)


def test_the_commit_of_a_model_on_the_hub_is_recorded_and_used_again(tiny, tmp_path, monkeypatch):
    hub, asked, load = pytest.importorskip("huggingface_hub"), [], deep._load
    monkeypatch.setattr(
        hub, "hf_hub_download", lambda *_, revision: f"snapshots/{revision or 'c0ffee'}/config.json"
    )
    monkeypatch.setattr(
        deep, "_load", lambda name, revision: asked.append(revision) or load(tiny.model, None)
    )
    result = fcmseg.segment(disk_photo()[0], features=Features("deep", model="lab/dino"))
    result.model.save(tmp_path / "model.json")
    fcmseg.load_model(tmp_path / "model.json").segment(disk_photo()[0])
    assert asked == [result.options["features"]["revision"]] * 2 == ["c0ffee"] * 2
    assert len(deep.pinned_revision(Features().model, None)) == 40
