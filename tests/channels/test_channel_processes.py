"""Peers in other processes that exit, die, stall, are interrupted or run out of disk."""

import filecmp
import os
import random
import signal
import time

import numpy as np
import pytest

MIB = 1 << 20


@pytest.fixture
def folder(tmp_path):
    """Beside a large `source`, a folder with an older `model`."""
    (tmp_path / "source").write_bytes(random.Random(0).randbytes(MIB) * 40)
    path = tmp_path / "folder"
    path.mkdir()
    (path / "model").write_bytes(b"old")
    return path


def listing(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def stop(process):
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)


def test_exit_at_once_loses_nothing(start_peer):
    channel, process = start_peer("""
        channel.recv("go")
        channel.send("x", np.arange(700_000))
    """)
    channel.send("never read", np.zeros(50_000))
    channel.send("go", None)
    assert process.wait(20) == 0
    assert np.array_equal(channel.recv("x"), np.arange(700_000))
    channel.close()


def test_the_end_of_a_multiprocessing_child_closes_its_channel(start_peer):
    code = """
        import multiprocessing, os, sys, opforge
        def child():
            global channel
            channel = opforge.connect(sys.argv[1], secret=os.environ["SECRET"])
            channel.send("x", bytes(5_000_000))
        multiprocessing.get_context("fork").Process(target=child).start()
    """
    channel, _ = start_peer(code, prologue="")
    with pytest.raises(ConnectionError, match="closed the channel"):
        channel.recv("y")
    assert channel.recv("x") == bytes(5_000_000)


def test_a_forked_child_neither_uses_the_channel_nor_keeps_it_up(start_peer, tmp_path):
    channel, process = start_peer("""
        if os.fork() == 0:
            try:
                channel.send("x", "child")
            except ConnectionError as error:
                print(error, flush=True)
            os.close(1)
            for _ in range(600):
                time.sleep(0 if os.path.exists("done") else 0.05)
            os._exit(0)
        channel.send("x", channel.recv("x"))
        time.sleep(60)
    """)
    assert "fork" in process.stdout.readline()
    channel.send("x", "parent")
    assert channel.recv("x") == "parent"
    process.kill()
    with pytest.raises(ConnectionError, match="lost"):
        channel.recv("x")
    (tmp_path / "done").touch()


def test_what_a_lost_peer_had_sent_can_still_be_received(start_peer):
    channel, process = start_peer("channel.send('x', 1); os.kill(os.getpid(), signal.SIGKILL)")
    process.wait(20)
    with pytest.raises(ConnectionError, match="lost"):
        channel.recv("y")
    assert channel.recv("x") == 1
    with pytest.raises(ConnectionError, match="lost"):
        channel.send("x", 1)


def test_a_sender_killed_in_mid_slice(start_peer, folder):
    channel, process = start_peer("channel.send_file('model', 'source', slice_size=16 << 20)")
    with pytest.raises(ConnectionError, match="lost"):
        channel.recv_file("model", folder, progress=lambda done, _: done and process.kill())
    assert listing(folder) == {"model": b"old"}


def test_a_receiver_killed_in_mid_slice(start_peer, folder):
    channel, _ = start_peer("""
        die = lambda done, total: done and os.kill(os.getpid(), signal.SIGKILL)
        channel.recv_file("model", "folder", progress=die)
    """)
    with pytest.raises(ConnectionError, match="lost"):
        channel.send_file("model", folder.parent / "source", slice_size=16 * MIB)
    assert listing(folder) == {"model": b"old"}


def test_a_full_disk_fails_both_sides(start_peer, folder):
    channel, _ = start_peer("""
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
        try:
            channel.recv_file("model", "folder")
        except OSError as error:
            channel.send("error", error.strerror)
    """)
    with pytest.raises(OSError, match=r"could not receive 'model'.*too large"):
        channel.send_file("model", folder.parent / "source")
    assert "too large" in channel.recv("error")
    assert listing(folder) == {"model": b"old"}


def test_a_source_that_another_process_changes(start_peer, folder):
    channel, process = start_peer("""
        try:
            channel.send_file("model", "source", progress=lambda sent, _: sent > 1 << 20
                              or channel.recv("changed"))
        except OSError as error:
            print(error)
    """)

    def change(done, _):
        if done == MIB:
            with open(folder.parent / "source", "r+b") as file:
                file.write(b"new")
            channel.send("changed", None)

    with pytest.raises(OSError, match="changed while"):
        channel.recv_file("model", folder, progress=change)
    assert "changed while" in process.stdout.readline()
    assert listing(folder) == {"model": b"old"}


