"""The engine whose ranks are the processes of an MPI job."""

import atexit
import os
import sys
import time
from collections import Counter
from contextlib import suppress
from types import TracebackType

import numpy as np
from mpi4py import MPI

from ..arrays import NDArray
from ..channels.transport import Transport
from ..wire import dumps, loads
from .board import Board, board_size
from .engine import TAG_SIZE, Members, Parcels
from .hosts import Seat, cpu_share, limit_threads, own_seat
from .mpi_network import Network
from .mpi_post import MpiTransport, Post
from .rank_channels import RankChannels
from .standstill import Status, check_wait

_BOARD_CAPACITY = 256 << 10  # a parcel is still in the cache when it is read
_NETWORK_CAPACITY = 4 << 20
_NETWORK_TOTAL = 256 << 20  # what a rank may receive in one swap, far below MPI's int counts
_SPIN_SECONDS, _CROWDED_SPIN_SECONDS = 500e-6, 50e-6
_PATIENCE_SECONDS = 1.0  # after this a waiting rank tells the others where it is
_FORWARDING_SECONDS = 0.2  # mpiexec drops the output that it has not passed on at an abort
_TAGS = 32768  # the fewest that MPI may have


class Process:
    """This process's part in the job. Making it is collective."""

    def __init__(self) -> None:
        self._pid, self._print_exception = os.getpid(), sys.excepthook
        sys.excepthook = self._fail
        self.comm = MPI.COMM_WORLD.Dup()
        self.post = Post(self.comm.Dup())
        self.channels = RankChannels()
        self.interrupted = False  # in mid-swap, so that this rank is out of step for good
        self._engines: dict[Members, MpiEngine] = {}
        host = self.comm.Split_type(MPI.COMM_TYPE_SHARED)
        seats = _seats(host)
        cpus = cpu_share(seats)
        limit_threads(cpus)
        self.spin = _SPIN_SECONDS if cpus else _CROWDED_SPIN_SECONDS
        ranks = host.group.Translate_ranks(None, self.comm.group)
        shared = all(seat.shares_memory for seat in seats)
        self.neighbours = set(ranks if shared else [self.comm.rank])
        host.Free()
        atexit.register(self._leave)

    def engine(self, members: Members) -> "MpiEngine":
        """They are kept, because MPI has few communicators and frees them only collectively."""
        if members not in self._engines:
            self._engines[members] = MpiEngine(self, members)
        return self._engines[members]

    def status(self, waits_in: Members | None) -> Status:
        return Status({members: each.swaps for members, each in self._engines.items()}, waits_in)

    def _fail(
        self, kind: type[BaseException], error: BaseException, traceback: TracebackType | None
    ) -> None:
        error.add_note(f"Raised on rank {self.comm.rank} of {self.comm.size}.")
        try:
            self._print_exception(kind, error, traceback)
        finally:
            if os.getpid() == self._pid:
                self._abort(130 if isinstance(error, KeyboardInterrupt) else 1)

    def _abort(self, code: int) -> None:
        try:
            for stream in (sys.stdout, sys.stderr):
                with suppress(OSError, ValueError):
                    stream.flush()
            time.sleep(_FORWARDING_SECONDS)
        finally:
            MPI.COMM_WORLD.Abort(code)
            os._exit(code)  # MPICH may return before the launcher has acted

    def _leave(self) -> None:
        if os.getpid() != self._pid or MPI.Is_finalized():
            return
        try:
            if self.interrupted:
                raise RuntimeError("this rank ended after an interrupted collective")
            self.channels.close()
            self.post.announce(self.status(None))
            self.post.close([engine.comm for engine in self._engines.values()])
        except BaseException as error:
            self._fail(type(error), error, error.__traceback__)


def _seats(host: MPI.Comm) -> list[Seat]:
    mine = np.frombuffer(dumps(tuple(own_seat())), np.uint8)
    parcels = Network(host, 0).swap(bytes(TAG_SIZE), mine, lambda: None)
    return [Seat(*loads(parcel.tobytes())) for parcel in parcels or ()]


class MpiEngine:
    def __init__(self, process: Process, members: Members) -> None:
        self.members, self.rank = members, members.index(process.comm.rank)
        self.channels = process.channels
        self.comm = process.comm.Create_group(process.comm.group.Incl(members))
        self.swaps = 0
        self._process = process
        self._streams: Counter[int] = Counter()
        self._long_swap, self._announce_at = 0, 0.0
        self._medium: Board | Network
        if process.neighbours.issuperset(members):
            self.capacity = _BOARD_CAPACITY
            self._medium = self._board()
        else:
            self.capacity = min(_NETWORK_CAPACITY, _NETWORK_TOTAL // len(members))
            self._medium = Network(self.comm, process.spin)

    def swap(self, tag: bytes, parcels: Parcels, /) -> list[NDArray] | None:
        process = self._process
        if process.interrupted:
            raise RuntimeError("a collective was interrupted, so this rank is out of step")
        self.swaps += 1
        try:
            return self._medium.swap(tag, parcels, self._watch)
        except BaseException:
            process.interrupted = True
            raise

    def subgroup(self, members: Members, /) -> "MpiEngine":
        return self._process.engine(members)

    def connect(self, peer: int, /) -> Transport:
        if MPI.Query_thread() < MPI.THREAD_MULTIPLE:
            raise RuntimeError("channels need MPI to be started with MPI_THREAD_MULTIPLE")
        self._streams[peer] += 1
        tag = self._streams[peer] % _TAGS
        return MpiTransport(self._process.post, self.comm, peer, self.members[peer], (tag, tag))

    def _board(self) -> Board:
        size = board_size(self.comm.size, self.capacity)
        self._window = MPI.Win.Allocate_shared(0 if self.rank else size, comm=self.comm)
        memory = memoryview(self._window.Shared_query(0)[0])  # type: ignore[arg-type]
        if self.rank == 0:
            np.frombuffer(memory, np.uint8).fill(0)
        self.comm.Barrier()
        return Board(memory, self.rank, self.comm.size, self.capacity, self._process.spin)

    def _watch(self) -> None:
        """Called now and then during a long wait."""
        post, status = self._process.post, self._process.status(self.members)
        if self._long_swap != self.swaps:
            self._long_swap, self._announce_at = self.swaps, time.monotonic() + _PATIENCE_SECONDS
        elif time.monotonic() > self._announce_at:
            self._announce_at = float("inf")
            post.announce(status)
        me = self.members[self.rank]
        check_wait(me, post.stopped() | {me: status})
