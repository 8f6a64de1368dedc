import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
from commands import picture, table

import fcmseg


def disks(count, label=3):
    """A row of separate disks with a radius of 8, on a ground of label 1."""
    y, x = np.indices((30, 150))
    return np.where((np.hypot(y - 15, x % 30 - 15) <= 8) & (x < 30 * count), label, 1)


def test_a_folder_gives_numbered_objects_one_table_and_counts(run):
    picture("in/a.png", disks(2)), picture("in/b.png", disks(5), seed=1)
    line = "segment --objects in -o out --method fcm --names ground,cell --spacing 0.5 --unit um"
    assert "7 objects of cell" in run(line).out
    rows = table("out/objects.csv")
    assert [(row["file"], row["class"]) for row in rows] == (
        [("a.png", "cell")] * 2 + [("b.png", "cell")] * 5
    )
    numbers = tifffile.imread("out/b_objects.tif")
    for row in rows[2:]:
        assert numbers[15, round(float(row["x"]) * 2)] == int(row["object"])
        assert float(row["size"]) == pytest.approx(np.pi * 4**2, rel=0.05)
    assert [row["objects"] for row in table()] == ["", "2", "", "5"]
    assert "<b>5</b>" in Path("out/report.html").read_text("utf-8")
    assert "2 up to date" in run(line).out
    assert "0 objects of cell" in run(f"{line} --min-size 60").out
    assert table("out/objects.csv") == []


def test_classes_are_counted_apart_or_joined(run):
    picture("a.png", np.maximum(disks(5, 2), disks(2)))
    line = "segment a.png -o out --method fcm --json"
    [record] = json.loads(run(f"{line} --objects 3 --objects 2+3").out)["results"]
    assert [(kind["classes"], kind["count"]) for kind in record["objects"]] == [
        ([3], 2),
        ([2, 3], 5),
    ]
    run(f"{line} --objects 2")
    assert len(table("out/objects.csv")) == 3
    assert sorted(p.name for p in Path("out").glob("a_obj*")) == ["a_objects.csv", "a_objects.tif"]
    assert "a.png" in run(f"{line} --objects 9", status=1).err


def test_more_objects_than_16_bits_count(tmp_path):
    pixels = np.zeros((520, 520), "u1")
    pixels[::2, ::2] = 1
    result = fcmseg.segment(pixels, 2, method="fcm", spacing=2, unit="um")
    numbers = np.zeros(pixels.shape, "i4")
    numbers[::2, ::2] = np.arange(1, 260**2 + 1).reshape(260, 260)
    few = fcmseg.segment(disks(1), 2, method="fcm").objects(2)
    many = replace(few, labels=numbers, table=few.table * 260**2)
    result.save(tmp_path, save="", objects=many)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "image_objects.tif"), numbers)
