"""Channels between processes and hosts."""

import secrets
import socket
import ssl
import threading
from collections import deque
from contextlib import suppress
from typing import Self

from . import handshake
from .addresses import Address, all_loopback, host_and_port, spelled
from .arguments import CAPACITY, TIMEOUT, checked_capacity, checked_timeout
from .channel import Channel
from .doorway import PROOF_SECONDS, Doorway
from .sockets import SocketTransport, TlsTransport, keep_from_children

# A host that vanishes sends no reset. These probes notice it in a minute.
_KEEPALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}


class Listener:
    """Lets clients in on a thread of its own, so `connect` does not wait for `accept`."""

    def __init__(
        self, address: Address, secret: bytes | str, tls: bool, timeout: float, capacity: int
    ) -> None:
        self.secret = secret
        self._key = handshake.secret_bytes(secret)
        self._timeout, self._capacity = checked_timeout(timeout), checked_capacity(capacity)
        family, _, _, _, local = socket.getaddrinfo(
            *host_and_port(address), type=socket.SOCK_STREAM
        )[0]
        tls = tls or not all_loopback(local)
        self._context = _tls_context(self._key, server_side=True) if tls else None
        self._socket = socket.create_server(local, family=family, backlog=socket.SOMAXCONN)
        keep_from_children(self._socket)
        self.address = spelled(self._socket.getsockname())
        self._doorway = Doorway(self._socket, self._key, tls)
        self._channels: deque[Channel] = deque()
        self._changed = threading.Condition()
        self._closed = False
        self._last_failure = ""
        self._thread = threading.Thread(target=self._serve, name="opforge listener", daemon=True)
        self._thread.start()

    def accept(self, timeout: float | None = None) -> Channel:
        """The channel to the next client that has proved the secret."""
        seconds = self._timeout if timeout is None else checked_timeout(timeout)
        with self._changed:
            self._changed.wait_for(lambda: self._channels or self._closed, seconds)
            if self._closed:
                raise ConnectionError(f"the listener at {self.address} is closed")
            if self._channels:
                return self._channels.popleft()
        wrong = self._doorway.rejected
        raise TimeoutError(
            f"no client joined {self.address} in {seconds:g} s"
            + (f"; {wrong} had a wrong secret" if wrong else "")
            + self._last_failure
        )

    def close(self) -> None:
        """Stop listening. Channels that were accepted stay open."""
        with self._changed:
            self._closed = True
            unaccepted, self._channels = self._channels, deque()
            self._changed.notify_all()
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)  # wakes the thread
        self._thread.join()
        for channel in unaccepted:  # an orderly close would tell them that all was received
            channel.abort()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<opforge.Listener at {self.address}>"

    def _serve(self) -> None:
        while not self._closed:
            for sock, tls in self._doorway.proven(0.5):
                if tls:  # it takes round trips, which others should not wait for
                    threading.Thread(target=self._welcome, args=(sock, tls), daemon=True).start()
                else:
                    self._welcome(sock, tls)
        self._doorway.close()

    def _welcome(self, sock: socket.socket, tls: bool) -> None:
        try:
            if tls and self._context is None:
                self._context = _tls_context(self._key, server_side=True)
            sock.settimeout(PROOF_SECONDS)
            transport = _transport(sock, self._context if tls else None, server_side=True)
        except (OSError, ImportError) as error:
            self._last_failure = f"; one with the right secret failed: {error}"
            sock.close()
            return
        channel = Channel(transport, timeout=self._timeout, capacity=self._capacity)
        with self._changed:
            if not self._closed:
                self._channels.append(channel)
                self._changed.notify()
                return
        channel.abort()


def listen(
    address: Address = "127.0.0.1:0",
    *,
    secret: bytes | str | None = None,
    tls: bool = False,
    timeout: float = TIMEOUT,
    capacity: int = CAPACITY,
) -> Listener:
    """Listen for clients that hold `secret`, which is made up if none is given.

    Off loopback, TLS is always used; `tls=True` asks for it on loopback too. `timeout` and
    `capacity` are those of each `Channel`.
    """
    if secret is None:
        secret = secrets.token_hex(32).encode()
    return Listener(address, secret, tls, timeout, capacity)


def connect(
    address: Address,
    *,
    secret: bytes | str,
    tls: bool = False,
    timeout: float = TIMEOUT,
    capacity: int = CAPACITY,
) -> Channel:
    """Open a channel to a listener that holds `secret`. The options are those of `listen`."""
    key, target = handshake.secret_bytes(secret), host_and_port(address)
    timeout, capacity, peer = checked_timeout(timeout), checked_capacity(capacity), spelled(target)
    try:
        with socket.create_connection(target, max(timeout, 0.001)) as sock:
            tls = tls or not all_loopback(sock.getsockname(), sock.getpeername())
            tls = handshake.greet_server(sock, peer, key, tls)
            context = _tls_context(key, server_side=False) if tls else None
            transport = _transport(sock, context, server_side=False)
    except TimeoutError:
        raise TimeoutError(f"{peer} did not answer in {timeout:g} s") from None
    except ConnectionRefusedError as error:
        raise ConnectionRefusedError(error.errno, f"nothing listens at {peer}") from None
    except ssl.SSLError as error:
        raise ConnectionError(f"TLS with {peer} failed: {error}") from None
    return Channel(transport, timeout=timeout, capacity=capacity)


def _tls_context(key: bytes, server_side: bool) -> ssl.SSLContext:
    from . import tls  # it needs an optional package

    return tls.context(key, server_side)


def _transport(
    sock: socket.socket, context: ssl.SSLContext | None, server_side: bool
) -> SocketTransport:
    """Takes the connection over from `sock`."""
    peer = spelled(sock.getpeername())
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
    for option, value in _KEEPALIVE.items():
        if hasattr(socket, option):
            sock.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
    if context:
        return TlsTransport(context.wrap_socket(sock, server_side=server_side), f"{peer} (TLS)")
    return SocketTransport(socket.socket(fileno=sock.detach()), peer)
