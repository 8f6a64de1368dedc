import json
import re
from pathlib import Path

import numpy as np
import pytest
from commands import picture, table


def field(width):
    """A ground with a bright stripe."""
    return np.where(np.arange(200) < width, 3, 1)[None].repeat(20, axis=0)


@pytest.mark.parametrize(
    ("odd", "text"),
    [
        (field(4), "class 2 fills 2.0% of it, but about 25.0% of the others"),
        (field(50) / 4, "the center of class 2 is 4[45][.0-9]*, but about 1(79|80) in the"),
    ],
    ids=["share", "center"],
)
def test_an_image_that_differs_from_its_folder_is_warned_of_and_comes_first(run, odd, text):
    for seed, width in enumerate((40, 50, 50, 50, 60, 70)):
        picture(f"in/a{seed}.png", field(width), seed)
    picture("in/dimmer.png", field(50) * 0.6)  # Another exposure is no cause for doubt.
    picture("in/z.png", odd)
    printed = run("segment in -o out -c 2 --method fcm --json")
    assert printed.err.count("warning") == 1 and re.search(f"z.png: {text}", printed.err)
    assert [row["file"] for row in json.loads(printed.out)["results"] if row["warnings"]] == [
        "z.png"
    ]
    assert {row["file"] for row in table() if "--pooled" in row["warnings"]} == {"z.png"}
    page = Path("out/report.html").read_text("utf-8")
    assert page.index("Doubtful (1)") < page.index("z.png") < page.index("a0.png")


def test_folders_of_different_kinds_are_not_compared(run):
    for seed in range(11):
        picture(
            f"in/{'wide' if seed < 6 else 'thin'}/{seed}.png", field(90 if seed < 6 else 9), seed
        )
    assert "warning" not in run("segment in -r -o out -c 2 --method fcm --save labels").err
