"""Markers belong to the image that they were painted on."""

from pathlib import Path

import numpy as np
import pytest
from commands import BANDS, label_picture, picture, pixels_of

WIDE = BANDS.repeat(3, axis=0).repeat(3, axis=1)
# The brightest band is marked 1, so labels that follow the markers run against the brightness.
MARKS = np.zeros_like(WIDE)
for band in range(3):
    MARKS[10:50, 30 * band + 14 : 30 * band + 16] = 3 - band


@pytest.fixture(autouse=True)
def folder(run):
    picture("in/well_1.png", WIDE[:, ::-1]), picture("in/well_12.png", WIDE, seed=1)
    label_picture("in/well_12_marks.png", MARKS)


def assert_follows_the_markers():
    assert (pixels_of("out/well_12_labels.png") == 4 - WIDE).mean() > 0.98
    assert (pixels_of("out/well_1_labels.png") == 4 - WIDE[:, ::-1]).mean() > 0.98


@pytest.mark.parametrize("markers", ["in/well_12_marks.png", "{name}_marks.png"])
def test_markers_on_one_image_train_a_model_for_the_folder(run, markers):
    line = f"segment in -o out --markers {markers}"
    assert "markers of well_12.png" in run(line).err
    assert_follows_the_markers()
    assert "2 up to date" in run(line).out


def test_fit_takes_markers(run):
    run("fit in -o model.json --markers {name}_marks.png --names bright,middle,dark")
    assert "bright" in run("segment in/well_1.png -o out --model model.json").out
    run("segment in -o out --model model.json")
    assert_follows_the_markers()


def test_markers_of_an_unknown_image_are_refused_with_the_way_to_use_them(run):
    Path("in/well_12_marks.png").rename("scribbles.png")
    error = run("segment in -o out --markers scribbles.png", status=2).err
    assert "fcmseg fit IMAGE --markers scribbles.png" in error and not Path("out").exists()
