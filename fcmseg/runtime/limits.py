"""How much memory and how many cores this process may use."""

import ctypes
import math
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

# What Python and the libraries take before any pixel is read. Their address space is the larger.
_RESIDENT = 400e6
_MAPPED = 900e6
_M_ARENA_MAX = -8  # from malloc.h

_CGROUP_LIST = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")


def usable_memory() -> float:
    """Return the bytes left for pixels under the tightest of RAM, container and `ulimit`."""
    if sys.platform == "win32":
        return math.inf
    import resource

    ram = 0.8 * os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    texts = _cgroup_settings("memory", "memory.max", "memory.limit_in_bytes")
    limits = [int(text) for text in texts if text != "max"]
    left = [limit - _RESIDENT for limit in (ram, *limits)]
    for kind, taken in ((resource.RLIMIT_AS, _MAPPED), (resource.RLIMIT_DATA, _RESIDENT)):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            left.append(limit - taken)
    return min(left)


def spare_address_space() -> None:
    """glibc reserves 64 MB for each thread. Under `ulimit -v`, Zarr's threads would use it all."""
    if platform.libc_ver()[0] != "glibc":
        return
    import resource

    if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


@cache
def cpu_quota() -> float:
    """Return the cores' worth of time that the container allows. It may see many more cores."""
    texts = _cgroup_settings("cpu", "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    limited = (text.split() for text in texts if not text.startswith(("max", "-1")))
    return min((int(quota) / int(period) for quota, period in limited), default=math.inf)


def _cgroup_settings(controller: str, version_2: str, *version_1: str) -> Iterator[str]:
    """Yield these files' text for this process's group and each above it, where Slurm sets it."""
    for line in _CGROUP_LIST.read_text().splitlines() if _CGROUP_LIST.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        root, own = _CGROUP_ROOT / (controllers and controller), Path(group.lstrip("/"))
        names = version_1 if controllers else (version_2,)
        for folder in (own, *own.parents):
            with suppress(OSError):  # The group has no such setting.
                yield " ".join((root / folder / name).read_text().strip() for name in names)
