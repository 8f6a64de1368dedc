"""The first run compiles the kernels, and later ones load them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import fcmseg

SCRIPT = """
import hashlib, numpy, fcmseg
result = fcmseg.segment(numpy.random.default_rng(0).random((200, 200, 3)), method="fcm")
print(hashlib.sha1(result.memberships.tobytes() + result.objective.tobytes()).hexdigest())
"""
HISTOGRAM = (
    "import numpy; from fcmseg.cluster.samples import Samples, histogram;"
    "print(histogram(Samples(numpy.array([[1, 1e4]])))[:, 0].sum())"
)


def test_compiling_is_announced_once_and_changes_no_bit(tmp_path):
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", SCRIPT]
    first, second = (
        subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
        for _ in range(2)
    )
    assert (first.stderr.count("compiling"), second.stderr) == (1, "")
    assert first.stdout == second.stdout


def test_an_upgrade_that_changes_only_a_shared_file_is_compiled_again(tmp_path):
    uncompiled = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(Path(fcmseg.__file__).parent, tmp_path / "fcmseg", ignore=uncompiled)

    def counted():
        return float(subprocess.check_output([sys.executable, "-B", "-c", HISTOGRAM], cwd=tmp_path))

    assert counted() == 2
    layout = package / "kernels" / "layout.py"
    layout.write_text(layout.read_text().replace("float32(1e9)", "float32(1e3)"))
    assert counted() == 1


def test_a_damaged_cache_is_compiled_again_and_mended(tmp_path):
    def run():
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
        command = [sys.executable, "-c", HISTOGRAM]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
        return float(done.stdout), "compiling" in done.stderr

    run()
    for suffix, damage in ((".nbi", lambda data: b""), (".nbc", lambda data: data[:999])):
        [file] = tmp_path.rglob(f"*{suffix}")
        file.write_bytes(damage(file.read_bytes()))
        assert run() == (2, True)
    assert run() == (2, False)
