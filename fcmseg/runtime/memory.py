"""How much memory this process may use."""

from __future__ import annotations

import ctypes
import math
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# What Python and the libraries take before any pixel is read. Their address space is the larger.
_RESIDENT = 400e6
_MAPPED = 900e6
_M_ARENA_MAX = -8  # from malloc.h

_CGROUP_LIST = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")


def usable_memory() -> float:
    """The bytes left for pixels under the tightest of RAM, container and `ulimit`."""
    if sys.platform == "win32":
        return math.inf
    import resource

    ram = 0.8 * os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    left = [limit - _RESIDENT for limit in (ram, *_cgroup_limits())]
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


def _cgroup_limits() -> Iterator[int]:
    """Those of this process's group and of each above it, which is where Slurm sets them."""
    for line in _CGROUP_LIST.read_text().splitlines() if _CGROUP_LIST.exists() else ():
        _, controllers, group = line.split(":", 2)
        if not controllers:
            root, name = _CGROUP_ROOT, "memory.max"
        elif "memory" in controllers.split(","):
            root, name = _CGROUP_ROOT / "memory", "memory.limit_in_bytes"
        else:
            continue
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            with suppress(OSError, ValueError):  # no such file, or "max"
                yield int((root / folder / name).read_text())
