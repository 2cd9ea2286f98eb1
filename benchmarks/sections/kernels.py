"""Library ops and users' kernels, beside the fastest peer of each case."""

from collections.abc import Iterator

from benchmarks.cases import KERNEL_CASES, find_op, selected
from benchmarks.cases.case import Case
from benchmarks.comparison import Sides, compare
from benchmarks.copy_limit import copy_calls
from benchmarks.peers import peer_calls
from benchmarks.report import Table
from benchmarks.settings import SIZES, Settings


def run(settings: Settings) -> Iterator[Table]:
    def sides_of(case: Case, size: int) -> Sides:
        call = case.call(find_op(case.op), size)
        results = call.results()
        peers = dict(peer_calls(case, settings.peers, call.arguments, results))
        return Sides(call, peers, copy_calls([*call.arguments, *results]))

    legend = (
        f"float32, beside {', '.join(settings.peers)}. The copy limit is the time to move as many "
        "bytes between existing arrays."
    )
    cases = selected(KERNEL_CASES, settings)
    yield from compare("Kernels", legend, cases, settings.sizes or SIZES, sides_of)
