"""One rank of the section `collectives`. The ranks must repeat each call equally often."""

import json
import math
import os
import sys
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from mpi4py import MPI

from benchmarks.settings import BenchmarkError
from benchmarks.timing import BATCH_SECONDS, ROUNDS
from opforge import dist

_BATCHES = 5


def main(folder: Path, sizes: list[int], peers: list[str]) -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    group = dist.world()
    if "gloo" in peers:
        import torch.distributed

        store = (folder / "store").as_uri()
        torch.distributed.init_process_group("gloo", store, rank=group.rank, world_size=group.size)
    times = [_measure(group, size, peers) for size in sizes]
    if "gloo" in peers:
        torch.distributed.destroy_process_group()
    if group.rank == 0:
        (folder / "times.json").write_text(json.dumps(times))


def _measure(group: dist.Group, size: int, peers: list[str]) -> dict[str, float]:
    x, out = np.ones(size, np.float32), np.empty(size, np.float32)
    calls: list[tuple[str, Callable[[], object]]] = [
        ("opforge", partial(group.allreduce, x, out=out))
    ]
    if "MPI" in peers:
        calls += [("MPI", partial(MPI.COMM_WORLD.Allreduce, y, out)) for y in (x, MPI.IN_PLACE)]
    if "gloo" in peers:
        import torch.distributed

        calls.append(("gloo", partial(torch.distributed.all_reduce, torch.from_numpy(out))))
    for side, call in calls:
        out[...] = x
        call()
        if (out != group.size).any():
            raise BenchmarkError(f"{side} gives a wrong sum")
    best: dict[str, float] = {}
    for side, call in calls * ROUNDS:
        best[side] = min(best.get(side, math.inf), _take_turn(group, call))
    return best


def _take_turn(group: dist.Group, call: Callable[[], object]) -> float:
    group.barrier()
    once = float(group.allreduce(min(timeit.repeat(call, number=1, repeat=2)), "max"))
    repeats = math.ceil(BATCH_SECONDS / once)
    seconds = median(timeit.repeat(call, number=repeats, repeat=_BATCHES)) / repeats
    return float(group.allreduce(seconds, "max"))


if __name__ == "__main__":
    main(Path(sys.argv[1]), json.loads(sys.argv[2]), sys.argv[3:])
