"""A fitted set of classes: how it is fitted to features, and how it labels an image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fcmseg.cluster.fitting import SAFE_FEATURES, FitSettings, doubts, safe_fuzzifier
from fcmseg.cluster.loop import Fit
from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples, class_means
from fcmseg.core.dataset import SCALE_SAMPLE_SIZE, Dataset, Parts
from fcmseg.core.images import FeatureImage, MaskedImage
from fcmseg.core.result import Result
from fcmseg.errors import InputError
from fcmseg.features.bit_depth import scale_doubts
from fcmseg.features.scaler import FeatureScaler
from fcmseg.pipeline.marks import anchored, marked_samples
from fcmseg.pipeline.method import Maps, Method
from fcmseg.pipeline.strips import maps_in_strips
from fcmseg.pipeline.training import TrainingData

# Some centers of deep features merge long before the limit at which all do.
_HIGHEST_DEEP_FUZZIFIER = 1.3


@dataclass(frozen=True, eq=False, repr=False)
class Classes:
    """All that is needed to label an image. `Model` describes the attributes."""

    method: Method
    scaler: FeatureScaler
    fit: Fit
    values: np.ndarray
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def n_classes(self) -> int:
        return len(self.values)

    @property
    def rule(self) -> Rule:
        return self.method.rule(self.fit.state)

    def assign(self, features: Dataset, labels_only: bool) -> Any:
        """Return one image as parts of `Maps`: whole, or in strips if only labels are wanted."""
        if labels_only:
            features = features.each(partial(maps_in_strips, self.method))
        [maps] = features.then(self._assign_part, self.method.neighborhood)
        return maps

    def _assign_part(self, features: FeatureImage) -> Maps:
        return self.method.assign(features, self.fit)

    def result(self, maps: Any, fitted_here: bool, **fields: Any) -> Result:
        """Wrap what `assign` gave. An empty class is a fault only if it was `fitted_here`."""
        image, n_channels = maps.example.image, maps.source.n_channels
        centers = self.values * self.scaler.white(image) * image.gain
        if centers.shape[1] != n_channels:  # gray saved as RGB, or gray under a color model
            centers = np.repeat(centers.mean(axis=1, keepdims=True), n_channels, axis=1)
        n_needed = self.n_classes - self.rule.n_outlier_classes if fitted_here else 0
        return maps.result(
            self.method,
            partial(_empty_classes, n_needed),
            centers=centers,
            m=float(self.method.m or 2),
            n_iter=self.fit.n_iter,
            converged=self.fit.converged,
            objective=np.array(self.fit.objective) * self.rule.cost_unit(self.scaler.unit(image)),
            notes=image.notes + self.notes,
            warnings=self.warnings + image.warnings,
            own_scale=bool(np.any(image.gain != 1)),
            **fields,
        )

    def scale_doubts(self, parts: Parts) -> tuple[str, ...]:
        """Compare an image's values with the centers, to notice another bit depth."""
        image, scaler = parts.example, self.scaler
        scaler.channels(image)  # Other channels are the plainer error.
        if scaler.features.kind == "ridges" or not self.rule.needs_scale:
            return ()
        drawn = parts.sampled(1).map(
            lambda part: scaler.channels(part)[part.sample(SCALE_SAMPLE_SIZE)]
        )
        centers = self.values * scaler.white(image)
        return scale_doubts(image.name, np.vstack(list(drawn)), centers, scaler.dtypes)


def _empty_classes(n_needed: int, sizes: Sequence[Any]) -> tuple[str, ...]:
    numbered = enumerate(sizes[:n_needed], 1)
    return tuple(f"class {label} is empty" for label, size in numbered if not size)


def fit_classes(data: TrainingData, method: Method, settings: FitSettings, marked: bool) -> Classes:
    """Find the centers, and put them in label order. `marked` says that there are markers."""
    notes: tuple[str, ...] = ()
    if method.m is None and data.scaler.invertible and data.scaler.n_channels <= SAFE_FEATURES:
        method = replace(method, m=2.0)  # without the pass that builds the coreset
    elif method.m is None:
        highest = _HIGHEST_DEEP_FUZZIFIER if data.scaler.features.kind == "deep" else 2.0
        method = replace(method, m=min(safe_fuzzifier(data.coreset), highest))
        if method.m != 2:
            notes = (f"m is {method.m}, since these features would collapse at m = 2",)
    only = next(iter(data.features)).example if len(data.features) == 1 else None
    settings = _in_feature_units(settings, data, only and only.image)
    if marked:
        settings = anchored(settings, *marked_samples(data.features), data.coreset)
    fit = method.fit(data, settings)
    values = center_values(data, method, fit)
    rule, order = method.rule(fit.state), np.arange(len(values))
    if not marked:
        inliers = slice(len(values) - rule.n_outlier_classes)
        order[inliers] = data.scaler.label_order(values[inliers], fit.centers[inliers])
    fit = fit.reordered(order)
    warnings = doubts(rule, fit, data.coreset)
    return Classes(method, data.scaler, fit, values[order], notes + fit.notes, warnings)


def center_values(data: TrainingData, method: Method, fit: Fit) -> np.ndarray:
    """Return the centers as channel values or, if that cannot be done, the classes' means."""
    if data.scaler.invertible and method.rule(fit.state).keeps_units:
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
