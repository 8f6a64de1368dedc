"""`read_image`, with the alignment of scans that `io/` cannot know of."""

from collections.abc import Iterable
from dataclasses import replace

from fcmseg import io
from fcmseg.api.types import ImageLike
from fcmseg.errors import InputError
from fcmseg.image import Image
from fcmseg.io.frames import Time
from fcmseg.io.joining import Combine, listed


def read_image(
    path: ImageLike | Iterable[ImageLike],
    combine: Combine | None = None,
    time: Time = None,
    *,
    register: bool = False,
) -> Image:
    """Read an image as its file describes it: upright, rescaled, with spacing and nodata.

    Parameters
    ----------
    path : path or list
        A file, a Zarr store, a folder that holds one DICOM series, or what `combine` joins.
        A list may also hold arrays and images that were read already.
    combine : {"channels", "slices"}, optional
        "channels" joins aligned images, such as T1 and T2, or the volumes of one 4-D NIfTI file.
        "slices" stacks 2-D images along a new first axis: a list in its own order, a folder in
        natural order, DICOM files by position. Numbered files with a gap are refused.
    time : int or "volume", optional
        What to read of a time series: one frame, counted from 0, or all of its 2-D frames as the
        slices of a volume. Without it, a time series is refused.
    register : bool
        With "channels", align scans of one head rigidly with the first, and resample them to its
        grid. Voxels that one of them does not cover count as missing.

    Returns
    -------
    Image
        Channels are the last axis of `.data`.

    Examples
    --------
    >>> import numpy as np
    >>> read_image([np.zeros((2, 5)), np.ones((2, 5))], combine="channels").data.shape
    (2, 5, 2)
    """
    if not register:
        return io.read_image(path, combine, time)
    if combine != "channels" or len(sources := listed(path)) < 2:
        raise InputError('register needs a list of scans and combine="channels"')
    from fcmseg.brain.alignment import aligned

    images = [io.read_image(source, time=time) for source in sources]
    images[1:] = [aligned(image, images[0]) for image in images[1:]]
    parts = tuple(image.path for image in images if image.path is not None)
    notes = tuple(note for image in images for note in image.notes)
    return replace(io.read_image(images, "channels"), parts=parts, notes=notes)
