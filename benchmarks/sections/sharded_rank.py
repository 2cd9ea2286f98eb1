"""One rank of the section `sharded`."""

import json
import math
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import opforge_ops as ops
from benchmarks.memory import peaks_during
from benchmarks.sections.collectives_rank import gloo, take_turn
from benchmarks.timing import ROUNDS
from opforge import dist

_TABLE_ROWS, _WIDTH, _IDS = 1 << 20, 128, 4096


def main(folder: Path, peers: list[str]) -> None:
    group = dist.world()
    memory = _embedding_memory(group)
    with gloo(group, folder, wanted="DTensor" in peers):
        calls = _time_calls(group, peers)
    if group.rank == 0:
        (folder / "results.json").write_text(json.dumps({"calls": calls, "memory": memory}))


def _embedding_memory(group: dist.Group) -> dict[str, float]:
    def train(rows: int) -> None:
        piece = np.ones((rows // group.size, _WIDTH), np.float32)
        table = dist.from_local(piece, dist.Split(0), group, copy=False)
        ids = np.random.default_rng(0).integers(0, rows, _IDS)
        out = ops.embedding(table, ids).to(dist.Broadcast())
        ops.sgd(table, ops.embedding_sparse_grad(table, ids, out), 0.1)

    train(group.size)  # loads the kernels
    peak = group.allreduce(float(peaks_during(partial(train, _TABLE_ROWS)).resident), "max")
    whole = _TABLE_ROWS * _WIDTH * 4
    return {"Table": whole, "Piece": whole / group.size, "Peak": float(peak)}


def _time_calls(group: dist.Group, peers: list[str]) -> dict[str, dict[str, float]]:
    array = np.linspace(-1, 1, 64, dtype=np.float32).reshape(8, 8)
    x, w = (dist.distribute(array, sbp, group) for sbp in (dist.Split(0), dist.Broadcast()))
    sides = {"opforge": _calls(ops, x, w, {})}
    if "DTensor" in peers:
        import torch
        from torch.distributed import tensor

        mesh, whole = tensor.init_device_mesh("cpu", (group.size,)), torch.from_numpy(array)
        placements = ([tensor.Shard(0)], [tensor.Replicate()])
        rows, weight = (tensor.distribute_tensor(whole, mesh, each) for each in placements)
        sides["DTensor"] = _calls(torch, rows, weight, {"dim": -1})
        for case, call in sides["DTensor"].items():
            expected = call().to_local().numpy()
            np.testing.assert_allclose(sides["opforge"][case]().local, expected, 1e-5, 1e-6)
    times = {case: dict.fromkeys(sides, math.inf) for case in sides["opforge"]}
    for case, best in [*times.items()] * ROUNDS:
        for side, calls in sides.items():
            best[side] = min(best[side], take_turn(group, calls[case]))
    return times


def _calls(library: Any, x: Any, w: Any, last_axis: dict[str, int]) -> dict[str, Callable[[], Any]]:
    return {
        "add": partial(library.add, x, x),
        "multiply by a number": partial(library.multiply, x, 2.0),
        "relu": partial(library.relu, x),
        "sum": partial(library.sum, x, **last_axis),
        "softmax": partial(library.softmax, x, **last_axis),
        "matmul": partial(library.matmul, x, w),
    }


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
