"""The cost of a call on arrays so small that the kernel takes no time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import opforge_ops as ops
from benchmarks.agreement import require_agreement
from benchmarks.inputs import Draw, two_vectors
from benchmarks.report import Ratio, Row, Table, summarise
from benchmarks.settings import Settings
from benchmarks.timing import Call, time_calls

ROUNDS = 15
x, y = two_vectors(Draw(8))

# The name, our op, NumPy's function, and the arguments and keywords of both.
CALLS: tuple[tuple[str, Any, Any, list[Any], dict[str, object]], ...] = (
    ("add", ops.add, np.add, [x, y], {}),
    ("add (float64)", ops.add, np.add, [x.astype(float), y.astype(float)], {}),
    ("add (out=)", ops.add, np.add, [x, y], {"out": np.empty_like(x)}),
    ("add (Python scalar)", ops.add, np.add, [x, 2.0], {}),
    ("add (broadcast)", ops.add, np.add, [x.reshape(2, 4), y[:4]], {}),
    ("exp", ops.exp, np.exp, [x], {}),
    ("where", ops.where, np.where, [x > 0, x, y], {}),
    ("sum", ops.sum, np.add.reduce, [x], {}),
    ("sum (axis=0)", ops.sum, np.add.reduce, [x.reshape(2, 4)], {"axis": 0}),
)


def run(settings: Settings) -> Iterator[Table]:
    rows: list[Row] = []
    ratios: dict[str, float] = {}
    for name, op, function, arguments, keywords in CALLS:
        if not settings.selects(op.__name__):
            continue
        call, peer = Call(op, arguments, keywords), {"numpy": Call(function, arguments, keywords)}
        # Copied, since the peer would overwrite a shared `out`.
        require_agreement(name, [result.copy() for result in call.results()], peer)
        timings = time_calls({"opforge": call, **peer}, ROUNDS)
        seconds = {side: timing.seconds for side, timing in timings.items()}
        ratios[name] = Ratio(seconds["numpy"] / seconds["opforge"])
        rows.append({"Case": name, "Ratio": ratios[name], **seconds})
    if rows:
        legend = "float32 unless stated. The ratio is NumPy's time over ours."
        yield Table("Calls on 8 elements", legend, rows, summarise(ratios))
