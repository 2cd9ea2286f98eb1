"""Point-to-point messages: where ranks have stopped, and the bytes of channels."""

import threading
import time
from collections import deque
from collections.abc import Sequence

from mpi4py import MPI

from ..channels.transport import Bytes
from ..wire import dumps, loads
from .mpi_network import poll
from .standstill import Status

_MESSAGE_BYTES = 1 << 20
_BYTES_IN_FLIGHT = 4 << 20
_MESSAGES_IN_FLIGHT = 256
_STREAM_SPIN = 100e-6


class Post:
    """One rank's news of the others, and its sends that nobody else looks after any more."""

    def __init__(self, comm: MPI.Intracomm) -> None:
        self.lock = threading.RLock()
        self._comm = comm
        self._stopped: dict[int, Status] = {}
        self._requests: list[MPI.Request] = []

    def adopt(self, requests: list[MPI.Request]) -> None:
        with self.lock:
            self._requests = [each for each in self._requests + requests if not each.Test()]

    def announce(self, status: Status) -> None:
        data = dumps((list(status.swaps.items()), status.waits_in))
        others = (rank for rank in range(self._comm.size) if rank != self._comm.rank)
        self.adopt([self._comm.Issend(data, rank) for rank in others])

    def stopped(self) -> dict[int, Status]:
        """The latest that each rank has announced."""
        with self.lock:
            while arrival := _receive(self._comm):
                swaps, waits_in = loads(arrival[1])
                self._stopped[arrival[0]] = Status(dict(swaps), waits_in)
            return dict(self._stopped)

    def has_ended(self, rank: int) -> bool:
        status = self.stopped().get(rank)
        return status is not None and status.waits_in is None

    def close(self, streams: list[MPI.Intracomm]) -> None:
        """Returns when all ranks are here and no message is under way, as `MPI_Finalize` needs."""

        def all_sent() -> bool:
            for comm in (self._comm, *streams):
                while _receive(comm):
                    pass
            self.adopt([])
            return not self._requests

        poll(all_sent, 0)
        barrier = self._comm.Ibarrier()
        poll(lambda: all_sent() and barrier.Test(), 0)


def _receive(comm: MPI.Intracomm) -> tuple[int, bytearray] | None:
    status = MPI.Status()
    message = comm.Improbe(status=status)
    if message is None:
        return None
    data = bytearray(status.Get_count())
    message.Recv(data)
    return status.source, data


class MpiTransport:
    """A stream as messages of one tag in each direction. An empty message ends it."""

    def __init__(
        self, post: Post, comm: MPI.Intracomm, peer: int, in_world: int, tags: tuple[int, int]
    ) -> None:
        self.peer = f"rank {peer}"
        self._post, self._comm, self._rank = post, comm, peer
        self._outgoing_tag, self._incoming_tag = tags
        self._in_world = in_world
        # Synchronous sends end only once they are received, which bounds the buffering.
        self._sends: deque[tuple[MPI.Request, int]] = deque()
        self._in_flight = 0
        self._arriving = MPI.Request()
        self._unread = memoryview(b"")
        self._ended = False

    def write(self, buffers: Sequence[Bytes], /) -> int:
        with self._post.lock:
            if self._ended:
                raise BrokenPipeError("the connection ended")
            if not self._writable():
                return 0
            message = bytearray()
            for buffer in buffers:
                message += buffer[: _MESSAGE_BYTES - len(message)]
            self._send(message)
            return len(message)

    def read_into(self, buffer: memoryview, /) -> int:
        with self._post.lock:
            if not self._readable():
                return 0
            if not self._unread:
                raise ConnectionResetError("the connection ended")
            count = min(len(buffer), len(self._unread))
            buffer[:count], self._unread = self._unread[:count], self._unread[count:]
            return count

    def wait(self, read: bool, write: bool, seconds: float, /) -> None:
        deadline = time.monotonic() + seconds

        def over() -> bool:
            with self._post.lock:
                if self._ended or (read and self._readable()) or (write and self._writable()):
                    return True
                return time.monotonic() >= deadline

        poll(over, _STREAM_SPIN)

    def close(self) -> None:
        with self._post.lock:
            self._ended = True
            self._send(bytearray())
            self._post.adopt([self._arriving, *(request for request, _ in self._sends)])

    def _send(self, message: bytearray) -> None:
        self._sends.append(
            (self._comm.Issend(message, self._rank, self._outgoing_tag), len(message))
        )
        self._in_flight += len(message)

    def _writable(self) -> bool:
        while self._sends and self._sends[0][0].Test():
            self._in_flight -= self._sends.popleft()[1]
        return self._in_flight < _BYTES_IN_FLIGHT and len(self._sends) < _MESSAGES_IN_FLIGHT

    def _readable(self) -> bool:
        if not (self._unread or self._ended):
            status = MPI.Status()
            message = self._comm.Improbe(self._rank, self._incoming_tag, status)
            if message is None:
                # A rank closes its channels, which delivers their messages, before it ends.
                self._ended = self._post.has_ended(self._in_world)
                return self._ended
            self._unread = memoryview(bytearray(status.Get_count()))
            self._arriving = message.Irecv(self._unread)
            self._ended = not self._unread
        return self._arriving.Test()
