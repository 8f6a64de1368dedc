"""Classes painted over the image, as plain RGB arrays."""

from collections.abc import Callable

import numpy as np
import PIL.Image

from fcmseg.core.result import Result
from fcmseg.errors import InputError
from fcmseg.figures.canvas import OUTLINE
from fcmseg.figures.planes import Plane, orthogonal_planes
from fcmseg.image import Image, white_level
from fcmseg.kernels import readout
from fcmseg.runtime.slabs import flat, map_slabs, sparse_grid

STYLES = ("fill", "contour", "soft")

Display = Callable[[np.ndarray], np.ndarray]


def _shown_channels(image: Image, values: np.ndarray) -> np.ndarray:
    """Reduce (..., channels) values to the one or three channels that are shown.

    Several MR contrasts show the first, as radiologists read it. Two other channels are green and
    magenta. More are averaged in three groups, of which the first is red.
    """
    if image.color:
        return values[..., :3]
    if image.n_channels == 1 or image.family == "medical":
        return values[..., :1]
    if image.n_channels == 2:
        return values[..., [1, 0, 1]]
    return np.stack([group.mean(axis=-1) for group in np.array_split(values, 3, axis=-1)], axis=-1)


def _window(image: Image, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each shown channel's black and white. Hot pixels and padding do not set them."""
    if image.color:
        return np.zeros(1), np.array([white_level(image.data)])
    data, grid = image.channels_last(), sparse_grid(labels.shape, 50_000)
    values = data[grid][labels[grid] > 0]
    if len(values) < 100:
        values = data[labels > 0]
    if len(values) == 0:
        return np.zeros(1), np.ones(1)
    values = _shown_channels(image, values).astype(np.float64)
    ends = np.percentile(values, [0.2, 99.8], axis=0)
    low, high = np.where(ends[0] < ends[1], ends, [values.min(axis=0), values.max(axis=0)])
    return low - (low == high), high + (low == high)


def display_of(image: Image, labels: np.ndarray) -> Display:
    """Return a function from (rows, columns, channels) values to uint8 RGB or gray."""
    low, high = _window(image, labels)

    def display(values: np.ndarray) -> np.ndarray:
        values = _shown_channels(image, values)
        values = values if values.shape[-1] == 3 else values[..., 0]
        if values.dtype == np.uint8 and not low.any() and (high == 255).all():
            return values
        levels = np.subtract(values, low, dtype=np.float64)
        levels.clip(0, high - low, out=levels)
        levels *= 255 / (high - low)
        levels += 0.5
        return np.fmax(levels, 0, out=levels).astype(np.uint8)  # fmax turns NaN black

    return display


def as_rgb(shown: np.ndarray) -> np.ndarray:
    return shown if shown.ndim == 3 else np.repeat(shown[..., None], 3, axis=-1)


def _as_gray(shown: np.ndarray) -> np.ndarray:
    return shown if shown.ndim == 2 else np.array(PIL.Image.fromarray(shown).convert("L"))


def _near(labels: np.ndarray, compare: np.ufunc, width: int) -> np.ndarray:
    """Return the pixels whose label compares so with another one that is within `width`."""
    near = np.zeros(labels.shape, bool)
    for reach in {1, (width + 1) // 2, width}:
        for marks, plane in ((near, labels), (near.T, labels.T)):
            marks[reach:] |= compare(plane[reach:], plane[:-reach])
            marks[:-reach] |= compare(plane[:-reach], plane[reach:])
    return near


def _contours(shown: np.ndarray, labels: np.ndarray, colors: np.ndarray) -> np.ndarray:
    """Draw each class's outline. Lines widen with the picture, to survive shrinking.

    Two equal lines side by side would blend into gray, so only the higher label's widens.
    """
    width = max(1, max(labels.shape) // 170)
    line = (_near(labels, np.greater, width) | _near(labels, np.less, 1)) & (labels > 0)
    rgb = as_rgb(shown).copy()
    rgb[line] = colors[labels[line]]
    return rgb


def paint(
    values: np.ndarray,
    labels: np.ndarray,
    memberships: np.ndarray | None,
    display: Display,
    style: str,
    alpha: float,
    colors: np.ndarray,
) -> np.ndarray:
    """Return one plane's overlay. Only "soft" needs `memberships`, with the classes last.

    Fills go over a gray copy of a photo, so that a class keeps its hue.
    """
    if style not in STYLES:
        raise InputError(f"unknown overlay style {style!r}: use one of {', '.join(STYLES)}")
    if not 0 <= alpha <= 1:
        raise InputError(f"alpha must be between 0 and 1, not {alpha}")
    if style == "contour":
        return _contours(display(values), labels, colors)
    rgb = np.empty((*labels.shape, 3), np.uint8)
    levels = np.arange(256, dtype=np.float32)[:, None]
    tints = alpha * colors[: int(labels.max()) + 1, None] + (1 - alpha) * levels
    tints[0] = levels
    table = (tints + 0.5).astype(np.uint8)

    def paint_slab(rows: slice) -> None:
        shown, out = display(values[rows]), rgb[rows]
        if style == "soft" and memberships is not None:
            mix = memberships[rows] @ (alpha * colors[1 : memberships.shape[-1] + 1]).astype("f4")
            mix += (_as_gray(shown) * (1 - alpha * (labels[rows] > 0)) + 0.5)[..., None]
            out[:] = mix.clip(0, 255, out=mix)
        else:
            gray = flat(_as_gray(shown), np.uint8)
            readout.tint(gray, flat(labels[rows], np.uint8), table, out.reshape(-1))

    map_slabs(paint_slab, labels.shape)
    return rgb


def paint_plane(
    result: Result,
    plane: Plane,
    display: Display,
    style: str,
    alpha: float,
    pixel: float | None = None,
) -> np.ndarray:
    """The overlay of one plane, resampled to square pixels of size `pixel` if that is given."""

    def resample(cut: np.ndarray) -> np.ndarray:
        if pixel is None:
            return cut
        for axis, spacing in enumerate(plane.spacing):
            count = max(1, round(cut.shape[axis] * spacing / pixel))
            cut = cut.take(((np.arange(count) + 0.5) * cut.shape[axis] / count).astype(int), axis)
        return cut

    values = resample(plane.cut(result.image.channels_last()))
    memberships = resample(plane.cut_maps(result.memberships)) if style == "soft" else None
    labels, colors = resample(plane.cut(result.labels)), result.colors
    rgb = paint(values, labels, memberships, display, style, alpha, colors)
    if pixel is not None and plane.box and style != "contour":
        rgb[_near(labels > 0, np.less, 1)] = OUTLINE
    return rgb


def overlay(result: Result, style: str = "fill", alpha: float = 0.5) -> np.ndarray:
    """See `Segmentation.overlay`."""
    image, labels = result.image, result.labels
    display = display_of(image, labels)
    if labels.ndim == 2:
        memberships = np.moveaxis(result.memberships, 0, -1) if style == "soft" else None
        colors = result.colors
        return paint(image.channels_last(), labels, memberships, display, style, alpha, colors)
    spacing = np.array(image.spacing or (1.0, 1.0, 1.0))
    planes = orthogonal_planes(image, labels)
    longest = (spacing * labels[planes[0].box].shape).max()
    # Enlarge a small volume by a whole factor, and keep a very long one within bounds.
    pixel = max(spacing.min() / np.ceil(320 * spacing.min() / longest), longest / 2048)
    tiles = [paint_plane(result, plane, display, style, alpha, pixel) for plane in planes]
    spare = [max(map(len, tiles)) - len(tile) for tile in tiles]
    padded = [
        np.pad(tile, ((rows // 2, rows - rows // 2), (2, 2), (0, 0)))
        for tile, rows in zip(tiles, spare, strict=True)
    ]
    return np.hstack(padded)
