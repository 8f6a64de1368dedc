"""Headers whose voxels are in other files."""

import numpy as np
import pytest
import tifffile

from fcmseg import read_image
from fcmseg.io.detached import data_files, files_read

VOLUME = np.random.default_rng(0).integers(0, 255, (4, 5, 3), np.uint8)
NRRD = "NRRD0004\n# data file: no\ntype: uchar\ndimension: 3\nsizes: 4 5 3\nencoding: raw\n"
META = "ObjectType = Image\nNDims = 3\nDimSize = 4 5 3\nElementType = MET_UCHAR\n"
SLICES = ["s01.dat", "s02.dat", "s03.dat"]
LISTED = "\n".join(["LIST", *SLICES])


@pytest.mark.parametrize(
    ("name", "header", "files"),
    [
        ("a.nhdr", f"{NRRD}data file: all voxels.dat", ["all voxels.dat"]),
        ("a.nhdr", f"{NRRD}datafile: s%02d.dat 3 1 -1", SLICES[::-1]),
        ("a.nhdr", f"{NRRD}data file: {LISTED}", SLICES),
        ("a.mhd", f"{META}ElementDataFile = voxels.dat", ["voxels.dat"]),
        ("a.mhd", f"{META}ElementDataFile = s%02d.dat 1 3 1", SLICES),
        ("a.mhd", f"{META}ElementDataFile = s%02d.dat", SLICES),
        ("a.mhd", f"{META}ElementDataFile = {LISTED}", SLICES),
    ],
    ids=range(7),
)
def test_the_listed_files_are_those_that_are_read(tmp_path, name, header, files):
    (path := tmp_path / name).write_text(header + "\n")
    for file, part in zip(files, np.split(VOLUME, len(files), axis=2), strict=True):
        (tmp_path / file).write_bytes(part.tobytes("F"))
    assert data_files(path) == files_read(path) == [tmp_path / file for file in files]
    if name == "a.mhd":
        pytest.importorskip("SimpleITK")
    np.testing.assert_array_equal(read_image(path).data, VOLUME)


@pytest.mark.parametrize("name", ["a.nhdr", "a.mhd", "a.ome.tif"])
def test_a_damaged_or_missing_header_names_no_files(tmp_path, name):
    assert files_read(tmp_path / name) == []
    (tmp_path / name).write_bytes(VOLUME.tobytes())
    assert files_read(tmp_path / name) == []


def test_an_analyze_pair_depends_on_both_halves(tmp_path):
    header, voxels, matrix = paths = [tmp_path / f"a.{end}" for end in ("hdr", "img", "mat")]
    for path in paths:
        path.touch()
    assert (data_files(header), data_files(voxels)) == ([voxels], [])
    assert (files_read(header), files_read(voxels)) == ([voxels, matrix], [header, matrix])


def test_an_ome_tiff_in_several_files(tmp_path):
    planes = "".join(
        f'<TiffData FirstT="{t}" IFD="0"><UUID FileName="{t}.ome.tif">id{t}</UUID></TiffData>'
        for t in range(4)
    )
    sizes = 'SizeX="3" SizeY="5" SizeZ="1" SizeC="1" SizeT="4" DimensionOrder="XYZCT" Type="uint8"'
    for t, plane in enumerate(VOLUME):
        xml = f'<OME UUID="id{t}"><Image><Pixels {sizes}>{planes}</Pixels></Image></OME>'
        tifffile.imwrite(
            tmp_path / f"{t}.ome.tif", plane, description=xml, metadata=None, ome=False
        )
    first = tmp_path / "0.ome.tif"
    assert files_read(first) == [tmp_path / f"{t}.ome.tif" for t in (1, 2, 3)]
    np.testing.assert_array_equal([read_image(first, time=t).data for t in range(4)], VOLUME)
