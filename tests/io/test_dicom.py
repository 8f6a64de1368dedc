"""DICOM files and series that the tests make."""

import gzip

import nibabel as nib
import numpy as np
import pytest

from fcmseg import InputError, read_image
from fcmseg.cli import main

pydicom = pytest.importorskip("pydicom")
pytest.importorskip("highdicom")

SLICES = np.random.default_rng(0).integers(0, 2000, (4, 10, 12), np.uint16)


def write_series(folder, number=1, heights=(0, 3, 6, 9), shear=0):
    folder.mkdir(exist_ok=True)
    for index, z in enumerate(heights):
        dataset = pydicom.Dataset()
        dataset.set_pixel_data(SLICES[index], "MONOCHROME2", 16)
        dataset.SOPClassUID, dataset.Modality = pydicom.uid.CTImageStorage, "CT"
        dataset.PatientName = "Doe^Jane"
        dataset.SeriesInstanceUID, dataset.SeriesNumber = f"1.2.3.{number}", number
        dataset.ImageOrientationPatient, dataset.PixelSpacing = [1, 0, 0, 0, 1, 0], [0.5, 0.25]
        dataset.ImagePositionPatient = [10, 20 + shear * z, z]
        dataset.RescaleSlope, dataset.RescaleIntercept = 1 + index / 2, -1000
        dataset.save_as(folder / f"{number}-{index * 3 % 4}", enforce_file_format=True)
    return folder


def test_a_series_is_sorted_rescaled_and_placed(tmp_path):
    image = read_image(write_series(tmp_path))
    assert (image.modality, image.unit, image.spacing) == ("CT", "mm", (3, 0.5, 0.25))
    for index, stored in enumerate(SLICES):
        ras = [-10 - 5 * 0.25, -20 - 2 * 0.5, 3 * index]
        voxel = nib.affines.apply_affine(np.linalg.inv(image.affine), ras).round().astype(int)
        assert image.data[tuple(voxel)] == stored[2, 5] * (1 + index / 2) - 1000


def test_one_slice_is_placed(tmp_path):
    image = read_image(write_series(tmp_path) / "1-3")
    assert image.spacing == (0.5, 0.25)
    np.testing.assert_allclose(image.affine @ [2, 4, 0, 1], [-11, -21, 3, 1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"heights": (0, 3, 9, 12)}, "3 to 6 mm apart"),
        ({"heights": (0, 0, 3, 3)}, "2 images at one position"),
        ({"shear": 0.2}, "11.3 degrees of gantry tilt"),
    ],
)
def test_irregular_series_are_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        read_image(write_series(tmp_path, **options))


@pytest.mark.parametrize("length", [140, 400, -20])
def test_a_damaged_end_slice_fails_the_series(tmp_path, capsys, length):
    last = write_series(tmp_path / "ct") / "1-1"
    last.write_bytes(last.read_bytes()[:length])
    with pytest.raises(SystemExit, match="1"):
        main(["segment", str(last.parent), "-o", str(tmp_path / "out")])
    assert str(last) in capsys.readouterr().err
    assert not list((tmp_path / "out").glob("*labels*"))


def test_two_series_are_segmented_apart_without_patient_details(tmp_path):
    folder, out = write_series(write_series(tmp_path / "ct"), number=2), tmp_path / "out"
    with pytest.raises(InputError, match="2 DICOM series"):
        read_image(folder)
    with pytest.raises(SystemExit, match="0"):
        main(["segment", str(folder), "-o", str(out), "--method", "fcm"])
    for number in (1, 2):
        assert nib.load(out / f"ct_series{number}_labels.nii.gz").shape == SLICES.shape
    for path in filter(lambda path: path.is_file(), out.iterdir()):
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        assert b"Doe^Jane" not in content and b"1.2.3." not in content


AXIAL = [1, 0, 0, 0, 1, 0]


def item(**tags):
    dataset = pydicom.Dataset()
    dataset.update(tags)
    return dataset


