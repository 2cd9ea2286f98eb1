"""One rank of the section `collectives`. The ranks must repeat each call equally often."""

import json
import math
import os
import sys
import timeit
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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
    group = dist.world()
    with gloo(group, folder, wanted="gloo" in peers):
        times = [_measure(group, size, peers) for size in sizes]
    if group.rank == 0:
        (folder / "results.json").write_text(json.dumps(times))


@contextmanager
def gloo(group: dist.Group, folder: Path, wanted: bool) -> Iterator[None]:
    """Makes the ranks those of torch.distributed too."""
    if wanted:
        import torch.distributed

        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        store = (folder / "store").as_uri()
        torch.distributed.init_process_group("gloo", store, rank=group.rank, world_size=group.size)
    yield
    if wanted:
        torch.distributed.destroy_process_group()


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
        best[side] = min(best.get(side, math.inf), take_turn(group, call))
    return best


def take_turn(group: dist.Group, call: Callable[[], object]) -> float:
    group.barrier()
    once = float(group.allreduce(min(timeit.repeat(call, number=1, repeat=2)), "max"))
    repeats = math.ceil(BATCH_SECONDS / once)
    seconds = median(timeit.repeat(call, number=repeats, repeat=_BATCHES)) / repeats
    return float(group.allreduce(seconds, "max"))


if __name__ == "__main__":
    main(Path(sys.argv[1]), json.loads(sys.argv[2]), sys.argv[3:])
