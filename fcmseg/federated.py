"""Fits textbook FCM across sites that share sums, and never pixels.

Each round, every site calls `site_sums` and sends the result as JSON. A coordinator calls
`combine`, and sends the model back. The sums add up, so the centers are those of the pooled data.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fcmseg.api import model_file
from fcmseg.api.results import Model
from fcmseg.api.types import ImageLike, Mask
from fcmseg.cluster.loop import Fit
from fcmseg.errors import InputError, check_number
from fcmseg.features.scaler import Features, FeatureScaler
from fcmseg.image import AUTO, Auto
from fcmseg.methods.fcm import FCM
from fcmseg.pipeline.classes import Classes
from fcmseg.pipeline.sources import many_inputs
from fcmseg.pipeline.stages import Job, prepare
from fcmseg.pipeline.training import TrainingData
from fcmseg.runtime.threads import using_threads

FORMAT = "fcmseg-sums"
FORMAT_VERSION = 1


def starting_model(centers: Any, *, m: float = 2.0, white: float | None = None) -> Model:
    """Make the first model. The centers also fix a scale for all sites, so no data have to.

    Parameters
    ----------
    centers : array, (n_classes,) or (n_classes, n_channels)
        Rough guesses in the images' units, all different.
    m : float
        The fuzzifier, above 1.
    white : float, optional
        For color images, the centers' white level, such as 255. Colors are then clustered in Lab.

    Returns
    -------
    Model

    Examples
    --------
    >>> model, sites = starting_model([1, 8]), [np.array([[0, 0, 10]]), np.array([[10, 10, 0]])]
    >>> while not model.converged:
    ...     model = combine([site_sums(site, model) for site in sites])
    >>> model.centers.round().ravel().astype(int).tolist()
    [0, 10]
    """
    values = np.array(centers, np.float64, ndmin=1)
    values = values.reshape(len(values), -1)
    check_number("the number of centers", len(values), at_least=2, at_most=255)
    if not np.isfinite(values).all() or len(np.unique(values, axis=0)) < len(values):
        raise InputError("centers must be finite and all different")
    if white is None:
        scaler = FeatureScaler(Features("raw"), values.shape[1])
    elif values.shape[1] == 3:
        check_number("white", white, above=0)
        dtype = "uint8" if white == 255 else "float32" if white == 1 else "uint16"
        scaler, values = FeatureScaler(Features("lab"), 3, {dtype: float(white)}), values / white
    else:
        raise InputError("white is for RGB centers, which have three values each")
    scaler = scaler.scaled_to(values.T)
    options = {"method": FCM.name, "m": float(m), "n_classes": len(values), "federated": True}
    return Model.of(Classes(FCM(m=m), scaler, Fit(scaler.from_values(values)), values), options)


def site_sums(
    images: ImageLike | Iterable[ImageLike],
    centers: Any,
    *,
    mask: Mask | Sequence[Mask] = None,
    channel_axis: int | Auto | None = AUTO,
    n_threads: int | None = None,
) -> dict[str, Any]:
    """Compute one site's answer to one round, as JSON values.

    Parameters
    ----------
    images : list
        As for `fcmseg.fit`, like the keyword arguments. Large volumes are read in chunks.
    centers : Model or array
        What `combine` or `starting_model` returned. An array stands for `starting_model(array)`.

    Returns
    -------
    dict
        The model that was asked about and, for each class, the sum of u^m x and of u^m over all
        pixels. The last column adds up to the objective. See the docs for what that reveals.
    """
    model = centers if isinstance(centers, Model) else starting_model(centers)
    if model.method.name != FCM.name or not model.scaler.invertible:
        raise InputError("federated fitting needs a model of method 'fcm' on raw or Lab features")
    sums = np.zeros(())
    with using_threads(n_threads):
        for given in many_inputs(images, mask, channel_axis=channel_axis):
            job = Job([given], n_threads).opened(model.n_classes)
            features = prepare(job, model.method, model.scaler, model.n_classes).features
            data = TrainingData(features, model.scaler, model.n_classes)
            sums = sums + data.sums(model.rule, model.fit.centers)
    answer = {"model": model.to_dict(), "sums": sums.tolist()}
    return {"format": FORMAT, "format_version": FORMAT_VERSION} | answer


def combine(answers: Iterable[Mapping[str, Any] | str], *, tol: float = 1e-5) -> Model:
    """Compute the next round's model.

    Parameters
    ----------
    answers : iterable
        Every site's result of `site_sums`, or its JSON text.
    tol : float
        The fit has converged once no center moves by more than this share of the distance to its
        neighbor.

    Returns
    -------
    Model
        Once it has `converged`, it segments like any other model.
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
    rule = model.rule
    centers = rule.update(sums, before)
    objective = (*model.fit.objective, float(sums[:, -1].sum()))
    fit = Fit(centers, objective, rule.change(before, centers) <= tol)
    values = model.scaler.to_values(centers)
    order = model.scaler.label_order(values)
    return replace(model, fit=fit.reordered(order), values=values[order])


def _read(answer: Mapping[str, Any] | str, number: int) -> tuple[Model, np.ndarray]:
    try:
        stored: Any = json.loads(answer) if isinstance(answer, str) else answer
        if (stored["format"], stored["format_version"]) != (FORMAT, FORMAT_VERSION):
            raise InputError(f"its format is {stored['format']!r} {stored['format_version']!r}")
        model = Model(**model_file.decode(stored["model"]))
        sums = np.array(stored["sums"], np.float64)
        n_classes, n_features = model.fit.centers.shape
        fits = sums.shape == (n_classes, n_features + 2) and np.isfinite(sums).all()
        if not fits or (sums[:, -2:] < 0).any():
            raise InputError("its sums have the wrong shape or impossible values")
    except (KeyError, ValueError, TypeError, AttributeError) as error:
        raise InputError(f"answer {number} is not from site_sums: {error}") from error
    return model, sums
