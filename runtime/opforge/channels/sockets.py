"""Transports over a connected socket, in the clear or through TLS."""

import os
import select
import socket
import ssl
import weakref
from collections.abc import Sequence
from contextlib import suppress

from .transport import Bytes

_TLS_RECORD = 16 << 10
_NO_SIGNAL = int(socket.MSG_NOSIGNAL)  # a program may have restored SIGPIPE's default
_open_sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()


def keep_from_children(sock: socket.socket) -> None:
    """A forked child's copy would keep the connection up after this process has died."""
    _open_sockets.add(sock)


def _close_inherited() -> None:
    for sock in list(_open_sockets):
        sock.close()


os.register_at_fork(after_in_child=_close_inherited)


class SocketTransport:
    def __init__(self, sock: socket.socket, peer: str) -> None:
        sock.setblocking(False)
        keep_from_children(sock)
        self._socket = sock
        self.peer = peer

    def write(self, buffers: Sequence[Bytes], /) -> int:
        try:
            if len(buffers) == 1:
                return self._socket.send(buffers[0], _NO_SIGNAL)
            return self._socket.sendmsg(buffers, (), _NO_SIGNAL)
        except BlockingIOError:
            return 0

    def read_into(self, buffer: memoryview, /) -> int:
        try:
            count = self._socket.recv_into(buffer)
        except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
            return 0
        if not count:
            raise ConnectionResetError("the connection ended")
        return count

    def wait(self, read: bool, write: bool, seconds: float, /) -> None:
        descriptor = self._socket.fileno()
        if descriptor >= 0:
            poll = select.poll()
            poll.register(descriptor, read * select.POLLIN | write * select.POLLOUT)
            poll.poll(seconds * 1000)

    def close(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)  # wakes the threads in `wait`
        self._socket.close()


class TlsTransport(SocketTransport):
    """OpenSSL moves one record in a call, so these methods loop."""

    _socket: ssl.SSLSocket
    _has_decrypted = False  # bytes that OpenSSL holds, and so `poll` does not see

    def write(self, buffers: Sequence[Bytes], /) -> int:
        record = bytearray()
        for buffer in buffers:
            record += buffer[: _TLS_RECORD - len(record)]
            if len(record) == _TLS_RECORD:
                break
        first, count = memoryview(buffers[0]), 0
        with suppress(ssl.SSLWantReadError, ssl.SSLWantWriteError):
            count = self._socket.send(record)
            while len(first) - count >= _TLS_RECORD:
                count += self._socket.send(first[count : count + _TLS_RECORD])
        return count

    def read_into(self, buffer: memoryview, /) -> int:
        count = latest = super().read_into(buffer)
        with suppress(OSError):  # these bytes come first; the next call fails again
            while latest == _TLS_RECORD and count < len(buffer):
                latest = super().read_into(buffer[count:])
                count += latest
        self._has_decrypted = self._socket.pending() > 0
        return count

    def wait(self, read: bool, write: bool, seconds: float, /) -> None:
        if not (read and self._has_decrypted):
            super().wait(read, write, seconds)
