"""A recipe from outside the package takes its own table, map and figure to the report."""

import csv
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
from commands import picture, table
from matplotlib.figure import Figure

import fcmseg
from fcmseg.methods import METHODS, Findings, Method, Step, register


@dataclass(frozen=True)
class Core:
    top: float


class MeasureTop(Step):
    stage = "normalize"

    def apply(self, part, measured):
        return replace(part, subject=Core(float(part.data.max())))


@dataclass(frozen=True, eq=False)
class Rock(Findings):
    classes = ("grain", "pore", "clay")
    maps = ("depth",)
    figures = ("profile",)

    core: Core

    @classmethod
    def meanings(cls, fit, options):
        return "pore", "clay", "grain"

    @classmethod
    def of(cls, result, image):
        return cls(result, image.subject)

    @property
    def depth(self):
        return self.core.top - self.result.image.data

    def tables(self):
        share = (self.result.labels == 1).mean()
        return {"porosity": [{"pore_share": share, "kind": "=<b>sandstone"}]}

    def profile(self, ax):
        ax = ax or Figure().add_subplot()
        ax.plot((self.result.labels == 1).mean(axis=0))
        return ax.figure


@dataclass(frozen=True, kw_only=True)
class Porosity(Method):
    name, steps, findings = "porosity", (MeasureTop(),), Rock


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    register(Porosity)
    yield picture("in/a.png"), picture("in/b.png", seed=1)
    del METHODS["porosity"]


def test_its_table_map_and_figure_reach_the_folder_and_the_report(folder):
    run = fcmseg.segment_folder("in", "out", method="porosity", save="labels,depth,profile.svg")
    assert [outcome.status for outcome in run] == ["done", "done"]
    rows = table("out/porosity.csv")
    assert [row["file"] for row in rows] == ["a.png", "b.png"]
    assert float(rows[0]["pore_share"]) == pytest.approx(1 / 3)
    assert rows[0]["kind"] == "'=<b>sandstone"
    np.testing.assert_array_equal(tifffile.imread("out/a_depth.tif"), folder[0].max() - folder[0])
    assert Path("out/a_profile_plot.svg") in run[0].outputs
    report = run.report.read_text("utf-8")
    assert all(text in report for text in ("pore_share", "0.3333", "=&lt;b&gt;sandstone"))
    assert f'#{fcmseg.palette.label_colors()[1].tobytes().hex()}"></i>grain' in report


def test_its_findings_come_back_from_a_stored_model():
    fcmseg.fit(["in/a.png"], method="porosity").save("model.json")
    result = fcmseg.load_model("model.json").segment("in/b.png", class_names=["x", "y", "z"])
    assert (result.meanings, result.brain) == (("pore", "clay", "grain"), None)
    assert result.findings.core.top == result.image.data.max()
    assert len(result.plot("profile").axes[0].lines) == 1


def test_its_table_is_emptied_once_no_result_has_it_and_other_tables_stay():
    fcmseg.segment_folder("in", "out", method="porosity")
    copy = Path("out/copy.csv")
    copy.write_bytes(Path("out/porosity.csv").read_bytes())
    fcmseg.segment_folder("in", "out", method="fcm")
    assert not table("out/porosity.csv")
    assert len(list(csv.DictReader(copy.read_text().splitlines()))) == 2


def test_its_table_is_computed_in_chunks_too(folder):
    lazy = pytest.importorskip("dask.array").from_array(folder[0], 10)
    step = type("InChunks", (MeasureTop,), {"halo": 0})()
    result = fcmseg.segment(lazy, method=type("Porosity", (Porosity,), {"steps": (step,)})())
    *_, record = result.save("out", save="labels")
    assert '"pore_share": 0.333' in record.read_text()
    assert isinstance(result.compute().findings.depth, np.ndarray)
    with pytest.raises(fcmseg.InputError, match="depth cannot be saved as Zarr"):
        result.save("other", save="depth")


def test_a_table_may_read_the_memberships_though_only_labels_are_saved(monkeypatch):
    monkeypatch.setattr(Rock, "tables", lambda s: {"t": [{"u": s.result.memberships.max()}]})
    fcmseg.segment_folder("in", "out", method="porosity", save="labels")
    assert float(table("out/t.csv")[0]["u"]) > 0.9


@pytest.mark.parametrize("tables", [{"t": [{"a": [1, 2]}]}, {"../t": []}, {"summary": []}], ids=str)
def test_a_table_that_cannot_be_stored_fails_its_input(monkeypatch, tables):
    monkeypatch.setattr(Rock, "tables", lambda self: tables)
    assert all(
        "table" in one.error for one in fcmseg.segment_folder("in", "out", method="porosity")
    )
