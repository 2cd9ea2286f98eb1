"""How the ranks on one host share it."""

import os
import sys
from pathlib import Path
from typing import NamedTuple

from ..cpus import cgroup_quotas, usable_cpus
from ..pool import get_num_threads, set_num_threads


class Seat(NamedTuple):
    """What a rank tells the others on its host."""

    cpus: list[int]
    shares_memory: bool


def own_seat() -> Seat:
    setting = os.environ.get("OPFORGE_SHARED_MEMORY", "").strip() or "1"
    if setting not in ("0", "1"):
        raise ValueError(f"OPFORGE_SHARED_MEMORY must be 0 or 1, not {setting!r}")
    cpus = os.sched_getaffinity(0) if sys.platform == "linux" else range(usable_cpus())
    return Seat(list(cpus), setting == "1")


def cpu_share(seats: list[Seat]) -> int:
    """The whole CPUs that there are for each rank."""
    cpus = {cpu for seat in seats for cpu in seat.cpus}
    return min([len(cpus), *cgroup_quotas(Path("/"))]) // len(seats)


def limit_threads(share: int) -> None:
    """Lowers the number of kernel threads, unless the user has chosen it."""
    chosen = os.environ.get("OPFORGE_NUM_THREADS", "").strip() or get_num_threads() != usable_cpus()
    if not chosen:
        set_num_threads(max(1, min(share, get_num_threads())))
