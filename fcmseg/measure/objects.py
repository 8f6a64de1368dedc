"""The separate objects of a class, and a table that measures each."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fcmseg.core.result import Result
from fcmseg.errors import InputError, check_number
from fcmseg.runtime.threads import using_threads

Label = int | str

_SIZE_COLUMNS = ("pixels", "size", "diameter", "major_axis", "minor_axis", "elongation")
_OUTLINE_COLUMNS = ("perimeter", "circularity", "solidity")  # in 2-D only


@dataclass(frozen=True, eq=False, repr=False)
class Objects:
    """The objects that `Segmentation.objects` found. `len(objects)` is their count.

    Attributes
    ----------
    labels : ndarray of int32, the image's spatial shape
        1 to n for the objects, and 0 elsewhere.
    table : list of dict
        A row for each object, in plain Python values; `pandas.DataFrame` takes the list.
        docs/objects.md defines the columns.
    columns : tuple of str
        The keys of a row, also if there is none.
    classes : tuple of int
        The classes that the objects are made of.
    name : str
        Their names.
    notes : tuple of str
        The sizes that were used.

    Examples
    --------
    >>> import fcmseg
    >>> image = np.zeros((20, 30))
    >>> image[2:8, 2:8] = image[10:18, 15:25] = 1
    >>> objects = fcmseg.segment(image, 2, method="fcm").objects(2)
    >>> [row["pixels"] for row in objects.table]
    [36, 80]
    """

    labels: np.ndarray
    table: list[dict[str, Any]]
    columns: tuple[str, ...]
    classes: tuple[int, ...]
    name: str
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        return f"<Objects: {len(self)} in {self.name}>"


def find_objects(
    result: Result,
    label: Label | Sequence[Label] | None = None,
    *,
    min_size: float | None = None,
    fill_holes: bool | float = True,
    split: bool | float = True,
) -> Objects:
    """Do the work of `Segmentation.objects`, which describes the arguments."""
    from fcmseg.measure.separation import separate

    image, classes = result.image, _classes(label, result)
    if result.chunks:
        raise InputError(
            f"{image.name}: objects need the whole label map in memory, but this result is in "
            "chunks; segment a crop or a coarser level"
        )
    if min_size is not None:
        check_number("min_size", min_size, at_least=0)
    max_hole = _size("fill_holes", fill_holes) if fill_holes else 0.0
    diameter = _size("split", split) if split else None
    spacing = tuple(map(float, image.spacing or (1.0,) * result.labels.ndim))
    unit = (image.unit or "unit") if image.spacing else "pixels"

    # A volume of one slice is a picture: all its pixels would lie on the edge.
    axes = [axis for axis, size in enumerate(result.labels.shape) if size > 1]
    axes = axes if len(axes) == 2 else list(range(result.labels.ndim))
    labels = result.labels.reshape([result.labels.shape[axis] for axis in axes])
    mask, steps = np.isin(labels, classes), [spacing[axis] for axis in axes]
    with using_threads(None):
        found = separate(mask, labels > 0, steps, min_size, max_hole, diameter, bool(split))

    columns = _measure(found.labels, labels > 0, steps, result, classes)
    columns["unit"] = np.full(len(columns["object"]), unit)
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    size_unit = f"{unit}^{len(axes)}" if image.spacing else unit
    note = (
        f"objects are typically {found.diameter:.3g} {unit} wide; holes up to {found.max_hole:.3g} "
        f"{size_unit} were filled, and specks under {found.min_size:.3g} {size_unit} dropped"
    )
    return Objects(
        found.labels.reshape(result.labels.shape),
        [dict(zip(columns, row, strict=True)) for row in rows],
        tuple(columns),
        classes,
        " + ".join(result.class_names[number - 1] for number in classes),
        (note,) if mask.any() else (),
    )


def _size(name: str, value: Any) -> float | None:
    """Return the given size, or None for True, which means that it is taken from the image."""
    if isinstance(value, bool | np.bool_):
        return None
    check_number(name, value, above=0)
    return float(value)


def _classes(label: Any, result: Result) -> tuple[int, ...]:
    if label is None:
        return (result.n_classes,)
    numbers = set()
    for one in label if isinstance(label, list | tuple | set | range | np.ndarray) else [label]:
        if not isinstance(one, str):
            check_number("label", one, at_least=1, at_most=result.n_classes, whole=True)
        elif one not in result.class_names:
            names = ", ".join(map(repr, result.class_names))
            raise InputError(f"no class is named {one!r}; the classes are {names}")
        numbers.add(result.class_names.index(one) + 1 if isinstance(one, str) else int(one))
    if not numbers:
        raise InputError("label must name at least one class")
    return tuple(sorted(numbers))


def _measure(
    labels: np.ndarray,
    inside: np.ndarray,
    spacing: list[float],
    result: Result,
    classes: tuple[int, ...],
) -> dict[str, np.ndarray]:
    """Return the table's columns. Sums over pixels are taken for all objects at once."""
    at = np.unravel_index(np.flatnonzero(labels > 0), labels.shape)
    owners = labels[at] - 1
    pixels = np.bincount(owners)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(owners, values) / pixels

    positions = [index * step for index, step in zip(at, spacing, strict=True)]
    centroids = [mean(position) for position in positions]
    offsets = [p - centroid[owners] for p, centroid in zip(positions, centroids, strict=True)]
    moments = np.array([[mean(a * b) for a in offsets] for b in offsets]).T
    # A pixel is a box, not a point. Without its own variance, a thin object would have no width.
    variances = np.linalg.eigvalsh(moments + np.diag(np.square(spacing) / 12))
    axes = 2 * np.sqrt((labels.ndim + 2) * variances)  # of the ellipse with the same moments
    size = pixels * math.prod(spacing)
    diameter = 2 * np.sqrt(size / math.pi) if labels.ndim == 2 else np.cbrt(6 * size / math.pi)
    sizes = (pixels, size, diameter, axes[:, -1], axes[:, 0], axes[:, -1] / axes[:, 0])

    columns: dict[str, np.ndarray] = {"object": np.arange(1, len(pixels) + 1)}
    columns |= dict(zip("zyx"[-labels.ndim :], centroids, strict=True))
    columns |= dict(zip(_SIZE_COLUMNS, sizes, strict=True))
    if labels.ndim == 2:
        columns |= dict(zip(_OUTLINE_COLUMNS, _outlines(labels, at, spacing), strict=True))
    values = result.image.channels_last().reshape(*labels.shape, -1)
    for channel in range(values.shape[-1]):
        columns[f"mean_{channel + 1}"] = mean(values[..., channel][at].astype(np.float64))
    memberships = (result.memberships[number - 1].reshape(labels.shape)[at] for number in classes)
    columns["membership"] = np.minimum(sum(map(mean, memberships)), 1)
    steps = np.vstack([np.eye(labels.ndim, dtype=int), -np.eye(labels.ndim, dtype=int)])
    columns["touches_border"] = mean(~np.all(list(_neighbors(inside, at, steps)), axis=0)) > 0
    return columns


