"""The memory that a call on contiguous arrays takes, beside the size of its outputs."""

import ctypes
import tracemalloc
from collections.abc import Iterator
from pathlib import Path

from benchmarks.cases import find_op, selected_cases
from benchmarks.report import Bytes, Table, with_progress
from benchmarks.settings import Settings
from benchmarks.timing import Call
from opforge.memory import release_cache

LEGEND = (
    "How far the peak rose during one call, with no freed memory at hand to reuse. `tracemalloc` "
    "sees arrays and Python objects. Resident memory also has scratch, but is only accurate to "
    "some hundreds of KiB."
)
_LOADING_SIZE = 100  # loads the kernel, and leaves no scratch that would hide a later need


def run(settings: Settings) -> Iterator[Table]:
    size = max(settings.sizes)
    title = f"Allocation on {size:,} elements"
    peaks = {}
    for case in with_progress(selected_cases(settings), title):
        op = find_op(case.op)
        case.call(op, _LOADING_SIZE).results()
        peaks[case.name] = _measure(case.call(op, size))
    summary: dict[str, object] = {}
    for kind in ("Traced", "Resident"):
        worst = max(peaks, key=lambda name: peaks[name][f"{kind} excess"])
        summary[f"Greatest {kind.lower()} excess"] = f"{peaks[worst][f'{kind} excess']}, {worst}"
    yield Table(title, LEGEND, [{"Case": name, **row} for name, row in peaks.items()], summary)


def _measure(call: Call) -> dict[str, Bytes]:
    release_cache()
    ctypes.CDLL(None).malloc_trim(0)
    tracemalloc.start()
    Path("/proc/self/clear_refs").write_text("5")  # resets the resident peak
    resident_before = _resident_peak()
    tracemalloc.reset_peak()
    traced_before, _ = tracemalloc.get_traced_memory()
    results = call.results()
    traced = tracemalloc.get_traced_memory()[1] - traced_before
    resident = _resident_peak() - resident_before
    tracemalloc.stop()
    outputs = sum(result.nbytes for result in results)
    return {
        "Outputs": Bytes(outputs),
        "Traced": Bytes(traced),
        "Traced excess": Bytes(traced - outputs),
        "Resident": Bytes(resident),
        "Resident excess": Bytes(resident - outputs),
    }


def _resident_peak() -> int:
    status = Path("/proc/self/status").read_bytes()
    return int(status.partition(b"VmHWM:")[2].split()[0]) * 1024
