"""Sharded calls on two processes beside DTensor's, and the memory of a sharded embedding."""

import json
from collections.abc import Iterator

from benchmarks.report import Bytes, Ratio, Row, Seconds, Table
from benchmarks.sections.collectives import on_two_ranks
from benchmarks.settings import Settings

_CALLS = (
    "Each call takes 8 x 8 float32 tensors and moves no data. `softmax` and `matmul` may fail on "
    "one rank alone, so the ranks compare outcomes. The ratio is DTensor's time over ours."
)
_MEMORY = (
    "How far a rank's resident peak rose while it made its rows of a table, looked up 4096 ids, "
    "and applied a sparse update."
)


def run(settings: Settings) -> Iterator[Table]:
    if not settings.selects("sharded"):
        return
    peers = ["DTensor"] if "torch" in settings.peers else []
    found = json.loads(on_two_ranks("benchmarks.sections.sharded_rank", *peers))
    rows: list[Row] = [
        {
            "Case": case,
            **{f"{peer} ratio": Ratio(times[peer] / times["opforge"]) for peer in peers},
            **{side: Seconds(seconds) for side, seconds in times.items()},
        }
        for case, times in found["calls"].items()
    ]
    yield Table("Small sharded calls on 2 ranks", _CALLS, rows)
    memory: Row = {name: Bytes(size) for name, size in found["memory"].items()}
    yield Table("A sharded embedding on 2 ranks", _MEMORY, [memory])
