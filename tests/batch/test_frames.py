"""A time series, as a batch of frames or as a volume."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from commands import BANDS, label_picture, table

import fcmseg

TRUTH = np.stack([np.roll(BANDS, 4 * t, axis=1) for t in range(3)])


@pytest.fixture(autouse=True)
def movie(run):
    pixels = np.random.default_rng(0).normal(TRUTH * 60, 3).astype("u1")
    tifffile.imwrite("movie.tif", pixels, imagej=True, metadata={"axes": "TYX"})


@pytest.mark.parametrize("options", ["", "--pooled"])
def test_each_frame_gets_its_own_outputs_and_rows(run, options):
    assert "--time frames" in run("segment movie.tif -o out", status=1).err
    label_picture("movie_mask.png", BANDS > 0)
    line = f"segment movie.tif -o out --method fcm --time frames --mask {{name}}_mask.png {options}"
    run(line)
    for t, truth in enumerate(TRUTH):
        np.testing.assert_array_equal(tifffile.imread(f"out/movie_t00{t}_labels.tif"), truth)
    assert [row["frame"] for row in table()] == list("000111222")
    assert "3 up to date" in run(line).out and "Failed" not in Path("out/report.html").read_text()


def test_frames_as_a_volume(run):
    run("segment movie.tif -o out --method fcm --time volume")
    np.testing.assert_array_equal(tifffile.imread("out/movie_labels.tif"), TRUTH)


def test_frames_saved_from_python_do_not_replace_each_other():
    for t in range(2):
        fcmseg.segment(fcmseg.read_image("movie.tif", time=t), method="fcm").save("out")
    for t in range(2):
        np.testing.assert_array_equal(tifffile.imread(f"out/movie_t00{t}_labels.tif"), TRUTH[t])
