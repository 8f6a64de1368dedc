"""Spacing and units: as the file states them, and unchanged by every format of output."""

import tempfile
from dataclasses import replace
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
import tifffile
from handmade_files import write_metaimage, write_nrrd, write_ome_zarr
from hypothesis import given, settings
from hypothesis import strategies as st

from fcmseg import InputError, read_image, segment
from fcmseg.io import as_image, read_labels
from fcmseg.io.formats import writer_of

VOLUME = np.random.default_rng(0).integers(0, 255, (5, 6, 7), np.uint8)
METERS = {"pm": 1e-12, "angstrom": 1e-10, "nm": 1e-9, "um": 1e-6, "mm": 1e-3, "cm": 1e-2}
METERS |= {"m": 1, "km": 1e3, "in": 0.0254, "ft": 0.3048}
SPELLINGS = {unit: unit for unit in METERS} | {"\u00b5m": "um", "Microns": "um", "inch": "in"}
SPELLINGS |= {"nanometres": "nm", "\u212b": "angstrom"}
DIRECTIONS = "space directions: (0,2,0) (3,0,0) (0,0,4)"

sizes = st.tuples(*[st.floats(1e-3, 1e3)] * 3)
units = st.sampled_from(sorted(SPELLINGS))


def written(folder, image, extension):
    path = Path(folder, f"map.{extension}")
    with path.open("wb") as stream:
        writer_of(extension).write(stream, image.data, image, extension, None)
    return path


def in_meters(image):
    return np.multiply(image.spacing, METERS[image.unit])


@pytest.mark.parametrize("extension", ["tif", "nii", "nii.gz"])
@pytest.mark.parametrize("unit", SPELLINGS)
@settings(max_examples=5)
@given(spacing=sizes, n_axes=st.sampled_from([2, 3]))
def test_a_size_survives_each_format(extension, spacing, unit, n_axes):
    image = as_image(VOLUME if n_axes == 3 else VOLUME[0], spacing=spacing[:n_axes], unit=unit)
    with tempfile.TemporaryDirectory() as folder:
        back = read_image(written(folder, image, extension))
    expected = np.multiply(spacing[:n_axes], METERS[SPELLINGS[unit]])
    np.testing.assert_allclose(in_meters(back), expected, rtol=1e-5)


@pytest.mark.parametrize("ome", [False, True])
@given(spacing=sizes, unit=units)
def test_a_size_survives_zarr(ome, spacing, unit):
    pytest.importorskip("zarr")
    from fcmseg.io.ome_zarr import OmeHeader, create

    axes = [{"name": name, "type": "space"} for name in "zyx"]
    header = OmeHeader(3, axes, [1.0] * 3, [0.0] * 3) if ome else None
    image = replace(as_image(VOLUME, spacing=spacing, unit=unit), header=header)
    with tempfile.TemporaryDirectory() as folder:
        create(Path(folder, "a.zarr"), image, VOLUME.shape, None)
        back = read_image(Path(folder, "a.zarr"))
    np.testing.assert_allclose(in_meters(back), np.multiply(spacing, METERS[SPELLINGS[unit]]))


@given(spacing=sizes, own_units=st.tuples(units, units, units))
def test_a_placed_nrrd_and_its_nifti_map_share_a_grid(spacing, own_units):
    directions = "space directions: ({},0,0) (0,{},0) (0,0,{})".format(*spacing)
    fields = ["space: RAS", directions, "space origin: (0,0,0)"]
    fields.append('space units: "{}" "{}" "{}"'.format(*own_units))
    with tempfile.TemporaryDirectory() as folder:
        image = read_image(write_nrrd(Path(folder, "a.nrrd"), VOLUME, *fields))
        back = read_image(written(folder, image, "nii"))
    expected = np.multiply(spacing, [METERS[SPELLINGS[unit]] for unit in own_units])
    np.testing.assert_allclose([in_meters(image), in_meters(back)], [expected] * 2, rtol=1e-5)
    if np.ptp(np.log10(expected)) < 6:  # Single precision cannot align flatter voxels.
        np.testing.assert_array_equal(read_labels(back, image, "truth"), VOLUME)


@pytest.mark.parametrize("extension", ["tif", "nii.gz"])
@pytest.mark.parametrize("spacing", [None, (2, 3, 4)])
def test_no_format_adds_a_unit(tmp_path, extension, spacing):
    back = read_image(written(tmp_path, as_image(VOLUME, spacing=spacing), extension))
    assert (back.spacing, back.unit) == (spacing, None)


def test_tiny_sizes_survive_tiff(tmp_path):
    back = read_image(written(tmp_path, as_image(VOLUME, spacing=1e-10, unit="m"), "tif"))
    np.testing.assert_allclose(in_meters(back), [1e-10] * 3)


