"""Calibrations, maximum values and color profiles."""

import struct

import imagecodecs
import numpy as np
import PIL.Image
import pytest
import tifffile

from fcmseg import read_image, segment

STORED, SHOWN = (178, 67, 60), (193, 56, 54)  # in Display P3, and in sRGB
FLAT = np.full((32, 48, 3), STORED, np.uint8)


def display_p3():
    """A profile with "sRGB" in its name, as Android writes it."""
    coded = np.linspace(0, 1, 256, dtype=np.float32)
    curve = np.where(coded <= 0.04045, coded / 12.92, ((coded + 0.055) / 1.055) ** 2.4)
    primaries = (0.68, 0.32, 1, 0.265, 0.69, 1, 0.15, 0.06, 1)
    profile = imagecodecs.cms_profile(
        "rgb", whitepoint=(0.3127, 0.329, 1), primaries=primaries, transferfunction=curve
    )
    return profile.replace("RGB ".encode("utf-16-be"), "sRGB".encode("utf-16-be"))


def in_chunks(path):
    from fcmseg.io.tiff import open_tiff

    return open_tiff(path).load()


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "heic", "avif"])
def test_a_profile_counts_whatever_its_name(tmp_path, suffix):
    if suffix == "heic":
        pytest.importorskip("pillow_heif").register_heif_opener()
    options = {} if suffix == "tif" else {"quality": 100}
    PIL.Image.fromarray(FLAT).save(
        path := tmp_path / f"a.{suffix}", icc_profile=display_p3(), **options
    )
    np.testing.assert_allclose(read_image(path).data[9, 9], SHOWN, atol=3)


@pytest.mark.parametrize("read", [read_image, in_chunks])
def test_a_profile_on_a_16_bit_stack(tmp_path, read):
    stack = np.stack([FLAT, FLAT]).astype(np.uint16) * 257
    tifffile.imwrite(tmp_path / "a.tif", stack, photometric="rgb", iccprofile=display_p3())
    np.testing.assert_allclose(read(tmp_path / "a.tif").data[1, 9, 9] / 257, SHOWN, atol=1)


def test_heic_and_avif_name_their_gamut_by_a_number(tmp_path):
    pytest.importorskip("pillow_heif").register_heif_opener()
    codes = {"color_primaries": 12, "transfer_characteristics": 13, "matrix_coefficients": 6}
    PIL.Image.fromarray(FLAT).save(tmp_path / "a.heic", quality=100, full_range_flag=1, **codes)
    PIL.Image.fromarray(FLAT).save(avif := tmp_path / "a.avif", quality=100)
    avif.write_bytes(avif.read_bytes().replace(b"colrnclx\0\x01", b"colrnclx\0\x0c"))
    for name in ("a.heic", "a.avif"):
        np.testing.assert_allclose(read_image(tmp_path / name).data[9, 9], SHOWN, atol=3)


@pytest.mark.parametrize("profile", [imagecodecs.cms_profile("srgb"), b"broken" * 40], ids=len)
def test_an_srgb_or_broken_profile_changes_nothing(tmp_path, profile):
    rgb = np.random.default_rng(0).integers(0, 65535, (9, 9, 3), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", rgb, iccprofile=profile)
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif").data, rgb)


@pytest.mark.parametrize(
    ("content", "values"),
    [
        (b"P5 4 1 4095\n" + struct.pack(">4H", 0, 100, 2000, 4095), [0, 100, 2000, 4095]),
        (b"P5\n# 9 by 9\n2 1\n63\n\x0a\x3f", [10, 63]),
        (b"P2 3 1 1023\n0 7 # a comment\n1023\n", [0, 7, 1023]),
        (b"P6 1 1 4095\n" + struct.pack(">3H", 1, 2000, 4095), [[1, 2000, 4095]]),
    ],
)
def test_netpbm_values_are_not_stretched(tmp_path, content, values):
    (tmp_path / "a.pgm").write_bytes(content)
    assert read_image(tmp_path / "a.pgm").data.tolist() == [values]


@pytest.mark.parametrize("read", [read_image, in_chunks])
@pytest.mark.parametrize("coefficients", [(-32768, 1), (-1024, 0.5), (3, 0, 0.25)])
def test_imagej_calibration(tmp_path, read, coefficients):
    stored = np.uint16([[0, 31768], [32808, 65535]])
    metadata = {"cf": len(coefficients) - 2} | {f"c{i}": c for i, c in enumerate(coefficients)}
    tifffile.imwrite(tmp_path / "a.tif", stored, imagej=True, metadata=metadata)
    expected = np.polyval(coefficients[::-1], stored.astype(float))
    np.testing.assert_allclose(read(tmp_path / "a.tif").data, expected, rtol=1e-6)


def test_another_imagej_calibration_is_noted(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.eye(9, dtype="u1"), imagej=True, metadata={"cf": 7})
    assert any("calibration" in n for n in segment(tmp_path / "a.tif", 2, method="fcm").notes)
