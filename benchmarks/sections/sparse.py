"""A sparse gradient or update costs by the rows that it touches, and not by the table's height."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks import memory
from benchmarks.cases import find_op
from benchmarks.cases.training import BAG, LR, STEP
from benchmarks.inputs import Draw
from benchmarks.report import Bytes, Ratio, Row, Seconds, Table, with_progress
from benchmarks.settings import Settings
from benchmarks.timing import Call, time_calls
from opforge import SelectedRows

OPS = ("embedding_sparse_grad", "embedding_bag_sparse_grad", "sgd", "adagrad", "adam")
LOW, HIGH = HEIGHTS = (100_000, 10_000_000)
TOUCHED = (10, 1_000, 100_000)
WIDTH = 16
LEGEND = (
    f"Random rows of a float32 table of {WIDTH} columns; the higher table is "
    f"{Bytes(HIGH * WIDTH * 4)}, and fits no cache. {memory.LEGEND}"
)


def run(settings: Settings) -> Iterator[Table]:
    ops = [op for op in OPS if settings.selects(op)]
    if not ops:
        return
    # Written now, so that no call is charged for the first touch of a page.
    tables = [np.ones((HIGH, WIDTH), np.float32) for _ in range(3)]
    rows: list[Row] = []
    growth: dict[str, Ratio] = {}
    for op in with_progress(ops, "Sparse rows"):
        for touched in TOUCHED:
            calls = {
                height: _call(op, touched, *(table[:height] for table in tables))
                for height in HEIGHTS
            }
            timings = time_calls(calls)
            growth[f"{op} on {touched:,} rows"] = Ratio(
                timings[HIGH].seconds / timings[LOW].seconds
            )
            for height, call in calls.items():
                peaks = memory.peaks_during(partial(call.function, *call.arguments))
                rows.append(
                    {
                        "Op": op,
                        "Touched": touched,
                        "Height": height,
                        "Time": timings[height].seconds,
                        "For each row": Seconds(timings[height].seconds / touched),
                        "Traced": peaks.traced,
                        "Resident": peaks.resident,
                    }
                )
    worst = max(growth, key=growth.__getitem__)
    summary: dict[str, object] = {
        f"Greatest slowdown on a table {HIGH // LOW} times as high": f"{growth[worst]}, {worst}"
    }
    yield Table("Sparse rows", LEGEND, rows, summary)


def _call(op: str, touched: int, param: np.ndarray, mean: np.ndarray, square: np.ndarray) -> Call:
    draw = Draw(touched)
    ids, value = draw.indices(len(param), touched), draw.normal((touched, WIDTH))
    starts = np.arange(0, touched, BAG)
    grad = SelectedRows(ids, value, len(param))
    arguments: dict[str, list[object]] = {
        "embedding_sparse_grad": [ids, value],
        "embedding_bag_sparse_grad": [ids, starts, value[: len(starts)], "sum"],
        "sgd": [grad, LR],
        "adagrad": [grad, square],
        "adam": [grad, mean, square, STEP],
    }
    return Call(find_op(op), [param, *arguments[op]])
