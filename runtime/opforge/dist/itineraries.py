"""The cheapest way from one spread to another, a mesh axis at a time."""

import heapq
import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from ..sbp import Broadcast, Sbp, Split
from .layout import Layout, Spread, mixes_reductions

Method = Literal["slice", "fill", "allgather", "alltoall", "reduce_scatter", "allreduce"]


class Step(NamedTuple):
    axis: int  # of the mesh
    before: Spread
    after: Spread
    method: Method
    traffic: float  # the bytes that all ranks send, for each byte of the tensor


def itinerary(layout: Layout, target: Spread) -> tuple[Step, ...]:
    return _cheapest(layout.spread, target, layout.mesh.shape, layout.kind == "SelectedRows")


def bytes_moved(layout: Layout, steps: tuple[Step, ...]) -> int:
    return round(layout.nbytes * sum(step.traffic for step in steps))


def gathered_bytes(layout: Layout, steps: tuple[Step, ...]) -> int:
    """The most that a gather leaves on one rank."""
    if layout.kind == "SelectedRows" and layout.count is None:
        return 0  # no rank knows how many rows there are
    gathers = (step for step in steps if step.method == "allgather" and step.traffic)
    return max((layout.nbytes // _pieces(s.after, layout.mesh.shape) for s in gathers), default=0)


def _pieces(spread: Spread, mesh: tuple[int, ...]) -> int:
    return math.prod(size for size, sbp in zip(mesh, spread, strict=True) if isinstance(sbp, Split))


@lru_cache(maxsize=4096)
def _cheapest(
    source: Spread, target: Spread, mesh: tuple[int, ...], is_sparse: bool
) -> tuple[Step, ...]:
    """Dijkstra's search. The order of discovery breaks ties, so every rank finds the same way."""
    queue: list[tuple[float, int, int, Spread, tuple[Step, ...]]] = [(0, 0, 0, source, ())]
    settled, found = set(), 0
    while True:
        cost, length, _, spread, steps = heapq.heappop(queue)
        if spread == target:
            return steps
        if spread not in settled:
            settled.add(spread)
            for step in _steps_from(spread, target, mesh, is_sparse):
                found += 1
                longer = (cost + step.traffic, length + 1, found, step.after, (*steps, step))
                heapq.heappush(queue, longer)


def _steps_from(
    spread: Spread, target: Spread, mesh: tuple[int, ...], is_sparse: bool
) -> Iterator[Step]:
    for axis, (old, ranks) in enumerate(zip(spread, mesh, strict=True)):
        for new in dict.fromkeys((target[axis], Broadcast())):
            after = (*spread[:axis], new, *spread[axis + 1 :])
            # A later mesh axis cuts this one's pieces, so its cut has to be undone first.
            is_nested = any(
                isinstance(later, Split) and later in (old, new) for later in spread[axis + 1 :]
            )
            method = _method(old, new, is_sparse)
            if method and not is_nested and not mixes_reductions(after):
                others = (*spread[:axis], Split(0), *spread[axis + 1 :])
                copies = math.prod(mesh) // _pieces(others, mesh)
                rounds = {"slice": 0, "fill": 0, "alltoall": 1 / ranks, "allreduce": 2}
                traffic = copies * (ranks - 1) * rounds.get(method, 1)
                yield Step(axis, spread, after, method, traffic)


def _method(old: Sbp, new: Sbp, is_sparse: bool) -> Method | None:
    if old == new:
        return None
    if isinstance(old, Broadcast):
        return "slice" if isinstance(new, Split) else "fill"
    if isinstance(new, Broadcast):
        return "allgather" if isinstance(old, Split) or is_sparse else "allreduce"
    if is_sparse:
        return None
    if isinstance(old, Split):
        return "alltoall" if isinstance(new, Split) else "fill"
    return "reduce_scatter" if isinstance(new, Split) else None
