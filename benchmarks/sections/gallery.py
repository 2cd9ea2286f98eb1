"""The kernels of examples/gallery, with their checks, beside the same loops under Numba."""

from collections.abc import Iterator

import opforge
from benchmarks.cases import find_op, gallery, selected
from benchmarks.cases.case import Case
from benchmarks.comparison import Sides, compare
from benchmarks.peers import numba_calls
from benchmarks.report import Table
from benchmarks.settings import Settings

SIZES = (1_000, 1_000_000)  # these kernels do much work for each element
LEGEND = "float32. opforge checks its indices, and Numba does not."


def run(settings: Settings) -> Iterator[Table]:
    if "numba" not in settings.peers:
        return
    cases = selected(gallery.CASES, settings)
    # The last round leaves opforge with the threads that the other sections expect.
    for threads in sorted({1, settings.threads}):
        opforge.set_num_threads(threads)
        title = "Gallery, serial" if threads == 1 else f"Gallery, {threads} threads"
        yield from compare(title, LEGEND, cases, settings.sizes or SIZES, _sides)


def _sides(case: Case, size: int) -> Sides:
    call = case.call(find_op(case.op), size)
    threaded = opforge.get_num_threads() > 1
    return Sides(call, dict(numba_calls(case, call.arguments, call.results(), threaded)))
