"""A fitted set of classes: how it is fitted, and how it segments further images."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fcmseg.cluster.fitting import SAFE_FEATURES, FitSettings, safe_fuzzifier
from fcmseg.cluster.loop import Fit
from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples, class_means
from fcmseg.core.dataset import SCALE_SAMPLE_SIZE, Dataset, Parts
from fcmseg.core.images import FeatureImage, MaskedImage
from fcmseg.errors import InputError, warn
from fcmseg.features.bit_depth import scale_doubts
from fcmseg.features.scaler import FeatureScaler
from fcmseg.image import AUTO, Auto
from fcmseg.methods.base import Maps, Method, OneImageMethod, TrainingData
from fcmseg.methods.markers import anchored, marked_samples
from fcmseg.outputs.disk import atomic
from fcmseg.outputs.record import to_json
from fcmseg.pipeline import model_file
from fcmseg.pipeline.options import Options
from fcmseg.pipeline.sources import (
    Input,
    encode_and_denoise,
    find_foreground,
    load_dataset,
    normalize,
    open_inputs,
)
from fcmseg.pipeline.strips import features_in_strips, maps_in_strips
from fcmseg.result import LabelsOnly, Segmentation
from fcmseg.runtime.progress import Progress
from fcmseg.runtime.stored import parse
from fcmseg.runtime.threads import report, reporting, using_threads

# Some centers of deep features merge long before the limit at which all do.
_HIGHEST_DEEP_FUZZIFIER = 1.3


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A set of classes, as `fit` and `load_model` return it and `result.model` holds it.

    Attributes
    ----------
    method : Method
        With every parameter settled.
    scaler : FeatureScaler
        Gives other images the same features.
    fit : Fit
        The centers in the scaler's units, and how they were reached.
    values : ndarray, (n_classes, n_channels)
        The centers as channel values: over white for color, and over each scan's gain under `mri`.
    class_names : tuple of str
        The name of each label.
    options : dict
        JSON values that repeat the fit.
    notes, warnings : tuple of str
        What was decided from the data, and the reasons to doubt the fit.

    Examples
    --------
    >>> import fcmseg
    >>> model = fcmseg.fit([np.array([[0, 1, 9]]), np.array([[1, 10, 10]])], 2, method="fcm")
    >>> model.segment(np.array([[8, 2]])).labels
    array([[2, 1]], dtype=uint8)
    """

    method: Method
    scaler: FeatureScaler
    fit: Fit
    values: np.ndarray
    class_names: tuple[str, ...]
    options: dict[str, Any]
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def n_classes(self) -> int:
        return len(self.values)

    @property
    def centers(self) -> np.ndarray:
        """(n_classes, n_channels), in the fitted images' units, or relative to each under `mri`."""
        return self.values * self.scaler.largest_white

    @property
    def converged(self) -> bool:
        return self.fit.converged

    def __repr__(self) -> str:
        return f"<Model: {self.n_classes} classes, method {self.method.name!r}>"

    def segment(
        self,
        image: Any,
        *,
        mask: Any = None,
        channel_axis: int | Auto | None = AUTO,
        spacing: Any = None,
        unit: str | None = None,
        n_threads: int | None = None,
        progress: Progress = False,
        memberships: bool = True,
    ) -> Segmentation:
        """Segment an image into these classes.

        The arguments that are not listed here are those of `fcmseg.segment`.

        Parameters
        ----------
        image : path, array or Image
            With the channels of the fitted images, and on their scale.

        Returns
        -------
        Segmentation
            Its labels mean the same as in every other image of this model.
        """
        check_shareable(self.method)
        with using_threads(n_threads), reporting(progress):
            images = self.load(Input(image, mask, channel_axis, spacing, unit), n_threads, progress)
            model = replace(self, warnings=self.warnings + self._scale_doubts(*images))
            report("Segmenting")
            if not memberships:
                images = images.each(partial(features_in_strips, self.method, self.scaler))
            maps = self.maps_of(encode_and_denoise(images, self.method, self.scaler), memberships)
            result = replace(model.result(maps), model=self)
            result = result if memberships else LabelsOnly.of(result)
        warn(result.image.name, result.warnings)
        return result

    def load(self, given: Input, n_threads: int | None, progress: Progress = False) -> Dataset:
        """Read an input, and take it through the foreground and normalize steps."""
        report("Reading")
        method, features = self.method, self.scaler.features
        inputs = open_inputs([given], self.n_classes)
        images = load_dataset(inputs, method, features, self.n_classes, n_threads, progress)
        return normalize(find_foreground(images, method), method, features)

    def assign(self, features: FeatureImage) -> Maps:
        return self.method.assign(features, self.fit)

    def maps_of(self, features: Dataset, whole: bool) -> Any:
        """Assign one image's pixels: all at once, or strip by strip where that can be done."""
        if not whole:
            features = features.each(partial(maps_in_strips, self.method))
        [maps] = features.then(self.assign, self.method.neighborhood)
        return maps

    def result(self, maps: Any, fitted_here: bool = False) -> Segmentation:
        """Wrap one image's `Maps`. An empty class is a fault only if it was `fitted_here`."""
        image, n_channels = maps.example.image, maps.source.n_channels
        centers = self.values * self.scaler.white(image) * image.gain
        if centers.shape[1] != n_channels:  # gray saved as RGB, or gray under a color model
            centers = np.repeat(centers.mean(axis=1, keepdims=True), n_channels, axis=1)
        return maps.result(
            self.method,
            fitted_here,
            centers=centers,
            class_names=self.class_names,
            m=float(self.method.m or 2),
            n_iter=self.fit.n_iter,
            converged=self.fit.converged,
            objective=np.array(self.fit.objective) * self.method.cost_unit(self.scaler.unit(image)),
            options=self.options,
            notes=image.notes + self.notes,
            warnings=self.warnings + image.warnings,
            model=self,
        )

    def to_dict(self) -> dict[str, Any]:
        """Return what `save` writes, as JSON values."""
        check_shareable(self.method)
        return model_file.encode(**vars(self))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as JSON, for `load_model`."""
        with atomic(Path(path)) as stream:
            stream.write(to_json(self.to_dict()).encode())

    def _scale_doubts(self, parts: Parts) -> tuple[str, ...]:
        """Compare an image's values with the centers, to notice another bit depth."""
        image, scaler = parts.example, self.scaler
        scaler.channels(image)  # Other channels are the plainer error.
        adapts = self.method.adapts_to_scale or scaler.features.kind == "ridges"
        if adapts or not self.method.keeps_units:
            return ()
        drawn = parts.sampled(1).map(
            lambda part: scaler.channels(part)[part.sample(SCALE_SAMPLE_SIZE)]
        )
        centers = self.values * scaler.white(image)
        return scale_doubts(image.name, np.vstack(list(drawn)), centers, scaler.dtypes)


