"""Several runs share one output folder, and end with one whole table."""

import json
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from commands import BANDS, files_in, picture, pixels_of, table

import fcmseg


def test_array_jobs_end_with_one_whole_table(run):
    """Each subject's scan has the same name, so the jobs also compete for the outputs' names."""
    truths = {f"s{i}/scan.png": np.roll(BANDS, 3 * i, axis=1) for i in range(3)}
    for name, truth in truths.items():
        picture(name, truth)
    command = [sys.executable, "-m", "fcmseg", "segment", "-o", "out", "--method", "fcm"]
    jobs = [subprocess.Popen([*command, name], stdout=subprocess.DEVNULL) for name in truths]
    assert [job.wait() for job in jobs] == [0, 0, 0]
    assert files_in() == list(truths) and len(table()) == 9
    for row in table():
        labels = pixels_of("out/" + row["record"].replace(".json", "_labels.png"))
        np.testing.assert_array_equal(labels, truths[row["file"]])
    assert Path("out/report.html").read_text().count("<article>") == 3


def test_two_runs_on_one_input_leave_maps_that_agree_with_the_record(run, monkeypatch):
    picture("a.png")
    paused, overtaken, replace = threading.Event(), threading.Event(), Path.replace

    def pausing(source, target):
        moved = replace(source, target)
        if Path(target).name == "a_labels.png" and not paused.is_set():
            paused.set()
            overtaken.wait(0.5)  # With a lock, the other run cannot get there.
        return moved

    monkeypatch.setattr(Path, "replace", pausing)
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(run, "segment a.png -o out --threads 1")
        assert paused.wait(60)
        run("segment a.png -o out --threads 1 -c 2")
        overtaken.set()
        first.result()
    n_classes = json.loads(Path("out/a.json").read_text())["n_classes"]
    assert pixels_of("out/a_labels.png").max() == n_classes == len(table())
    assert len(list(Path("out").glob("a_membership*"))) == n_classes


def test_a_name_that_another_run_took_meanwhile_is_left_to_it(run, monkeypatch):
    from fcmseg.batch.planning import plan

    picture("x/a.png"), picture("y/a.png", 4 - BANDS)

    def overtaken(*arguments):
        jobs = plan(*arguments)
        fcmseg.segment("y/a.png").save("out")
        return jobs

    monkeypatch.setattr("fcmseg.batch.running.plan", overtaken)
    run("segment x -o out")
    np.testing.assert_array_equal(pixels_of("out/a_labels.png"), 4 - BANDS)
    np.testing.assert_array_equal(pixels_of("out/a_png_labels.png"), BANDS)


def test_a_second_pooled_run_keeps_the_first_model_and_its_rows(run):
    picture("monday/a.png")
    picture("tuesday/b.png", BANDS * 0.7)
    run("segment monday -o out --pooled")
    first = Path("out/pooled_model.json").read_bytes()
    assert "pooled_model_2.json" in run("segment tuesday -o out --pooled").out
    picture("tuesday/c.png", BANDS * 0.7, seed=1)
    run("segment tuesday -o out --pooled")
    assert "1 up to date" in run("segment monday -o out --pooled").out
    assert Path("out/pooled_model.json").read_bytes() == first
    models = {row["file"]: row["model"] for row in table()}
    second = "pooled_model_2.json"
    assert models == {"a.png": "pooled_model.json", "b.png": second, "c.png": second}
    centers = [float(row["center"]) for row in table() if row["file"] == "c.png"]
    np.testing.assert_allclose(fcmseg.load_model(f"out/{second}").centers[:, 0], centers, atol=1)


def test_an_input_that_was_removed_or_broke_leaves_the_table(run):
    for seed, name in enumerate("abc"):
        picture(f"in/{name}.png", seed=seed)
    run("segment in -o out")
    Path("in/b.png").unlink()
    run("segment in -o out")
    assert files_in() == ["a.png", "c.png"]
    Path("in/c.png").write_text("broken")
    run("segment in/c.png -o out", status=1)
    run("segment in/a.png -o out")
    assert files_in() == ["a.png"] and "Failed (1)" in Path("out/report.html").read_text()


def test_a_folder_that_is_refilled_adds_to_the_table(run):
    for seed, name in enumerate("ab"):
        picture(f"scratch/{name}.png", seed=seed)
        run("segment scratch -o out")
        shutil.rmtree("scratch")
    assert files_in() == ["a.png", "b.png"]


def test_a_lost_index_is_rebuilt_from_the_records(run):
    for seed, name in enumerate(("in/a.png", "in/deep/b.png", "c.png")):
        picture(name, seed=seed)
    run("segment in -r -o out")
    shutil.rmtree("out/.fcmseg", ignore_errors=True)
    run("segment c.png -o out")
    assert files_in() == ["a.png", "c.png", "deep/b.png"]


def test_a_folder_of_release_0_1_0_keeps_its_rows_and_its_model(run):
    shutil.copytree(Path(__file__).parents[1] / "stored/folder_0.1.0", ".", dirs_exist_ok=True)
    Path("results").rename("out")
    rows, model = table(), Path("out/pooled_model.json").read_bytes()
    picture("b.png", BANDS * 0.7)
    run("segment b.png -o out --pooled --method fcm")
    assert all(old.items() <= new.items() for old, new in zip(rows, table()[:3], strict=True))
    assert Path("out/pooled_model.json").read_bytes() == model
    run("segment in -o out -c 2 --method fcm")
    assert pixels_of("out/a_labels.png").max() == 2 and not list(Path("out").glob("a*.edited"))
