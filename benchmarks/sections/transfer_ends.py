"""Both ends of a connection on loopback, for each way of moving a value between processes.

Each way is a pair of functions. `serve(announce, value)` tells `announce` how to reach it, and
echoes for ever. `client(where, value, stack)` returns a function that makes one round trip.
"""

import pickle
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, NamedTuple

import grpc
import numpy as np
import zmq

import opforge

Announce = Callable[[Any], None]
Trip = Callable[[], Any]

_HOST = "127.0.0.1"
_ANY_LENGTH = [("grpc.max_send_message_length", -1), ("grpc.max_receive_message_length", -1)]
_pickled = partial(pickle.dumps, protocol=5)


def _serve_channel(announce: Announce, value: Any, tls: bool) -> None:
    with opforge.listen(f"{_HOST}:0", tls=tls) as listener:
        announce((listener.address, listener.secret))
        channel = listener.accept()
    with suppress(ConnectionError):
        while True:
            channel.send("x", channel.recv("x"))


def _channel_client(where: Any, value: Any, stack: ExitStack) -> Trip:
    channel = stack.enter_context(opforge.connect(where[0], secret=where[1]))

    def trip() -> Any:
        channel.send("x", value)
        return channel.recv("x")

    return trip


def _read_array(sock: socket.socket, like: np.ndarray) -> np.ndarray:
    array = np.empty_like(like)
    rest = array.data.cast("B")
    while rest:
        if not (count := sock.recv_into(rest)):
            raise ConnectionError
        rest = rest[count:]
    return array


def _serve_socket(announce: Announce, value: Any) -> None:
    with socket.create_server((_HOST, 0)) as listener:
        announce(listener.getsockname())
        sock, _ = listener.accept()
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    with sock, suppress(ConnectionError):
        while True:
            sock.sendall(_read_array(sock, value).data)


def _socket_client(where: Any, value: Any, stack: ExitStack) -> Trip:
    sock = stack.enter_context(socket.create_connection(where))
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)

    def trip() -> Any:
        sock.sendall(value)
        return _read_array(sock, value)

    return trip


def _send_frames(sock: "zmq.Socket[bytes]", value: Any) -> None:
    buffers: list[pickle.PickleBuffer] = []
    sock.send_multipart([_pickled(value, buffer_callback=buffers.append), *buffers], copy=False)


def _receive_frames(sock: "zmq.Socket[bytes]") -> Any:
    head, *buffers = (frame.buffer for frame in sock.recv_multipart(copy=False))
    return pickle.loads(head, buffers=buffers)


def _send_array(sock: "zmq.Socket[bytes]", array: np.ndarray) -> None:
    sock.send(f"{array.dtype.char} {' '.join(map(str, array.shape))}".encode(), zmq.SNDMORE)
    sock.send(array, copy=False)


def _receive_array(sock: "zmq.Socket[bytes]") -> np.ndarray:
    dtype, *shape = sock.recv().split()
    return np.ndarray(tuple(map(int, shape)), dtype.decode(), sock.recv(copy=False).buffer)


def _zmq_codec(value: Any) -> tuple[Callable[..., None], Callable[..., Any]]:
    is_array = isinstance(value, np.ndarray)
    return (_send_array, _receive_array) if is_array else (_send_frames, _receive_frames)


def _serve_zmq(announce: Announce, value: Any) -> None:
    sock, (send, receive) = zmq.Context().socket(zmq.PAIR), _zmq_codec(value)
    announce(sock.bind(f"tcp://{_HOST}:0").addr)
    while True:
        send(sock, receive(sock))


def _zmq_client(where: Any, value: Any, stack: ExitStack) -> Trip:
    sock = stack.enter_context(stack.enter_context(zmq.Context()).socket(zmq.PAIR))
    sock.connect(where)
    send, receive = _zmq_codec(value)

    def trip() -> Any:
        send(sock, value)
        return receive(sock)

    return trip


def _serve_grpc(announce: Announce, value: Any) -> None:
    echo = grpc.unary_unary_rpc_method_handler(lambda request, _: request, pickle.loads, _pickled)
    handler = grpc.method_handlers_generic_handler("bench", {"echo": echo})
    server = grpc.server(ThreadPoolExecutor(1), [handler], options=_ANY_LENGTH)
    port = server.add_insecure_port(f"{_HOST}:0")
    server.start()
    announce(f"ipv4:{_HOST}:{port}")
    server.wait_for_termination()


def _grpc_client(where: Any, value: Any, stack: ExitStack) -> Trip:
    options = [*_ANY_LENGTH, ("grpc.enable_http_proxy", 0)]
    channel = stack.enter_context(grpc.insecure_channel(where, options))
    return partial(channel.unary_unary("/bench/echo", _pickled, pickle.loads), value)


class Way(NamedTuple):
    serve: Callable[[Announce, Any], None]
    client: Callable[[Any, Any, ExitStack], Trip]


WAYS = {
    "opforge": Way(partial(_serve_channel, tls=False), _channel_client),
    "TLS": Way(partial(_serve_channel, tls=True), _channel_client),
    "socket": Way(_serve_socket, _socket_client),
    "pyzmq": Way(_serve_zmq, _zmq_client),
    "gRPC": Way(_serve_grpc, _grpc_client),
}