def test_an_overriding_unit_leaves_the_place_in_the_scanner(tmp_path):
    path = write_nrrd(tmp_path / "a.nrrd", VOLUME, "space: RAS", DIRECTIONS)
    back = read_image(written(tmp_path, as_image(path, unit="um"), "nii"))
    assert (back.spacing, back.unit) == ((2, 3, 4), "mm")


@pytest.mark.parametrize(
    ("fields", "spacing", "unit"),
    [
        (["space dimension: 3", DIRECTIONS, 'space units: "microns" "um" "um"'], (2, 3, 4), "um"),
        (["space: LPS", DIRECTIONS, 'space units: "um" "mm" "nm"'], (2000, 3, 0.004), "um"),
        (["space dimension: 3", DIRECTIONS], (2, 3, 4), None),
        (["spacings: 2 3 4", 'units: "nm" "nm" "nm"'], (2, 3, 4), "nm"),
        (["spacings: 2 3 nan"], None, None),
        (["space: LPS", "space directions: (1,0,0) (0,1,0) (0,0,0)"], None, None),
        ([], None, None),
    ],
)
def test_nrrd(tmp_path, fields, spacing, unit):
    image = read_image(write_nrrd(tmp_path / "a.nrrd", VOLUME, *fields))
    np.testing.assert_array_equal(image.data, VOLUME)
    assert (image.spacing, image.unit) == (spacing, unit)


def test_metaimage(tmp_path):
    pytest.importorskip("SimpleITK")
    path = tmp_path / "a.mha"
    assert read_image(write_metaimage(path, VOLUME)).spacing is None
    image = read_image(
        write_metaimage(path, VOLUME, "ElementSpacing = 2 3 4", "DistanceUnits = um")
    )
    assert (image.spacing, image.unit) == ((2, 3, 4), "um")
    with pytest.raises(InputError, match="ElementSpacing is 0"):
        read_image(write_metaimage(path, VOLUME, "ElementSpacing = 2 3 0"))


def test_an_ome_tiff_gives_the_size_of_the_image_that_is_read(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        for side, size in [(8, 8.0), (64, 0.25)]:
            metadata = {"PhysicalSizeX": size, "PhysicalSizeY": size}
            file.write(np.zeros((side, side), np.uint8), metadata=metadata)
    assert read_image(tmp_path / "a.ome.tif").spacing == (0.25, 0.25)


def test_imagej_has_a_unit_for_each_axis(tmp_path):
    metadata = {"axes": "ZYX", "spacing": 2, "unit": "\\u00B5m", "yunit": "nm", "zunit": "mm"}
    tifffile.imwrite(
        tmp_path / "a.tif", VOLUME, imagej=True, resolution=(2, 0.004), metadata=metadata
    )
    image = read_image(tmp_path / "a.tif")
    assert image.spacing == pytest.approx((2000, 0.25, 0.5)) and image.unit == "um"


def test_a_rotated_map_has_the_lengths_of_its_steps(tmp_path):
    matrix = (8, 12, 0, 5e5, 6, -16, 0, 4e6, 0, 0, 0, 0, 0, 0, 0, 1)
    keys = (1, 1, 0, 2, 1024, 0, 1, 1, 3076, 0, 1, 9001)
    tags = [(34264, "d", 16, matrix), (34735, "H", 12, keys)]
    tifffile.imwrite(tmp_path / "a.tif", VOLUME[0], extratags=tags)
    image = read_image(tmp_path / "a.tif")
    assert (image.spacing, image.unit) == ((20, 10), "m")


def test_ome_zarr_in_mixed_units(tmp_path):
    axes = {"z": "micrometer", "y": "nanometer", "x": "nanometer"}
    image = read_image(write_ome_zarr(tmp_path / "a.zarr", VOLUME, axes, [2, 300, 300]))
    assert (image.spacing, image.unit) == ((2000, 300, 300), "nm")


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.hdr"])
def test_a_size_of_zero_is_no_spacing(tmp_path, name):
    source = (nib.AnalyzeImage if name == "a.hdr" else nib.Nifti1Image)(VOLUME, None)
    source.header["pixdim"][1:4] = 2, 2, 0
    source.to_filename(tmp_path / name)
    image = read_image(tmp_path / name)
    assert image.spacing is None
    assert read_image(written(tmp_path, image, "nii")).spacing is None


def test_analyze_passes_on_no_orientation(tmp_path):
    nib.AnalyzeImage(VOLUME, np.diag([2, 3, 4, 1])).to_filename(tmp_path / "a.hdr")
    segment(tmp_path / "a.hdr", method="fcm").save(tmp_path, save="labels")
    header = nib.load(tmp_path / "a_labels.nii.gz").header
    assert (header["qform_code"], header["sform_code"], header.get_zooms()) == (0, 0, (2, 3, 4))
