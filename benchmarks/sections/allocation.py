"""The memory that a call on contiguous arrays takes, beside the size of its outputs."""

from collections.abc import Iterator

from benchmarks.cases import KERNEL_CASES, find_op, selected
from benchmarks.memory import LEGEND, peaks_during
from benchmarks.report import Bytes, Table, with_progress
from benchmarks.settings import SIZES, Settings
from benchmarks.timing import Call

_LOADING_SIZE = 100  # loads the kernel, and leaves no scratch that would hide a later need


def run(settings: Settings) -> Iterator[Table]:
    cases = selected(KERNEL_CASES, settings)
    if not cases:
        return
    size = max(settings.sizes or SIZES)
    title = f"Allocation on {size:,} elements"
    peaks = {}
    for case in with_progress(cases, title):
        op = find_op(case.op)
        case.call(op, _LOADING_SIZE).results()
        peaks[case.name] = _measure(case.call(op, size))
    summary: dict[str, object] = {}
    for kind in ("Traced", "Resident"):
        worst = max(peaks, key=lambda name: peaks[name][f"{kind} excess"])
        summary[f"Greatest {kind.lower()} excess"] = f"{peaks[worst][f'{kind} excess']}, {worst}"
    yield Table(title, LEGEND, [{"Case": name, **row} for name, row in peaks.items()], summary)


def _measure(call: Call) -> dict[str, Bytes]:
    traced, resident = peaks_during(call.results)
    outputs = sum(result.nbytes for result in call.results())
    return {
        "Outputs": Bytes(outputs),
        "Traced": traced,
        "Traced excess": Bytes(traced - outputs),
        "Resident": resident,
        "Resident excess": Bytes(resident - outputs),
    }
