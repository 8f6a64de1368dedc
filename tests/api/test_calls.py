"""What holds for every public call: repeatable options, names, types and one order of stages."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from skimage import data
from volumes import disk_photo, phases

import fcmseg
from fcmseg.methods import METHODS, SFCM, Method

pytestmark = pytest.mark.filterwarnings("ignore::fcmseg.FitWarning")

GRAY, (PHOTO, TRUTH) = phases((60, 70)), disk_photo(48)
MARKS = TRUTH * (np.indices(TRUTH.shape)[0] % 8 == 0)


@pytest.mark.parametrize(
    ("image", "options"),
    [
        *((GRAY, {"method": name}) for name in METHODS if name != "autoencoder"),
        (data.page(), {"n_classes": 2}),
        (data.page(), {"n_classes": "auto"}),
        (PHOTO, {"n_classes": "auto", "method": "regions"}),
        (PHOTO, {"features": fcmseg.Features("lab", "zscore", 2, 0.5), "random_state": 3}),
        (np.moveaxis(PHOTO, -1, 0), {"channel_axis": 0, "spacing": (1, 3), "unit": "um"}),
        (GRAY, {"method": SFCM(window=3), "m": 1.5, "init": [90, 150, 210], "mask": False}),
        (GRAY, {"class_names": ["a", "b"]}),
    ],
)
def test_the_options_repeat_a_run_also_through_json(image, options):
    first = fcmseg.segment(image, **options)
    again = fcmseg.segment(image, **json.loads(json.dumps(first.options)))
    np.testing.assert_array_equal(again.labels, first.labels)
    np.testing.assert_array_equal(again.centers, first.centers)
    assert (again.options, again.summary()) == (first.options, first.summary())


@pytest.mark.parametrize(
    "options",
    [{"mask": TRUTH > 1}, {"markers": MARKS}, {"sample_weight": TRUTH**3}, {"features": TRUTH}],
    ids=lambda options: next(iter(options)),
)
def test_arrays_repeat_a_run_too_and_are_missed_aloud_after_json(options):
    first = fcmseg.segment(PHOTO, **options)
    again = fcmseg.segment(PHOTO, **first.options)
    np.testing.assert_array_equal(again.memberships, first.memberships)
    with pytest.raises(fcmseg.InputError, match="was not saved"):
        fcmseg.segment(PHOTO, **json.loads(json.dumps(first.options)))


@pytest.mark.parametrize("name", ["page", "coins", "text"])
def test_auto_gives_the_result_of_the_count_that_it_suggests(name):
    image = getattr(data, name)()
    automatic = fcmseg.segment(image, "auto")
    assert automatic.n_classes == fcmseg.suggest_classes(image).best
    fixed = fcmseg.segment(image, automatic.n_classes)
    np.testing.assert_array_equal(automatic.labels, fixed.labels)


def test_auto_removes_the_shading_of_a_page():
    result = fcmseg.segment(data.page(), "auto")
    assert (result.n_classes, result.model.method.shading) == (2, "divide")


def test_class_names_set_the_count_and_stay_in_the_model():
    result = fcmseg.segment(GRAY, class_names=("dark", "light"))
    assert [row["name"] for row in result.summary()] == ["dark", "light"]
    assert result.model.segment(GRAY).class_names == ("dark", "light")


@pytest.mark.parametrize(
    "names", ["abc", {"a", "b", "c"}, ["a"], ["a", "a", "b"], ["a", "", "b"], list("abcd")]
)
def test_wrong_class_names_are_refused(names):
    with pytest.raises(fcmseg.InputError, match="class names"):
        fcmseg.segment(GRAY, 3, class_names=names)


def test_the_manual_lists_every_hook_of_a_method():
    hooks = {name for name in vars(Method) if name[0] != "_"} - {"m"}
    page = (Path(__file__).parents[2] / "docs" / "extending.md").read_text("utf-8")
    listed = re.findall(r"^\| `(\w+)` \|", page.split("## The hooks")[1].split("\n## ")[0], re.M)
    assert hooks == set(listed) and len(hooks) <= 12


def test_mypy_accepts_right_calls_and_rejects_wrong_ones(tmp_path):
    pytest.importorskip("mypy")
    right = """import fcmseg, nibabel, numpy, pathlib, PIL.Image
result = fcmseg.segment(numpy.eye(3), "auto", mask=False, spacing=(1, 2), features="lab")
fcmseg.segment(PIL.Image.open("a.png"), mask=pathlib.Path("m.png"), **result.options)
fcmseg.segment(nibabel.Nifti1Image(numpy.eye(3), None)).model.segment("b.png").save("out")
fcmseg.fit(["a.png", numpy.eye(3)], 2, markers=["m.png", None], method="fcm").save("m.json")
fcmseg.segment_folder("in", "out", 2, recursive=True, mask="{name}.png", m=2)[0].status
fcmseg.evaluate(result, "truth.png").dice, result.brain and result.brain.volumes["GM"] + 1
""".splitlines()
    wrong = """fcmseg.segment("a.png", mask=3.5)
fcmseg.segment(3)
result.model.segmnt()
result.save("out", formt="png")
result.brain.volumes
fcmseg.fit(["a.png"], metod="fcm")
fcmseg.segment_folder("in", "out", recursiv=True)
fcmseg.suggest_classes("a.png", mask=3.5)
""".splitlines()
    (script := tmp_path / "user.py").write_text("\n".join(right + wrong))
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", script]
    printed = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    lines = {int(line) for line in re.findall(r"user.py:(\d+): error", printed.stdout)}
    assert lines == set(range(len(right) + 1, len(right + wrong) + 1)), printed.stdout
