"""The command, on files and folders."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import tifffile
from commands import BANDS, contents, picture, pixels_of, table
from hypothesis import given
from hypothesis import strategies as st

import fcmseg
from fcmseg.batch.planning import plan
from fcmseg.batch.source import Source

FILES = [
    "{}.json",
    "{}_labels.png",
    *(f"{{}}_membership_{i}.png" for i in (1, 2, 3)),
    "{}_overlay.png",
]


def test_default_outputs(run):
    picture("a.png")
    assert "method: spatial" in run("segment a.png -o out --spacing 2 0.25 --unit mm").out
    visible = {name for name in contents("out") if name[0] != "."}
    assert visible == {"summary.csv", "report.html", *(name.format("a") for name in FILES)}
    np.testing.assert_array_equal(pixels_of("out/a_labels.png"), BANDS)
    expected = fcmseg.segment("a.png", spacing=(2, 0.25)).memberships[1] * 255
    np.testing.assert_allclose(pixels_of("out/a_membership_2.png"), expected, atol=0.501)
    record = json.loads(Path("out/a.json").read_text())
    assert record["format_version"] == 1 and record["converged"]
    for row, center in zip(table(), (60, 120, 180), strict=True):
        assert (row["file"], float(row["hard_size"]), row["unit"]) == ("a.png", 100, "mm^2")
        assert float(row["center"]) == pytest.approx(center, abs=2)


def test_options_reach_the_fit(run):
    picture("a.png")
    line = "segment a.png -o out -c 2 --method fcm --m 1.5 --init 50,200 --seed 4 --tol 0.01"
    printed = run(f"{line} --save labels,uncertainty,histogram.svg --format npy --json")
    record = json.loads(printed.out)["results"][0]
    asked = {"n_classes": 2, "m": 1.5, "init": [[50], [200]], "random_state": 4, "tol": 0.01}
    assert asked.items() <= record["options"].items()
    assert set(record["files"]) == {"a_labels.npy", "a_uncertainty.npy", "a_histogram_plot.svg"}


@pytest.mark.parametrize(
    "options",
    [
        *("-c 1", "-c many", "--m 1", "--method nope", "--save nope", "--format gif", "--nope"),
        *("--stack --channels", "--pooled --model m.json", "--model m.json -c 4", "--jobs 0"),
        *("--spacing 0", "--param a=1", "--method fcm --param a=1", "--contrast t9"),
    ],
)
def test_wrong_usage_is_one_line(run, options):
    picture("a.png")
    assert run(f"segment a.png -o out {options}", status=2).err.count("\n") == 1
    assert not Path("out").exists()


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "fcmseg", "segment", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    modules = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "--pooled" in done.stdout and not modules & {"numpy", "numba", "rich"}


@pytest.mark.parametrize("options", ["--jobs 1", "--jobs 2 --threads 2", "--pooled"])
def test_a_bad_file_costs_only_itself(run, options):
    picture("in/good.png")
    Path("in/cut.png").write_bytes(Path("in/good.png").read_bytes()[:200])
    Path("in/notes.txt").write_text("notes")
    printed = run(f"segment in missing.png -o out {options}", status=1)
    assert printed.err.count("\n") == 2 and "skipped notes.txt" in printed.out
    np.testing.assert_array_equal(pixels_of("out/good_labels.png"), BANDS)
    report = Path("out/report.html").read_text()
    assert report.index("cut.png") < report.index("good.png") < report.index("notes.txt")


def test_a_rerun_redoes_only_what_changed(run):
    for name in "ab":
        picture(f"in/{name}.png")
    run("segment in -o out")
    assert "0 segmented, 2 up to date" in run("segment in -o out --jobs 1").out
    picture("in/b.png", BANDS[:, ::-1])
    assert "1 segmented, 1 up to date" in run("segment in -o out").out
    np.testing.assert_array_equal(pixels_of("out/b_labels.png"), BANDS[:, ::-1])
    Path("out/a_overlay.png").unlink()
    assert "1 segmented" in run("segment in -o out").out
    assert "2 segmented" in run("segment in -o out -c 2").out
    assert not Path("out/a_membership_3.png").exists() and len(table()) == 4


# Dies without cleaning up, midway through the second input.
DYING = """
import itertools, os, pathlib
from fcmseg.cli import main
replace, calls = pathlib.Path.replace, itertools.count(1)
pathlib.Path.replace = lambda *paths: os._exit(9) if next(calls) == 12 else replace(*paths)
main("segment in -o out --jobs 1".split())
"""


def test_a_rerun_after_a_kill_equals_an_unbroken_run(run):
    for seed in range(3):
        picture(f"in/{seed}.png", seed=seed)
    run("segment in -o unbroken --jobs 2")
    assert subprocess.run([sys.executable, "-c", DYING], check=False).returncode == 9
    assert list(Path("out").rglob("*.part"))
    assert "2 segmented, 1 up to date" in run("segment in -o out").out
    assert contents("out") == contents("unbroken")


def test_equal_names_do_not_overwrite_each_other(run):
    for path in ("x/a.png", "x/a.jpg", "y/a.png", "z/a.bmp"):
        picture(path, seed=ord(path[0]))
    run("segment x -o out")
    run("segment x/a.png y/a.png -o apart")
    run("segment y -o later")
    run("segment z -o later")
    for name in ("y/a.png", "z/a.bmp"):
        fcmseg.segment(name).save("python")
    assert sorted(path.as_posix() for path in Path().glob("**/*_labels.png")) == [
        *("apart/x/a_labels.png", "apart/y/a_labels.png"),
        *("later/a_bmp_labels.png", "later/a_labels.png"),
        *("out/a_jpg_labels.png", "out/a_png_labels.png"),
        *("python/a_bmp_labels.png", "python/a_labels.png"),
    ]


NAMES = st.sampled_from(["a", "A", "a_png", "a_jpg", "a_png_2", "sub-1_T1w", "sub-1_T2w", "sub-1"])


@given(st.sets(st.tuples(NAMES, st.sampled_from([".png", ".PNG", ".jpg"]))), st.booleans())
def test_every_input_gets_its_own_name(files, bids):
    sources = [Source.of_file(Path("missing", name + suffix)) for name, suffix in sorted(files)]
    jobs = plan(sources, Path("missing"), bids)
    assert len({job.names.stem.lower() for job in jobs}) == len(files)


def test_other_peoples_files_stay(run):
    picture("in/a.png")
    picture("in/b.png")
    picture("in/b_labels.png")
    for name in ("a.json", "summary.csv", "report.html"):
        Path("in", name).write_text("mine")
    before = contents("in")
    assert "b_labels.png exists" in run("segment in -o in", status=1).err
    assert "0 segmented, 2 up to date" in run("segment in -o in", status=1).out
    assert "is not a model" in run("fit in/a.png -o in/a.json", status=1).err
    assert before.items() <= contents("in").items()
    assert len(table("in/summary_fcmseg.csv")) == 6


def test_an_edited_output_is_kept(run):
    picture("a.png")
    run("segment a.png -o out")
    Path("out/a_labels.png").write_bytes(b"corrected by the user")
    run("segment a.png -o out -c 2")
    assert Path("out/a_labels.png.edited").read_bytes() == b"corrected by the user"
    assert pixels_of("out/a_labels.png").max() == 2


def test_recursive_mirrors_the_tree_and_never_reads_outputs(run):
    for path in ("in/s1/x_T1.png", "in/s2/deep/x_T1.png", "in/s2/x_T2.png"):
        picture(path)
    run("segment in -o in/out -r --include *_T1.png")
    assert {row["file"] for row in table("in/out/summary.csv")} == {
        "s1/x_T1.png",
        "s2/deep/x_T1.png",
    }
    assert Path("in/out/s2/deep/x_T1_labels.png").exists()
    assert "1 segmented, 2 up to date" in run("segment in -o in/out -r").out


def test_a_mask_for_each_file(run):
    picture("in/a.png")
    PIL.Image.fromarray(BANDS > 1).save("in/a_mask.png")
    line = "segment in -o out -c 2 --mask {name}_mask.png"
    assert "a_mask.png: used as mask" in run(line).out
    np.testing.assert_array_equal(pixels_of("out/a_labels.png"), BANDS - 1)
    PIL.Image.fromarray(BANDS < 3).save("in/a_mask.png")
    run(line)
    np.testing.assert_array_equal(pixels_of("out/a_labels.png"), BANDS % 3)


def test_stack(run):
    for number in range(8, 13):
        picture(f"core/s{number}.png", np.roll(BANDS, number, axis=1))
    assert "--stack" in run("segment core -o flat").err
    run("segment core -o out --stack --method fcm --spacing 2,1,1 --unit um")
    expected = [np.roll(BANDS, number, axis=1) for number in range(8, 13)]
    np.testing.assert_array_equal(tifffile.imread("out/core_labels.tif"), expected)
    assert fcmseg.read_image("out/core_membership_1.tif").spacing == (2, 1, 1)


def test_channels_keep_their_order(run):
    picture("z.png")
    picture("a.png", 4 - BANDS)
    run("segment z.png a.png -o out --channels")
    np.testing.assert_array_equal(pixels_of("out/z_labels.png"), BANDS)
    assert float(table()[0]["center_2"]) == pytest.approx(180, abs=2)


def test_a_shared_model_does_not_invent_a_class(run):
    picture("in/all.png")
    picture("in/two.png", BANDS.clip(2))
    run("segment in -o out --pooled")
    assert "2 up to date" in run("segment in -o out --pooled").out
    centers = json.loads(run("fit in -o model.json --json").out)["centers"]
    np.testing.assert_allclose(centers, [[60], [120], [180]], atol=2)
    run("segment in -o applied --model model.json")
    for folder in ("out", "applied"):
        np.testing.assert_array_equal(pixels_of(f"{folder}/two_labels.png"), BANDS.clip(2))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows forbids these names")
def test_file_names_stay_text(run):
    picture("in/=1+1.png")
    picture("in/<b>[red]\x1b&.png")
    Path("in/<i>.png").touch()
    run("segment in -o out", status=1)
    assert {row["file"] for row in table()} == {"'=1+1.png", "<b>[red]\\x1b&.png"}
    report = Path("out/report.html").read_text()
    assert "&lt;b&gt;[red]" in report and "&lt;i&gt;.png" in report and "<i>.png" not in report


def test_doubtful_fits_come_first(run):
    picture("in/a.png")
    run("segment in -o out")
    assert "Doubtful" not in Path("out/report.html").read_text()
    assert "warning: a.png" in run("segment in -o out --max-iter 1 --init 0,1,250").err
    assert "Doubtful (1)" in Path("out/report.html").read_text()


def test_python_and_the_command_keep_each_others_outputs(run, monkeypatch):
    for seed, folder in enumerate("xyz"):
        picture(f"{folder}/a.png", seed=seed)
    fcmseg.segment("x/a.png").save("out")
    run("segment y -o out")
    monkeypatch.chdir("z")
    fcmseg.segment("a.png").save("../out")
    names = {path.name for path in Path("../out").glob("*_labels.png")}
    assert names == {"a_labels.png", "a_png_labels.png", "a_png_2_labels.png"}


def test_comparisons_of_equal_names_are_both_kept(run):
    for seed, folder in enumerate("xy"):
        picture(f"{folder}/a.png", seed=seed)
        run(f"compare {folder}/a.png -o out --methods fcm")
    assert len(list(Path("out").glob("*.csv"))) == 2


def test_the_table_survives_edits_and_typos(run):
    picture("a.png")
    run("segment a.png -o out")
    Path("out/summary.csv").write_text(edited := Path("out/summary.csv").read_text() + "mine\n")
    run("segment a.png -o out")
    run("segment a.png -o out --mask mistyped.png", 1)
    assert Path("out/summary.csv.edited").read_text() == edited
    assert len(table()) == 3


def test_a_finished_pooled_run_is_not_fitted_again(run, monkeypatch):
    for seed in range(2):
        picture(f"in/{seed}.png", seed=seed)
    run("segment in -o out --pooled --bids")
    assert json.loads(Path("out/dataset_description.json").read_text())["GeneratedBy"]
    with monkeypatch.context() as patch:
        patch.delattr("fcmseg.batch.pooling.fit_pooled")
        assert "2 up to date" in run("segment in -o out --pooled --bids").out
    picture("in/0.png", seed=7)
    assert "2 segmented" in run("segment in -o out --pooled --bids").out


def test_joined_inputs_that_begin_alike_are_both_kept(run):
    for seed, name in enumerate("abc"):
        picture(f"{name}.png", seed=seed)
    for other in ("b", "c", "b"):
        run(f"segment a.png {other}.png --channels -o out")
    assert len(list(Path("out").glob("*_labels.png"))) == 2


def test_an_input_is_followed_through_a_move_and_an_edit(run):
    picture("in/a.png")
    run("segment in -o out")
    Path("in").rename("moved")
    run("segment moved -o out")
    picture("moved/a.png", seed=1)
    run("segment moved -o out")
    assert [path.name for path in Path("out").glob("*_labels.png")] == ["a_labels.png"]
