"""What the public calls return: a segmentation, and the model that segments further images."""

from __future__ import annotations

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np

from fcmseg.api import model_file
from fcmseg.api.request import checked_names, image_arguments, restored
from fcmseg.api.types import ChannelAxis, FilePath, ImageLike, Mask, Spacing
from fcmseg.brain.findings import Brain, Scan
from fcmseg.core.result import Findings, NotKept, Result, copy_as
from fcmseg.errors import InputError, warn
from fcmseg.image import AUTO
from fcmseg.outputs.disk import atomic
from fcmseg.pipeline import stages
from fcmseg.pipeline.classes import Classes
from fcmseg.pipeline.method import Method, OneImageMethod
from fcmseg.pipeline.sources import Input
from fcmseg.runtime.progress import Progress
from fcmseg.runtime.stored import parse, to_json
from fcmseg.runtime.threads import reporting, using_threads

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from fcmseg.measure.objects import Objects


@dataclass(frozen=True, eq=False, repr=False)
class Segmentation(Result):
    """Labels and memberships of one image.

    Attributes
    ----------
    image : Image
        What was segmented.
    labels : ndarray of uint8, the image's spatial shape
        1 to n_classes by rising center; 0 where excluded.
    memberships : ndarray of float32, shape (n_classes, *shape)
        `memberships[i]` belongs to label i + 1. They sum to 1 inside the mask and are 0 outside.
    centers : ndarray, shape (n_classes, n_channels)
        In the input's own units.
    class_names : tuple of str
        The user's names, or else the `meanings`, or else "class 1", "class 2", ...
    meanings : tuple of str
        What each class stands for, such as "GM", if the method knows. No name changes this.
    colors : ndarray of uint8, (256, 3)
        The RGB color of each label in pictures and files.
    method : str
        The method that ran; never "auto".
    m : float
        The fuzzifier.
    n_iter : int
        The number of iterations.
    converged : bool
        Whether the fit ended before `max_iter`.
    objective : ndarray
        The objective at each iteration.
    options : dict
        JSON values with which `segment(image, **options)` repeats the run. An array or a function
        is held here too, but JSON gets only its type's name.
    notes : tuple of str
        What was decided from the data, such as padding that was left out.
    warnings : tuple of str
        Reasons to doubt the fit.
    maps : dict of ndarray
        The method's further maps, each of the spatial shape or with one leading axis.
    findings : Findings or None
        What the method knows of the result beyond its classes.
    model : Model
        The classes, to apply to other images or to save.

    Examples
    --------
    >>> import fcmseg
    >>> result = fcmseg.segment(np.array([[0, 1, 9], [1, 10, 10]]), 2, method="fcm")
    >>> [row["pixels"] for row in result.summary()]
    [3, 3]
    """

    model: Model = field(default=cast("Model", None))

    @property
    def brain(self) -> Brain | None:
        """The brain with its volumes, or None unless the classes are its tissues."""
        return self.findings if isinstance(self.findings, Brain) else None

    @property
    def bias_field(self) -> np.ndarray | None:
        """The gain that `mri` divided out, with one leading axis if there are several contrasts."""
        return self.maps.get("bias_field")

    def objects(
        self,
        label: int | str | Sequence[int | str] | None = None,
        *,
        min_size: float | None = None,
        fill_holes: bool | float = True,
        split: bool | float = True,
    ) -> Objects:
        """Number and measure the separate things in a class.

        Sizes are in the image's unit, or in pixels if it has no spacing. Those that are not given
        are taken from the objects themselves.

        Parameters
        ----------
        label : int, str, or a list of them
            A class's label or name. Several are joined as one. The default is the last class.
        min_size : float or None
            Drop objects with a smaller area or volume. 0 keeps all.
        fill_holes : bool or float
            Fill enclosed holes. A number is the area or volume of the largest one to fill.
        split : bool or float
            Cut touching round things apart at their necks. A number is their typical diameter.

        Returns
        -------
        Objects
            With the numbered objects in `labels`, and a row for each in `table`.

        Examples
        --------
        >>> import fcmseg
        >>> len(fcmseg.segment(np.kron([[1, 0, 1]], np.ones((5, 5))), 2, method="fcm").objects(2))
        2
        """
        from fcmseg.measure.objects import find_objects

        return find_objects(self, label, min_size=min_size, fill_holes=fill_holes, split=split)

    def overlay(
        self, style: Literal["fill", "contour", "soft"] = "fill", alpha: float = 0.5
    ) -> np.ndarray:
        """The classes over the image, as an RGB uint8 array.

        A 2-D image keeps its shape. A volume gives three orthogonal slices side by side with
        square pixels: axial, coronal and sagittal, patient's left on the left, if it has an affine.

        Parameters
        ----------
        style : {"fill", "contour", "soft"}
            Tint by label, outline the classes, or mix their colors by membership.
        alpha : float
            The opacity of a tint, 0 to 1.
        """
        from fcmseg.figures.overlay import overlay

        return overlay(self.preview(), style, alpha)

    def plot(self, kind: str = "overview", ax: Axes | None = None, **options: Any) -> Figure:
        """Draw a matplotlib figure. No display is needed.

        Parameters
        ----------
        kind : str
            A name in `fcmseg.figures.FIGURES`, such as "overlay", "memberships" or "histogram".
        ax : Axes, optional
            Draw there instead of in a new figure.
        **options
            For that figure's function.
        """
        from fcmseg.figures import draw

        return draw(kind, self.preview(), ax, **options)

    def save(
        self,
        folder: FilePath,
        *,
        name: str | None = None,
        save: str | Iterable[str] | None = None,
        format: str | None = None,
        bids: bool = False,
        objects: Objects | Sequence[Objects] = (),
    ) -> list[Path]:
        """Write a result into a folder, and return the files' paths with the record last.

        Parameters
        ----------
        name : str, optional
            What the files' names start with. By default the input's name, or "image", made
            unique if another input has its outputs in the folder.
        save : str or list of str
            Any of "labels", "memberships", "overlay", "uncertainty", "mask", the method's further
            maps, and figures such as "histogram" or "histogram.pdf". The default is the first
            three, without the memberships if those were not kept.
        format : {"png", "tif", "nii.gz", "nii", "npy", "zarr"}, optional
            By default it follows the input. "zarr" is for a result that is computed in chunks.
        bids : bool
            Use BIDS names.
        objects : Objects or list of Objects
            What `result.objects` returned. Each gives an image of numbers and a CSV table.
        """
        from fcmseg.outputs.saving import save_result

        found = objects if isinstance(objects, Sequence) else [objects]
        return save_result(self, Path(folder), name, save, format, bids, found)

    def _repr_png_(self) -> bytes | None:
        """Return what Jupyter shows. That must not start a pass over chunks."""
        import PIL.Image

        if self.chunks and self.chunks.digested is None:
            return None
        picture = PIL.Image.fromarray(self.overlay())
        picture.thumbnail((1024, 640))
        buffer = io.BytesIO()
        picture.save(buffer, "png")
        return buffer.getvalue()

    def __repr__(self) -> str:
        shape = "x".join(map(str, self.labels.shape))
        ending = "converged" if self.converged else "not converged"
        return (
            f"<Segmentation of {shape} into {self.n_classes} classes by {self.method}, "
            f"{ending} after {self.n_iter} iterations>"
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model(Classes):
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

    class_names: tuple[str, ...]
    options: dict[str, Any]

    @classmethod
    def of(
        cls, classes: Classes, options: dict[str, Any], class_names: Sequence[str] | None = None
    ) -> Model:
        """Name the classes as the user did, or else by their meanings or numbers."""
        model = copy_as(cls, classes, class_names=(), options=options)
        numbered = tuple(f"class {label}" for label in range(1, model.n_classes + 1))
        if class_names is not None:
            return replace(model, class_names=checked_names(class_names, model.n_classes))
        return replace(model, class_names=model.meanings or numbered)

    @property
    def meanings(self) -> tuple[str, ...]:
        """What each class stands for, if the method knows."""
        return self._findings.meanings(self.fit, self.options)

    @property
    def _findings(self) -> type[Findings]:
        return Scan if self.options.get("contrast") else self.method.findings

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
        image: ImageLike,
        *,
        mask: Mask = None,
        channel_axis: ChannelAxis = AUTO,
        spacing: Spacing = None,
        unit: str | None = None,
        class_names: Sequence[str] | None = None,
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
        model = self if class_names is None else Model.of(self, self.options, class_names)
        given = Input(image, restored(mask), channel_axis, spacing, unit)
        job = stages.Job([given], n_threads, progress, labels_only=not memberships)
        with using_threads(n_threads), reporting(progress):
            return segmentation(job, model, *stages.apply(job, model), fitted_here=False)

    def to_dict(self) -> dict[str, Any]:
        """Return what `save` writes, as JSON values."""
        check_shareable(self.method)
        return model_file.encode(**vars(self))

    def save(self, path: FilePath) -> None:
        """Write the model as JSON, for `load_model`."""
        with atomic(Path(path)) as stream:
            stream.write(to_json(self.to_dict()).encode())


def segmentation(
    job: stages.Job, model: Model, classes: Classes, maps: Any, fitted_here: bool
) -> Segmentation:
    """Wrap an image's maps with the model and the recipe's findings, and raise its warnings."""
    kind, meanings, names = model._findings, model.meanings, model.class_names
    options = model.options | image_arguments(job.inputs[0])
    if names != Model.of(model, model.options).class_names:
        options["class_names"] = list(names)
    named = {"class_names": names, "meanings": meanings, "colors": kind.colors(meanings)}
    result = classes.result(maps, fitted_here, options=options, **named)
    if job.labels_only and isinstance(result.memberships, np.ndarray):
        result = replace(result, memberships=cast(np.ndarray, NotKept(result.class_sums)))
    warnings = result.warnings + tuple(
        f"class {label} is {meaning}, but was named {name}; volumes and colors follow what it is"
        for label, (meaning, name) in enumerate(zip(meanings, names, strict=False), 1)
        if name.upper() != meaning.upper() and name.upper() in map(str.upper, meanings)
    )
    warn(result.image.name, warnings)
    findings = None if kind is Findings else kind.of(result, maps.example.image)
    return copy_as(Segmentation, result, warnings=warnings, findings=findings, model=model)


def check_shareable(method: Method) -> None:
    if isinstance(method, OneImageMethod):
        raise InputError(
            f"method {method.name!r} describes one image only, so images cannot share its classes"
        )


def load_model(path: FilePath) -> Model:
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
