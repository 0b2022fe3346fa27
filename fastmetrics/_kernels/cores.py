"""How many threads this process should use, unless it is told."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator

CGROUPS = "/sys/fs/cgroup"
MEMBERSHIPS = "/proc/self/cgroup"


def default_threads() -> int:
    """The cores that the process may run on, within its CPU quota and the usual environment variables."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    cores = min([cores, *_quotas()])
    for name in ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS"):
        value = os.environ.get(name, "").split(",")[0].strip()  # OpenMP takes one for each level of nesting.
        if value.isdecimal() and int(value) > 0:
            return min(int(value), cores)
    return cores


def _quotas() -> Iterator[int]:
    """The CPU quotas, in whole cores, of this process's control groups and of the groups above them."""
    for group in _control_groups():
        version_2 = _read(f"{CGROUPS}{group}/cpu.max").split()
        version_1 = [_read(f"{CGROUPS}/cpu{group}/cpu.cfs_{name}_us") for name in ("quota", "period")]
        for fields in (version_2, version_1):
            if len(fields) == 2 and all(map(str.isdecimal, fields)):  # No limit is "max" or -1.
                quota, period = map(int, fields)
                yield math.ceil(quota / period)


def _control_groups() -> set[str]:
    """Paths such as "/a/b", "/a" and "". A container sees its group as the root, whatever its path."""
    groups = {""}
    for line in _read(MEMBERSHIPS).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):  # Version 2 names no controller.
            while path:
                groups.add(path.rstrip("/"))
                path = path.rpartition("/")[0]
    return groups


def _read(path: str) -> str:
    """A system file's text; empty where there is no such file, as on macOS and Windows."""
    try:
        with open(path, errors="surrogateescape") as file:
            return file.read().strip()
    except OSError:
        return ""
