"""The plug-in in a real viewer. Run it with the `napari` extra, Qt and pytest-qt, under Xvfb."""

import threading

import numpy as np
import pytest

import fcmseg

pytest.importorskip("napari.qt", exc_type=ImportError)
pytest.importorskip("pytestqt")

TRUTH = np.kron(np.indices((4, 5)).sum(axis=0) % 2, np.ones((16, 16), int)) + 1
IMAGE = 60.0 * TRUTH + np.random.default_rng(0).normal(0, 5, TRUTH.shape)


@pytest.fixture
def viewer(make_napari_viewer):
    return make_napari_viewer()


@pytest.fixture
def widget(viewer, npe2pm):
    npe2pm.register("fcmseg")
    return viewer.window.add_plugin_dock_widget("fcmseg", "Segment")[1]


@pytest.fixture
def press(widget, qtbot):
    def press(button):
        button.native.click()
        qtbot.waitUntil(lambda: widget.job is None, timeout=120_000)

    return press


def test_paint_segment_apply_and_save(viewer, widget, press, tmp_path, monkeypatch):
    image = viewer.add_image(IMAGE, name="a", scale=(0.5, 2), translate=(7, 9), rotate=20)
    press(widget.new_markers)
    markers = viewer.layers["a markers"]
    for label, at in [(2, (8, 8)), (2, (24, 24)), (1, (8, 24)), (1, (24, 8))]:
        markers.paint(at, label)
    for _ in range(2):  # The second result replaces the first.
        press(widget.segment)
    names = ["a", "a: class 1", "a: class 2", "a: labels", "a markers"]
    assert [layer.name for layer in viewer.layers] == names
    assert viewer.layers.selection.active is markers
    assert np.mean(viewer.layers["a: labels"].data == 3 - TRUTH) > 0.97
    for layer in viewer.layers:
        np.testing.assert_allclose(layer.data_to_world((30, 40)), image.data_to_world((30, 40)))

    widget.image.value = viewer.add_image(IMAGE[::-1] / 2, name="b", scale=(0.5, 2))
    assert widget.markers.value is None
    press(widget.apply)
    assert np.mean(viewer.layers["b: labels"].data == 3 - TRUTH[::-1]) > 0.97
    path = str(tmp_path / "model.json")
    monkeypatch.setattr("qtpy.QtWidgets.QFileDialog.getSaveFileName", lambda *_: (path, ""))
    press(widget.save)
    again = fcmseg.load_model(path).segment(IMAGE[::-1] / 2, spacing=(0.5, 2))
    np.testing.assert_array_equal(again.labels, viewer.layers["b: labels"].data)


@pytest.mark.parametrize("rgb", [True, False], ids=["color", "volume"])
def test_without_markers(viewer, widget, press, rgb):
    viewer.add_image((IMAGE[..., None] * [1, 1.2, 0.8]).astype(np.uint8), name="a", rgb=rgb)
    widget.n_classes.value = 2
    press(widget.segment)
    labels = viewer.layers["a: labels"].data
    assert np.mean((labels if rgb else labels[..., 0]) == TRUTH) > 0.99


def test_the_fit_runs_off_the_main_thread_and_can_be_canceled(viewer, widget, qtbot, monkeypatch):
    segment, pressed, finished = fcmseg.segment, threading.Event(), []

    def slow(progress, **options):
        progress("Waiting", 1, 4)
        assert pressed.wait(60)
        finished.append(segment(progress=progress, **options))

    monkeypatch.setattr(fcmseg, "segment", slow)
    viewer.add_image(IMAGE)
    widget.segment.native.click()
    qtbot.waitUntil(lambda: widget.status.value == "Waiting...")
    assert (widget.bar.value, widget.bar.max, widget.segment.enabled) == (1, 4, False)
    widget.cancel.native.click()
    pressed.set()
    qtbot.waitUntil(lambda: widget.job is None, timeout=60_000)
    assert (widget.status.value, len(viewer.layers), finished) == ("Canceled", 1, [])
    assert widget.segment.enabled


def test_errors_are_shown(viewer, widget, press):
    assert not widget.segment.enabled
    viewer.add_image(np.ones((20, 20)), name="<b>flat")
    press(widget.segment)
    assert "is constant" in widget.status.value
    press(widget.new_markers)
    press(widget.segment)
    assert "<b>flat markers is empty" in widget.status.value
    widget.markers.value.translate = (5, 0)
    press(widget.segment)
    assert "does not lie on" in widget.status.value