def _neighbors(array: np.ndarray, at: tuple[np.ndarray, ...], steps: Any) -> Iterator[np.ndarray]:
    """Yield the values at each of these steps from some pixels. Beyond the edge they are 0."""
    padded = np.pad(np.ascontiguousarray(array), 1)
    strides = np.array(padded.strides) // padded.itemsize
    own = np.ravel_multi_index(at, padded.shape) + strides.sum()
    return (padded.take(own + strides @ step) for step in steps)


def _outlines(
    labels: np.ndarray, at: tuple[np.ndarray, ...], spacing: list[float]
) -> list[np.ndarray]:
    """Return the perimeter, circularity and solidity of each 2-D object."""
    (height, width), numbers = spacing, labels[at]
    pixels, slope = np.bincount(numbers)[1:], math.atan2(height, width)
    # Crofton's formula in four directions. scikit-image's version needs square pixels.
    along_x, along_y, down, up = (
        np.bincount(numbers[others != numbers], minlength=len(pixels) + 1)[1:]
        for others in _neighbors(labels, at, [(0, 1), (1, 0), (1, 1), (1, -1)])
    )
    # Exits, times the distance between the lines, times the angle that a direction stands for.
    perimeter = along_x * height * slope + along_y * width * (math.pi / 2 - slope)
    perimeter += (down + up) * height * width / math.hypot(height, width) * math.pi / 4
    circularity = np.minimum(4 * math.pi * pixels * height * width / perimeter**2, 1)
    return [perimeter, circularity, pixels / _hull_sizes(numbers - 1, *at)]


def _hull_sizes(owners: np.ndarray, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Count the pixels in the convex hull of each connected object."""
    from fcmseg.kernels.hulls import sum_left_edges

    def least(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
        found = np.full(groups.max() + 1, values.max())
        np.minimum.at(found, groups, values)
        return found

    if not len(owners):
        return np.ones(0)
    tops = least(owners, y)
    heights = 1 - least(owners, -y) - tops
    starts = np.append(0, heights.cumsum())
    rows, edges = (starts[:-1] - tops)[owners] + y, np.empty((2, len(tops)), np.int64)
    sum_left_edges(least(rows, x), starts, edges[0])
    sum_left_edges(least(rows, -x), starts, edges[1])  # In the mirror, that is the right edge.
    return np.asarray(heights - edges.sum(axis=0))
