"""Each format, on files that the tests make."""

import gzip
import sys

import imagecodecs
import nibabel as nib
import numpy as np
import PIL.Image
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageOps

from fcmseg import InputError, read_image
from fcmseg.io import as_image, checks, read_labels
from fcmseg.io.formats import writer_of
from fcmseg.palette import label_colors

RNG = np.random.default_rng(0)
GRAY = RNG.integers(1, 255, (12, 17), np.uint8)
RGB = RNG.integers(1, 255, (12, 17, 3), np.uint8)
VOLUME = RNG.integers(1, 3000, (5, 6, 7), np.int16)
AFFINE = np.array([[0, -2, 0, 10], [1.5, 0, 0, -20], [0, 0, 3, 5], [0, 0, 0, 1]])


def write_like(path, values, like, labels=False):
    extension = path.name.partition(".")[2]
    with path.open("wb") as stream:
        colors = label_colors() if labels else None
        writer_of(extension).write(stream, values, like, extension, colors)
    return path


def saved(path, pixels, **options):
    PIL.Image.fromarray(pixels).save(path, **options)
    return path


@pytest.mark.parametrize("name", ["a.png", "A.PNG", "a.bmp", "a.webp", "a.tif", "a.ppm", "a.gif"])
def test_lossless_pictures(tmp_path, name):
    image = read_image(saved(tmp_path / name, RGB, lossless=True))
    assert image.color and image.spacing is None and image.valid is None
    np.testing.assert_array_equal(image.data, RGB, strict=True)


@pytest.mark.parametrize("name", ["a.jpg", "a.heic", "a.avif"])
def test_lossy_pictures(tmp_path, name):
    pytest.importorskip("pillow_heif").register_heif_opener()
    flat = np.full((32, 48, 3), (200, 90, 30), np.uint8)
    np.testing.assert_allclose(read_image(saved(tmp_path / name, flat)).data, flat, atol=4)


@pytest.mark.parametrize(
    ("name", "content"), [("a.jpg", "PNG"), ("a.png", "TIFF"), ("a.tif", "PNG")]
)
def test_a_renamed_picture_is_read_by_its_content(tmp_path, name, content):
    path = saved(tmp_path / name, GRAY, format=content)
    np.testing.assert_array_equal(read_image(path).data, GRAY)


def test_png_keeps_16_bits_and_moves_alpha(tmp_path):
    rgba = RNG.integers(1, 65535, (6, 7, 4), np.uint16)
    rgba[0, :, 3] = 0
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(rgba))
    image = read_image(tmp_path / "a.png")
    np.testing.assert_array_equal(image.data, rgba[..., :3], strict=True)
    assert not image.valid[0].any() and image.valid[1:].all()


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_orientation(tmp_path, orientation, suffix):
    exif = PIL.Image.Exif()
    exif[274] = orientation
    path = saved(tmp_path / f"a.{suffix}", RGB, exif=exif)
    with PIL.Image.open(path) as picture:
        np.testing.assert_array_equal(read_image(path).data, ImageOps.exif_transpose(picture))


def test_animation_is_refused(tmp_path):
    frames = [PIL.Image.fromarray(GRAY[::-1])]
    with pytest.raises(InputError, match="animation"):
        read_image(saved(tmp_path / "a.gif", GRAY, save_all=True, append_images=frames))


def test_imagej_spacing_round_trip(tmp_path):
    stack = RNG.integers(0, 999, (3, 2, 6, 4), np.uint16)
    metadata = {"axes": "ZCYX", "spacing": 2.0, "unit": "micron"}
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, resolution=(4, 2), metadata=metadata)
    image = read_image(tmp_path / "a.tif")
    np.testing.assert_array_equal(image.data, np.moveaxis(stack, 1, -1))
    values = RNG.random(image.shape, np.float32)
    back = read_image(write_like(tmp_path / "b.tif", values, image))
    np.testing.assert_array_equal(back.data, values)
    assert (back.spacing, back.unit) == (image.spacing, image.unit) == ((2, 0.5, 0.25), "um")


