"""Library ops on float16 and bfloat16, beside torch."""

from collections.abc import Iterator

from benchmarks.cases import find_op, half, selected
from benchmarks.cases.case import Case
from benchmarks.comparison import Sides, compare
from benchmarks.peers import peer_calls
from benchmarks.report import Table
from benchmarks.settings import SIZES, Settings

LEGEND = "Both sides read and write the half type."


def run(settings: Settings) -> Iterator[Table]:
    if "torch" in settings.peers:
        cases = selected(half.CASES, settings)
        yield from compare("Half precision", LEGEND, cases, settings.sizes or SIZES, _sides)


def _sides(case: Case, size: int) -> Sides:
    call = case.call(find_op(case.op), size)
    return Sides(call, dict(peer_calls(case, ["torch"], call.arguments, ())))
