import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def data():
    """The folder of public test images, which is not part of the project."""
    folder = Path(os.environ.get("FCMSEG_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("set FCMSEG_DATA to the folder of public test images")
    return folder


@pytest.fixture(scope="session")
def samples():
    return ROOT / "sample_images"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a line of the `fcmseg` command in an empty folder, and checks its exit status."""
    from fcmseg.cli import main

    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed

    return run
