"""Public files in many formats, against a second reader."""

import nibabel as nib
import numpy as np
import PIL.Image
import pytest
import tifffile
from PIL import ImageOps

from fcmseg import InputError, read_image


@pytest.fixture
def formats(data):
    return data / "formats"


def test_pictures_agree_with_pillow(formats):
    paths = [*formats.glob("pngsuite/*.png"), *formats.glob("jpeg-*/*.jpg")]
    paths += [*formats.glob("tiff/16bit*"), *formats.glob("tiff/shapes_[lmu]*")]
    assert len(paths) > 170
    for path in paths:
        image = read_image(path)
        with PIL.Image.open(path) as picture:
            upright = ImageOps.exif_transpose(picture)
        if upright.mode.startswith("I"):
            np.testing.assert_array_equal(image.data, upright, path.name)
            continue
        rgba = np.asarray(upright.convert("RGBA"))
        ours = image.channels_last() >> 8 * (image.data.itemsize - 1)
        assert (ours == rgba[..., :3]).all(), path.name
        # Pillow does not scale the transparent value of 2- and 4-bit gray.
        if image.data.itemsize == 1 and upright.mode != "L":
            assert ((rgba[..., 3] > 0) == (True if image.valid is None else image.valid)).all()


@pytest.mark.parametrize(
    ("name", "to_channels_last", "valid"),
    [
        ("tiff/multipage.tif", (0, 1, 2), None),
        ("tiff/multipage_rgb.tif", (0, 2, 3, 1), None),
        ("tiff/_blobs_3d_fiji_skeleton.tif", (0, 1, 2), None),
        ("tiff/shapes_hyper.tif", (0, 1, 2), None),
        ("tiff/tiff_16bit_RGB.tiff", (0, 1, 2), None),
        ("tiff-ome/z-series.ome.tif", (0, 1, 2), None),
        ("tiff-ome/multi-channel.ome.tif", (1, 2, 0), None),
        ("tiff-ome/multi-channel-z-series.ome.tif", (1, 2, 3, 0), None),
        ("geotiff/rgb1.tif", (0, 1, 2), 0.68),
        ("geotiff/float_raster_with_nodata.tif", (0, 1), 0.63),
        ("geotiff/float_nan.tif", (0, 1), None),
        ("geotiff/all-nodata.tif", (1, 2, 0), 0),
    ],
)
def test_scientific_tiffs(formats, name, to_channels_last, valid):
    image = read_image(formats / name)
    stored = tifffile.imread(formats / name)
    np.testing.assert_array_equal(image.data, stored.transpose(to_channels_last))
    assert (None if image.valid is None else round(image.valid.mean(), 2)) == valid


def assert_same_in_the_world(image, reference, atol=0.0):
    ours = nib.as_closest_canonical(nib.Nifti1Image(np.atleast_3d(image.data), image.affine))
    reference = nib.as_closest_canonical(reference)
    np.testing.assert_allclose(ours.get_fdata(), reference.get_fdata(), atol=atol)
    np.testing.assert_allclose(ours.affine, reference.affine, atol=1e-2)


@pytest.mark.parametrize(
    "name",
    [
        *("dicom-series-ct", "dicom-multiframe/eCT_Supplemental.dcm", "dicom-single/CT_small.dcm"),
        *("mha/mha.mha", "nrrd/FLAIR.nrrd", "nrrd/BallBinary30x30x30.nhdr"),
    ],
)
def test_volumes_agree_with_itks_nifti(formats, tmp_path, name):
    sitk = pytest.importorskip("SimpleITK")
    pytest.importorskip("highdicom")
    path = formats / name
    files = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(path)) if path.is_dir() else path
    sitk.WriteImage(sitk.ReadImage(files), tmp_path / "itk.nii")
    assert_same_in_the_world(read_image(path), nib.load(tmp_path / "itk.nii"))


def test_an_oblique_series_agrees_with_dcm2niix(formats):
    pytest.importorskip("highdicom")
    image = read_image(sorted(formats.glob("dicom-series-mr-oblique/*_0001_*")), "slices")
    reference = nib.load(formats / "dicom-reference/mr-oblique.nii").slicer[..., 0]
    # dcm2niix applies a private Philips factor on top of the standard slope.
    values = reference.get_fdata()
    rescaled = nib.Nifti1Image(values * (image.data.max() / values.max()), reference.affine)
    assert_same_in_the_world(image, rescaled, atol=0.01)


def test_dicom_encodings_agree_with_itk(formats):
    sitk = pytest.importorskip("SimpleITK")
    pytest.importorskip("highdicom")
    for path in [*formats.glob("dicom-single/*"), *formats.glob("dicom-multiframe/emri*")]:
        if path.name != "JPGExtended.dcm":
            expected = sitk.GetArrayFromImage(sitk.ReadImage(path)).squeeze()
            lossy = path.name in ("JPEG2000.dcm", "SC_rgb_jpeg_dcmtk.dcm")
            np.testing.assert_allclose(read_image(path).data, expected, atol=3 * lossy)


def test_mgz(formats):
    image, reference = read_image(formats / "mgz/wm.mgz"), nib.load(formats / "mgz/wm.mgz")
    assert np.array_equal(image.data, reference.dataobj)
    np.testing.assert_array_equal(image.affine, reference.affine)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("dicom-mosaic/epi_pe_ap-00001.dcm", "mosaic"),
        ("dicom-series-ct-tilt", "18.5 degrees"),
        ("dicom-series-mr-oblique", "3 images at one position"),
        ("dicom-reference/mr-oblique.nii", "3 volumes"),
        ("mgz/test.mgz", "2 volumes"),
    ],
)
def test_refusals(formats, name, message):
    pytest.importorskip("highdicom")
    with pytest.raises(InputError, match=message):
        read_image(formats / name)
