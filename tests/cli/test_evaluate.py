import json
from pathlib import Path

import numpy as np
import pytest
from commands import BANDS, label_picture, picture, table

# The first column of class 1 is taken for class 2.
SHIFTED = np.where(np.arange(30) == 0, 2, BANDS)


def test_evaluate(run):
    picture("a.png")
    run("segment a.png -o out")
    truth = (4 - BANDS).astype("u1")
    truth[:, 0] = 2
    np.save("truth.npy", truth)
    scores = json.loads(run("evaluate out/a_labels.png truth.npy --json").out)
    assert scores["dice"] == pytest.approx([1, 20 / 21, 18 / 19])
    assert "accuracy 0.9667" in run("evaluate out/a_labels.png truth.npy").out


def test_evaluate_against_fractions(run):
    np.save("labels.npy", np.array([[1, 1, 2, 2]], "u1"))
    for name, first in ("found", [1, 0.7, 0.4, 0]), ("true", [1, 0.9, 0.2, 0]):
        np.save(f"{name}1.npy", np.array([first]))
        np.save(f"{name}2.npy", 1 - np.array([first]))
    maps = " ".join(f"--fractions true{i}.npy --memberships found{i}.npy" for i in (1, 2))
    scores = json.loads(run(f"evaluate labels.npy labels.npy {maps} --json").out)
    assert scores["rmse"] == pytest.approx([0.02**0.5] * 2)
    assert scores["fuzzy_dice"][0] == pytest.approx(1.9 / 2.1)


@pytest.mark.parametrize("truth", ["truth", "truth/{name}_gt.png"])
def test_a_folder_gives_one_table(run, truth):
    for seed, (name, labels) in enumerate({"a": BANDS, "b": SHIFTED}.items()):
        picture(f"in/{name}.png", seed=seed), label_picture(f"truth/{name}_gt.png", labels)
    run("segment in -o out")
    scores = json.loads(run(f"evaluate out {truth} --json -o scores.csv").out)
    assert scores["mean"]["dice"] == pytest.approx([(1 + 18 / 19) / 2, (1 + 20 / 21) / 2, 1])
    rows = {(row["file"], row["class"]): float(row["dice"]) for row in table("scores.csv")}
    assert len(rows) == 6 and rows["b_labels.png", "2"] == pytest.approx(20 / 21)
    lines = run(f"evaluate out {truth}").out.splitlines()
    assert lines[-1].split()[:4] == ["mean", "of", "2", "0.9737"]


def test_labels_are_never_scored_against_another_images_truth(run):
    for path in ("found/s1/x.png", "found/s2/x.png", "truth/s2/x.png", "truth/y.png"):
        label_picture(path)
    printed = run("evaluate found truth --json", status=1)
    assert [one["file"] for one in json.loads(printed.out)["results"]] == ["s2/x.png"]
    assert str(Path("found/s1/x.png")) in printed.err and "no labels for 1 truth" in printed.err


def test_the_table_of_scores_replaces_no_other_file(run):
    label_picture("a.png")
    Path("mine.csv").write_text("mine")
    run("evaluate a.png a.png -o mine.csv", status=2)
    assert Path("mine.csv").read_text() == "mine"
