"""Classes painted over the image, as plain RGB arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import PIL.Image

from fcmseg.errors import InputError
from fcmseg.figures.planes import Plane, orthogonal_planes
from fcmseg.image import Image, white_level
from fcmseg.kernels import readout
from fcmseg.palette import label_colors
from fcmseg.runtime.slabs import flat, map_slabs, sparse_grid

if TYPE_CHECKING:
    from fcmseg.result import Segmentation

STYLES = ("fill", "contour", "soft")

Display = Callable[[np.ndarray], np.ndarray]


def _window(image: Image, labels: np.ndarray) -> tuple[float, float]:
    """The values shown as black and white. Hot pixels and padding do not set them."""
    if image.color:
        return 0.0, white_level(image.data)
    first = image.channels_last()[..., 0]
    grid = sparse_grid(labels.shape, 50_000)
    values = first[grid][labels[grid] > 0]
    if values.size < 100:
        values = first[labels > 0]
    if values.size == 0:
        return 0.0, 1.0
    low, high = np.percentile(values.astype(np.float64), [0.2, 99.8])
    if low == high:
        low, high = float(values.min()), float(values.max())
    return (low, high) if low < high else (low - 1.0, low + 1.0)


def display_of(image: Image, labels: np.ndarray) -> Display:
    """A function from (rows, columns, channels) values to uint8: RGB, or gray from channel 0."""
    low, high = _window(image, labels)

    def display(values: np.ndarray) -> np.ndarray:
        values = values[..., :3] if image.color else values[..., 0]
        if values.dtype == np.uint8 and (low, high) == (0, 255):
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


def _borders(labels: np.ndarray) -> np.ndarray:
    """Labeled pixels near another label. Lines widen with the picture, to survive shrinking."""
    border = np.zeros(labels.shape, bool)
    width = max(1, max(labels.shape) // 450)
    for reach in {1, (width + 1) // 2, width}:
        for marks, plane in ((border, labels), (border.T, labels.T)):
            differs = plane[reach:] != plane[:-reach]
            marks[reach:] |= differs
            marks[:-reach] |= differs
    return border & (labels > 0)


def paint(
    values: np.ndarray,
    labels: np.ndarray,
    memberships: np.ndarray | None,
    display: Display,
    style: str,
    alpha: float,
) -> np.ndarray:
    """One plane's overlay. Only "soft" needs `memberships`, with the classes last.

    Fills go over a gray copy of a photo, so that a class keeps its hue.
    """
    if style not in STYLES:
        raise InputError(f"unknown overlay style {style!r}: use one of {', '.join(STYLES)}")
    if not 0 <= alpha <= 1:
        raise InputError(f"alpha must be between 0 and 1, not {alpha}")
    colors = label_colors()
    rgb = np.empty((*labels.shape, 3), np.uint8)
    levels = np.arange(256, dtype=np.float32)[:, None]
    tints = alpha * colors[: int(labels.max()) + 1, None] + (1 - alpha) * levels
    tints[0] = levels
    table = (tints + 0.5).astype(np.uint8)
    border = _borders(labels) if style == "contour" else None

    def paint_slab(rows: slice) -> None:
        shown, out = display(values[rows]), rgb[rows]
        if border is not None:
            out[:] = as_rgb(shown)
            out[border[rows]] = colors[labels[rows][border[rows]]]
        elif style == "soft" and memberships is not None:
            mix = memberships[rows] @ (alpha * colors[1 : memberships.shape[-1] + 1]).astype("f4")
            mix += (_as_gray(shown) * (1 - alpha * (labels[rows] > 0)) + 0.5)[..., None]
            out[:] = mix.clip(0, 255, out=mix)
        else:
            gray = flat(_as_gray(shown), np.uint8)
            readout.tint(gray, flat(labels[rows], np.uint8), table, out.reshape(-1))

    map_slabs(paint_slab, labels.shape)
    return rgb


def paint_plane(
    result: Segmentation,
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
    return paint(values, resample(plane.cut(result.labels)), memberships, display, style, alpha)


def overlay(result: Segmentation, style: str, alpha: float) -> np.ndarray:
    """See `Segmentation.overlay`."""
    image, labels = result.image, result.labels
    display = display_of(image, labels)
    if labels.ndim == 2:
        memberships = np.moveaxis(result.memberships, 0, -1)
        return paint(image.channels_last(), labels, memberships, display, style, alpha)
    spacing = np.array(image.spacing or (1.0, 1.0, 1.0))
    longest = (spacing * labels.shape).max()
    # Enlarge a small volume by a whole factor, and keep a very long one within bounds.
    pixel = max(spacing.min() / np.ceil(320 * spacing.min() / longest), longest / 2048)
    tiles = [
        paint_plane(result, plane, display, style, alpha, pixel)
        for plane in orthogonal_planes(image, labels)
    ]
    spare = [max(map(len, tiles)) - len(tile) for tile in tiles]
    padded = [
        np.pad(tile, ((rows // 2, rows - rows // 2), (2, 2), (0, 0)))
        for tile, rows in zip(tiles, spare, strict=True)
    ]
    return np.hstack(padded)
