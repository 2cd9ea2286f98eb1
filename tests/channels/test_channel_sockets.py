"""Secrets, TLS and damage on the way. Every socket here is the test's own, on loopback."""

import os
import random
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress

import numpy as np
import pytest

import opforge
from opforge import wire
from opforge.channels import AuthenticationError, ProtocolError, frames, handshake, tls
from opforge.channels.addresses import all_loopback, host_and_port
from opforge.channels.doorway import MOST_STRANGERS
from opforge.channels.frames import HEADER, Kind

SECRET = b"0123456789abcdef"
GREETING_SIZE = len(handshake.greeting(False))
TLS_FLAG = 16  # its offset in a greeting


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def server(stack):
    return stack.enter_context(opforge.listen(secret=SECRET, timeout=20))


@pytest.fixture
def dial(stack):
    return lambda address: stack.enter_context(socket.create_connection(host_and_port(address), 20))


def read(sock, size):
    data = b""
    while len(data) < size and (part := sock.recv(size - len(data))):
        data += part
    return data


def unchanged(source):
    return iter(lambda: source.recv(1 << 16), b"")


@pytest.fixture
def relay(stack, dial, aside):
    """The address of a go-between. `up` and `down` take a socket, and yield what to pass on."""

    def relay(server, up=unchanged, down=unchanged):
        door = stack.enter_context(socket.create_server(("127.0.0.1", 0)))

        def carry(edit, source, sink):
            with suppress(OSError):
                for data in edit(source):
                    sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

        def serve():
            near, far = stack.enter_context(door.accept()[0]), dial(server.address)
            aside(carry, down, far, near)
            carry(up, near, far)

        aside(serve)
        return door.getsockname()

    return relay


def editing_frames(edit):
    """`edit(kind, index among that kind, frame)` returns the bytes to pass on."""

    def up(source):
        yield read(source, handshake.ANSWER_SIZE)
        seen = []
        while header := read(source, HEADER.size):
            kind, name_size, size, _, _ = HEADER.unpack(header)
            yield edit(kind, seen.count(kind), header + read(source, name_size + size))
            seen.append(kind)

    return up


def recording(log):
    return lambda source: (log.extend(data) or data for data in unchanged(source))


def flipped(data, offset):
    return data[:offset] + bytes([data[offset] ^ 1]) + data[offset + 1 :]


@pytest.fixture
def edited_ends(server, relay, closing):
    def edited_ends(edit):
        client = opforge.connect(relay(server, editing_frames(edit)), secret=SECRET, timeout=20)
        return closing(client), closing(server.accept())

    return edited_ends


def test_a_wrong_secret_is_told_so_and_does_not_end_accept(server, aside, closing):
    accepting = aside(server.accept)
    code = f"import opforge; opforge.connect({server.address!r}, secret='x' * 16)"
    stranger = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "does not hold the same secret" in stranger.stderr
    closing(opforge.connect(server.address, secret=SECRET.decode())).send("x", 1)
    assert closing(accepting.result()).recv("x") == 1
    with pytest.raises(TimeoutError, match="1 had a wrong secret"):
        server.accept(timeout=0)


def test_silent_and_slow_clients_do_not_hold_up_accept(server, dial, closing):
    threads = threading.active_count()
    strangers = [dial(server.address) for _ in range(MOST_STRANGERS + 5)]
    assert len(read(strangers[-1], GREETING_SIZE)) == GREETING_SIZE
    strangers[-1].sendall(b"o")
    assert threading.active_count() <= threads
    assert len(read(strangers[0], 1000)) == GREETING_SIZE  # and then it was shown out
    closing(opforge.connect(server.address, secret=SECRET, timeout=5)).send("x", 1)
    assert closing(server.accept(timeout=5)).recv("x") == 1


def test_a_message_without_a_proof_is_not_read(server, dial):
    stranger, message = dial(server.address), opforge.dumps(np.arange(100))
    read(stranger, GREETING_SIZE)
    stranger.sendall(HEADER.pack(Kind.WHOLE, 1, len(message), 0, 0) + b"x" + message)
    assert read(stranger, len(handshake.REJECTION)) == handshake.REJECTION
    with pytest.raises(TimeoutError):
        server.accept(timeout=0)


def test_a_recorded_proof_does_not_work_twice(server, relay, dial, closing):
    said = bytearray()
    closing(opforge.connect(relay(server, recording(said)), secret=SECRET))
    closing(server.accept())
    assert SECRET not in said
    again = dial(server.address)
    read(again, GREETING_SIZE)
    again.sendall(said[: handshake.ANSWER_SIZE])
    assert read(again, 1000) == handshake.REJECTION


