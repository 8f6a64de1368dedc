"""The first run compiles the kernels, and later ones load them."""

import os
import subprocess
import sys

SCRIPT = """
import hashlib, numpy, fcmseg
result = fcmseg.segment(numpy.random.default_rng(0).random((200, 200, 3)), method="fcm")
print(hashlib.sha1(result.memberships.tobytes() + result.objective.tobytes()).hexdigest())
"""


def test_compiling_is_announced_once_and_changes_no_bit(tmp_path):
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", SCRIPT]
    first, second = (
        subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
        for _ in range(2)
    )
    assert (first.stderr.count("compiling"), second.stderr) == (1, "")
    assert first.stdout == second.stdout
