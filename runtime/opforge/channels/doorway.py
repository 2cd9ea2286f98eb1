"""A listening socket's clients, until they have proved the secret."""

import selectors
import socket
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from . import handshake
from .addresses import all_loopback
from .sockets import keep_from_children

PROOF_SECONDS = 10
MOST_STRANGERS = 128


@dataclass
class _Stranger:
    greeting: bytes
    deadline: float
    answer: bytes = b""


class Doorway:
    """One thread serves all strangers and waits for none. Each costs a socket and 130 bytes."""

    def __init__(self, listening: socket.socket, key: bytes, tls: bool) -> None:
        self.rejected = 0
        self._listening, self._key, self._tls = listening, key, tls
        self._strangers: dict[socket.socket, _Stranger] = {}  # oldest first
        self._selector = selectors.PollSelector()
        listening.setblocking(False)
        self._selector.register(listening, selectors.EVENT_READ)

    def proven(self, seconds: float) -> Iterator[tuple[socket.socket, bool]]:
        """Waits once. Yields the clients that proved the secret, and whether TLS follows."""
        ready = {key.fileobj for key, _ in self._selector.select(seconds)}
        for sock, stranger in list(self._strangers.items()):
            if sock in ready:
                yield from self._hear(sock, stranger)
            elif time.monotonic() > stranger.deadline:
                self._dismiss(sock)
        if self._listening in ready:
            self._admit()

    def close(self) -> None:
        for sock in list(self._strangers):
            self._dismiss(sock)
        self._listening.close()

    def _admit(self) -> None:
        try:
            sock, address = self._listening.accept()
        except OSError:
            time.sleep(0.01)  # with no descriptor free, the socket stays ready
            return
        if len(self._strangers) == MOST_STRANGERS:
            self._dismiss(next(iter(self._strangers)))
        keep_from_children(sock)
        sock.setblocking(False)
        greeting = handshake.greeting(self._tls or not all_loopback(address))
        self._strangers[sock] = _Stranger(greeting, time.monotonic() + PROOF_SECONDS)
        self._selector.register(sock, selectors.EVENT_READ)
        with suppress(OSError):  # reading will fail too
            sock.sendall(greeting)

    def _hear(
        self, sock: socket.socket, stranger: _Stranger
    ) -> Iterator[tuple[socket.socket, bool]]:
        try:
            part = sock.recv(handshake.ANSWER_SIZE - len(stranger.answer))
            stranger.answer += part
            if part and len(stranger.answer) < handshake.ANSWER_SIZE:
                return
            verdict = handshake.judge_client(self._key, stranger.greeting, stranger.answer)
            self.rejected += bool(part) and verdict is None
            sock.sendall(verdict[0] if verdict else handshake.REJECTION)
        except OSError:
            verdict = None
        if verdict:
            self._forget(sock)
            yield sock, verdict[1]
        else:
            self._dismiss(sock)

    def _forget(self, sock: socket.socket) -> None:
        self._selector.unregister(sock)
        del self._strangers[sock]

    def _dismiss(self, sock: socket.socket) -> None:
        self._forget(sock)
        sock.close()
