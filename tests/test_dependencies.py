"""The default install holds no GPL code, and every dependency has a lower bound."""

import re
import tomllib
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]


def installed_with(requirements):
    """The names of these packages and of all that they need."""
    names, waiting = set(), list(requirements)
    while waiting:
        needed = Requirement(waiting.pop())
        if needed.name not in names and (
            not needed.marker or needed.marker.evaluate({"extra": ""})
        ):
            names.add(needed.name)
            waiting += metadata.requires(needed.name) or []
    return names


def is_gpl(name):
    fields = metadata.metadata(name)
    stated = [*fields.get_all("License-Expression", []), *fields.get_all("Classifier", [])]
    bundled = [file.name for file in metadata.files(name) or ()]  # Wheels may not state these.
    return bool(re.search(r"\bA?GPL|libx26[45]", " ".join(stated + bundled)))


def test_the_default_install_holds_no_gpl_package():
    assert not list(filter(is_gpl, installed_with(PROJECT["dependencies"])))


def test_every_dependency_has_a_lower_bound():
    lines = sum(PROJECT["optional-dependencies"].values(), PROJECT["dependencies"])
    assert not [line for line in lines if ">=" not in line and not line.startswith("fcmseg")]
