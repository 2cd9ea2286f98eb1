"""Ranks that make collective calls together."""

import math
from typing import Any, NoReturn

from ..arrays import NDArray
from ..channels.channel import Channel
from ..wire import dumps, loads
from . import collectives
from .agreement import NOTHING, call_named, refuse, share_bytes, share_counts, swap
from .collectives import cut, split_lengths
from .engine import Engine
from .operands import (
    apart,
    axis_of,
    call_on,
    destination,
    integer,
    operand,
    rank_in,
    reduction,
    resized,
)


class Group:
    """One rank's view of a group. Get one from `run`, `world` or `split`.

    All ranks make the same calls in the same order. If they do not, or one has a bad argument,
    each gets an error, and the group can be used on.
    """

    __opforge_kind__ = "Group"

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    @property
    def rank(self) -> int:
        return self._engine.rank

    @property
    def size(self) -> int:
        return len(self._engine.members)

    @property
    def members(self) -> tuple[int, ...]:
        """Which rank of the world each rank of this group is."""
        return self._engine.members

    def allreduce(self, x: object, op: str = "sum", *, out: NDArray | None = None) -> NDArray:
        """The elementwise `sum`, `max` or `min` of every rank's `x`."""
        try:
            array = operand(x)
            combine = reduction(op, array)
            result = destination(out, array.shape, array.dtype)
            array = array if out is x else apart(array, out)
        except Exception as error:
            refuse(self._engine, "allreduce", error)
        call = call_on("allreduce", array.dtype, array.shape, f"op={op}")
        collectives.allreduce(self._engine, call, array, combine, result)
        return result if out is None else out

    def broadcast(self, x: object, root: int = 0, *, out: NDArray | None = None) -> NDArray:
        """The `x` of `root`. That of the others gives only the dtype and shape."""
        try:
            array, root = operand(x), rank_in("root", root, self.size)
            result = destination(out, array.shape, array.dtype)
            nothing = destination(None, (0,), array.dtype)
            sent = nothing if self.rank != root else array if out is x else apart(array, out)
        except Exception as error:
            refuse(self._engine, "broadcast", error)
        call = call_on("broadcast", array.dtype, array.shape, f"root={root}")
        places = [result if rank == root else nothing for rank in range(self.size)]
        collectives.gather(self._engine, call, sent, places)
        return result if out is None else out

    def allgather(self, x: object, axis: int = 0, *, out: NDArray | None = None) -> NDArray:
        """Every rank's `x`, joined along `axis`, on which their lengths may differ."""
        try:
            array = operand(x)
            axis = axis_of("axis", axis, array)
        except Exception as error:
            refuse(self._engine, "allgather", error)
        call = call_on("allgather", array.dtype, array.shape, f"axis={axis}", axis)
        lengths = share_counts(self._engine, call, array.shape[axis])
        try:
            result = destination(out, resized(array.shape, axis, sum(lengths)), array.dtype)
            array = apart(array, out)
        except Exception as error:
            refuse(self._engine, "allgather", error)
        collectives.gather(self._engine, call.under_way(), array, cut(result, axis, lengths))
        return result if out is None else out

    def reduce_scatter(
        self, x: object, op: str = "sum", axis: int = 0, *, out: NDArray | None = None
    ) -> NDArray:
        """This rank's piece of `allreduce(x, op)`, cut along `axis` as by `numpy.array_split`."""
        try:
            array = operand(x)
            combine, axis = reduction(op, array), axis_of("axis", axis, array)
            lengths = split_lengths(array.shape[axis], self.size)
            result = destination(out, resized(array.shape, axis, lengths[self.rank]), array.dtype)
            pieces = cut(apart(array, out), axis, lengths)
        except Exception as error:
            refuse(self._engine, "reduce_scatter", error)
        call = call_on("reduce_scatter", array.dtype, array.shape, f"op={op}, axis={axis}")
        collectives.reduce_scatter(self._engine, call, pieces, combine, result)
        return result if out is None else out

    def alltoall(
        self,
        x: object,
        axis: int = 0,
        concat_axis: int | None = None,
        *,
        out: NDArray | None = None,
    ) -> NDArray:
        """Cut `x` along `axis` as `numpy.array_split` does, and send each rank its piece.

        What arrives is joined along `concat_axis` (by default `axis`), on which the ranks' lengths
        may differ.
        """
        try:
            array = operand(x)
            axis = axis_of("axis", axis, array)
            join = axis if concat_axis is None else axis_of("concat_axis", concat_axis, array)
        except Exception as error:
            refuse(self._engine, "alltoall", error)
        options = f"axis={axis}, concat_axis={join}"
        call = call_on("alltoall", array.dtype, array.shape, options, join)
        lengths = share_counts(self._engine, call, array.shape[join])
        longest = resized(array.shape, join, max(lengths))
        largest = math.prod(resized(longest, axis, split_lengths(longest[axis], self.size)[0]))
        if join == axis:
            lengths = [split_lengths(length, self.size)[self.rank] for length in lengths]
        try:
            pieces = cut(apart(array, out), axis, split_lengths(array.shape[axis], self.size))
            shape = resized(pieces[self.rank].shape, join, sum(lengths))
            result = destination(out, shape, array.dtype)
        except Exception as error:
            refuse(self._engine, "alltoall", error)
        places = cut(result, join, lengths)
        collectives.alltoall(self._engine, call.under_way(), pieces, places, largest)
        return result if out is None else out

    def barrier(self) -> None:
        """Return once every rank has called it."""
        self.agree("barrier")

    def agree(self, statement: str) -> None:
        """Raise `MismatchError` on every rank, showing each side, unless all give this text."""
        swap(self._engine, call_named(str(statement)), NOTHING)

    def exchange(self, value: object, purpose: str = "exchange") -> list[Any]:
        """A copy of every rank's `value`, which is small and anything that `opforge.dumps` takes.

        The ranks must give the same `purpose`, which names the call in errors.
        """
        try:
            data = dumps(value)
        except Exception as error:
            refuse(self._engine, purpose, error)
        return [loads(each) for each in share_bytes(self._engine, call_named(str(purpose)), data)]

    def split(self, color: int | None, key: int = 0) -> "Group | None":
        """The group of the ranks that give this `color`, ordered by `key` and then by rank.

        A rank that gives None joins no group, and gets None.
        """
        try:
            wish = (None if color is None else integer("color", color), integer("key", key))
        except Exception as error:
            refuse(self._engine, "split", error)
        wishes = self.exchange(wish, "split")
        if color is None:
            return None
        ranks = [rank for rank in range(self.size) if wishes[rank][0] == wish[0]]
        ranks.sort(key=lambda rank: wishes[rank][1])
        return Group(self._engine.subgroup(tuple(self.members[rank] for rank in ranks)))

    def channel(
        self, peer: int, *, timeout: float | None = None, capacity: int | None = None
    ) -> Channel:
        """This rank's end of the channel to `peer`: the same one until it is closed.

        It is no collective, and does not wait for the peer. It closes when the rank ends.
        """
        peer, engine = rank_in("peer", peer, self.size), self._engine
        if peer == self.rank:
            raise ValueError(f"peer must be another rank, not this one ({peer})")
        return engine.channels.to(engine.members, peer, engine.connect, timeout, capacity)

    def __repr__(self) -> str:
        return f"<opforge.dist.Group: rank {self.rank} of {self.size}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Group cannot be pickled or copied")
