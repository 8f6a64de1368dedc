"""Fits textbook FCM across sites that share sums, and never pixels.

Each round, every site calls `site_sums` and sends the result as JSON. A coordinator calls
`combine`, and sends the model back. The sums add up, so the centers are those of the pooled data.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from fcmseg.chunked.fitting import check_chunkable, open_volume
from fcmseg.cluster.loop import Fit, center_change
from fcmseg.core.dataset import prepared_grid
from fcmseg.core.images import Scene
from fcmseg.errors import InputError, check_number
from fcmseg.features.class_values import brightness_order
from fcmseg.features.scaler import Features, Space
from fcmseg.image import AUTO, Auto
from fcmseg.inputs import load_scene
from fcmseg.io import as_image
from fcmseg.io.opening import open_chunked
from fcmseg.methods.fcm import FCM
from fcmseg.pipeline.model import Model, model_from_dict
from fcmseg.pipeline.run import with_masks
from fcmseg.runtime.threads import using_threads

FORMAT = "fcmseg-sums"
FORMAT_VERSION = 1


def starting_model(centers: Any, *, m: float = 2.0, white: float | None = None) -> Model:
    """The first round's model. The centers also fix a scale for all sites, so no data have to.

    Parameters
    ----------
    centers : array, (n_classes,) or (n_classes, n_channels)
        Rough guesses in the images' units, all different.
    m : float
        The fuzzifier, above 1.
    white : float, optional
        For color images, the centers' white level, such as 255. Colors are then clustered in Lab.
    """
    values = np.array(centers, np.float64, ndmin=1)
    values = values.reshape(len(values), -1)
    check_number("the number of centers", len(values), at_least=2, at_most=255)
    if not np.isfinite(values).all() or len(np.unique(values, axis=0)) < len(values):
        raise InputError("centers must be finite and all different")
    if white is None:
        space = Space(Features("raw"), values.shape[1])
    elif values.shape[1] == 3:
        check_number("white", white, above=0)
        dtype = "uint8" if white == 255 else "float32" if white == 1 else "uint16"
        space, values = Space(Features("lab"), 3, {dtype: float(white)}), values / white
    else:
        raise InputError("white is for RGB centers, which have three values each")
    space = space.scaled_to(values.T)
    names = tuple(f"class {label}" for label in range(1, len(values) + 1))
    options = {"method": FCM.name, "m": float(m), "n_classes": len(values), "federated": True}
    return Model(FCM(m=m), space, Fit(space.from_values(values)), values, names, options)


def site_sums(
    images: Any,
    centers: Any,
    *,
    mask: Any = None,
    channel_axis: int | Auto | None = AUTO,
    n_threads: int | None = None,
) -> dict[str, Any]:
    """One site's answer to one round, as JSON values.

    Parameters
    ----------
    images, mask, channel_axis, n_threads
        As for `fcmseg.fit`. Large volumes are read in chunks.
    centers : Model or array
        What `combine` or `starting_model` returned. An array stands for `starting_model(array)`.

    Returns
    -------
    dict
        The model that was asked about and, for each class, the sum of u^m x and of u^m over all
        pixels. The last column adds up to the objective. See the docs for what that reveals.
    """
    model = centers if isinstance(centers, Model) else starting_model(centers)
    if not isinstance(model.method, FCM) or not model.space.invertible:
        raise InputError("federated fitting needs a model of method 'fcm' on raw or Lab features")
    rule = model.method.rule({})

    def sums_of(scene: Scene) -> np.ndarray:
        grid = prepared_grid(scene, model.space, model.method.prepare)
        return rule.sums(grid.samples(), model.fit.centers)

    with using_threads(n_threads):
        parts = chain.from_iterable(
            _map_image(sums_of, image, own_mask, model, channel_axis, n_threads)
            for image, own_mask in zip(*with_masks(images, mask), strict=True)
        )
        sums = sum(parts, np.zeros(())).tolist()
    question = model.to_dict()
    return {"format": FORMAT, "format_version": FORMAT_VERSION, "model": question, "sums": sums}


def _map_image(
    function: Callable[[Scene], np.ndarray],
    source: Any,
    mask: Any,
    model: Model,
    channel_axis: int | Auto | None,
    n_threads: int | None,
) -> Iterator[np.ndarray]:
    if stored := open_chunked(source, model.n_classes, channel_axis):
        check_chunkable(stored.name, model.method, model.space.features)
        volume = open_volume(stored, mask, model.method, model.n_classes, n_threads, False)
        yield from volume.map(function)
    else:
        image = as_image(source, channel_axis=channel_axis)
        yield function(load_scene(image, model.method, model.space.features, mask)[0])


def combine(answers: Iterable[Mapping[str, Any] | str], *, tol: float = 1e-5) -> Model:
    """The next round's model, from every site's `site_sums` or its JSON text.

    Its `converged` is true once no center has moved by more than `tol` times the distance to its
    neighbor. It then segments like any other model.
    """
    check_number("tol", tol, at_least=0)
    read = [_read(answer, number) for number, answer in enumerate(answers, 1)]
    if not read:
        raise InputError("combine needs the sums of at least one site")
    model = read[0][0]
    for number, (asked, _) in enumerate(read, 1):
        if asked.to_dict() != model.to_dict():
            raise InputError(f"answer {number} is for other centers than answer 1; is it stale?")
    sums, before = np.sum([sums for _, sums in read], axis=0), model.fit.centers
    if not sums[:, -2].any():
        raise InputError("no site has any pixel to segment")
    centers = model.method.rule({}).update(sums, before)
    objective = (*model.fit.objective, float(sums[:, -1].sum()))
    fit = Fit(centers, objective, center_change(before, centers) <= tol)
    values = model.space.to_values(centers)
    order = brightness_order(values, bool(model.space.whites))
    return replace(model, fit=fit.reordered(order), values=values[order])


def _read(answer: Mapping[str, Any] | str, number: int) -> tuple[Model, np.ndarray]:
    try:
        stored: Any = json.loads(answer) if isinstance(answer, str) else answer
        if (stored["format"], stored["format_version"]) != (FORMAT, FORMAT_VERSION):
            raise InputError(f"its format is {stored['format']!r} {stored['format_version']!r}")
        model, sums = model_from_dict(stored["model"]), np.array(stored["sums"], np.float64)
        n_classes, n_features = model.fit.centers.shape
        fits = sums.shape == (n_classes, n_features + 2) and np.isfinite(sums).all()
        if not fits or (sums[:, -2:] < 0).any():
            raise InputError("its sums have the wrong shape or impossible values")
    except (KeyError, ValueError, TypeError, AttributeError) as error:
        raise InputError(f"answer {number} is not from site_sums: {error}") from error
    return model, sums