def write_file(path, pixels, kind="MONOCHROME2", **tags):
    dataset = item(SOPClassUID=pydicom.uid.CTImageStorage, SeriesInstanceUID="1.2.3")
    dataset.set_pixel_data(pixels, kind, 8 * pixels.itemsize)
    dataset.update(tags)
    dataset.save_as(path, enforce_file_format=True)
    return path


def write_enhanced(path, heights, times=None, **tags):
    """Each frame has its own intercept: -1000 times its number."""
    shared = item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=AXIAL)],
        PixelMeasuresSequence=[item(PixelSpacing=[0.5, 0.25])],
    )
    frames = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[0, 0, z])],
            PixelValueTransformationSequence=[item(RescaleSlope=1, RescaleIntercept=-1000 * i)],
            FrameContentSequence=[item(TemporalPositionIndex=times[i] if times else 1)],
        )
        for i, z in enumerate(heights)
    ]
    groups = {
        "SharedFunctionalGroupsSequence": [shared],
        "PerFrameFunctionalGroupsSequence": frames,
    }
    return write_file(
        path, SLICES, SOPClassUID=pydicom.uid.EnhancedCTImageStorage, **groups, **tags
    )


@pytest.mark.parametrize(("kind", "ends"), [("MONOCHROME2", (0, 99)), ("MONOCHROME1", (99, 0))])
def test_padding_is_a_range_of_stored_values(tmp_path, kind, ends):
    tags = {"PixelPaddingValue": ends[0], "PixelPaddingRangeLimit": ends[1]}
    path = write_file(tmp_path / "a.dcm", SLICES[0], kind, RescaleIntercept=-50, **tags)
    np.testing.assert_array_equal(read_image(path).valid, SLICES[0] > 99)


def test_negative_padding_that_is_written_as_unsigned(tmp_path):
    dataset = pydicom.dcmread(write_file(path := tmp_path / "a.dcm", np.int16([[-2000, 5]])))
    dataset.add_new("PixelPaddingValue", "US", 2**16 - 2000)
    dataset.save_as(path)
    assert read_image(path).valid.tolist() == [[False, True]]


def test_padding_is_found_before_each_frame_is_rescaled(tmp_path):
    tags = {"PixelPaddingValue": 0, "PixelPaddingRangeLimit": 300}
    image = read_image(write_enhanced(tmp_path / "a.dcm", [9, 6, 3, 0], **tags))
    np.testing.assert_array_equal(image.valid, SLICES > 300)
    np.testing.assert_array_equal(image.data, SLICES - 1000 * np.arange(4)[:, None, None])


def test_each_slice_of_a_series_has_its_own_padding(tmp_path):
    for i, pixels in enumerate(SLICES):
        tags = {"ImagePositionPatient": [0, 0, -i], "ImageOrientationPatient": AXIAL}
        tags |= {"PixelSpacing": [1, 1], "PixelPaddingValue": int(pixels[0, 0])}
        write_file(tmp_path / f"{i}.dcm", pixels, RescaleSlope=i + 1, RescaleIntercept=0, **tags)
    np.testing.assert_array_equal(read_image(tmp_path).valid, SLICES[:, :1, :1] != SLICES)


DETECTOR = [item(ImagePositionPatient=[1, 2, 3], ImageOrientationPatient=AXIAL)]
NUCLEAR = {"DetectorInformationSequence": DETECTOR, "SliceVector": [1, 2, 3, 4]}
DOSE = {"ImagePositionPatient": [1, 2, 3], "ImageOrientationPatient": AXIAL}


@pytest.mark.parametrize(
    ("tags", "last_height"),
    [
        (NUCLEAR | {"SpacingBetweenSlices": 4}, 15),
        (NUCLEAR | {"SpacingBetweenSlices": -4}, -9),
        (DOSE | {"GridFrameOffsetVector": [0, 4, 8, 12]}, 15),
        ({"SpacingBetweenSlices": 4}, None),
    ],
)
def test_older_multiframe_files_have_a_spacing(tmp_path, tags, last_height):
    image = read_image(write_file(tmp_path / "a.dcm", SLICES, PixelSpacing=[2, 3], **tags))
    np.testing.assert_array_equal(image.data, SLICES)
    assert (image.spacing, image.unit) == ((4, 2, 3), "mm")
    if last_height is None:
        assert image.affine is None
    else:
        np.testing.assert_allclose(image.affine @ [3, 1, 1, 1], [-4, -4, last_height, 1])


