"""NIfTI, Analyze and MGZ. Every medical image is written as NIfTI."""

import io
import json
import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import nibabel as nib
import numpy as np
from isal import igzip
from nibabel.arrayproxy import ArrayProxy
from numpy.lib.recfunctions import structured_to_unstructured

from fcmseg.image import Image
from fcmseg.io.checks import check_holds, check_size
from fcmseg.io.formats import split_name
from fcmseg.io.frames import Time, choose_frame
from fcmseg.io.layout import split_alpha
from fcmseg.io.nifti_geometry import header_for, read_geometry

_BIDS_MR = re.compile(r"(^|_)(T1w|T2w|PDw|FLAIR|T2starw)$")


def read(path: Path, time: Time = None, volumes_as_channels: bool = False) -> Image:
    image = from_nibabel(nib.load(path, mmap=False), str(path), time, volumes_as_channels)
    return replace(image, path=path, modality=_bids_modality(path))


def count_frames(path: Path) -> int:
    source: Any = nib.load(path)
    return int(math.prod(source.shape[3:4]))


def from_nibabel(source: Any, name: str, time: Time, volumes_as_channels: bool = False) -> Image:
    # NIfTI keeps time on the fourth axis, and the components of a vector on the fifth.
    shape, frame = tuple(int(side) for side in source.shape), None
    if not volumes_as_channels:
        hint = ', or cluster them together with --channels (combine="channels")'
        volumes = len(shape) > 2 and shape[2] > 1
        frame = choose_frame(name, math.prod(shape[3:4]), time, volumes=volumes, hint=hint)
    stacked = not volumes_as_channels and frame is None and math.prod(shape[3:4]) > 1
    data = _voxels(source, name, frame)
    data = np.moveaxis(data[:, :, 0], 2, 0) if stacked else data
    n_channels = math.prod(data.shape[3:])
    data = data.reshape(
        (*data.shape[:3], n_channels) if n_channels > 1 else data.shape[:3], order="F"
    )
    color, valid = data.dtype.names is not None, None
    if color:
        data = structured_to_unstructured(data)
        if data.shape[-1] == 4:
            data, valid = split_alpha(data)
    return Image(
        data,
        channel_axis=-1 if color or n_channels > 1 else None,
        color=color,
        valid=valid,
        family="medical",
        frame=frame,
        **({} if stacked else read_geometry(source)),
    )


def write(
    stream: BinaryIO, values: np.ndarray, like: Image, extension: str, colors: np.ndarray | None
) -> None:
    header = header_for(like)
    kind = nib.Nifti2Image if isinstance(header, nib.Nifti2Header) else nib.Nifti1Image
    image: Any = kind(values, None, header)
    image.set_data_dtype(values.dtype)
    image.header["pixdim"] = header["pixdim"]  # A 2-D shape would reset the slice thickness.
    if colors is not None:
        image.header.set_intent("label")
    if extension == "nii":
        image.to_stream(stream)
        return
    with igzip.IGzipFile("", "wb", 1, stream, mtime=0) as compressed:
        image.to_stream(compressed)


def _voxels(source: Any, name: str, frame: int | None) -> np.ndarray:
    """The rescaled voxels of one frame, or of all."""
    proxy = source.dataobj
    if type(proxy) is ArrayProxy and isinstance(proxy.file_like, str):
        one_block = frame is not None and proxy.ndim == 4
        proxy = _checked_proxy(proxy, name, frame if one_block else None)
        frame = None if one_block else frame
    dtype = None
    if nib.is_proxy(proxy) and (getattr(proxy, "slope", 1), getattr(proxy, "inter", 0)) != (1, 0):
        # Single precision would lose a small signal on a large offset.
        exact = proxy.dtype.itemsize <= 2 and abs(proxy.inter) <= 2**16 * abs(proxy.slope)
        dtype = np.float32 if exact else np.float64
    data = np.asarray(proxy, dtype)
    return data if frame is None else data[:, :, :, frame]


def _checked_proxy(proxy: Any, name: str, frame: int | None) -> ArrayProxy:
    """The voxels of a file or of one of its frames, once the file is known to be whole.

    nibabel takes the memory that a header claims before it reads. It also stops before the gzip
    checksum, and so would return damaged voxels.
    """
    path, suffix = Path(proxy.file_like), Path(proxy.file_like).suffix.lower()
    shape = tuple(int(side) for side in (proxy.shape if frame is None else proxy.shape[:3]))
    check_size(name, shape)
    n_bytes = math.prod(shape) * proxy.dtype.itemsize
    file: Any = proxy.file_like
    offset = int(proxy.offset) + (frame or 0) * n_bytes
    if suffix in (".gz", ".mgz"):
        check_holds([path], offset + n_bytes, compressed=True)
        with igzip.open(path) as stream:
            stream.seek(offset)
            content = stream.read(n_bytes)
            while stream.read(1 << 20):
                pass
        if len(content) < n_bytes:
            raise OSError("the file ends inside its voxels")
        file, offset = io.BytesIO(content), 0
    elif suffix in (".nii", ".img", ".mgh"):
        check_holds([path], offset + n_bytes)
    return ArrayProxy(file, (shape, proxy.dtype, offset, proxy.slope, proxy.inter), mmap=False)


def _bids_modality(path: Path) -> str | None:
    name = split_name(path)[0]
    try:
        modality = json.loads(path.with_name(f"{name}.json").read_bytes())["Modality"]
    except (OSError, ValueError, LookupError, TypeError):
        return "MR" if _BIDS_MR.search(name) else None
    return str(modality).upper().replace("MRI", "MR")
