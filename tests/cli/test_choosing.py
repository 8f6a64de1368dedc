import csv
import json

import pytest

from fcmseg.cli import main


@pytest.fixture
def run(capsys):
    def call(*words):
        with pytest.raises(SystemExit) as ending:
            main([str(word) for word in words])
        return ending.value.code, *capsys.readouterr()

    return call


def test_suggest(run, samples, tmp_path):
    command = ("suggest", samples / "phantom.png", "--max-classes", 4)
    status, out, _ = run(*command, "--plot", tmp_path / "indices.svg")
    assert status == 0
    assert out.splitlines()[-1].startswith("Suggested: 3 classes")
    assert "Xie-Beni" in (tmp_path / "indices.svg").read_text()
    assert run(*command, "--plot", tmp_path / "indices.svg")[0] == 0
    (tmp_path / "mine.svg").write_text("mine")
    assert run(*command, "--plot", tmp_path / "mine.svg")[0] == 2
    found = json.loads(run(*command, "--json")[1])
    assert (found["best"], [row["n_classes"] for row in found["table"]]) == (3, [2, 3, 4])


def test_compare(run, samples, tmp_path):
    command = ("compare", samples / "phantom.png", "-o", tmp_path, "--methods", "fcm,spatial")
    assert run(*command)[0] == 0
    status, out, _ = run(*command, "--truth", samples / "truth" / "phantom.png", "--json")
    plain, spatial = json.loads(out)["table"]
    assert status == 0
    assert plain["accuracy"] < 0.95 < 0.99 < spatial["accuracy"]
    rows = list(csv.DictReader((tmp_path / "phantom_comparison.csv").read_text().splitlines()))
    assert float(rows[1]["accuracy"]) == spatial["accuracy"]
    assert (tmp_path / "phantom_comparison.png").read_bytes().startswith(b"\x89PNG")


def test_compare_refuses_wrong_methods_and_other_peoples_files(run, samples, tmp_path):
    command = ("compare", samples / "phantom.png", "-o", tmp_path)
    status, _, error = run(*command, "--methods", "fcm,ward")
    assert (status, "ward" in error) == (2, True)
    (tmp_path / "phantom_comparison.png").write_text("mine")
    assert run(*command)[0] == 1
    assert (tmp_path / "phantom_comparison.png").read_text() == "mine"
