"""The engine whose ranks are threads of one process."""

import socket
import threading
from collections import defaultdict
from itertools import chain

from ..arrays import NDArray
from ..channels.sockets import SocketTransport
from ..channels.transport import Transport
from .engine import Members, Parcels
from .rank_channels import RankChannels
from .standstill import StandstillError, Status, check_wait

_PATIENCE_SECONDS = 0.05  # after this a waiting rank looks whether it waits in vain

_Post = tuple[bytes, list[NDArray]]


class RunEnded(BaseException):
    """Unwinds a rank because another has failed."""


class Hall:
    """What the ranks of one run share. `changed` guards all of it."""

    def __init__(self, size: int) -> None:
        self.changed = threading.Condition()
        self.failure: BaseException | None = None
        self.swaps: list[dict[Members, int]] = [{} for _ in range(size)]
        self.stopped: dict[int, Status] = {}
        self.posts: defaultdict[Members, dict[int, _Post]] = defaultdict(dict)
        self.channels = [RankChannels() for _ in range(size)]
        # For each rank, by group and peer, its ends of the streams that the peer opened first.
        self.unclaimed: list[defaultdict[tuple[Members, int], list[socket.socket]]] = [
            defaultdict(list) for _ in range(size)
        ]
        self.ended: set[int] = set()

    def fail(self, error: BaseException) -> None:
        with self.changed:
            if self.failure is None:
                self.failure = error
            self.changed.notify_all()

    def leave(self, rank: int) -> None:
        self.channels[rank].drop()
        with self.changed:
            for end in chain.from_iterable(self.unclaimed[rank].values()):
                end.close()
            self.ended.add(rank)
            self.stopped[rank] = Status(self.swaps[rank], None)
            self.changed.notify_all()


class ThreadEngine:
    capacity = 4 << 20

    def __init__(self, hall: Hall, members: Members, me: int) -> None:
        self.members, self.rank = members, members.index(me)
        self.channels = hall.channels[me]
        self._hall, self._me = hall, me

    def swap(self, tag: bytes, parcels: Parcels, /) -> list[NDArray] | None:
        hall, members = self._hall, self.members
        # Copies let a rank go on, and change its arrays, while the others still read.
        if isinstance(parcels, list):
            copies = [parcel.copy() for parcel in parcels]
        else:
            copies = [parcels.copy()] * len(members)
        with hall.changed:
            if hall.failure is not None:
                raise RunEnded
            swaps = hall.swaps[self._me]
            swaps[members] = swaps.get(members, 0) + 1
            posts = hall.posts[members]
            posts[self.rank] = (tag, copies)
            if len(posts) == len(members):
                del hall.posts[members]
                hall.changed.notify_all()
            else:
                self._await(posts)
        if any(theirs != tag for theirs, _ in posts.values()):
            return None
        return [posts[rank][1][self.rank] for rank in range(len(members))]

    def _await(self, posts: dict[int, _Post]) -> None:
        hall = self._hall

        def over() -> bool:
            return len(posts) == len(self.members) or hall.failure is not None

        while not hall.changed.wait_for(over, _PATIENCE_SECONDS):
            hall.stopped[self._me] = Status(dict(hall.swaps[self._me]), self.members)
            try:
                check_wait(self._me, hall.stopped)
            except StandstillError as error:
                hall.fail(error)  # even if this rank catches it, the run cannot go on
                raise
        if len(posts) < len(self.members):
            raise RunEnded

    def subgroup(self, members: Members, /) -> "ThreadEngine":
        return ThreadEngine(self._hall, members, self._me)

    def connect(self, peer: int, /) -> Transport:
        hall, in_world = self._hall, self.members[peer]
        with hall.changed:
            if waiting := hall.unclaimed[self._me][self.members, peer]:
                end = waiting.pop(0)
            else:
                end, other = socket.socketpair()
                hall.unclaimed[in_world][self.members, self.rank].append(other)
                if in_world in hall.ended:
                    other.close()
        return SocketTransport(end, f"rank {peer}")
