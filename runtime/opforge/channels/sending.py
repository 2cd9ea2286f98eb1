"""The sender's side of a message."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .. import wire
from ..wire.checksum import CHECKSUM_SIZE, Checksum
from .arguments import encoded_name
from .frames import LARGEST_WHOLE, Kind, encoded_error
from .link import Link
from .outbox import Outgoing
from .sources import SourceFile, cut, open_regular
from .transport import Bytes

Progress = Callable[[int, int], object]

_START_SIZE = 256  # of a head, in the first frame: enough to size the message and to spot bytes
_BATCH_SIZE = 256 << 10  # small slices share a write
_BATCH_BUFFERS = 256
_WHOLE, _BEGIN, _SLICE = int(Kind.WHOLE), int(Kind.BEGIN), int(Kind.SLICE)


def send_value(link: Link, name: str, value: object, slice_size: int, seconds: float) -> None:
    label, encoded = encoded_name(name), wire.encode(value)
    head, buffers, size = encoded.head, encoded.buffers, encoded.nbytes
    # Bytes may end up in a file, so they get a checksum.
    is_bytes = wire.bytes_length(head) is not None
    with link.lock:
        unasked = link.outbox.spend(size + is_bytes * CHECKSUM_SIZE)
    if unasked and size <= slice_size and size <= LARGEST_WHOLE - CHECKSUM_SIZE:
        if is_bytes:
            buffers, size = [*buffers, _digest(head, *buffers)], size + CHECKSUM_SIZE
        header = link.header(_WHOLE, len(label), size, 0)
        link.write([header + label + head, *buffers], seconds, ends_value=True)
        return
    start, rest = head[:_START_SIZE], memoryview(head)[_START_SIZE:]
    if unasked and not is_bytes and size - len(start) <= slice_size:
        # One write, which either ends the channel or succeeds: there is nothing to take back.
        number = next(link.outbox.numbers)
        begin = link.frame(_BEGIN, number, label, start)
        begin += link.header(_SLICE, 0, size - len(start), number)
        link.write([begin + rest, *buffers], seconds, ends_value=True)
        return

    with _outgoing(link, name) as message:
        kind = Kind.BEGIN if unasked else Kind.OFFER
        batch: list[Bytes] = [link.frame(kind, message.number, label, start)]
        if not unasked:
            _offer(link, message, batch.pop(), seconds)
        batched, checksum = 0, Checksum()
        for parts, count in cut([rest, *buffers], slice_size):
            # The last slice is often a short remainder, which should not cost a write of its own.
            if (batched >= _BATCH_SIZE and count == slice_size) or len(batch) > _BATCH_BUFFERS:
                _write(link, message, batch, seconds)
                batch, batched = [], 0
            batch += (link.header(_SLICE, 0, count, message.number), *parts)
            batched += count
            if is_bytes:
                checksum.update(*parts)
        if is_bytes or not unasked:
            digest = checksum.digest() if is_bytes else b""
            batch.append(link.frame(Kind.END, message.number, data=digest))
        _write(link, message, batch, seconds, ends_value=True)


def send_file(
    link: Link,
    name: str,
    path: str | os.PathLike[str],
    slice_size: int,
    seconds: float,
    progress: Progress | None,
) -> None:
    label, path = encoded_name(name), os.fspath(path)
    with _outgoing(link, name, is_file=True) as message:
        number = message.number
        try:
            file = open_regular(path)
        except OSError as error:
            with link.lock:  # the peer would otherwise wait in vain
                link.post(Kind.FAIL, 0, label, encoded_error(error))
            raise
        with file:
            source, sent = SourceFile(file), 0
            offer = link.frame(Kind.OFFER_FILE, number, label, wire.bytes_head(source.size))
            _offer(link, message, offer, seconds)
            for piece in source.slices(slice_size):
                _write(link, message, [link.header(_SLICE, 0, len(piece), number), piece], seconds)
                sent += len(piece)
                if progress:
                    progress(sent, source.size)
            if progress and not sent:
                progress(0, 0)
            for _ in source.verify():  # empty slices show the peer that this end is at work
                _write(link, message, [link.header(_SLICE, 0, 0, number)], seconds)
        end = link.frame(Kind.END, number, data=source.checksum.digest())
        _write(link, message, [end], seconds)
        if not _await(link, message, lambda: message.stored, seconds):
            raise TimeoutError(f"{link.peer} did not confirm {name!r} in {seconds:g} s")


@contextmanager
def _outgoing(link: Link, name: str, is_file: bool = False) -> Iterator[Outgoing]:
    """A message that fails is taken back. Of a file that had set out, the peer hears why."""
    with link.lock:
        message = link.outbox.add(name)
    try:
        yield message
    except BaseException as error:
        with link.lock:
            if is_file and message.granted:
                link.post(Kind.FAIL, message.number, data=encoded_error(error))
            else:
                link.post(Kind.WITHDRAW, message.number)
            link.flush()
        raise
    with link.lock:
        link.outbox.remove(message)


def _offer(link: Link, message: Outgoing, offer: Bytes, seconds: float) -> None:
    link.write([offer], seconds)
    if not _await(link, message, lambda: message.granted, seconds):
        raise TimeoutError(
            f"{link.peer} did not ask for {message.name!r} in {seconds:g} s: it has stalled, is "
            "not receiving, or lacks the capacity to hold the message unasked"
        )


def _write(
    link: Link, message: Outgoing, frames: list[Bytes], seconds: float, ends_value: bool = False
) -> None:
    if message.error:
        raise message.error
    link.write(frames, seconds, ends_value)


def _await(link: Link, message: Outgoing, answered: Callable[[], bool], seconds: float) -> bool:
    def progress() -> int | None:
        if message.error:
            raise message.error
        if answered():
            return None
        link.require_open()
        return 0

    return link.wait(progress, seconds)


def _digest(*pieces: Bytes) -> memoryview:
    checksum = Checksum()
    for piece in pieces:
        checksum.update(piece)
    return memoryview(checksum.digest())
