"""DICOM series that the tests make."""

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
