"""Carries out conversions, and tells whoever is watching."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import NDArray
from ..containers import SelectedRows
from ..pieces import take_piece
from ..sbp import Partial, Sbp, Split, stretch
from ..signatures import shape_of
from .contents import with_data
from .group import Group
from .itineraries import Method, Step, bytes_moved
from .layout import Layout, Spread, shown


@dataclass(frozen=True)
class Conversion:
    """One step of a conversion. `bytes` counts what all ranks together send."""

    op: str
    argument: str
    source: Sbp | Spread
    target: Sbp | Spread
    method: Method
    bytes: int

    def __str__(self) -> str:
        change = f"{self.source} -> {self.target}"
        return f"{self.op}: {self.argument} {change} by {self.method}, {self.bytes} bytes"


class Trace(list[Conversion]):
    @property
    def bytes(self) -> int:
        return sum(conversion.bytes for conversion in self)

    def __str__(self) -> str:
        return "\n".join(map(str, self))


_traces: ContextVar[tuple[Trace, ...]] = ContextVar("traces", default=())


@contextmanager
def trace() -> Iterator[Trace]:
    """Collects the conversions that this rank takes part in inside the block."""
    found = Trace()
    token = _traces.set((*_traces.get(), found))
    try:
        yield found
    finally:
        _traces.reset(token)


def move(local: Any, layout: Layout, steps: tuple[Step, ...], op: str, argument: str) -> Any:
    """The piece after the steps. It may be a view of the one before."""
    for step in steps:
        local = _take(step, local, layout)
        for watcher in _traces.get():
            counted = layout
            if isinstance(local, SelectedRows):
                counted = replace(layout, count=len(local.rows))
            change = (shown(step.before), shown(step.after), step.method)
            watcher.append(Conversion(op, argument, *change, bytes_moved(counted, (step,))))
    return local


def _take(step: Step, local: Any, layout: Layout) -> Any:
    group = layout.mesh.along(step.axis)
    old, new = step.before[step.axis], step.after[step.axis]
    match step.method, old, new:
        case "slice", _, Split(axis):
            held = stretch(range(shape_of(local)[axis]), group.rank, group.size)
            return take_piece(local, axis, held)
        case "fill", Split(axis), Partial() as partial:
            size = len(replace(layout, spread=step.after).held()[axis])
            return with_data(local, lambda data: _padded(data, axis, size, partial, group))
        case "fill", _, Partial() as partial:
            return identity_like(local, partial) if group.rank else local
        case "allgather", Split(0) | Partial(), _ if isinstance(local, SelectedRows):
            return _gathered_rows(local, old, group)
        case "allgather", Split(axis), _:
            return with_data(local, lambda data: group.allgather(data, axis))
        case "alltoall", Split(joined), Split(axis):
            return with_data(local, lambda data: group.alltoall(data, axis, joined))
        case "reduce_scatter", Partial(op), Split(axis):
            return with_data(local, lambda data: group.reduce_scatter(data, op, axis))
        case "allreduce", Partial(op), _:
            return with_data(local, lambda data: group.allreduce(data, op))
    raise AssertionError(step)


def identity_like(local: Any, partial: Partial) -> Any:
    if type(local) in (bool, int, float, complex):
        return type(local)()  # only sums meet Python's numbers, whose dtype must stay open
    return with_data(local, lambda data: _identity(data.shape, data.dtype, partial))


def _identity(shape: tuple[int, ...], dtype: np.dtype[Any], partial: Partial) -> NDArray:
    if partial.op == "sum":
        return np.zeros(shape, dtype)
    return np.full(shape, partial.identity(dtype), dtype)


def _padded(data: NDArray, axis: int, size: int, partial: Partial, group: Group) -> NDArray:
    padded = _identity((*data.shape[:axis], size, *data.shape[axis + 1 :]), data.dtype, partial)
    take_piece(padded, axis, stretch(range(size), group.rank, group.size))[...] = data
    return padded


def _gathered_rows(local: SelectedRows, old: Sbp, group: Group) -> SelectedRows:
    if isinstance(old, Split):
        heights = group.allgather([local.height])
        rows = group.allgather(local.rows + heights[: group.rank].sum())
        return SelectedRows(rows, group.allgather(local.value), heights.sum())
    rows = group.allgather(local.rows)
    counts = group.allgather([len(local.rows)])
    if len(set(counts)) == 1 and np.array_equal(rows, np.tile(local.rows, group.size)):
        return SelectedRows(local.rows.copy(), group.allreduce(local.value), local.height)
    return SelectedRows(rows, group.allgather(local.value), local.height)
