"""Run records that a user has edited or reformatted."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from commands import BANDS, files_in, picture, pixels_of, table
from edits import LAYOUTS, edited, edits_of
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

LINE = "segment a.png -o out --method fcm --save labels"


@pytest.fixture
def record(run):
    picture("a.png")
    run(LINE)
    shutil.copytree("out", "first")
    return json.loads(Path("out/a.json").read_text())


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_reformatted_record_is_still_ours(run, record, layout):
    Path("out/a.json").write_bytes(LAYOUTS[layout](record))
    assert "1 up to date" in run(LINE).out
    run(f"{LINE} -c 2")
    assert pixels_of("out/a_labels.png").max() == 2
    assert sorted(path.name for path in Path("out").glob("a*")) == ["a.json", "a_labels.png"]


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data())
def test_no_edit_of_a_record_breaks_a_rerun(run, record, data):
    # Another format or a later version makes it another program's file.
    mine = edits_of(record).filter(lambda edit: not edit[0][0].startswith("format"))
    place, value = data.draw(mine)
    shutil.rmtree("out")
    shutil.copytree("first", "out")
    Path("out/a.json").write_text(json.dumps(edited(record, place, value)))
    printed = run(LINE)
    if "not a valid run record" in printed.err:
        assert "a.json" in printed.err and f"`{place[0]}" in printed.err
    elif place[0] != "files":
        assert "up to date" in printed.out
    np.testing.assert_array_equal(pixels_of("out/a_labels.png"), BANDS)
    assert files_in() == ["a.png"]


@pytest.mark.parametrize("cut", [False, True])
def test_a_broken_record_is_set_aside_and_made_anew(run, record, cut):
    text = json.dumps(edited(record, ("classes", 1, "share"), "a third"))[: 300 if cut else None]
    Path("out/a.json").write_text(text)
    assert ("not valid JSON" if cut else "`classes[1].share`") in run(LINE).err
    assert Path("out/a.json.edited").read_text() == text
    assert float(table()[1]["share"]) == pytest.approx(1 / 3)


def test_a_record_of_a_newer_release_costs_only_its_input(run, record):
    Path("out/a.json").write_text(text := json.dumps(record | {"format_version": 99}))
    picture("b.png", seed=1)
    assert "newer fcmseg" in run("segment a.png b.png -o out", status=1).err
    assert Path("out/a.json").read_text() == text and files_in() == ["b.png"]
