"""Telling a wait that can never end from one that is merely long."""

from collections.abc import Mapping
from typing import NamedTuple

from .agreement import ranks_named
from .engine import Members


class StandstillError(RuntimeError):
    """A rank waits for another that will never come."""


class Status(NamedTuple):
    """Where a rank of the world has stopped."""

    swaps: dict[Members, int]  # how many it has begun in each of its groups
    waits_in: Members | None  # None if it has ended


def check_wait(me: int, stopped: Mapping[int, Status]) -> None:
    """Raises if the wait of `me` is hopeless.

    The others' statuses may be stale: a ring of ranks, each of which must finish the wait that it
    reported before the previous one can, is stuck whenever the reports were made.
    """
    awaited_by: dict[int, int] = {}
    waiters = [me]
    for waiter in waiters:
        swaps, group = stopped[waiter]
        if group is None:
            raise StandstillError(
                f"rank {waiter} has ended, but rank {awaited_by[waiter]} waits for it in a "
                "collective; every rank must make the same calls"
            )
        for other in group:
            if other not in stopped or stopped[other].swaps.get(group, 0) >= swaps[group]:
                continue
            if other == me:
                ring = [waiter]
                while ring[-1] != me:
                    ring.append(awaited_by[ring[-1]])
                places = (f"rank {rank} in that of {_place(stopped[rank])}" for rank in ring[::-1])
                raise StandstillError(
                    f"ranks wait for each other in different groups: {'; '.join(places)}"
                )
            if other not in awaited_by:
                awaited_by[other] = waiter
                waiters.append(other)


def _place(status: Status) -> str:
    return ranks_named(status.waits_in or ())
