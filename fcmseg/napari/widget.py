"""The dock widget: choose layers, segment on a worker thread, and save the model."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import partial
from typing import Any

import napari
from magicgui import widgets
from napari.qt.threading import FunctionWorker
from qtpy.QtCore import QObject, Signal
from qtpy.QtWidgets import QFileDialog

import fcmseg
from fcmseg.napari import layers

_FEATURES = ("auto", "hematoxylin", "eosin", "dab", "ridges", "texture", "gray")


class _Progress(QObject):
    """The `progress` callback of one job. Its signal carries each report to the main thread."""

    reported = Signal(str, int, int)

    def __init__(self) -> None:
        super().__init__()
        self.canceled = threading.Event()

    def __call__(self, stage: str, done: int, total: int | None) -> None:
        if self.canceled.is_set():
            raise CancelledError
        self.reported.emit(stage, done, total or 0)


class SegmentWidget(widgets.Container):
    """Segments an image layer, with or without a painted labels layer as its markers."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        self.viewer = napari_viewer  # napari passes it to a parameter of this name
        self.model: fcmseg.Model | None = None  # that of the last fit
        self.job: _Progress | None = None

        images = partial(self._choices, napari.layers.Image)
        painted = partial(self._choices, napari.layers.Labels)
        self.image = widgets.ComboBox(label="Image", choices=images)
        self.markers = widgets.ComboBox(label="Markers", choices=painted, nullable=True)
        self.new_markers = widgets.PushButton(text="New markers")
        self.n_classes = widgets.SpinBox(label="Classes", value=3, min=2, max=255)
        self.features = widgets.ComboBox(label="Features", choices=_FEATURES)
        self.segment = widgets.PushButton(text="Segment")
        self.apply = widgets.PushButton(text="Apply the last model")
        self.save = widgets.PushButton(text="Save the model...")
        self.bar = widgets.ProgressBar(label=" ")
        self.cancel = widgets.PushButton(text="Cancel")
        self.status = widgets.TextEdit(label=" ")
        self.status.read_only = True
        choices = [self.image, self.markers, self.new_markers, self.n_classes, self.features]
        actions = [self.segment, self.apply, self.save, self.bar, self.cancel, self.status]
        super().__init__(widgets=[*choices, *actions])

        self.new_markers.clicked.connect(self._add_markers)
        self.segment.clicked.connect(self._segment)
        self.apply.clicked.connect(self._apply)
        self.save.clicked.connect(self._save)
        self.cancel.clicked.connect(self._cancel)
        self.image.changed.connect(self._follow_image)
        self.markers.changed.connect(self._refresh)
        for event in ("inserted", "removed"):
            getattr(self.viewer.layers.events, event).connect(self.reset_choices)
        self._refresh()

    def _choices(self, kind: Any, _: Any = None) -> list[Any]:
        found = (layer for layer in self.viewer.layers if isinstance(layer, kind))
        return [(layer.name, layer) for layer in found if layers.MADE_HERE not in layer.metadata]

    def _refresh(self) -> None:
        idle, fitted = self.job is None, self.model is not None
        self.segment.enabled = self.new_markers.enabled = idle and self.image.value is not None
        self.apply.enabled = self.segment.enabled and fitted
        self.save.enabled = idle and fitted
        self.n_classes.enabled = self.markers.value is None  # Markers set the count.
        self.bar.visible = self.cancel.visible = not idle

    def _follow_image(self) -> None:
        """Strokes belong to one image, so those of the last one must not stay chosen."""
        name = self.image.value is not None and f"{self.image.value.name} markers"
        own = (layer for layer in self.markers.choices if layer is not None and layer.name == name)
        self.markers.value = next(own, None)
        self._refresh()

    def _add_markers(self) -> None:
        self.markers.value = layers.add_markers(self.viewer, self.image.value)
        self.status.value = "Paint a few strokes of each class with the labels 1, 2, and so on."

    def _segment(self) -> None:
        count = self.n_classes.value if self.markers.value is None else None
        call = partial(fcmseg.segment, n_classes=count, features=self.features.value)
        self._start(call, self.markers.value)

    def _apply(self) -> None:
        assert self.model is not None
        self._start(self.model.segment)

    def _start(self, call: Callable[..., fcmseg.Segmentation], markers: Any = None) -> None:
        image = self.image.value
        try:
            arguments = layers.image_arguments(image)
            if markers is not None:
                arguments["markers"] = layers.markers_of(markers, image)
        except fcmseg.InputError as error:
            return self._failed(error)
        self.job = _Progress()
        self.job.reported.connect(self._report)
        # Errors are shown in this widget. The handler that `create_worker` adds fails on them.
        worker = FunctionWorker(call, **arguments, progress=self.job)
        worker.returned.connect(partial(self._show, image))
        worker.errored.connect(self._failed)
        worker.finished.connect(self._finished)
        self._report("Starting", 0, 0)
        self._refresh()
        worker.start()

    def _report(self, stage: str, done: int, total: int) -> None:
        self.bar.max, self.bar.value = total, done  # With a maximum of 0, it only shows activity.
        self.status.value = f"{stage}..."

    def _cancel(self) -> None:
        if self.job is not None:
            self.job.canceled.set()

    def _show(self, image: Any, result: fcmseg.Segmentation) -> None:
        if self.job is not None and self.job.canceled.is_set():
            return self._failed(CancelledError())
        self.model = result.model
        layers.show_result(self.viewer, image, result)
        lines = [f"{result.n_classes} classes, by the method '{result.method}'"]
        lines += [*(f"Warning: {doubt}" for doubt in result.warnings), *result.notes]
        self.status.native.setPlainText("\n\n".join(lines))

    def _failed(self, error: BaseException) -> None:
        canceled = isinstance(error, CancelledError)
        text = "Canceled" if canceled else f"Error: {str(error) or type(error).__name__}"
        self.status.native.setPlainText(text)  # A layer's name must not be read as markup.

    def _finished(self) -> None:
        self.job = None
        self._refresh()

    def _save(self) -> None:
        path = QFileDialog.getSaveFileName(self.native, "Save", "model.json", "JSON (*.json)")[0]
        if not path or self.model is None:
            return
        try:
            self.model.save(path)
        except (OSError, fcmseg.InputError) as error:
            return self._failed(error)
        command = f'fcmseg segment FOLDER -o out --model "{path}"'
        self.status.native.setPlainText(f"Saved. To apply it to a folder, run:\n\n{command}")
