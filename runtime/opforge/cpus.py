"""How many CPUs this process may use."""

import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path


def usable_cpus() -> int:
    if sys.platform != "linux":
        return os.cpu_count() or 1
    return min([len(os.sched_getaffinity(0)), *cgroup_quotas(Path("/"))])


def cgroup_quotas(root: Path) -> Iterator[int]:
    """The quota, in whole CPUs, of each control group that encloses this process and has one."""
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:
            mount, files = root / "sys/fs/cgroup", ["cpu.max"]
        elif "cpu" in controllers.split(","):
            mount, files = root / "sys/fs/cgroup/cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents):
            match " ".join(_read(mount / folder / name) for name in files).split():
                case [quota, period] if quota.isdigit():
                    yield math.ceil(int(quota) / int(period))


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
