"""What the system knows of this process and its threads."""

import resource
import threading
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.settings import BenchmarkError

SPIN_LIMIT_SECONDS = 5


def minor_faults() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt


def seconds_queued() -> float:
    """How long threads have been ready to run and without a CPU, in all."""
    return sum(int(record.split()[1]) for record in _of_threads("schedstat").values()) / 1e9


def wait_for_workers_to_sleep() -> None:
    """Thread pools spin after a call, which would take a CPU from whoever is timed next."""
    deadline = time.perf_counter() + SPIN_LIMIT_SECONDS
    while any(
        thread != threading.get_native_id() and record.rpartition(b")")[2].split()[0] == b"R"
        for thread, record in _of_threads("stat").items()
    ):
        if time.perf_counter() > deadline:
            raise BenchmarkError("a thread keeps spinning: is OMP_WAIT_POLICY set to ACTIVE?")
        time.sleep(0.0005)


def _of_threads(file: str) -> dict[int, bytes]:
    records = {}
    for task in Path("/proc/self/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):  # it has just ended
            records[int(task.name)] = (task / file).read_bytes()
    return records
