"""Fits one set of classes to a dataset, be it an image, a folder or chunks."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fcmseg.cluster.fitting import FitSettings, doubts, safe_fuzzifier
from fcmseg.cluster.loop import Fit
from fcmseg.cluster.rule import Rule
from fcmseg.cluster.samples import Samples
from fcmseg.core.dataset import Dataset, Prepared, survey
from fcmseg.core.images import Scene
from fcmseg.errors import InputError
from fcmseg.features.class_values import brightness_order, class_means
from fcmseg.features.scaler import Space
from fcmseg.methods import Method
from fcmseg.methods.markers import anchored_on_pixels
from fcmseg.pipeline.model import Model
from fcmseg.pipeline.options import Request


def train(
    dataset: Dataset,
    method: Method,
    request: Request,
    only: Scene | None = None,
    space: Space | None = None,
) -> Model:
    """`only` is the dataset's scene, if it has just one. `space` saves the survey."""
    n_classes = request.n_classes
    space = space or method.adapt(survey(dataset, request.features, n_classes or 2))
    data = Prepared(dataset, space, method.prepare, n_classes or 2)
    notes = []
    if method.m is None:
        # Some centers of deep features merge long before the limit at which all do.
        highest = 1.3 if space.features.kind == "deep" else 2.0
        method = replace(method, m=min(safe_fuzzifier(data.sketch), highest))
        if method.m != 2:
            notes.append(f"m is {method.m}, since these features would collapse at m = 2")
    assert method.m is not None
    if n_classes is None:
        from fcmseg.pipeline.counting import count_of, for_counting

        count = count_of(for_counting(data, method), method, request.random_state)
        n_classes = count.best + method.n_outlier_classes
        notes.append(f"chose {count}" + "; one more is for outliers" * method.n_outlier_classes)
    settings = _in_feature_units(request.settings(n_classes), data, only)
    marked = only is not None and only.markers is not None
    if marked:
        [settings] = data.map(lambda grid: anchored_on_pixels(settings, grid, data.sketch))
    fit = method.fit(data, settings)
    values = center_values(data, method, fit)
    order, inliers = np.arange(len(values)), slice(len(values) - method.n_outlier_classes)
    if not marked:
        order[inliers] = brightness_order(values[inliers], bool(space.whites))
    fit = fit.reordered(order)
    return Model(
        method,
        space,
        fit,
        values[order],
        request.class_names(len(values)),
        request.record(method, space.features),
        tuple(notes),
        tuple(doubts(replace(fit, centers=fit.centers[inliers]), method.m, data.sketch)),
    )


def _in_feature_units(settings: FitSettings, data: Prepared, only: Scene | None) -> FitSettings:
    if not isinstance(settings.init, np.ndarray):
        return settings
    space, given = data.space, settings.init
    if space.n_channels == 1 and given.shape[1] == 3:  # a gray image that was saved as RGB
        given = given.mean(axis=1, keepdims=True)
    if given.shape[1] != space.n_channels:
        raise InputError(
            f"init has {given.shape[1]} value(s) a center, the image {space.n_channels} channel(s)"
        )
    values = given / (only.gain * space.white(only) if only else space.largest_white)
    if space.invertible:
        return replace(settings, init=space.from_values(values))
    features, sampled = data.sample()
    middle, spread = sampled.mean(axis=0), sampled.std() or 1.0
    by_value = Rule().assign(Samples(((sampled - middle) / spread).T), (values - middle) / spread)
    return replace(settings, init=class_means(by_value[1] ** 2 * features.w, features.x.T))


def center_values(data: Prepared, method: Method, fit: Fit) -> np.ndarray:
    """The centers as channel values. Where features cannot be turned back, the classes' means."""
    if data.space.invertible and method.keeps_units:
        return data.space.to_values(fit.centers)
    features, sampled = data.sample()
    memberships = method.rule(fit.state).assign(features, fit.centers)[1]
    return class_means(memberships ** (method.m or 2) * features.w, sampled)
