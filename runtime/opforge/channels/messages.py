"""A message at the receiver, from its first frame until a call takes it."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import wire
from ..wire.checksum import Checksum
from .bodies import Body, DiskBody, MemoryBody, store
from .frames import BOOKKEEPING, Kind


class Claim:
    """A call's request for the next message of a name. `recv_file` has a target."""

    __slots__ = ("message", "name", "target")

    def __init__(self, name: bytes, target: Path | None = None) -> None:
        self.name, self.target = name, target
        self.message: Message | None = None


class Message:
    name: bytes
    cost = BOOKKEEPING  # what it takes of the capacity while unclaimed
    number = 0
    claim: Claim | None = None
    done = True  # it has arrived, or failed
    error: BaseException | None = None
    awaits_confirmation = False
    offered_at = 0.0
    steps = 0  # grows with every sign of life

    @property
    def label(self) -> str:
        return self.name.decode(errors="replace")

    def contents_progress(self) -> tuple[int, int] | None:
        """Bytes received and in all, if it is a file or `bytes`."""
        return None

    def value(self) -> Any:
        raise NotImplementedError

    def store(self, target: Path) -> None:
        store(target, self.value())

    def can_be_taken_again(self) -> bool:
        """After `store` has failed."""
        return True

    def discard(self) -> None:
        pass


class FailedMessage(Message):
    def __init__(self, name: bytes, error: Exception) -> None:
        self.name, self.error = name, error


class WholeMessage(Message):
    def __init__(self, name: bytes, data: bytes) -> None:
        self.name, self._data = name, data
        self.cost = len(data) + BOOKKEEPING

    def contents_progress(self) -> tuple[int, int] | None:
        size = wire.bytes_length(self._data[: wire.read_prefix(self._data)[0]])
        return None if size is None else (size, size)

    def value(self) -> Any:
        return wire.loads(self._data)


class _Discard:
    _space = memoryview(bytearray(64 << 10))

    def space(self) -> memoryview:
        return self._space

    def filled(self, data: memoryview) -> None:
        pass


DISCARD = _Discard()


class SlicedMessage(Message):
    """Takes no memory until `open`. `settle` is told once that it has arrived, or cannot."""

    done = False

    def __init__(
        self,
        name: bytes,
        number: int,
        start: bytes,
        kind: int,
        settle: Callable[["SlicedMessage", Exception | None], None],
    ) -> None:
        self.name, self.number, self._start, self._settle = name, number, start, settle
        self.is_file = self.awaits_confirmation = kind == Kind.OFFER_FILE
        self.offered_at = time.monotonic()
        head_size, self.size = wire.read_prefix(start)
        self.cost = self.size + BOOKKEEPING
        self.received = len(start)
        self._contents_size = wire.bytes_length(start)
        self._checksum = None if self._contents_size is None else Checksum()
        # An offer may be taken back until its END, even if its start holds all of it.
        self._has_end = self._checksum is not None or kind != Kind.BEGIN
        self._body: Body | None = None
        if len(start) > head_size or (self.is_file and not self._checksum):
            raise ValueError(f"the first frame of {self.label!r} is not the start of its head")

    def open(self, target: Path | None) -> None:
        try:
            # A file that no call has asked for waits on disk.
            if self._checksum and (target or (self.is_file and not self.claim)):
                self._body = DiskBody(self.size - self.received, target)
            else:
                self._body = MemoryBody(self._start)
        except (OSError, ValueError, MemoryError) as error:
            self._settle(self, error)
        else:
            self._settle_if_whole()

    def space(self) -> memoryview:
        return (self._body or DISCARD).space()

    def filled(self, data: memoryview) -> None:
        if self._body is None:
            return
        self.received += len(data)
        self.steps += 1
        if self._checksum:
            self._checksum.update(data)
        try:
            self._body.filled(data)
        except (OSError, ValueError, MemoryError) as error:
            self._settle(self, error)
        else:
            self._settle_if_whole()

    def end(self, digest: memoryview) -> None:
        if self._body is None:
            raise ValueError(f"the end of {self.label!r} before its go-ahead")
        if self.received < self.size:
            flaw = f"{self.size - self.received:,} of its bytes never came"
        elif self._checksum and self._checksum.digest() != digest:
            flaw = "the checksum does not match"
        else:
            flaw = ""
        self.done = not flaw  # `recv_file` looks without the lock, and must see the error first
        self._settle(self, ValueError(f"{self.label!r} is damaged: {flaw}") if flaw else None)

    def contents_progress(self) -> tuple[int, int] | None:
        size = self._contents_size
        return None if size is None else (size - (self.size - self.received), size)

    def value(self) -> Any:
        assert self._body
        return self._body.value()

    def store(self, target: Path) -> None:
        assert self._body
        self._body.store(target)

    def can_be_taken_again(self) -> bool:
        return self._body is not None and self._body.intact()

    def discard(self) -> None:
        body, self._body = self._body, None
        if body:
            body.discard()

    def _settle_if_whole(self) -> None:
        if self.received == self.size and not self._has_end:
            self.done = True
            self._settle(self, None)
