"""The passes that learn what an image in memory would show at a glance."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fcmseg.chunked.blocks import Index
from fcmseg.chunked.glimpse import Glimpse
from fcmseg.chunked.padding import connect, find_areas
from fcmseg.chunked.volume import Volume
from fcmseg.core.crop import Canvas
from fcmseg.core.images import Scene, box_around
from fcmseg.features.scaler import Space, top_of
from fcmseg.image import Box
from fcmseg.io.pixels import is_gray
from fcmseg.kernels.layout import LIMIT
from fcmseg.preprocess.noise import measure_noise, noise_patches
from fcmseg.preprocess.padding import line_indices, lines_at, padding_fill

_PATCH_HALO = 4

# For each axis, the lines along it that cross a block: their numbers, and where they cross.
Crossings = dict[int, tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True, eq=False)
class _Count:
    """One block's pixels inside, the slices that hold any, and its pieces of the border lines."""

    n_inside: int
    used: list[np.ndarray]
    top: float
    gray: bool
    glimpse: Glimpse
    lines: dict[int, tuple[np.ndarray, np.ndarray]]


def counted(volume: Volume, without_padding: bool) -> Volume:
    """The volume with its facts filled in, and with its padding left out if that is wanted."""
    seek = without_padding and not volume.facts.masked
    volume, lines = _count_all(
        volume, seek and (volume.image.color or volume.image.n_channels == 1)
    )
    fill = None if volume.facts.color else padding_fill(*lines)
    if fill is None:
        return volume
    blocks, searching = volume.blocks, replace(volume, title="Finding padding")
    found = searching.map_each(lambda index: partial(find_areas, blocks, index, fill.value))
    volume = _count_all(replace(volume, padding=connect(blocks, fill, found)), False)[0]
    facts = volume.facts
    assert facts.frame is not None and facts.share_inside is not None
    framed = math.prod(side.stop - side.start for side in facts.frame) / math.prod(blocks.shape)
    share = 1 - facts.share_inside * framed
    note = f"left out padding of value {fill.value:g} ({share:.0%} of the image)"
    return replace(volume, facts=replace(facts, notes=(*facts.notes, note)))


def with_noise(volume: Volume, space: Space) -> Volume:
    if volume.glimpse and len(volume.glimpse.patches) and not space.features.position:
        patches = space.encode(volume.scene_from(volume.glimpse.patches)).planes.swapaxes(0, 1)
    else:
        parts = volume.for_pass("Measuring noise", _PATCH_HALO).map(partial(_patches, space))
        patches = np.concatenate(list(parts))
    return replace(volume, facts=replace(volume.facts, noise=measure_noise(patches)))


def _patches(space: Space, scene: Scene) -> np.ndarray:
    return noise_patches(space.encode(scene))


def _count_all(volume: Volume, with_lines: bool) -> tuple[Volume, list[np.ndarray]]:
    reading = volume.for_pass("Reading", _PATCH_HALO)
    blocks, n_axes = reading.blocks, len(reading.blocks.shape)
    shape = (1,) * (3 - n_axes) + blocks.shape
    axes = [axis for axis in range(3) if with_lines and shape[axis] > 1]
    starts = {axis: np.array(line_indices(shape, axis)) for axis in axes}
    lines = {axis: np.empty((starts[axis].shape[1], shape[axis])) for axis in axes}

    def core(index: Index) -> Box:
        return (slice(0, 1),) * (3 - n_axes) + blocks.core(index)

    counts = reading.map_each(lambda index: partial(_count, _crossings(starts, core(index))))
    n_inside, top, gray, glimpses = 0, 0.0, True, []
    used = [np.zeros(size, bool) for size in shape]
    for index, count in zip(blocks, counts, strict=True):
        n_inside, top, gray = n_inside + count.n_inside, max(top, count.top), gray and count.gray
        glimpses.append(count.glimpse)
        for axis, span in enumerate(core(index)):
            used[axis][span] |= count.used[axis]
        for axis, (numbers, values) in count.lines.items():
            lines[axis][numbers, core(index)[axis]] = values
    frame = box_around(used)
    facts = replace(
        volume.facts,
        color=volume.image.color and not gray,
        gray_as_rgb=volume.image.color and gray,
        frame=frame[-n_axes:],
        share_inside=n_inside / math.prod(side.stop - side.start for side in frame),
        top=top,
    )
    # Patches with a value above the limit were taken for excluded ones.
    glimpse = Glimpse.joined(glimpses) if n_inside == math.prod(shape) and top <= LIMIT else None
    return replace(volume, facts=facts, glimpse=glimpse), list(lines.values())


def _crossings(starts: dict[int, np.ndarray], core: Box) -> Crossings:
    crossings = {}
    for axis, at in starts.items():
        low, high = np.array([(s.start, s.stop) for s in core[:axis] + core[axis + 1 :]]).T[
            ..., None
        ]
        numbers = np.flatnonzero(((low <= at) & (at < high)).all(axis=0))
        crossings[axis] = numbers, at[:, numbers] - low
    return crossings


def _count(crossings: Crossings, window: Scene) -> _Count:
    scene = replace(window.on(Canvas(window.core)), place=None)
    lines = {a: (numbers, lines_at(scene, a, tuple(at))) for a, (numbers, at) in crossings.items()}
    gray = not scene.color or is_gray(scene.data, scene.inside)
    top = top_of(scene)
    return _Count(scene.n_inside, scene.used_slices(), top, gray, Glimpse.of(window), lines)
