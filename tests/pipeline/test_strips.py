import tracemalloc

import numpy as np
import PIL.Image
import pytest
from scipy import ndimage

import fcmseg
from fcmseg.methods import METHODS
from fcmseg.pipeline import strips

pytestmark = pytest.mark.filterwarnings("ignore::fcmseg.FitWarning")


@pytest.fixture(autouse=True)
def small_strips(monkeypatch):
    monkeypatch.setattr(strips, "_STRIP_PIXELS", 2**12)
    monkeypatch.setattr(strips, "_STRIP_HALOS", 1)


def picture(shape=(230, 150), n_channels=3, noise=12):
    rng = np.random.default_rng(0)
    relief = ndimage.gaussian_filter(rng.normal(size=shape), 5)
    which = np.digitize(relief, np.quantile(relief, [0.3, 0.7]))
    colors = np.array([[60, 90, 50], [130, 110, 140], [200, 190, 120]])[:, :n_channels]
    return rng.normal(colors[which], noise).clip(0, 255).astype(np.uint8).squeeze()


def assert_same(lean, full):
    np.testing.assert_array_equal(lean.labels, full.labels)
    np.testing.assert_array_equal(lean.centers, full.centers)
    np.testing.assert_array_equal(lean.objective, full.objective)
    assert (lean.notes, lean.warnings) == (full.notes, full.warnings)
    for row, expected in zip(lean.summary(), full.summary(), strict=True):
        for key, value in expected.items():
            assert row[key] == (value if isinstance(value, str) else pytest.approx(value))


@pytest.mark.parametrize("name", sorted(set(METHODS) - {"autoencoder", "markers"}))
def test_every_method_gives_the_same_labels(name):
    image = picture()
    lean = fcmseg.segment(image, 3, method=name, memberships=False)
    assert_same(lean, fcmseg.segment(image, 3, method=name))


def box(shape):
    mask = np.zeros(shape, bool)
    mask[20:170, 30:120] = True
    return mask


CASES = {
    "heavy noise": (picture(noise=45), {}),
    "gray": (picture(n_channels=1), {}),
    "16 bits": (picture() * np.uint16(16), {}),
    "volume": (picture((60, 40, 30), 1), {}),
    "stack": (picture((5, 90, 70), 1), {"spacing": (2, 1, 1)}),
    "mask": (picture(), {"mask": box((230, 150))}),
    "missing values": (np.where(box((230, 150))[..., None], np.nan, picture() / 255), {}),
    "weights": (picture(), {"sample_weight": 1.0 + box((230, 150))}),
    "position": (picture(), {"features": fcmseg.Features(position=0.3)}),
    "texture": (picture(), {"features": "texture"}),
    "auto": (picture(), {"n_classes": "auto"}),
    "markers": (picture(), {"markers": np.diag([1, 2] * 115)[:, :150]}),
}


@pytest.mark.parametrize(("image", "options"), CASES.values(), ids=CASES)
def test_the_default_gives_the_same_labels(image, options):
    full = fcmseg.segment(image, **options)
    assert_same(fcmseg.segment(image, **options, memberships=False), full)


def test_a_model_gives_the_same_labels():
    model, other = fcmseg.fit([picture()], 3), picture((200, 170), noise=20)
    assert_same(model.segment(other, memberships=False), model.segment(other))


def test_the_memberships_are_never_whole():
    image, n_classes = picture((1500, 200)), 12
    fcmseg.segment(image[:100], n_classes, memberships=False).summary()
    tracemalloc.start()
    fcmseg.segment(image, n_classes, method="fcm", memberships=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * n_classes * 1500 * 200


@pytest.mark.parametrize(
    "use",
    [
        lambda result, folder: result.memberships[0],
        lambda result, folder: np.asarray(result.memberships),
        lambda result, folder: result.uncertainty,
        lambda result, folder: result.overlay("soft"),
        lambda result, folder: result.plot("memberships"),
        lambda result, folder: result.objects(),
        lambda result, folder: result.save(folder, save="memberships"),
    ],
)
def test_what_needs_the_memberships_says_so(use, tmp_path):
    with pytest.raises(fcmseg.InputError, match="without memberships=False"):
        use(fcmseg.segment(picture((20, 20)), memberships=False), tmp_path)


def test_labels_alone_can_be_saved(tmp_path):
    saved = fcmseg.segment(picture((20, 20)), memberships=False).save(tmp_path)
    assert {path.name for path in saved} == {"image.json", "image_labels.png", "image_overlay.png"}


def test_labels_alone_and_then_the_other_maps_belong_together(run, tmp_path):
    PIL.Image.fromarray(picture()).save(tmp_path / "a.png")
    for save in ("labels", "memberships", "overlay"):
        run(f"segment a.png -o out --save {save}")
    assert len(list((tmp_path / "out").glob("a_*.png"))) == 5
