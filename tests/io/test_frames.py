"""Time is not depth, in any format."""

import nibabel as nib
import numpy as np
import PIL.Image
import pytest
import tifffile
from handmade_files import write_metaimage, write_nrrd, write_ome_zarr

import fcmseg
from fcmseg import InputError, read_image

RNG = np.random.default_rng(0)
MOVIE = RNG.integers(0, 255, (5, 6, 7), np.uint8)
VOLUMES = RNG.integers(0, 255, (5, 2, 6, 7), np.uint8)
STEPS = "(1,0,0) (0,1,0) (0,0,2)"


def time_last(values):
    return np.moveaxis(values, 0, -1)


def write_tiff(path, values, **options):
    metadata = {"axes": "TYX" if values.ndim == 3 else "TZYX"}
    tifffile.imwrite(path, values, metadata=metadata, photometric="minisblack", **options)


def write_animation(path, values):
    first, *others = map(PIL.Image.fromarray, values)
    first.save(path, save_all=True, append_images=others, lossless=True)


def write_nifti(path, values):
    nib.Nifti1Image(
        time_last(values).reshape(*values.shape[1:], *[1] * (4 - values.ndim), -1), np.eye(4)
    ).to_filename(path)


MOVIES = {
    "a.ome.tif": write_tiff,
    "shaped.tif": lambda p, v: write_tiff(p, v, compression="zlib"),
    "imagej.tif": lambda p, v: write_tiff(p, v, imagej=True),
    "a.zarr": lambda p, v: write_ome_zarr(p, v, dict.fromkeys("tyx" if v.ndim == 3 else "tzyx")),
    "a.nrrd": lambda p, v: write_nrrd(p, time_last(v), f"kinds: {'domain ' * (v.ndim - 1)}time"),
}
SERIES = MOVIES | {
    "slicer.nrrd": lambda p, v: write_nrrd(
        p,
        v,
        *("space: LPS", f"space directions: none {STEPS}", "kinds: list domain domain domain"),
        'labels: "time" "" "" ""',
    ),
    "placed.nrrd": lambda p, v: write_nrrd(
        p,
        time_last(v),
        "space: LPS",
        f"space directions: {STEPS} none",
        "kinds: space space space time",
    ),
    "a.mha": lambda p, v: pytest.importorskip("SimpleITK") and write_metaimage(p, time_last(v)),
    "a.nii": write_nifti,
    "a.nii.gz": write_nifti,
}
MOVIES = MOVIES | dict.fromkeys(["a.gif", "a.png", "a.webp"], write_animation)


@pytest.mark.parametrize("name", MOVIES)
def test_a_movie_is_refused_unless_the_caller_chooses(tmp_path, name):
    MOVIES[name](path := tmp_path / name, MOVIE)
    with pytest.raises(InputError, match=r"time series of 5 frames.*--time frames.*--time volume"):
        fcmseg.segment(path)
    assert fcmseg.io.count_frames(path) == 5
    frames, volume = [read_image(path, time=t) for t in range(5)], read_image(path, time="volume")
    np.testing.assert_array_equal([frame.data for frame in frames], MOVIE)
    np.testing.assert_array_equal(volume.data, MOVIE)
    assert (frames[3].frame, volume.frame, volume.spacing) == (3, None, None)


@pytest.mark.parametrize("name", SERIES)
def test_a_series_of_volumes_is_read_frame_by_frame(tmp_path, name):
    SERIES[name](path := tmp_path / name, VOLUMES)
    with pytest.raises(InputError, match="a time series of 5 volumes"):
        read_image(path)
    with pytest.raises(InputError, match="a time series of 5 volumes"):
        read_image(path, time="volume")
    assert fcmseg.io.count_frames(path) == 5
    np.testing.assert_array_equal([read_image(path, time=t).data for t in range(5)], VOLUMES)


def test_a_nifti_of_one_slice_over_time(tmp_path):
    write_nifti(tmp_path / "a.nii", MOVIE)
    np.testing.assert_array_equal(read_image(tmp_path / "a.nii", time="volume").data, MOVIE)


def test_a_frame_keeps_its_channels_and_spacing(tmp_path):
    metadata = {"axes": "TCYX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.25}
    tifffile.imwrite(tmp_path / "a.ome.tif", VOLUMES, metadata=metadata)
    image = read_image(tmp_path / "a.ome.tif", time=4)
    np.testing.assert_array_equal(image.data, np.moveaxis(VOLUMES[4], 0, -1))
    assert image.spacing == (0.25, 0.5)


@pytest.mark.parametrize("name", ["shaped.tif", "imagej.tif", "a.zarr"])
@pytest.mark.parametrize("time", [3, "volume"])
def test_chunks_hold_the_same_frame_and_take_its_mask(tmp_path, name, time):
    pytest.importorskip("dask")
    from fcmseg.pipeline.sources import open_chunked

    MOVIES[name](path := tmp_path / name, MOVIE)
    MOVIES[name](mask := tmp_path / f"mask_{name}", (MOVIE > 50).astype(np.uint8))
    values = MOVIE if time == "volume" else MOVIE[time]
    expected = fcmseg.segment(values, method="fcm", mask=values > 50).labels
    for image in (open_chunked(path, 3, force=True, time=time), read_image(path, time=time)):
        np.testing.assert_array_equal(
            fcmseg.segment(image, method="fcm", mask=mask).labels, expected
        )


@pytest.mark.parametrize(
    ("time", "message"), [(5, "no frame 5"), (-1, "no frame"), ("z", "must be")]
)
def test_a_frame_that_is_not_there(tmp_path, time, message):
    write_tiff(tmp_path / "a.tif", MOVIE)
    with pytest.raises(InputError, match=message):
        read_image(tmp_path / "a.tif", time=time)
