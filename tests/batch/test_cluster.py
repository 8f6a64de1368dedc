"""A folder on a Dask cluster."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest
from commands import BANDS, contents, label_picture, picture


@pytest.mark.skipif(os.name != "posix", reason="SIGKILL")
def test_a_cluster_that_loses_a_worker_writes_what_a_local_run_does(run, tmp_path):
    distributed = pytest.importorskip("distributed")
    for seed, name in enumerate(("a.png", "b.tif", "c.png")):
        picture(f"in/{name}", np.roll(BANDS, seed, axis=1), seed)
        label_picture(f"masks/{name[0]}.png", np.arange(30) > BANDS * seed)
    Path("in/cut.png").write_text("cut")
    armed, died = tmp_path / "armed", tmp_path / "died"

    def prepare():
        """Move elsewhere, and die while the files of c.png get their names."""
        replace = Path.replace

        def fragile(source, target):
            if Path(target).name == "c_labels.png" and armed.exists():
                armed.rename(died)
                os.kill(os.getpid(), signal.SIGKILL)
            return replace(source, target)

        os.chdir(tmp_path / "masks")
        Path.replace = fragile

    line = "segment in --method fcm --mask masks/{name}.png"
    run(f"{line} -o local", status=1)
    armed.touch()
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster:
        with distributed.Client(cluster) as client:
            client.run(prepare)
        printed = run(f"{line} -o spread --scheduler {cluster.scheduler_address}", status=1)
    assert died.exists() and "3 segmented, 0 up to date, 1 failed" in printed.out
    assert contents("spread") == contents("local")
