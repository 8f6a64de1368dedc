"""Files that hold less than they claim."""

import gzip
import struct
import tracemalloc

import nibabel as nib
import numpy as np
import PIL.Image
import pytest
import tifffile
from handmade_files import write_metaimage, write_nrrd

from fcmseg import InputError, read_image, segment
from fcmseg.cli import main

RNG = np.random.default_rng(0)
NOISE = RNG.integers(0, 255, (64, 64), np.uint8)


def write_sparse(path, **options):
    """Two classes at 500 and 900. The tile at the lower left is left out."""
    values = np.where(NOISE > 128, 900, 500).astype(np.uint16)
    tiles = [values[:32, :32], values[:32, 32:], None, values[32:, 32:]]
    tifffile.imwrite(path, iter(tiles), shape=(64, 64), dtype="u2", tile=(32, 32), **options)
    return ~np.kron([[0, 0], [1, 0]], np.ones((32, 32))).astype(bool)


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_the_missing_tiles_of_a_sparse_tiff_are_nodata(tmp_path, compression):
    present = write_sparse(tmp_path / "a.tif", compression=compression)
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif").valid, present)


@pytest.mark.parametrize("tags", [[], [(42113, "s", 0, "9999")]])
def test_missing_tiles_are_nodata_in_chunks(tmp_path, tags):
    pytest.importorskip("dask")
    from fcmseg.io.tiff import open_tiff

    present = write_sparse(tmp_path / "a.tif", extratags=tags)
    result = segment(open_tiff(tmp_path / "a.tif"), 2, method="fcm")
    np.testing.assert_allclose(result.centers.ravel(), [500, 900], atol=1)
    np.testing.assert_array_equal(result.labels > 0, present)


def write_slices(folder, names):
    for name in names:
        PIL.Image.fromarray(NOISE).save(folder / f"{name}.png")


@pytest.mark.parametrize("step", [1, 5])
def test_a_stack_with_missing_slices_is_refused(tmp_path, step):
    write_slices(tmp_path, [f"scan2_z{n * step}_c1" for n in (1, 2, 3, 4, 8, 9, 10)])
    with pytest.raises(InputError, match=rf"missing between scan2_z{4 * step}_.*\(3 in all\)"):
        read_image(tmp_path, "slices")


def test_missing_slices_are_refused_in_chunks(tmp_path, capsys):
    write_slices(tmp_path, (1, 2, 4))
    with pytest.raises(SystemExit, match="1"):
        main(["segment", str(tmp_path), "--stack", "--format", "zarr", "-o", str(tmp_path / "out")])
    assert "missing" in capsys.readouterr().err


def test_numbers_that_form_no_run_are_noted(tmp_path):
    write_slices(tmp_path, ["depth0", "depth33", "depth67"])
    assert "numbered unevenly" in read_image(tmp_path, "slices").notes[0]


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("size", [(96, 64), (10_000, 10_000)])
def test_a_jpeg_that_claims_more_pixels_than_it_holds(tmp_path, progressive, size):
    PIL.Image.fromarray(NOISE).save(path := tmp_path / "a.jpg", progressive=progressive)
    path.write_bytes(path.read_bytes().replace(b"\x08\0@\0@", struct.pack(">BHH", 8, *size), 1))
    with pytest.raises(InputError, match=r"a\.jpg: damaged"):
        read_image(path)


def test_stray_bytes_in_a_jpeg_lose_nothing(tmp_path):
    PIL.Image.fromarray(NOISE).save(path := tmp_path / "a.jpg")
    whole = read_image(path).data
    path.write_bytes(path.read_bytes()[:-2] + bytes(30) + b"\xff\xd9")
    np.testing.assert_array_equal(read_image(path).data, whole)


def test_absent_chunks_get_a_note(tmp_path):
    zarr = pytest.importorskip("zarr")
    zarr.create_array(tmp_path / "a.zarr", data=NOISE, chunks=(32, 32))
    assert not any("absent" in note for note in segment(tmp_path / "a.zarr", method="fcm").notes)
    (tmp_path / "a.zarr/c/0/1").unlink()
    for source in (tmp_path / "a.zarr", read_image(tmp_path / "a.zarr")):
        assert any("1 of its 4 chunks" in note for note in segment(source, method="fcm").notes)


def write_false_header(path):
    """About 2 KB that claim 1000^3 voxels."""
    if ".nii" in path.name:
        header = nib.Nifti1Image(np.zeros((1, 1, 1), np.int16), np.eye(4)).header
        header["dim"][1:4], header["vox_offset"] = 1000, 352
        content = header.binaryblock + bytes(4) + NOISE.tobytes()[:2000]
        return path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    (write_nrrd if path.suffix == ".nrrd" else write_metaimage)(path, np.ones((10, 11, 12)))
    return path.write_bytes(path.read_bytes().replace(b"10 11 12", b"1000 1000 1000"))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("a.nii", "claims"),
        ("a.nii.gz", "claims"),
        ("a.nrrd", "Size of the data"),
        ("a.mha", "claims"),
    ],
)
def test_a_false_size_is_refused_without_taking_the_memory(tmp_path, name, cause):
    if name == "a.mha":
        pytest.importorskip("SimpleITK")
    write_false_header(tmp_path / name)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=f"{name}: damaged.*{cause}"):
            read_image(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < 2**25
    finally:
        tracemalloc.stop()