def test_a_client_rejects_its_own_proof(stack, aside):
    door = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    connecting = aside(opforge.connect, door.getsockname(), secret=SECRET)
    mirror = stack.enter_context(door.accept()[0])
    mirror.sendall(handshake.greeting(False))
    mirror.sendall(read(mirror, handshake.ANSWER_SIZE)[GREETING_SIZE:])
    assert isinstance(connecting.exception(), AuthenticationError)


def test_connecting_to_something_else(stack, aside):
    door = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    connecting = aside(opforge.connect, door.getsockname(), secret=SECRET)
    stack.enter_context(door.accept()[0]).sendall(b"HTTP/1.1 400 Bad Request\r\n" * 3)
    assert "not an opforge listener" in str(connecting.exception())
    with pytest.raises(TimeoutError, match="did not answer"):
        opforge.connect(door.getsockname(), secret=SECRET, timeout=0.1)


@pytest.mark.parametrize("asker", ["server", "client", "nobody"])
def test_either_end_can_require_tls(stack, relay, closing, asker):
    server = stack.enter_context(opforge.listen(secret=SECRET, tls=asker == "server"))
    said = bytearray()
    client = opforge.connect(relay(server, recording(said)), secret=SECRET, tls=asker == "client")
    closing(client).send("x", "a private matter")
    assert closing(server.accept(20)).recv("x") == "a private matter"
    assert (b"a private matter" in said) == (asker == "nobody")


@pytest.mark.parametrize("direction", ["up", "down"])
def test_a_request_for_tls_cannot_be_removed(stack, relay, direction):
    def without_tls(source):
        yield flipped(read(source, GREETING_SIZE), TLS_FLAG)
        yield from unchanged(source)

    server = stack.enter_context(opforge.listen(secret=SECRET, tls=direction == "down"))
    address = relay(server, **{direction: without_tls})
    with pytest.raises(AuthenticationError):
        opforge.connect(address, secret=SECRET, tls=direction == "up")


@pytest.mark.parametrize("client_secret", [SECRET, SECRET[::-1]])
def test_tls_alone_admits_only_holders_of_the_secret(stack, aside, client_secret):
    near, far = map(stack.enter_context, socket.socketpair())
    client = tls.context(client_secret, server_side=False)
    client.verify_mode = 0  # so that the server is the judge
    connecting = aside(lambda: stack.enter_context(client.wrap_socket(near)))
    serving = aside(tls.context(SECRET, server_side=True).wrap_socket, far, server_side=True)
    connecting.exception()
    assert (serving.exception() is None) == (client_secret == SECRET)
    with suppress(OSError):
        serving.result().close()


def test_which_addresses_may_go_without_tls():
    """These are only classified; nothing connects to them."""
    loopback = [("127.0.0.1", 1), ("127.8.0.1", 1), ("::1", 1, 0, 0), ("::ffff:127.0.0.1", 1)]
    assert all_loopback(*loopback)
    for host in ("0.0.0.0", "::", "192.0.2.1", "::ffff:192.0.2.1", "2001:db8::1"):
        assert not all_loopback(*loopback, (host, 1))


def test_tls_without_its_package_is_an_error():
    code = "import sys, opforge; sys.modules['cryptography'] = None; opforge.listen(tls=True)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "`tls` extra" in done.stderr


def test_a_secret_is_made_up_and_never_shown(stack, closing):
    first, second = (stack.enter_context(opforge.listen()) for _ in range(2))
    assert first.secret != second.secret
    client = closing(opforge.connect(first.address, secret=first.secret))
    assert first.secret.decode() not in repr([first, client, closing(first.accept())])


@pytest.mark.parametrize(
    ("address", "secret", "error", "text"),
    [
        ("127.0.0.1:0", b"x" * 15, ValueError, "at least 16 bytes"),
        ("127.0.0.1:0", "", ValueError, "at least 16 bytes"),
        ("127.0.0.1:0", 10**20, TypeError, "bytes or str"),
        ("127.0.0.1", SECRET, ValueError, "host:port"),
        (":0", SECRET, ValueError, "host:port"),
        ("127.0.0.1:65536", SECRET, ValueError, "host:port"),
        ("tcp://127.0.0.1:0", SECRET, ValueError, "host:port"),
        (8000, SECRET, TypeError, "host:port"),
    ],
)
@pytest.mark.parametrize("function", [opforge.listen, opforge.connect])
def test_bad_addresses_and_secrets(function, address, secret, error, text):
    with pytest.raises(error, match=text):
        function(address, secret=secret)