def test_ome_spacing_in_mixed_units(tmp_path):
    sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.25, "PhysicalSizeZ": 300}
    metadata = {"axes": "ZYX", **sizes, "PhysicalSizeZUnit": "nm"}
    tifffile.imwrite(tmp_path / "a.ome.tif", VOLUME, metadata=metadata)
    image = read_image(tmp_path / "a.ome.tif")
    assert image.spacing == pytest.approx((0.3, 0.25, 0.5)) and image.unit == "um"


@pytest.mark.parametrize(("dpi", "spacing"), [(72, None), (600, None), (50_800, (0.5, 0.5))])
def test_print_resolution_is_not_a_spacing(tmp_path, dpi, spacing):
    tifffile.imwrite(tmp_path / "a.tif", GRAY, resolution=(dpi, dpi), resolutionunit="inch")
    assert read_image(tmp_path / "a.tif").spacing == spacing


def test_geotiff_round_trip(tmp_path):
    heights = np.where(GRAY > 200, -9999, GRAY.astype("f4"))
    keys = (1, 1, 0, 2, 1024, 0, 1, 1, 3076, 0, 1, 9001)
    tags = [(33550, "d", 3, (30, 20, 0)), (33922, "d", 6, (0, 0, 0, 5e5, 4e6, 0))]
    tags += [(34735, "H", 12, keys)]
    tifffile.imwrite(tmp_path / "a.tif", heights, extratags=[*tags, (42113, "s", 0, "-9999")])
    image = read_image(tmp_path / "a.tif")
    np.testing.assert_array_equal(image.valid, GRAY <= 200)
    assert (image.spacing, image.unit) == ((20, 30), "m")
    with tifffile.TiffFile(write_like(tmp_path / "b.tif", GRAY, image, labels=True)) as file:
        assert [file.pages[0].tags[tag[0]].value for tag in tags] == [tag[3] for tag in tags]
        assert file.pages[0].tags[42113].value == "0"


def test_tiff_pages_and_axes(tmp_path):
    for page in VOLUME[:3]:
        tifffile.imwrite(tmp_path / "appended.tif", page, append=True)
    image = read_image(tmp_path / "appended.tif")
    np.testing.assert_array_equal(image.data, VOLUME[:3])
    assert image.channel_axis is None
    tifffile.imwrite(tmp_path / "white.tif", GRAY, photometric="miniswhite")
    np.testing.assert_array_equal(read_image(tmp_path / "white.tif").data, 255 - GRAY)
    movie = np.zeros((2, 2, 5, 6), np.uint8)
    tifffile.imwrite(tmp_path / "movie.tif", movie, imagej=True, metadata={"axes": "TZYX"})
    with pytest.raises(InputError, match="time series of 2 volumes"):
        read_image(tmp_path / "movie.tif")


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("a.nii", nib.Nifti1Image),
        ("a.nii.gz", nib.Nifti1Image),
        ("a.nii.gz", nib.Nifti2Image),
        ("a.hdr", nib.Nifti1Pair),
        ("a.img", nib.AnalyzeImage),
        ("a.mgz", nib.MGHImage),
    ],
)
def test_medical_round_trip(tmp_path, name, kind):
    kind(VOLUME, AFFINE).to_filename(tmp_path / name)
    image = read_image(tmp_path / name)
    np.testing.assert_array_equal(image.data, VOLUME, strict=True)
    assert (image.spacing, image.unit, image.family) == ((1.5, 2, 3), "mm", "medical")
    values = RNG.random(VOLUME.shape, np.float32)
    back = nib.load(write_like(tmp_path / "b.nii.gz", values, image))
    np.testing.assert_array_equal(back.dataobj, values, strict=True)
    np.testing.assert_allclose(back.affine, nib.load(tmp_path / name).affine, atol=1e-5)


