"""Moves the frames of one channel, on whichever thread has reason to.

Bytes move under one lock and without blocking; threads sleep outside it. Of the callers that
wait, one leads: it watches the transport and reads for all. So a lone caller reads its own
message, with no other thread involved. While nobody calls, a caretaker thread reads instead.
"""

import copy
import os
import struct
import threading
import time
import weakref
from collections.abc import Callable

from .errors import ProtocolError
from .frames import HEADER, FrameReader, FrameWriter, Kind
from .inbox import Inbox
from .outbox import Outbox
from .transport import Bytes, Transport

_TICK = 0.1  # the longest that a caller sleeps without looking round
_IDLE = 0.02  # without a caller for this long, the caretaker reads
_CARETAKER_TICK = 0.5
_BYTES_IN_A_TURN = 1 << 20
_FAREWELL_SECONDS = 1.0
_ANSWERS = frozenset((Kind.GO, Kind.STORED, Kind.REFUSE))

_links: weakref.WeakSet["Link"] = weakref.WeakSet()


def _disown_inherited() -> None:
    for link in list(_links):
        link.disown()


os.register_at_fork(after_in_child=_disown_inherited)


class Link:
    def __init__(self, transport: Transport, timeout: float, capacity: int) -> None:
        self.peer, self.timeout = transport.peer, timeout
        self.lock = threading.RLock()
        self.inbox = Inbox(self.peer, capacity, self.post)
        self.outbox = Outbox(self.peer)
        self.ending: ConnectionError | None = None  # why no more messages can pass
        self.abandoned = False  # nothing refers to the channel any more
        self.finished = False  # the transport is closed
        self._transport = transport
        self._reader = FrameReader(
            transport, self.inbox.on_whole, self._on_frame, self.inbox.on_slice
        )
        self._writer = FrameWriter(transport)
        self._changed = threading.Condition(self.lock)
        self._leader: int | None = None  # a thread, so that its signal handlers can lead too
        self._followers = 0
        self._turns = 0  # taken by callers
        self._delivery_mark = 0  # the peer has every value once it has read this far
        self._peer_closed = self._reported = self._exchanging = False
        _links.add(self)

    def header(self, kind: int, name_size: int, size: int, number: int) -> bytes:
        return HEADER.pack(kind, name_size, size, number, self._reader.position)

    def frame(self, kind: int, number: int, name: bytes = b"", data: bytes = b"") -> bytes:
        return HEADER.pack(kind, len(name), len(data), number, self._reader.position) + name + data

    def post(self, kind: Kind, number: int, name: bytes = b"", data: bytes = b"") -> None:
        """Queues a small frame, to go with the next flush. The lock is held."""
        if not self.ending:
            self._writer.add([self.frame(kind, number, name, data)])

    def flush(self) -> None:
        """The lock is held."""
        if self._writer.queue:
            self._exchange(read=False)

    def require_open(self) -> None:
        if self.ending:
            self._reported = True
            raise copy.copy(self.ending)

    def write(self, buffers: list[Bytes], seconds: float, ends_value: bool = False) -> None:
        """Returns once the transport has taken these frames."""
        writer, mark = self._writer, 0
        try:
            with self.lock:
                if self.ending:
                    self.require_open()
                mark = writer.add(buffers)
                if ends_value:
                    self._delivery_mark = mark
                self._exchange(read=False)
            if writer.written < mark and not self.wait(lambda: self._unwritten(mark), seconds):
                self._reported = True
                raise TimeoutError(f"{self.peer} took no data for {seconds:g} s")
        except BaseException as error:
            if writer.written < mark:  # the rest lies in memory that the caller may now change
                with self.lock:
                    self._finish(self._cut_short(error))
            raise

    def wait(self, progress: Callable[[], int | None], seconds: float) -> bool:
        """Until `progress()` is None, or has stood still for `seconds`, which gives False."""
        me, mark, deadline = threading.get_ident(), None, 0.0
        slept, moved = False, True
        try:
            while True:
                with self.lock:
                    if self._leader == me:
                        self._leader = None
                    if slept:
                        self._turns += 1
                        moved = self._exchange(read=self._leader is None)
                    latest = progress()
                    if latest is None:
                        return True
                    now = time.monotonic()
                    if latest != mark:
                        mark, deadline = latest, now + seconds
                    elif now >= deadline + (_TICK if moved else 0):  # first read what is there
                        return False
                    if self.inbox.offers or self.inbox.unconfirmed:
                        self.inbox.hold_files_in_the_way()
                    nap = _TICK if now + _TICK < deadline else max(deadline - now, 0)
                    slept, write = True, bool(self._writer.queue)
                    if self._leader is None:
                        self._leader = me
                    elif not write:
                        self._follow(nap)
                        continue
                self._transport.wait(self._leader == me, write, nap)
        finally:
            if self._leader == me:
                self._leader = None

    def close(self, seconds: float) -> None:
        """Raises unless the peer has every value, or the caller has been told that it is lost."""
        with self.lock:
            self.post(Kind.CLOSE, 0)
            self.ending = self.ending or ConnectionError("the channel is closed")
            self.inbox.discard()
            self.flush()
            if self._delivered():
                seconds = min(seconds, _FAREWELL_SECONDS)
        try:
            answered = self.wait(lambda: None if self.finished else self._writer.written, seconds)
        finally:
            with self.lock:
                self._finish(self.ending)
                reported, self._reported = self._reported, True
                refusal, self.outbox.late_refusal = self.outbox.late_refusal, None
        if refusal:
            raise refusal
        if not (reported or self._delivered()):
            doubt = "so it may lack the last messages"
            if answered:
                raise ConnectionError(f"{self.peer} was lost before the channel closed, {doubt}")
            raise TimeoutError(f"{self.peer} did not answer close in {seconds:g} s, {doubt}")

    def abort(self) -> None:
        with self.lock:
            self.inbox.discard()
            self._finish(ConnectionError("the channel is closed"))
            self._reported = True

    def take_care(self) -> None:
        """Reads while no caller does. Returns when the link is finished or abandoned."""
        while not (self.finished or self.abandoned):
            turns = self._turns
            time.sleep(_IDLE)
            while not (self.finished or self.abandoned):
                with self.lock:
                    if self._leader or self._turns != turns:
                        break
                    self._exchange(read=True)
                    if self.inbox.offers or self.inbox.unconfirmed:
                        self.inbox.hold_overdue_files()
                    write = bool(self._writer.queue)
                self._transport.wait(True, write, _CARETAKER_TICK)

    def disown(self) -> None:
        """In a forked child. The parent goes on using the stream and the unfinished files."""
        self.lock = threading.RLock()
        self.ending = ConnectionError("a channel cannot be used in a child made by fork")
        self.finished = self._reported = True
        self._parents_inbox, self.inbox = self.inbox, Inbox(self.peer, 0, self.post)
        self._writer.queue.clear()

    def _delivered(self) -> bool:
        return self._peer_closed or self._reader.confirmed >= self._delivery_mark

    def _unwritten(self, mark: int) -> int | None:
        if self._writer.written >= mark:
            return None
        if self.finished:
            self.require_open()
        return self._writer.written

    def _follow(self, seconds: float) -> None:
        self._followers += 1
        try:
            self._changed.wait(seconds)
        finally:
            self._followers -= 1

    def _exchange(self, read: bool) -> bool:
        """Moves what can move now, and returns whether anything was read."""
        if self.finished or self._exchanging:  # the latter only in a signal handler
            return False
        reader, count = self._reader, 0
        try:
            self._exchanging = True
            if read and not self._peer_closed:
                count = latest = reader.pull()
                while latest and reader.slice_left and count < _BYTES_IN_A_TURN:
                    latest = reader.pull()
                    count += latest
            if self._writer.queue:
                try:
                    self._writer.flush()
                except OSError:
                    while reader.pull():  # what the peer sent before it went is still good
                        pass
                    raise
            if self._peer_closed and not self._writer.queue:
                self._finish(None)
        except OSError as error:
            self._finish(ConnectionError(f"lost {self.peer}: {error.strerror or error}"))
        except (ValueError, struct.error) as error:
            self._finish(ProtocolError(f"{self.peer} sent damaged data: {error}"))
        except BaseException as error:
            self._finish(self._cut_short(error))  # bytes may have moved uncounted
            raise
        finally:
            self._exchanging = False
        if self._followers:
            self._changed.notify_all()
        return count > 0

    def _on_frame(self, kind: int, number: int, name: bytes, data: memoryview) -> None:
        if kind in _ANSWERS:
            self.outbox.on_frame(kind, number, name, data)
        elif kind == Kind.CLOSE:
            self.post(Kind.CLOSE, 0)
            self._peer_closed = True
            self.ending = self.ending or ConnectionError(f"{self.peer} closed the channel")
        else:
            self.inbox.on_frame(kind, number, name, data)

    def _cut_short(self, error: BaseException) -> ConnectionError:
        self._reported = True
        return ConnectionError(
            f"the channel to {self.peer} was ended by a {type(error).__name__} in mid-slice"
        )

    def _finish(self, reason: ConnectionError | None) -> None:
        if not self.finished:
            self.finished = True
            self.ending = self.ending or reason
            self._writer.queue.clear()
            self._transport.close()
            self.inbox.drop_unfinished()
            self._changed.notify_all()
