"""Which files of a folder are taken as images."""

import json
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from commands import BANDS, files_in, label_picture, picture, table


def test_masks_beside_the_images_do_not_spoil_a_pooled_fit(run):
    picture("in/x.png")
    label_picture("in/x_labels.png")
    label_picture("in/x_mask.png", (BANDS > 1) * 255)
    label_picture("in/truth/x.png")
    many = np.arange(400, dtype="u2").reshape(20, 20).repeat(8, axis=0).repeat(8, axis=1)
    PIL.Image.fromarray(many).save("in/x_cp_masks.png")
    assert "x_mask.png: a mask or label image" in run("segment in -r -o out --pooled").out
    assert files_in() == ["x.png"]
    np.testing.assert_allclose([float(row["center"]) for row in table()], [60, 120, 180], atol=2)
    centers = json.loads(run("fit in/x.png in/x_mask.png -o model.json --json").out)["centers"]
    np.testing.assert_allclose(centers, [[60], [120], [180]], atol=2)


def test_pictures_that_are_only_named_like_masks_are_segmented(run):
    picture("in/face.png")
    picture("in/face_mask.png", seed=1)
    label_picture("in/flat.png")
    run("segment in -o out")
    assert files_in() == ["face.png", "face_mask.png", "flat.png"]
    picture("rois/roi_1.png"), label_picture("rois/roi_2.png")
    assert "2 segmented" in run("segment rois -o other").out


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
@pytest.mark.parametrize("options", ["", "--pooled", "-r --mask {name}_mask.png"])
def test_a_link_to_itself_costs_only_itself(run, options):
    picture("in/a.png"), label_picture("in/a_mask.png", BANDS > 0)
    for name in ("loop.png", "loop", "loop.json", "loop_mask.png"):
        Path("in", name).symlink_to(name)
    assert "loop.png" in run(f"segment in in/loop/b.png -o out {options}", status=1).err
    assert files_in() == ["a.png"]


def test_a_pattern_that_the_shell_left_alone_is_expanded(run):
    for name in ("a.png", "b.png", "c.bmp"):
        picture(f"scans[old]/{name}")
    run("segment scans[old]/*.png -o out")
    assert files_in() == ["a.png", "b.png"]
    assert "*.tif" in run("segment *.tif -o out", status=1).err