def check_shareable(method: Method) -> None:
    if isinstance(method, OneImageMethod):
        raise InputError(
            f"method {method.name!r} describes one image only, so images cannot share its classes"
        )


def load_model(path: str | PathLike[str]) -> Model:
    """Read a model that `Model.save` or `fcmseg fit` wrote.

    Parameters
    ----------
    path : path
        A JSON file from this release or an earlier one. If its method is not one of fcmseg's,
        import the module that registers it first.

    Returns
    -------
    Model

    Examples
    --------
    >>> import fcmseg, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fcmseg.fit([np.eye(4)], 2, method="fcm").save(f"{folder}/model.json")
    ...     load_model(f"{folder}/model.json")
    <Model: 2 classes, method 'fcm'>
    """
    try:
        return Model(**model_file.decode(parse(Path(path).read_bytes())))
    except InputError as error:
        raise InputError(f"{path}: not a valid fcmseg model: {error}") from error


def fit_model(
    data: TrainingData,
    method: Method,
    n_classes: int,
    options: Options,
    notes: tuple[str, ...],
    marked: bool,
) -> Model:
    """Find the centers, and put them in label order. `marked` says that there are markers."""
    if method.m is None and data.scaler.invertible and data.scaler.n_channels <= SAFE_FEATURES:
        method = replace(method, m=2.0)  # without the pass that builds the coreset
    elif method.m is None:
        highest = _HIGHEST_DEEP_FUZZIFIER if data.scaler.features.kind == "deep" else 2.0
        method = replace(method, m=min(safe_fuzzifier(data.coreset), highest))
        if method.m != 2:
            notes = (f"m is {method.m}, since these features would collapse at m = 2", *notes)
    only = next(iter(data.features)).example if len(data.features) == 1 else None
    settings = _in_feature_units(options.fit_settings(n_classes), data, only and only.image)
    if marked:
        settings = anchored(settings, *marked_samples(data.features), data.coreset)
    fit = method.fit(data, settings)
    values = center_values(data, method, fit)
    order, inliers = np.arange(len(values)), slice(len(values) - method.n_outlier_classes)
    if not marked:
        order[inliers] = data.scaler.label_order(values[inliers], fit.centers[inliers])
    fit = fit.reordered(order)
    notes, warnings = notes + fit.notes, method.doubts(fit, data.coreset)
    names = method.class_names(fit) or options.class_names(len(values))
    used = options.to_dict(method, data.scaler.features)
    return Model(method, data.scaler, fit, values[order], names, used, notes, warnings)


def center_values(data: TrainingData, method: Method, fit: Fit) -> np.ndarray:
    """Return the centers as channel values or, if that cannot be done, the classes' means."""
    if data.scaler.invertible and method.keeps_units:
        return data.scaler.to_values(fit.centers)
    features, sampled = data.sample()
    memberships = method.rule(fit.state).assign(features, fit.centers)[1]
    return class_means(memberships ** (method.m or 2) * features.w, sampled)


def _in_feature_units(
    settings: FitSettings, data: TrainingData, only: MaskedImage | None
) -> FitSettings:
    """Convert starting centers from the input's units. `only` is the image if there is just one."""
    if not isinstance(settings.init, np.ndarray):
        return settings
    scaler, given = data.scaler, settings.init
    if scaler.n_channels == 1 and given.shape[1] == 3:  # a gray image that was saved as RGB
        given = given.mean(axis=1, keepdims=True)
    if given.shape[1] != scaler.n_channels:
        raise InputError(
            f"init has {given.shape[1]} value(s) a center, the image {scaler.n_channels} channel(s)"
        )
    values = given / (only.gain * scaler.white(only) if only else scaler.largest_white)
    if scaler.invertible:
        return replace(settings, init=scaler.from_values(values))
    features, sampled = data.sample()
    middle, spread = sampled.mean(axis=0), sampled.std() or 1.0
    by_value = Rule().assign(Samples(((sampled - middle) / spread).T), (values - middle) / spread)
    return replace(settings, init=class_means(by_value[1] ** 2 * features.w, features.x.T))
