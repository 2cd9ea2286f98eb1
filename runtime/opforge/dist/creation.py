"""Makes global tensors out of plain values."""

import os
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from ..dtypes import dtype_named
from ..handover import frozen
from ..sbp import Broadcast, Partial, Sbp, Split
from ..signatures import shape_of
from .contents import (
    checked,
    checksum,
    checksum_of,
    data_of,
    indices_of,
    kind_of,
    layout_of,
    with_data,
)
from .group import Group
from .layout import Layout, Spread, checked_spread, shown, varies, whole
from .mesh import Mesh, mesh_of
from .moves import identity_like
from .operands import resized
from .tensor import GlobalTensor


def distribute(value: object, sbp: Sbp | Spread, placement: Group | Mesh) -> GlobalTensor:
    """Spreads a copy of rank 0's value. That of the other ranks is ignored, and may be None."""
    mesh = mesh_of(placement)
    group, ledger = mesh.group, mesh._ledger
    is_root = group.rank == 0
    local = ledger.together("distribute", lambda: checked(value) if is_root else None)
    header = (kind_of(local), data_of(local).dtype.name, shape_of(local)) if is_root else None
    kind, name, shape = group.exchange(header, "distribute")[0]
    dtype = dtype_named(name)
    spread = ledger.together(
        "distribute", lambda: checked_spread(sbp, mesh, len(shape), dtype, kind)
    )
    ledger.agree(f"distribute as {shown(spread)} on {mesh.shape}")
    if kind != "array":
        local = group.exchange(local, "distribute")[0]
        return GlobalTensor(local, layout_of(local, mesh, whole(mesh), {})).to(spread)
    for axis, each in enumerate(spread):
        if not any(mesh.coordinates[axis + 1 :]):  # the others are served along later axes
            so_far = Layout(mesh, (*spread[:axis], *whole(mesh)[axis:]), shape, dtype)
            nothing = np.broadcast_to(np.zeros((), dtype), tuple(map(len, so_far.held())))
            line = mesh.along(axis)
            local = _scattered(nothing if line.rank else local, each, line)
    return GlobalTensor(local, Layout(mesh, spread, shape, dtype))


def _scattered(array: Any, sbp: Sbp, line: Group) -> Any:
    """Only the first rank's array has data."""
    if isinstance(sbp, Partial):
        return identity_like(array, sbp) if line.rank else array.copy()
    if isinstance(sbp, Broadcast):
        return line.broadcast(array)
    sent = np.empty(resized(array.shape, sbp.axis, 0), array.dtype) if line.rank else array
    return line.alltoall(sent, sbp.axis)


class _Report(NamedTuple):
    """What a rank tells the others of its piece."""

    shape: tuple[int, ...]
    indices: int  # their checksum
    data: int  # its checksum, where some other rank should have the same
    memory: tuple[str, int, int]  # the process, and the addresses that the piece keeps


def from_local(
    piece: object, sbp: Sbp | Spread, placement: Group | Mesh, *, copy: bool = True
) -> GlobalTensor:
    """The tensor that has each rank's piece. With `copy=False`, it uses the piece's memory."""
    mesh = mesh_of(placement)
    ledger = mesh._ledger
    local = ledger.together("from_local", lambda: checked(piece))
    kind, dtype, ndim = kind_of(local), data_of(local).dtype, len(shape_of(local))
    spread = ledger.together("from_local", lambda: checked_spread(sbp, mesh, ndim, dtype, kind))
    ledger.agree(f"from_local of a {ndim}-d {kind} of {dtype} as {shown(spread)} on {mesh.shape}")
    if copy:
        local = with_data(local, np.copy)
    data = data_of(local)
    own = _Report(
        shape_of(local),
        checksum(*indices_of(local)),
        checksum(data) if Broadcast() in spread else 0,
        (f"{os.uname().nodename} {os.getpid()}", *(byte_bounds(data) if data.size else (0, 0))),
    )
    reports = [_Report(*each) for each in mesh.group.exchange(tuple(own), "from_local")]
    layout = layout_of(local, mesh, spread, {})
    layout = replace(layout, shape=_whole_shape(layout, reports))
    _verify(layout, reports)
    return GlobalTensor(local, layout)


def _whole_shape(layout: Layout, reports: list[_Report]) -> tuple[int, ...]:
    shape = [0] * len(layout.shape)
    for rank, report in enumerate(reports):
        places = list(zip(layout.spread, layout.mesh.coordinates_of(rank), strict=True))
        for axis, size in enumerate(report.shape):
            shape[axis] += size * all(sbp == Split(axis) or not at for sbp, at in places)
    return tuple(shape)


def _verify(layout: Layout, reports: list[_Report]) -> None:
    mesh = layout.mesh
    for rank, report in enumerate(reports):
        place = mesh.coordinates_of(rank)
        if report.shape != (wanted := tuple(map(len, layout.held(place)))):
            raise ValueError(
                f"from_local: rank {rank} has a piece of shape {report.shape}, but its piece of "
                f"{layout.shape} as {shown(layout.spread)} has {wanted}; "
                "splits are those of numpy.array_split"
            )
        for axis, sbp in enumerate(layout.spread):
            first = int(np.ravel_multi_index(resized(place, axis, 0), mesh.shape))
            shares_indices = layout.kind != "SelectedRows" or not varies(sbp)
            if shares_indices and report.indices != reports[first].indices:
                raise ValueError(f"from_local: ranks {first} and {rank} differ in rows or offsets")
            if sbp == Broadcast() and report.data != reports[first].data:
                raise ValueError(f"from_local: ranks {first} and {rank} differ, but are {sbp}")
    for (first, one), (second, other) in combinations(enumerate(r.memory for r in reports), 2):
        if one[0] == other[0] and max(one[1], other[1]) < min(one[2], other[2]):
            raise ValueError(f"from_local: ranks {first} and {second} share memory; pass copy=True")


def lent(value: Any, mesh: Mesh, label: str) -> GlobalTensor:
    """A read-only view of a tensor, or of a plain value that the ranks turn out to agree on."""
    if isinstance(value, GlobalTensor):
        if value.placement != mesh:
            raise ValueError(f"{label} is on {value.placement}, but must be on {mesh}")
        return GlobalTensor(frozen(value.local), value._layout)
    try:
        local = frozen(checked(value))
    except Exception as error:
        mesh._ledger.refuse(label, error)
    layout = layout_of(local, mesh, whole(mesh), {})
    mesh._ledger.agree(f"{label}, {layout.text}, with the checksum {checksum_of(local):08x}")
    return GlobalTensor(local, layout)


def assign(out: GlobalTensor, result: GlobalTensor) -> GlobalTensor:
    same = result._layout.spread == out._layout.spread
    np.copyto(out.local, (result if same else result.to(out.sbp)).local)
    return out


def check_destination(op: str, out: GlobalTensor, result: GlobalTensor) -> None:
    if out._layout.kind != "array" or out.dtype != result.dtype:
        raise TypeError(f"{op}: out is {out._layout.text}, but the result is {result.dtype}")
    if (out.shape, out.placement) != (result.shape, result.placement):
        raise ValueError(f"{op}: out is {out}, but the result is {result}")