@pytest.mark.parametrize("codes", [(1, 4), (0, 2), (1, 0), (0, 0)])
def test_nifti_keeps_both_affines_and_no_private_text(tmp_path, codes):
    source = nib.Nifti1Image(VOLUME[..., None], None)
    source.header.set_qform(AFFINE, codes[0])
    source.header.set_sform(AFFINE + np.eye(4, k=2) * [0, 0, 0.3, 7], codes[1])
    source.header.set_slope_inter(0.5, 10)
    source.header["descrip"] = b"Jane Doe"
    source.header.extensions.append(nib.nifti1.Nifti1Extension("comment", b"Jane Doe"))
    source.to_filename(tmp_path / "a.nii")
    image = read_image(tmp_path / "a.nii")
    np.testing.assert_array_equal(image.data, VOLUME * 0.5 + 10)
    path = write_like(tmp_path / "b.nii.gz", (VOLUME % 3).astype("u1"), image, labels=True)
    old, new = source.header, nib.load(path).header
    np.testing.assert_array_equal(new.get_qform(), old.get_qform())
    np.testing.assert_array_equal(new.get_sform(), old.get_sform())
    assert (new["qform_code"], new["sform_code"]) == codes
    assert b"Jane" not in gzip.decompress(path.read_bytes())


def test_a_4d_series_is_refused_unless_it_is_channels(tmp_path):
    series = np.stack([VOLUME, VOLUME + 1], axis=-1)
    nib.Nifti1Image(series, AFFINE).to_filename(tmp_path / "a.nii.gz")
    with pytest.raises(InputError, match=r"2 volumes.*--channels"):
        read_image(tmp_path / "a.nii.gz")
    np.testing.assert_array_equal(read_image(tmp_path / "a.nii.gz", "channels").data, series)


@pytest.mark.parametrize("suffix", ["nrrd", "nhdr", "mha", "mhd"])
def test_itk_agrees_with_nifti(tmp_path, suffix):
    sitk = pytest.importorskip("SimpleITK")
    nib.Nifti1Image(VOLUME, AFFINE).to_filename(tmp_path / "a.nii")
    sitk.WriteImage(sitk.ReadImage(tmp_path / "a.nii"), tmp_path / f"a.{suffix}")
    image = read_image(tmp_path / f"a.{suffix}")
    back = nib.load(write_like(tmp_path / "b.nii", image.data, image))
    np.testing.assert_array_equal(back.dataobj, VOLUME)
    np.testing.assert_allclose(back.affine, AFFINE, atol=1e-5)


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("name", ["a.nrrd", "a.mha"])
def test_a_truncated_itk_file_is_an_error(tmp_path, name, compress):
    sitk = pytest.importorskip("SimpleITK")
    sitk.WriteImage(sitk.GetImageFromArray(BIG), path := tmp_path / name, compress)
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(InputError, match="truncated"):
        read_image(path)


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [
        ("a.dcm", "highdicom", "dicom"),
        ("a.mha", "SimpleITK", "itk"),
        ("a.heic", "pillow_heif", "heic"),
    ],
)
def test_a_missing_extra_gives_its_install_line(tmp_path, monkeypatch, name, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / name).write_bytes(b"\0\0\0\x0cftypheic")
    with pytest.raises(InputError, match=rf"pip install.*\[{extra}\]"):
        read_image(tmp_path / name)


def test_npy_round_trip(tmp_path):
    path = write_like(tmp_path / "a.npy", RGB.astype(">u2"), None)
    np.testing.assert_array_equal(read_image(path).data, RGB.astype("u2"), strict=True)
    assert read_image(path).color and as_image(path, channel_axis=None).shape == RGB.shape


