import sys

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import fcmseg
from fcmseg.runtime import limits, threads


@pytest.mark.skipif(sys.platform != "linux", reason="control groups")
@pytest.mark.parametrize(
    ("line", "file"),
    [
        ("0::/job/step", "job/memory.max"),
        ("4:memory:/job/step", "memory/job/memory.limit_in_bytes"),
    ],
)
def test_a_limit_on_an_outer_control_group_counts(tmp_path, monkeypatch, line, file):
    limit = tmp_path / file
    (limit.parent / "step").mkdir(parents=True)
    (limit.parent / "step" / limit.name).write_text("max\n")
    limit.write_text("700000000\n")
    (tmp_path / "list").write_text(f"1:cpu:/\n{line}\n")
    monkeypatch.setattr(limits, "_CGROUP_LIST", tmp_path / "list")
    monkeypatch.setattr(limits, "_CGROUP_ROOT", tmp_path)
    assert limits.usable_memory() == 300e6


@pytest.mark.parametrize(
    ("line", "files", "quota"),
    [
        ("0::/job", {"job/cpu.max": "max 100000", "cpu.max": "50000 100000"}, 0.5),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "150", "cpu/cpu.cfs_period_us": "100"}, 1.5),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, np.inf),
    ],
)
def test_a_containers_quota_bounds_the_threads(tmp_path, monkeypatch, line, files, quota):
    for name, text in (files | {"list": line}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(limits, "_CGROUP_LIST", tmp_path / "list")
    monkeypatch.setattr(limits, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(threads, "cpu_quota", limits.cpu_quota.__wrapped__)
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: range(64), raising=False)
    assert threads.available_cores() == min(np.ceil(quota), 64)


def test_blas_has_one_thread_during_a_call_and_its_own_afterwards():
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if "numpy" in pool["filepath"]}

    seen = []
    with threadpool_limits(2, "blas"):
        before = counts()
        fcmseg.segment(np.eye(9), 2, method="fcm", progress=lambda *report: seen.append(counts()))
        assert counts() == before
    assert set().union(*seen) <= {1}