def test_closing_a_listener_wakes_accept(server, aside):
    accepting = aside(server.accept)
    server.close()
    assert isinstance(accepting.exception(), ConnectionError)


@pytest.mark.parametrize(
    ("damage", "text"),
    [(lambda frame: flipped(frame, 5000), "checksum"), (lambda frame: b"", "never came")],
    ids=["flipped bit", "withheld"],
)
def test_a_damaged_slice_of_a_file_fails_both_sides(server, relay, tmp_path, damage, text):
    (tmp_path / "source").write_bytes(random.Random(0).randbytes(50_000))
    (tmp_path / "model").write_bytes(b"old")
    edit = editing_frames(lambda *at: damage(at[2]) if at[:2] == (Kind.SLICE, 2) else at[2])
    code = (
        "import opforge, os\n"
        f"channel = opforge.connect({relay(server, edit)}, secret=os.environ['SECRET'])\n"
        "channel.send_file('model', 'source', slice_size=10_000)"
    )
    environment = {**os.environ, "SECRET": SECRET.decode()}
    with (
        subprocess.Popen(
            [sys.executable, "-c", code], cwd=tmp_path, env=environment, stderr=subprocess.PIPE
        ) as sender,
        server.accept() as channel,
    ):
        with pytest.raises(ValueError, match=text):
            channel.recv_file("model", tmp_path)
        assert text in sender.stderr.read().decode().splitlines()[-1]
    assert sorted(os.listdir(tmp_path)) == ["model", "source"]
    assert (tmp_path / "model").read_bytes() == b"old"


@pytest.mark.parametrize("size", [100, 100_000])
def test_bytes_have_a_checksum_too(edited_ends, tmp_path, size):
    a, b = edited_ends(
        lambda kind, _, frame: flipped(frame, -20) if kind in (Kind.WHOLE, Kind.SLICE) else frame
    )
    a.send("model", bytes(size))
    with pytest.raises(ValueError, match="checksum"):
        b.recv_file("model", tmp_path)
    assert not os.listdir(tmp_path)
    with pytest.raises(ValueError, match="could not receive 'model'"):
        a.close()


def test_a_timeout_in_mid_value_consumes_nothing(edited_ends):
    resume = threading.Event()

    def hold(kind, index, frame):
        if (kind, index) == (Kind.SLICE, 1):
            resume.wait(20)
        return frame

    a, b = edited_ends(hold)
    a.send("x", np.arange(5000), slice_size=10_000)
    with pytest.raises(TimeoutError, match="no more of 'x'"):
        b.recv("x", timeout=0.4)
    resume.set()
    assert np.array_equal(b.recv("x"), np.arange(5000))


@pytest.mark.parametrize("slice_size", [1 << 20, 4096])
def test_bad_offsets_are_refused_on_arrival(edited_ends, slice_size):
    good, bad = np.array([0, 1, 2]).tobytes(), np.array([0, 3, 2]).tobytes()
    a, b = edited_ends(lambda kind, _, frame: frame.replace(good, bad))
    a.send("x", opforge.LoDTensor(np.ones((2, 1000)), [[0, 1, 2]]), slice_size=slice_size)
    a.send("x", "next")
    with pytest.raises(ValueError, match="offsets"):
        b.recv("x")
    assert b.recv("x") == "next"


def frame(kind, data, number=1):
    return HEADER.pack(kind, 1, len(data), number, 0) + b"x" + data


@pytest.mark.parametrize(
    "nonsense",
    [
        frame(99, b""),
        frame(Kind.GO, bytes(8)),
        frame(Kind.BEGIN, b"not a head" * 9),
        frame(Kind.BEGIN, wire.bytes_head(frames.WINDOW)),
        HEADER.pack(Kind.WHOLE, 0, 1 << 31, 0, 0),
        frame(Kind.BEGIN, wire.bytes_head(3)) + HEADER.pack(Kind.SLICE, 0, 4, 1, 0),
    ],
    ids=["kind", "answer", "head", "beyond the window", "huge frame", "long slice"],
)
def test_nonsense_ends_the_channel(edited_ends, nonsense):
    a, b = edited_ends(lambda *_: nonsense)
    a.send("x", 1)
    with pytest.raises(ProtocolError, match="damaged"):
        b.recv("x")