BIG = RNG.integers(0, 255, (6, 40, 50), np.uint8)
WRITERS = {
    **dict.fromkeys(["a.png", "a.jpg", "a.bmp", "a.gif", "a.webp"], lambda p: saved(p, BIG[0])),
    **dict.fromkeys(["a.nii", "a.nii.gz"], lambda p: nib.save(nib.Nifti1Image(BIG, AFFINE), p)),
    "a.mgz": lambda p: nib.save(nib.MGHImage(BIG, AFFINE), p),
    "a.npy": lambda p: np.save(p, BIG),
    "shaped.tif": lambda p: tifffile.imwrite(p, BIG),
    "pages.tif": lambda p: tifffile.imwrite(p, BIG, metadata=None, compression="zlib"),
    "imagej.tif": lambda p: tifffile.imwrite(p, BIG, imagej=True, metadata={"axes": "ZYX"}),
    "a.ome.tif": lambda p: tifffile.imwrite(p, BIG, metadata={"axes": "ZYX"}),
    "strips.tif": lambda p: tifffile.imwrite(p, BIG[0], rowsperstrip=4, compression="lzw"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_truncated_file_is_an_error(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    whole = path.read_bytes()
    for share in (0, 0.02, 0.3, 0.5, 0.8):
        path.write_bytes(whole[: int(len(whole) * share)])
        with pytest.raises(InputError, match=name):
            read_image(path)


def test_a_flipped_bit_in_a_compressed_volume_is_an_error(tmp_path):
    WRITERS["a.nii.gz"](path := tmp_path / "a.nii.gz")
    damaged = bytearray(path.read_bytes())
    damaged[5000] ^= 4
    path.write_bytes(damaged)
    with pytest.raises(InputError, match="damaged"):
        read_image(path)


@pytest.mark.parametrize("name", ["a.png", "a.nii.gz", "a.npy", "shaped.tif"])
def test_size_limit(tmp_path, monkeypatch, name):
    WRITERS[name](tmp_path / name)
    monkeypatch.setattr(checks, "MAX_VALUES", 1000)
    with pytest.raises(InputError, match=r"above the limit.*dask"):
        read_image(tmp_path / name)


def test_slices_in_natural_order(tmp_path):
    for number in (10, 9, 1):
        saved(tmp_path / f"s{number}.png", np.full((4, 3), number, np.uint8))
    assert read_image(tmp_path, "slices").data[:, 0, 0].tolist() == [1, 9, 10]
    saved(tmp_path / "s20.png", GRAY)
    with pytest.raises(InputError, match=r"s20\.png: 12x17"):
        read_image(tmp_path, "slices")


def test_channels_must_share_a_grid(tmp_path):
    paths = [tmp_path / "t1.nii", tmp_path / "t2.nii"]
    nib.Nifti1Image(VOLUME, AFFINE).to_filename(paths[0])
    nib.as_closest_canonical(nib.Nifti1Image(VOLUME * 2, AFFINE)).to_filename(paths[1])
    np.testing.assert_array_equal(read_image(paths, "channels").data[..., 1], VOLUME * 2)
    nib.Nifti1Image(VOLUME, AFFINE + 3 * np.eye(4, k=3)).to_filename(paths[1])
    with pytest.raises(InputError, match=r"t2\.nii is not on the grid.*1\.5 voxels"):
        read_image(paths, "channels")


@given(st.permutations(range(3)), st.tuples(*[st.sampled_from([1, -1])] * 3))
def test_labels_in_any_axis_order_land_on_the_image(order, flips):
    source = nib.Nifti1Image(VOLUME, AFFINE)
    turned = source.as_reoriented(np.column_stack([order, flips]))
    np.testing.assert_array_equal(read_labels(turned, as_image(source), "truth"), VOLUME)


def paletted(path, indices, colors):
    picture = PIL.Image.fromarray(indices.astype("u1"))
    picture.putpalette(colors)
    picture.save(path)


INSIDE = np.kron([[0, 1, 0], [0, 1, 1]], np.ones((8, 8))).astype("u1")
MASKS = {
    "bits.png": lambda p: saved(p, INSIDE > 0),
    "red.png": lambda p: saved(p, INSIDE[..., None] * np.uint8([255, 0, 0])),
    "black_on_clear.png": lambda p: saved(p, INSIDE[..., None] * np.uint8([0, 0, 0, 255])),
    "white_first.png": lambda p: paletted(p, 1 - INSIDE, [255, 255, 255, 0, 0, 0]),
    "no_black.png": lambda p: paletted(p, INSIDE, [68, 1, 84, 253, 231, 37]),
    "lossy.jpg": lambda p: saved(p, INSIDE * 255, quality=40),
    "gray.gif": lambda p: saved(p, INSIDE * 255),
    "bits.tif": lambda p: tifffile.imwrite(p, INSIDE > 0),
    "inverting_lut.tif": lambda p: tifffile.imwrite(p, INSIDE * 255, photometric="miniswhite"),
    "nan.npy": lambda p: np.save(p, np.where(INSIDE, 1.0, np.nan)),
}


@pytest.mark.parametrize("name", MASKS)
def test_masks_as_programs_save_them(tmp_path, name):
    MASKS[name](tmp_path / name)
    np.testing.assert_array_equal(read_labels(tmp_path / name, as_image(INSIDE)) != 0, INSIDE)


@pytest.mark.parametrize("extension", ["png", "tif", "nii.gz", "nii", "npy"])
def test_labels_round_trip(tmp_path, extension):
    path = write_like(tmp_path / f"a.{extension}", GRAY, as_image(GRAY), labels=True)
    np.testing.assert_array_equal(read_labels(path, as_image(GRAY), "truth"), GRAY)


def test_colors_of_a_truth_are_numbered_by_brightness():
    colors = np.uint8([[[0, 255, 0], [0, 0, 0], [0, 0, 255], [255, 0, 0]]])
    assert read_labels(PIL.Image.fromarray(colors), what="truth").tolist() == [[3, 0, 1, 2]]


def test_arrays():
    assert as_image(RGB).color and np.shares_memory(as_image(RGB).data, RGB)
    assert as_image(RGB, channel_axis=None).shape == (12, 17, 3)
    np.testing.assert_array_equal(as_image(np.moveaxis(RGB, 2, 0), channel_axis=0).data, RGB)
    np.testing.assert_array_equal(as_image(np.ma.masked_less(GRAY, 50)).valid, GRAY >= 50)
    assert as_image(np.dstack([RGB, GRAY]), channel_axis=-1).n_channels == 4
    assert as_image(np.dstack([RGB, GRAY * 0 + 255]), channel_axis=-1).color
    assert as_image(VOLUME, spacing=2).spacing == (2, 2, 2)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ([GRAY, GRAY], {}, "combine=.*fit"),
        (np.zeros(5), {}, "2-D or 3-D"),
        (np.zeros((2, 5, 5, 5)), {}, "channel_axis"),
        (GRAY * 1j, {}, "magnitude"),
        (GRAY, {"spacing": (1, 2, 3)}, "spacing"),
        (GRAY, {"spacing": (1, 0)}, "spacing"),
        (RGB, {"channel_axis": 3}, "not an axis"),
    ],
)
def test_bad_arrays(source, options, message):
    with pytest.raises(InputError, match=message):
        as_image(source, **options)


def test_arrays_and_images_are_joined_like_files():
    both = read_image([GRAY, read_image([GRAY])], combine="channels")
    assert np.array_equal(both.data, np.stack([GRAY, GRAY], axis=-1))
    assert np.array_equal(read_image([GRAY, GRAY], combine="slices").data, np.stack([GRAY, GRAY]))


@pytest.mark.parametrize(
    ("encoding", "body"),
    [
        ("raw", b"\1\2\3\4\5\6\n"),
        ("text", b"1 2 3\n4 5 6\n"),
        ("GZIP", gzip.compress(b"\1\2\3\4\5\6", mtime=0)),
    ],
    ids=["raw", "text", "gzip"],
)
def test_nrrd_encodings(tmp_path, encoding, body):
    header = f"NRRD0004\r\ntype: uchar\ndimension: 2\nsizes: 3 2\nencoding: {encoding}\ntype:=x\n\n"
    (tmp_path / "a.nrrd").write_bytes(header.encode() + body)
    assert read_image(tmp_path / "a.nrrd").data.tolist() == [[1, 4], [2, 5], [3, 6]]
