"""The memory that one call takes."""

import ctypes
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.report import Bytes
from opforge.memory import release_cache

LEGEND = (
    "Memory is how far the peak rose during one call, with no freed memory at hand to reuse. "
    "`tracemalloc` sees arrays and Python objects. Resident memory also has scratch, but is only "
    "accurate to some hundreds of KiB."
)


class Peaks(NamedTuple):
    traced: Bytes
    resident: Bytes


def peaks_during(action: Callable[[], object]) -> Peaks:
    release_cache()
    ctypes.CDLL(None).malloc_trim(0)
    tracemalloc.start()
    Path("/proc/self/clear_refs").write_text("5")  # resets the resident peak
    resident_before = _resident_peak()
    tracemalloc.reset_peak()
    traced_before, _ = tracemalloc.get_traced_memory()
    action()
    traced = tracemalloc.get_traced_memory()[1] - traced_before
    resident = _resident_peak() - resident_before
    tracemalloc.stop()
    return Peaks(Bytes(traced), Bytes(resident))


def _resident_peak() -> int:
    status = Path("/proc/self/status").read_bytes()
    return int(status.partition(b"VmHWM:")[2].split()[0]) * 1024