def test_a_pixel_spacing_of_zero_is_no_spacing(tmp_path):
    image = read_image(write_file(tmp_path / "a.dcm", SLICES[0], PixelSpacing=[0, 0]))
    assert (image.spacing, image.unit) == (None, None)


@pytest.mark.parametrize(
    "tags",
    [
        {"FrameIncrementPointer": 0x00181063, "FrameTime": 33},
        {"FrameIncrementPointer": 0x00540100, "TimeSliceVector": [1, 2, 3, 4]},
    ],
)
def test_a_movie_is_not_a_volume(tmp_path, tags):
    path = write_file(tmp_path / "a.dcm", SLICES, PixelSpacing=[2, 3], **tags)
    with pytest.raises(InputError, match="a time series of 4 frames"):
        read_image(path)
    frame, volume = read_image(path, time=2), read_image(path, time="volume")
    np.testing.assert_array_equal(frame.data, SLICES[2])
    np.testing.assert_array_equal(volume.data, SLICES)
    assert (frame.spacing, volume.spacing) == ((2, 3), None)


def test_an_enhanced_file_of_several_times(tmp_path):
    path = write_enhanced(tmp_path / "a.dcm", heights=[3, 3, 0, 0], times=[2, 1, 2, 1])
    with pytest.raises(InputError, match="a time series of 2 volumes"):
        read_image(path)
    image = read_image(path, time=0)
    np.testing.assert_array_equal(image.data, SLICES[[1, 3]] - [[[1000]], [[3000]]])
    assert image.spacing == (3, 0.5, 0.25)


def test_a_series_of_several_times_is_told_from_echoes(tmp_path):
    def write(keyword):
        for i, pixels in enumerate(SLICES):
            tags = {"ImagePositionPatient": [0, 0, -(i % 2)], "ImageOrientationPatient": AXIAL}
            tags |= {"PixelSpacing": [1, 1], "AcquisitionNumber": i, keyword: 10 - i // 2}
            write_file(tmp_path / f"{i}.dcm", pixels, **tags)

    write("TriggerTime")
    np.testing.assert_array_equal(read_image(tmp_path, time=0).data, SLICES[2:])
    write("EchoTime")
    with pytest.raises(InputError, match="echoes"):
        read_image(tmp_path, time=0)


def test_the_tiles_of_a_slide_are_one_picture(tmp_path):
    picture = np.random.default_rng(0).integers(0, 255, (8, 12, 3), np.uint8)
    tiles = picture.reshape(2, 4, 2, 6, 3).swapaxes(1, 2).reshape(4, 4, 6, 3)
    origin = item(XOffsetInSlideCoordinateSystem=0, YOffsetInSlideCoordinateSystem=0)
    measures = item(PixelMeasuresSequence=[item(PixelSpacing=[0.002, 0.001], SliceThickness=1)])
    tags = {"TotalPixelMatrixRows": 8, "TotalPixelMatrixColumns": 12, "NumberOfOpticalPaths": 1}
    tags |= {"TotalPixelMatrixOriginSequence": [origin], "ImageOrientationSlide": AXIAL}
    tags |= {"DimensionOrganizationType": "TILED_FULL", "FrameOfReferenceUID": "1.2"}
    tags |= {"OpticalPathSequence": [item(OpticalPathIdentifier="1")]}
    tags |= {"SOPClassUID": pydicom.uid.VLWholeSlideMicroscopyImageStorage}
    path = write_file(
        tmp_path / "a.dcm", tiles, "RGB", SharedFunctionalGroupsSequence=[measures], **tags
    )
    image = read_image(path)
    np.testing.assert_array_equal(image.data, picture)
    assert image.spacing == (0.002, 0.001)
