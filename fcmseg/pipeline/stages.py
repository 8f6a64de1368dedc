"""The one order of stages, which fitting, applying a model and counting classes all follow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from fcmseg.cluster.count import MOST_CLASSES, Count
from fcmseg.cluster.fitting import unconverged
from fcmseg.core.dataset import Dataset
from fcmseg.features.scaler import Features, FeatureScaler, fit_scaler
from fcmseg.pipeline.classes import Classes, fit_classes
from fcmseg.pipeline.counting import choose_count, data_for_counting
from fcmseg.pipeline.marks import count_marked_classes
from fcmseg.pipeline.method import Method, OneImageMethod, halo_of
from fcmseg.pipeline.options import Options
from fcmseg.pipeline.sources import Input, load_dataset, open_inputs
from fcmseg.pipeline.strips import features_in_strips
from fcmseg.pipeline.training import TrainingData
from fcmseg.runtime.progress import Progress
from fcmseg.runtime.threads import report


@dataclass(frozen=True, eq=False)
class Job:
    """The inputs of one call, and how it runs."""

    inputs: Sequence[Input]
    n_threads: int | None = None
    progress: Progress = False
    labels_only: bool = False

    def opened(self, n_classes: int | None) -> "Job":
        report("Reading")
        return replace(self, inputs=open_inputs(self.inputs, n_classes))

    def load(self, method: Method, features: Features, n_classes: int | None) -> Dataset:
        return load_dataset(self.inputs, method, features, n_classes, self.n_threads, self.progress)


class Prepared(NamedTuple):
    """The images before and after they became features, and what was decided on the way."""

    method: Method
    scaler: FeatureScaler
    images: Dataset
    features: Dataset
    notes: tuple[str, ...]


def prepare(
    job: Job,
    method: Method,
    features: Features | FeatureScaler,
    n_classes: int | None,
    earlier: Prepared | None = None,
) -> Prepared:
    """Take the inputs through every stage before the fit, in memory, in chunks or both.

    With a model's scaler as `features`, nothing is decided anew. What was prepared `earlier` is
    returned if the method decides as it did then.
    """
    scaler = features if isinstance(features, FeatureScaler) else None
    kind = features.features if isinstance(features, FeatureScaler) else features
    images, notes = job.load(method, kind, n_classes), tuple[str, ...]()

    report("Finding the foreground")
    steps = method.steps  # All passes share them, so a step can remember what was slow to find.
    images = images.each(lambda image: image.run(steps, "foreground").cropped())
    if scaler is None:
        method, notes = method.decide(images, kind, n_classes)
    if earlier and earlier.method == method:
        return earlier

    report("Normalizing")
    reach = halo_of(method) if kind.movable else None
    images = images.each(lambda image: image.run(method.steps, "normalize").packed(reach))

    if scaler is None:
        report("Scaling")
        scaler, images = fit_scaler(images, kind, n_classes or 2)
        scaler = method.adjust_scaler(scaler)
    if isinstance(method, OneImageMethod):  # Its `segment` computes the features itself.
        return Prepared(method, scaler, images, images, notes)

    report("Computing features")
    parts = images.each(partial(features_in_strips, method, scaler)) if job.labels_only else images
    encoded = parts.each(lambda image: image.then(scaler.encode).run(method.steps, "denoise"))
    return Prepared(method, scaler, images, encoded, notes)


def count(job: Job, options: Options, most: int = MOST_CLASSES) -> tuple[Count, Prepared, Any]:
    """Count the classes. Also return the images, and the coreset that the count rests on."""
    ready = prepare(job, options.method_for(job.inputs, None), options.features, None)
    data = TrainingData(ready.features, ready.scaler, 2)
    data = data_for_counting(ready.images, data, ready.method)
    return choose_count(data, ready.method, most), ready, data.coreset


def fit(job: Job, options: Options, assign: bool) -> tuple[Classes, Any]:
    """Fit one set of classes to the inputs. With `assign`, also return the one image's maps."""
    job = job.opened(n_classes := options.count)
    marked = any(given.markers is not None for given in job.inputs)
    method, earlier, chosen = options.method_for(job.inputs, n_classes), None, tuple[str, ...]()
    if marked:
        images = job.load(method, options.features, n_classes)
        # Without a count from the user, the markers set it.
        n_classes = count_marked_classes(images, None if options.n_classes is None else n_classes)
    elif n_classes is None and not isinstance(method, OneImageMethod):
        counted, earlier, _ = count(job, options)
        n_classes, chosen = counted.best, (f"chose {counted}",)
        method = options.method_for(job.inputs, n_classes)
    method, scaler, images, features, notes = prepare(
        job, method, options.features, n_classes, earlier
    )

    report("Fitting")
    settings, notes = options.fit_settings(n_classes or 2), notes + chosen
    if isinstance(method, OneImageMethod):
        [image] = images
        found, maps = method.segment(image.example, scaler, n_classes, settings)
        classes = Classes(method, scaler, found, found.centers, notes, unconverged(found))
        return classes, image.then(lambda part: maps)
    data = TrainingData(features, scaler, settings.n_classes)
    classes = fit_classes(data, method, settings, marked)
    classes = replace(classes, notes=notes + classes.notes)
    if not assign:
        return classes, None

    report("Segmenting")
    return classes, classes.assign(features, job.labels_only)


def apply(job: Job, classes: Classes) -> tuple[Classes, Any]:
    """Return the classes with any doubts about this one image, and the image's maps."""
    ready = prepare(
        job.opened(classes.n_classes), classes.method, classes.scaler, classes.n_classes
    )
    doubts = classes.scale_doubts(*ready.images)

    report("Segmenting")
    maps = classes.assign(ready.features, job.labels_only)
    return replace(classes, warnings=classes.warnings + doubts), maps
