"""Which slices of an image are shown, and which way up."""

from dataclasses import dataclass, replace

import numpy as np

from fcmseg.core.crop import used_slices
from fcmseg.image import Box, Image
from fcmseg.runtime.slabs import sparse_grid

# For the RAS axis that a plane cuts: its name, the axes that point up and right, and the letters
# for its left and right edges. The patient's left is on the left, as in nibabel and nilearn.
_ANATOMY = {
    2: ("axial", 1, 0, ("L", "R")),
    1: ("coronal", 2, 0, ("L", "R")),
    0: ("sagittal", 2, 1, ("P", "A")),
}
_MARGIN = 0.06  # of the longest side of what is labeled


@dataclass(frozen=True)
class Plane:
    """A slice as it is shown.

    `axes` are the data's axes along the picture's rows and columns, and `steps` is -1 for each
    that is shown reversed. `index` lies along `normal`, which is None for a 2-D image. Only the
    `box` of the data is shown. `position` is the slice's place in the scanner, such as "z = 12 mm".
    """

    name: str
    normal: int | None
    index: int
    axes: tuple[int, int]
    steps: tuple[int, int]
    spacing: tuple[float, float]
    sides: tuple[str, str] | None = None
    box: Box = ()
    position: str = ""

    @property
    def title(self) -> str:
        return "" if self.normal is None else f"{self.name}: {self.position or self.index}"

    def cut(self, array: np.ndarray) -> np.ndarray:
        """Return a view of this plane of an array whose first axes are the image's."""
        if self.normal is not None:
            where: list[slice | int] = list(self.box or (slice(None),) * 3)
            where[self.normal] = self.index
            array = array[tuple(where)]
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


def _framed(planes: list[Plane], image: Image, labels: np.ndarray) -> list[Plane]:
    """Crop the planes of a medical volume to what is labeled, and give them their positions."""
    if image.affine is None or planes[0].sides is None or labels.ndim != 3:
        return planes
    used = list(map(np.flatnonzero, used_slices(labels)))
    if not len(used[0]):
        return planes
    first, last = np.array([(at[0], at[-1]) for at in used]).T
    spacing = np.array(image.spacing or (1.0, 1.0, 1.0))
    margin = np.ceil(_MARGIN * ((last - first) * spacing).max() / spacing).astype(int)
    box = tuple(map(slice, (first - margin).clip(0), last + margin + 1))
    framed = []
    for plane in planes:
        middle = np.where(np.arange(3) == plane.normal, plane.index, (first + last) / 2)
        world = next(axis for axis, (name, *_) in _ANATOMY.items() if name == plane.name)
        place = float(f"{image.affine[world] @ [*middle, 1]:.3g}")
        place = round(place) if spacing.min() > 0.5 else place
        position = f"{'xyz'[world]} = {place:g} {image.unit or ''}".rstrip()
        framed.append(replace(plane, box=box, position=position))
    return framed


def orthogonal_planes(image: Image, labels: np.ndarray) -> list[Plane]:
    """Return three planes through the middle of what is labeled, or one for a 2-D image."""
    planes = []
    for plane in _directions(image):
        share = 0.5
        if plane.name == "sagittal" and image.affine is not None and plane.normal is not None:
            # The middle one would lie in the gap between the halves of a symmetric organ.
            share += 0.08 * np.sign(image.affine[0, plane.normal])
        planes += _through(plane, labels, np.array([share]))
    return _framed(planes, image, labels)


def parallel_planes(image: Image, labels: np.ndarray, count: int) -> list[Plane]:
    """Return up to `count` slices through what is labeled: axial, or along the first axis."""
    planes = _through(_directions(image)[0], labels, (np.arange(count) + 0.5) / count)
    return _framed(planes, image, labels)
