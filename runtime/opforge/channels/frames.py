"""The frames that a stream is cut into; docs/transfer.md says when each is sent."""

import errno
import struct
from collections.abc import Callable
from enum import IntEnum
from typing import Protocol

from .arguments import LARGEST_SLICE
from .transport import Bytes, Transport


class Kind(IntEnum):
    WHOLE = 1
    BEGIN = 2
    OFFER = 3
    OFFER_FILE = 4
    SLICE = 5
    END = 6
    WITHDRAW = 7
    FAIL = 8
    GO = 9
    STORED = 10
    REFUSE = 11
    CLOSE = 12


# The kind; the size of the name and of the data, which follow; the message's number; and how
# many bytes of the opposite stream have been read.
HEADER = struct.Struct("<HHIQQ")
WORD = struct.Struct("<Q")
LARGEST_WHOLE = 64 << 10  # also bounds the data of every other kind but SLICE
WINDOW = 8 << 20  # what a sender may send without asking
BOOKKEEPING = 1 << 10  # what a message counts for beside its bytes

_READ_AHEAD = 16 << 10
_BUFFERS_IN_A_WRITE = 256
_WHOLE, _SLICE = int(Kind.WHOLE), int(Kind.SLICE)  # looking up a member is slow
_HEADER_SIZE = HEADER.size


def encoded_error(error: BaseException) -> bytes:
    code = 0 if isinstance(error, ValueError) else getattr(error, "errno", None) or errno.EIO
    text = f"{type(error).__name__}: {error}"
    return WORD.pack(code) + text[:1000].encode(errors="replace")


def decoded_error(context: str, data: memoryview) -> Exception:
    (code,) = WORD.unpack_from(data)
    text = f"{context}: {str(data[WORD.size :], errors='replace')}"
    return OSError(code, text) if code else ValueError(text)


class Sink(Protocol):
    """Where the bytes of a slice go."""

    def space(self) -> memoryview: ...
    def filled(self, data: memoryview, /) -> None: ...


class FrameReader:
    """Reads slices straight into their sinks, and all else through a small buffer."""

    def __init__(
        self,
        transport: Transport,
        on_whole: Callable[[bytes, bytes], None],
        on_frame: Callable[[int, int, bytes, memoryview], None],
        on_slice: Callable[[int, int], Sink],
    ) -> None:
        self.position = 0  # bytes read
        self.confirmed = 0  # bytes of ours that the peer has read
        self.slice_left = 0
        self._transport = transport
        self._on_whole, self._on_frame, self._on_slice = on_whole, on_frame, on_slice
        self._buffer = memoryview(bytearray(HEADER.size + 2 * LARGEST_WHOLE + _READ_AHEAD))
        self._end = 0
        self._missing = 0  # of the frame at the start of the buffer
        self._sink: Sink

    def pull(self) -> int:
        """Reads once, and returns how much. Raises ValueError for bytes that make no sense."""
        direct = self.slice_left and self._sink.space()[: self.slice_left]
        if direct and len(direct) >= _READ_AHEAD:
            if count := self._transport.read_into(direct):
                self.position += count
                self.slice_left -= count
                self._sink.filled(direct[:count])
            return count
        end = self._end
        count = self._transport.read_into(self._buffer[end : end + self._missing + _READ_AHEAD])
        if count:
            self.position += count
            self._parse(end + count)
        return count

    def _parse(self, end: int) -> None:
        buffer, start = self._buffer, 0
        self._missing = 0
        while start < end:
            if self.slice_left:
                space = self._sink.space()[: min(self.slice_left, end - start)]
                space[:] = buffer[start : start + len(space)]
                start += len(space)
                self.slice_left -= len(space)
                self._sink.filled(space)
                continue
            name = start + _HEADER_SIZE
            if name > end:
                break
            kind, name_size, size, number, self.confirmed = HEADER.unpack_from(buffer, start)
            data = name + name_size
            if size > (LARGEST_SLICE if kind == _SLICE else LARGEST_WHOLE):
                raise ValueError(f"a frame of kind {kind} claims {size:,} bytes")
            if kind == _SLICE:
                self._sink, self.slice_left, start = self._on_slice(number, size), size, name
            elif data + size <= end:
                start = data + size
                label = buffer[name:data].tobytes()
                if kind == _WHOLE:
                    self._on_whole(label, buffer[data:start].tobytes())
                else:
                    self._on_frame(kind, number, label, buffer[data:start])
            else:
                self._missing = data + size - end
                break
        self._end = end - start
        if self._end:
            buffer[: self._end] = buffer[start:end]


class FrameWriter:
    """Bytes waiting for the transport. Whoever holds the link's lock may push them on."""

    def __init__(self, transport: Transport) -> None:
        self.queue: list[Bytes] = []
        self.queued = 0
        self.written = 0
        self._transport = transport

    def add(self, buffers: list[Bytes]) -> int:
        """Returns what `written` will be once they have gone."""
        for buffer in buffers:
            self.queued += len(buffer)
        self.queue += buffers
        return self.queued

    def flush(self) -> None:
        queue = self.queue
        while count := self._transport.write(queue[:_BUFFERS_IN_A_WRITE]):
            self.written += count
            if self.written == self.queued:
                queue.clear()
                return
            gone = 0
            while count >= len(queue[gone]):
                count -= len(queue[gone])
                gone += 1
            queue[: gone + 1] = [memoryview(queue[gone])[count:]]
