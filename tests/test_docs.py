"""The manual's examples run, page by page."""

import doctest
import importlib.util
import inspect
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import fcmseg

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# An example that holds one of these words needs that module.
NEEDS = {
    '"deep"': "torch",
    " deep": "torch",
    "autoencoder": "torch",
    "zarr": "zarr",
    "dask": "dask",
}


def examples(page, language):
    blocks = re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)
    missing = [word for word, module in NEEDS.items() if not importlib.util.find_spec(module)]
    return [block for block in blocks if not any(word in block for word in missing)]


def commands(page):
    lines = "".join(examples(page, "sh")).replace("\\\n", "").splitlines()
    return [line for line in lines if line.startswith("fcmseg ") and "sample_images" in line]


@pytest.fixture(autouse=True)
def beside_the_samples(tmp_path, monkeypatch, samples):
    (tmp_path / "sample_images").symlink_to(samples)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p, "python")], ids=lambda p: p.name)
def test_python_examples(page):
    Path("page.py").write_text("\n".join(examples(page, "python")), "utf-8")
    subprocess.run([sys.executable, "page.py"], check=True)


@pytest.mark.parametrize("command", sorted({line for page in PAGES for line in commands(page)}))
def test_commands(command):
    subprocess.run([sys.executable, "-m", *shlex.split(command, comments=True)], check=True)


def test_the_examples_in_docstrings():
    sources = [
        path for path in (ROOT / "fcmseg").rglob("*.py") if ">>> " in path.read_text("utf-8")
    ]
    for path in sources:
        module = importlib.import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
        assert not doctest.testmod(module).failed, path


def test_public_functions_document_their_parameters_result_and_use():
    public = [getattr(fcmseg, name) for name in fcmseg.__all__]
    for function in filter(inspect.isfunction, public):
        missing = [s for s in ("Parameters", "Returns", "Examples") if s not in function.__doc__]
        assert not missing, function
