"""Which slices of an image are shown, and which way up."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from fcmseg.image import Image
from fcmseg.runtime.slabs import sparse_grid

# For the RAS axis that a plane cuts: its name, the axes that point up and right, and the letters
# for its left and right edges. The patient's left is on the left, as in nibabel and nilearn.
_ANATOMY = {
    2: ("axial", 1, 0, ("L", "R")),
    1: ("coronal", 2, 0, ("L", "R")),
    0: ("sagittal", 2, 1, ("P", "A")),
}


@dataclass(frozen=True)
class Plane:
    """A slice as it is shown.

    `axes` are the data's axes along the picture's rows and columns, and `steps` is -1 for each
    that is shown reversed. `index` lies along `normal`, which is None for a 2-D image.
    """

    name: str
    normal: int | None
    index: int
    axes: tuple[int, int]
    steps: tuple[int, int]
    spacing: tuple[float, float]
    sides: tuple[str, str] | None = None

    def cut(self, array: np.ndarray) -> np.ndarray:
        """A view of this plane of an array whose first axes are the image's."""
        if self.normal is not None:
            array = array[(slice(None),) * self.normal + (self.index,)]
        if self.axes[0] > self.axes[1]:
            array = array.swapaxes(0, 1)
        return array[:: self.steps[0], :: self.steps[1]]

    def cut_maps(self, maps: np.ndarray) -> np.ndarray:
        """The same for maps with one leading axis, which comes back last."""
        return self.cut(np.moveaxis(maps, 0, -1))


def _directions(image: Image) -> list[Plane]:
    """The image's planes, each at index 0."""
    ndim = len(image.shape)
    spacing = image.spacing or (1.0,) * ndim
    if image.affine is None:
        layouts = [(None, 0, 1)] if ndim == 2 else [(0, 1, 2), (1, 0, 2), (2, 0, 1)]
        return [
            Plane(f"axis {normal}", normal, 0, (row, col), (1, 1), (spacing[row], spacing[col]))
            for normal, row, col in layouts
        ]
    from nibabel.orientations import io_orientation

    orientation = io_orientation(image.affine)[:ndim]
    if np.isnan(orientation).any():  # a singular affine says nothing about anatomy
        return _directions(replace(image, affine=None))
    axis_of = {int(world): axis for axis, (world, _) in enumerate(orientation)}
    planes = []
    for across, (name, up, right, sides) in _ANATOMY.items():
        if up in axis_of and right in axis_of:
            row, col = axis_of[up], axis_of[right]
            steps = (-int(orientation[row, 1]), int(orientation[col, 1]))
            size = (spacing[row], spacing[col])
            planes.append(Plane(name, axis_of.get(across), 0, (row, col), steps, size, sides))
    return planes


def _through(plane: Plane, labels: np.ndarray, quantiles: np.ndarray) -> list[Plane]:
    """Copies of a plane that leave these shares of the labeled voxels behind them."""
    if plane.normal is None:
        return [plane]
    stack = np.moveaxis(labels, plane.normal, 0)
    counts = np.count_nonzero(stack[:, *sparse_grid(stack.shape[1:], 4096)], axis=(1, 2))
    if not counts.any():
        counts = np.count_nonzero(stack, axis=(1, 2))
    indices = np.searchsorted(counts.cumsum(), quantiles * counts.sum())
    return [replace(plane, index=int(index)) for index in np.unique(indices)]


def orthogonal_planes(image: Image, labels: np.ndarray) -> list[Plane]:
    """Three planes through the middle of what is labeled; one for a 2-D image."""
    return [_through(plane, labels, np.array([0.5]))[0] for plane in _directions(image)]


def parallel_planes(image: Image, labels: np.ndarray, count: int) -> list[Plane]:
    """Up to `count` slices through what is labeled: axial ones, or those along the first axis."""
    return _through(_directions(image)[0], labels, (np.arange(count) + 0.5) / count)
