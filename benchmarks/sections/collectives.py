"""`allreduce` on two processes, beside plain MPI and torch.distributed's gloo."""

import json
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.report import Bytes, Ratio, Row, Seconds, Table
from benchmarks.settings import Settings
from benchmarks.timing import time_commands

_SIZES = (256, 1 << 18, 1 << 24)
_LEGEND = (
    "A float32 sum into an existing array; opforge also checks that the ranks agree. MPI is the "
    "faster of `MPI.Allreduce` in and out of place. A ratio is the peer's time over ours. "
    "Unshared is opforge on the path for ranks that share no memory."
)


def run(settings: Settings) -> Iterator[Table]:
    if not settings.selects("allreduce"):
        return
    sizes = settings.sizes or _SIZES
    peers = ["MPI", *(["gloo"] if "torch" in settings.peers else [])]
    shared = _measure(sizes, peers, shares_memory=True)
    unshared = _measure(sizes, [], shares_memory=False)
    rows: list[Row] = [
        {
            "Size": Bytes(4 * size),
            **{f"{peer} ratio": Ratio(times[peer] / times["opforge"]) for peer in peers},
            **{side: Seconds(seconds) for side, seconds in times.items()},
            "Unshared": Seconds(apart["opforge"]),
        }
        for size, times, apart in zip(sizes, shared, unshared, strict=True)
    ]
    yield Table("Allreduce on 2 ranks", _LEGEND, rows)


def _measure(
    sizes: tuple[int, ...], peers: list[str], shares_memory: bool
) -> list[dict[str, float]]:
    module = "benchmarks.sections.collectives_rank"
    found = on_two_ranks(module, json.dumps(sizes), *peers, shares_memory=shares_memory)
    times: list[dict[str, float]] = json.loads(found)
    return times


def on_two_ranks(module: str, *arguments: str, shares_memory: bool = True) -> str:
    """What the module leaves as `results.json` in the folder that it is given."""
    with tempfile.TemporaryDirectory() as folder:
        command = [
            *(str(Path(sysconfig.get_path("scripts"), "mpiexec")), "-n", "2"),
            *("env", f"OPFORGE_SHARED_MEMORY={shares_memory:d}"),
            *(sys.executable, "-m", module, folder, *arguments),
        ]
        time_commands(Path(__file__).parents[2], command)
        return Path(folder, "results.json").read_text()
