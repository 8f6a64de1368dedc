"""`segment_folder` does from Python what the command does."""

from pathlib import Path

import pytest
from commands import BANDS, label_picture, picture

import fcmseg


def contents(folder):
    files = (path for path in Path(folder).iterdir() if path.name[0] != ".")
    return {path.name: path.read_bytes() for path in files}


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("-c 2", {"n_classes": 2}),
        ("--pooled --class-names a,b", {"pooled": True, "class_names": ("a", "b")}),
        ("--objects --save labels", {"objects": True, "save": ["labels"]}),
        ("--mask m.png -c 2 --spacing 2", {"mask": Path("m.png"), "n_classes": 2, "spacing": 2}),
        ("--method sfcm --param window=3", {"method": "sfcm", "parameters": {"window": 3}}),
        ("--stack --format npy", {"combine": "slices", "format": "npy"}),
    ],
)
def test_it_writes_the_commands_files_and_each_knows_the_others_results(run, line, options):
    picture("in/a.png"), picture("in/b.png", seed=1), label_picture("m.png", BANDS > 1)
    run(f"segment in -o command {line}")
    fcmseg.segment_folder("in", "python", **options)
    assert contents("python") == contents("command")
    again = fcmseg.segment_folder(["in"], Path("command"), **options)
    assert {outcome.status for outcome in again} == {"unchanged"}


def test_it_returns_each_inputs_outcome(run):
    picture("in/a.png"), Path("in/b.png").write_text("no picture"), Path("in/notes.txt").touch()
    seen, steps = [], []
    outcomes = fcmseg.segment_folder(
        "in", "out", 2, on_outcome=seen.append, progress=lambda *step: steps.append(step)
    )
    good, bad = outcomes
    assert (good.file, good.status, good.record()["n_classes"]) == ("a.png", "done", 2)
    assert Path("out/a_labels.png") in good.outputs
    assert (bad.status, bad.outputs) == ("failed", []) and "b.png" in bad.error
    assert [outcome.file for outcome in seen] == ["a.png", "b.png"]
    assert steps == [("Segmenting", done, 2) for done in range(3)]
    assert outcomes.skipped == [("notes.txt", "not a known image format")]
    assert (outcomes.tables, outcomes.report) == (
        [Path("out/summary.csv")],
        Path("out/report.html"),
    )


@pytest.mark.parametrize(
    "options",
    [
        {"n_classes": 1},
        {"save": "lables"},
        {"mask": BANDS},
        {"time": "all"},
        {"n_threads": 0},
        {"objects": [{"labl": 2}]},
        {"spacing": -1},
        {"model": "m.json", "n_classes": 2},
    ],
    ids=lambda options: next(iter(options)),
)
def test_a_wrong_option_is_refused_before_anything_is_written(run, options):
    picture("in/a.png")
    with pytest.raises(fcmseg.InputError):
        fcmseg.segment_folder("in", "out", **options)
    assert not Path("out").exists()


def test_a_misspelled_option_is_refused(run):
    with pytest.raises(TypeError, match="recursiv"):
        fcmseg.segment_folder("in", "out", recursiv=True)
