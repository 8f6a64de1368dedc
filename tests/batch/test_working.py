"""A result always belongs to the input as it is now."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from commands import BANDS, label_picture, picture, pixels_of

import fcmseg
from fcmseg.batch.source import Source


def during_segment(monkeypatch, change):
    segment, calls = fcmseg.segment, itertools.count()

    def disturbed(*arguments, **options):
        result = segment(*arguments, **options)
        change(next(calls))
        return result

    monkeypatch.setattr("fcmseg.batch.working.segment", disturbed)


def test_an_input_that_changes_during_the_run_is_done_again(run, monkeypatch):
    picture("a.png")
    during_segment(monkeypatch, lambda call: call or picture("a.png", 4 - BANDS))
    run("segment a.png -o out")
    np.testing.assert_array_equal(pixels_of("out/a_labels.png"), 4 - BANDS)
    assert "1 up to date" in run("segment a.png -o out").out


def test_a_mask_that_changes_during_the_run_is_read_again(run, monkeypatch):
    picture("a.png"), label_picture("m.png", BANDS > 1)
    during_segment(monkeypatch, lambda call: call or label_picture("m.png", BANDS < 3))
    run("segment a.png -o out -c 2 --mask m.png")
    np.testing.assert_array_equal(pixels_of("out/a_labels.png"), BANDS % 3)


def test_a_change_that_is_undone_leaves_no_wrong_result(run, monkeypatch):
    picture("a.png")
    read, calls = Source.read, itertools.count()

    def swapped(source):
        if next(calls):
            return read(source)
        picture("a.png", 4 - BANDS)
        image = read(source)
        picture("a.png")
        return image

    monkeypatch.setattr(Source, "read", swapped)
    run("segment a.png -o out")
    np.testing.assert_array_equal(pixels_of("out/a_labels.png"), BANDS)


def test_an_input_that_keeps_changing_fails(run, monkeypatch):
    picture("a.png")
    during_segment(monkeypatch, lambda call: picture("a.png", seed=call + 1))
    assert "a.png: it keeps changing" in run("segment a.png -o out", status=1).err
    assert not list(Path("out").glob("a_*"))


def test_a_change_in_a_detached_data_file_is_noticed(run):
    pytest.importorskip("SimpleITK")
    Path("in").mkdir()
    header = "ObjectType = Image\nNDims = 2\nDimSize = 30 20\nElementType = MET_UCHAR\n"
    Path("in/a.mhd").write_text(header + "ElementDataFile = voxels.dat\n")
    for labels in (BANDS, 4 - BANDS):
        picture("unused.png", labels).tofile("in/voxels.dat")
        assert "1 segmented" in run("segment in -o out --format npy").out
        np.testing.assert_array_equal(np.load("out/a_labels.npy").T, labels)
