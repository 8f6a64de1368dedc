"""Files in formats whose writers would not let a test choose every field."""

import numpy as np
import pytest


def write_nrrd(path, values, *fields):
    """The first axis of `values` is the fastest. Each field is one line of the header."""
    sizes = " ".join(map(str, values.shape))
    lines = ["NRRD0005", "type: uint8", f"dimension: {values.ndim}", f"sizes: {sizes}"]
    header = "\n".join([*lines, "encoding: raw", *fields, "", ""])
    path.write_bytes(header.encode() + values.astype(np.uint8).tobytes("F"))
    return path


def write_metaimage(path, values, *fields):
    sizes = " ".join(map(str, values.shape))
    lines = ["ObjectType = Image", f"NDims = {values.ndim}", f"DimSize = {sizes}", *fields]
    header = "\n".join([*lines, "ElementType = MET_UCHAR", "ElementDataFile = LOCAL", ""])
    path.write_bytes(header.encode() + values.astype(np.uint8).tobytes("F"))
    return path


def write_ome_zarr(path, values, axes, scale=None):
    """`axes` maps each axis's letter to its unit, or to None."""
    zarr = pytest.importorskip("zarr")
    types = {"t": "time", "c": "channel"}
    described = [
        {"name": name, "type": types.get(name, "space")} | ({"unit": unit} if unit else {})
        for name, unit in axes.items()
    ]
    steps = [{"type": "scale", "scale": scale or [1] * len(axes)}]
    pyramid = {"axes": described, "datasets": [{"path": "0", "coordinateTransformations": steps}]}
    attributes = {"ome": {"version": "0.5", "multiscales": [pyramid]}}
    zarr.create_group(path, attributes=attributes).create_array("0", data=values)
    return path