def test_every_wait_on_a_stalled_peer_times_out(start_peer, folder):
    channel, process = start_peer("time.sleep(60)")
    stop(process)
    channel.send("small", 1)
    for call in (
        lambda: channel.recv("x", timeout=0.1),
        lambda: channel.send("x", np.zeros(20 * MIB, np.uint8), timeout=0.1),
        lambda: channel.send_file("x", folder / "model", timeout=0.1),
        lambda: channel.close(timeout=0.1),
    ):
        with pytest.raises(TimeoutError):
            call()


def test_a_stall_in_mid_slice_ends_the_channel(start_peer):
    channel, process = start_peer("time.sleep(60)")
    stop(process)
    with pytest.raises(TimeoutError, match="took no data"):
        channel.send("x", np.zeros(8 * MIB - 4096, np.uint8), timeout=0.2)
    with pytest.raises(ConnectionError, match="mid-slice"):
        channel.send("x", 1)


def test_close_raises_if_the_peer_died_without_the_last_message(start_peer):
    channel, process = start_peer("time.sleep(60)")
    stop(process)
    channel.send("x", 1)
    process.kill()
    with pytest.raises(ConnectionError, match="may lack"):
        channel.close()


def test_ctrl_c_ends_a_wait_and_consumes_nothing(start_peer):
    channel, process = start_peer("""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            channel.send("waiting", None)
            channel.recv("x")
        except KeyboardInterrupt:
            channel.send("interrupted", None)
        channel.send("x", channel.recv("x"))
    """)
    channel.recv("waiting")
    time.sleep(0.25)
    process.send_signal(signal.SIGINT)
    channel.recv("interrupted")
    channel.send("x", 5)
    assert channel.recv("x") == 5


def test_a_signal_handler_can_use_the_channel(start_peer):
    channel, _ = start_peer("""
        signal.signal(signal.SIGALRM, lambda *_: channel.send("y", channel.recv("y")))
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        channel.send("x", channel.recv("x"))
    """)
    time.sleep(0.25)
    for name in "yx":
        channel.send(name, name)
        assert channel.recv(name) == name


MEASURE = """
def peak():
    with open("/proc/self/status") as status:
        return int(status.read().partition("VmHWM:")[2].split()[0]) * 1024
before = peak()
"""
needs_proc = pytest.mark.skipif(not os.path.exists("/proc/self/status"), reason="reads /proc")


@pytest.fixture
def two_peers(start_peer):
    """Runs a sender and a receiver that are joined directly. Returns each one's extra memory."""

    def two_peers(sender, receiver):
        report = "\nchannel.send('extra', peak() - before)"
        listens = """
server = opforge.listen(tls="TLS" in channel.peer)
channel.send("where", [server.address, server.secret])
link = server.accept()"""
        connects = """
address, secret = channel.recv("where")
link = opforge.connect(address, secret=secret)"""
        first, _ = start_peer(connects + MEASURE + sender + report)
        second, _ = start_peer(listens + MEASURE + receiver + report)
        first.send("where", second.recv("where"))
        extra = [end.recv("extra", timeout=600) for end in (first, second)]
        print(f"extra memory: sender {extra[0] / MIB:.1f} MiB, receiver {extra[1] / MIB:.1f} MiB")
        return extra

    return two_peers


@needs_proc
@pytest.mark.parametrize("size", [128 * MIB, pytest.param(4096 * MIB, marks=pytest.mark.slow)])
def test_a_file_takes_little_memory_even_with_a_slow_receiver(two_peers, tmp_path, size):
    source, target = tmp_path / "source", tmp_path / "model"
    with source.open("wb") as file:
        for offset in (0, size // 2, size - 8):
            file.seek(offset)
            file.write((offset + 1).to_bytes(8))
    try:
        extra = two_peers(
            "link.send_file('model', 'source')",
            "time.sleep(0.5); link.recv_file('model', '.', progress=lambda *_: time.sleep(0.002))",
        )
        assert max(extra) < 16 * MIB
        assert filecmp.cmp(source, target, shallow=False)
    finally:
        source.unlink()
        target.unlink(missing_ok=True)


@needs_proc
@pytest.mark.parametrize("size", [64 * MIB, pytest.param(2**31 + MIB, marks=pytest.mark.slow)])
def test_a_tensor_costs_its_own_size(two_peers, size):
    count = size // 8
    extra = two_peers(
        f"link.send('x', np.arange({count}))",
        f"x = link.recv('x'); assert x.shape == ({count},)\n"
        f"for at in range(0, {count}, 1 << 16):\n"
        "    assert (x[at : at + (1 << 16)] == np.arange(at, at + (1 << 16))).all()",
    )
    assert max(extra) < size + 8 * MIB
