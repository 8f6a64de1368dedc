"""A rerun that cannot finish leaves the earlier result whole."""

import errno
import itertools
from pathlib import Path

import numpy as np
import pytest
from commands import BANDS, contents, label_picture, picture, pixels_of

import fcmseg


def fill_the_disk(monkeypatch, room):
    """Let this many files be opened for writing, and no more."""
    opened, original = itertools.count(), Path.open

    def limited(path, mode="r", *arguments, **options):
        if "w" in mode and next(opened) >= room:
            raise OSError(errno.ENOSPC, "No space left on device", str(path))
        return original(path, mode, *arguments, **options)

    monkeypatch.setattr(Path, "open", limited)


@pytest.mark.parametrize("room", range(6))  # Two classes give four files, and a record twice.
def test_a_full_disk_leaves_the_earlier_result(tmp_path, monkeypatch, room):
    pixels = picture(tmp_path / "a.png")
    fcmseg.segment(pixels, 3).save(tmp_path / "out")
    before, result = contents(tmp_path / "out"), fcmseg.segment(pixels, 2)
    fill_the_disk(monkeypatch, room)
    with pytest.raises(OSError, match="No space"):
        result.save(tmp_path / "out")
    assert contents(tmp_path / "out") == before


def test_a_full_disk_leaves_the_pooled_model_with_its_labels(run, monkeypatch):
    picture("in/a.png")
    run("segment in -o out --pooled")
    before = contents("out")
    with monkeypatch.context() as patch:
        fill_the_disk(patch, 2)
        assert "No space" in run("segment in -o out --pooled -c 2", status=1).err
    assert contents("out") == before
    np.testing.assert_array_equal(pixels_of("out/a_labels.png"), BANDS)


def test_a_saved_mask_can_be_corrected_and_used(run):
    picture("a.png")
    run("segment a.png -o out --save labels,mask")
    label_picture("out/a_mask.png", BANDS > 1)
    line = "segment a.png -o out -c 2 --mask out/a_mask.png"
    assert "would be overwritten" in run(f"{line} --save mask", status=1).err
    run(line)
    assert "1 up to date" in run(line).out
    np.testing.assert_array_equal(pixels_of("out/a_labels.png"), BANDS - 1)
