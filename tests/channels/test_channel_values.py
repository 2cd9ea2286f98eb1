"""Values, on every transport."""

import gc
import pickle
import threading
import time

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from opforge import LoDTensor, SelectedRows

MIB = 1 << 20


def noise(size, seed=0):
    return np.random.default_rng(seed).integers(0, 256, size, np.uint8)


@pytest.mark.parametrize("slice_size", [61, MIB])
@pytest.mark.parametrize(
    "value",
    [
        None,
        "é",
        b"",
        bytes(noise(70_000)),
        np.float32(1.5),
        np.zeros((0, 3)),
        np.arange(40_000.0).reshape(200, 200)[::-2, 1::3],
        {"a": [noise(20_001), (noise(30_003, 1), 2.5)], "b": b"x"},
        {f"w{index}": np.full(9, index) for index in range(1000)},
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_arrives_equal(ends, value, slice_size):
    a, b = ends
    a.send("x", value, slice_size=slice_size)
    received = b.recv("x")
    assert type(received) is type(value)
    np.testing.assert_equal(received, value)


@pytest.mark.parametrize("size", [0, 3, 4, 5])
def test_sizes_around_a_slice(ends, size):
    a, b = ends
    a.send("bytes", bytes(range(size)), slice_size=4)
    a.send("array", np.arange(size, dtype=np.uint8), slice_size=4)
    assert b.recv("bytes") == bytes(range(size))
    assert b.recv("array").tolist() == list(range(size))


def test_sparse_and_ragged_rows(ends):
    a, b = ends
    a.send("rows", SelectedRows([0, 0], [[1], [2]], 2))
    a.send("ragged", LoDTensor([5, 6, 7], [[0, 1, 3]]))
    assert b.recv("rows").to_dense().tolist() == [[3], [0]]
    ragged = b.recv("ragged")
    assert (ragged.values.tolist(), ragged.offsets.tolist()) == ([5, 6, 7], [0, 1, 3])


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    messages=st.lists(
        st.tuples(
            st.sampled_from(["", "a", "b/é"]),
            st.sampled_from([0, 1, 16_383, 16_384, 65_400, 65_536, 300_000]),
            st.sampled_from([999, 16_384, MIB]),
            st.booleans(),
        ),
        max_size=8,
    )
)
def test_names_are_independent_and_each_keeps_its_order(ends, messages):
    a, b = ends
    for seed, (name, size, slice_size, as_bytes) in enumerate(messages):
        data = noise(size, seed)
        a.send(name, bytes(data) if as_bytes else data, slice_size=slice_size)
    for seed, (name, size, _, _) in sorted(enumerate(messages), key=lambda item: item[1][0]):
        assert bytes(b.recv(name)) == bytes(noise(size, seed))


def test_a_value_may_change_once_send_returns(ends):
    a, b = ends
    data = np.ones(3 * MIB, np.uint8)
    a.send("x", data)
    data[:] = 0
    received = b.recv("x")
    assert received.all()
    assert received.flags.writeable


def test_both_sides_send_first(ends, aside):
    def exchange(channel, seed):
        channel.send("x", noise(32 * MIB, seed))
        return channel.recv("x")

    other = aside(exchange, ends[0], 0)
    assert np.array_equal(exchange(ends[1], 1), noise(32 * MIB, 0))
    assert np.array_equal(other.result(), noise(32 * MIB, 1))


def test_a_later_name_overtakes_a_large_unclaimed_message(ends):
    a, b = ends
    a.send("large", noise(20 * MIB))
    a.send("small", 1)
    assert b.recv("small") == 1
    assert np.array_equal(b.recv("large"), noise(20 * MIB))


def test_a_message_over_the_capacity_waits_for_its_call(open_ends, aside):
    a, b = open_ends(capacity=MIB)
    sending = aside(a.send, "large", noise(10 * MIB))
    with pytest.raises(TimeoutError, match=r"'large'.*capacity"):
        b.recv("small", timeout=0.5)
    a.send("small", 1)
    assert b.recv("small") == 1
    assert not sending.done()
    assert np.array_equal(b.recv("large"), noise(10 * MIB))
    sending.result()


def test_unclaimed_messages_hold_the_sender_back(open_ends):
    a, b = open_ends(capacity=12 * MIB)
    sent = 0

    def flood():
        nonlocal sent
        for index in range(100):
            a.send("x", np.full(MIB, index, np.uint8), timeout=0.5)
            sent += 1

    with pytest.raises(TimeoutError, match="capacity"):
        flood()
    assert 11 <= sent <= 12 + 8
    assert [b.recv("x")[0] for _ in range(sent)] == list(range(sent))
    a.send("x", "the one that timed out was taken back")
    assert isinstance(b.recv("x"), str)


def test_a_stream_far_longer_than_the_capacity_flows(open_ends, aside):
    a, b = open_ends(capacity=0)
    sending = aside(lambda: [a.send("x", np.full(5000, index)) for index in range(400)])
    assert [b.recv("x")[-1] for _ in range(400)] == list(range(400))
    sending.result()


def test_a_timeout_consumes_nothing(ends):
    a, b = ends
    a.send("typo", 0)
    with pytest.raises(TimeoutError, match=r"no message named 'x'.*'typo'"):
        b.recv("x", timeout=0.2)
    with pytest.raises(TimeoutError):
        b.recv("x", timeout=0)
    a.send("x", 1)
    a.send("x", 2)
    assert [b.recv("x"), b.recv("x", timeout=float("inf"))] == [1, 2]


def test_other_names_are_not_progress(ends, aside):
    a, b = ends
    waiting = aside(b.recv, "x", timeout=0.1)
    for _ in range(2000):
        a.send("chatter", 0)
        time.sleep(0.005)
        if waiting.done():
            break
    assert isinstance(waiting.exception(0), TimeoutError)


def test_threads_share_both_ends(ends, aside):
    a, b = ends
    sizes = [10, 70_000, 3 * MIB, 0, 9 * MIB, 100]

    def ask(name):
        for size in sizes:
            a.send(name, np.full(size, int(name), np.uint8))
            assert np.array_equal(a.recv(name), np.full(size, int(name) + 1))

    def answer(name):
        for _ in sizes:
            b.send(name, b.recv(name) + 1)

    for future in [aside(role, name) for name in "1357" for role in (ask, answer)]:
        future.result()


def test_threads_that_ask_for_one_name_each_get_their_own(ends, aside):
    a, b = ends
    takers = [aside(lambda: [b.recv("x") for _ in range(50)]) for _ in range(4)]
    for index in range(200):
        a.send("x", index)
    shares = [taker.result() for taker in takers]
    assert all(share == sorted(share) for share in shares)
    assert sorted(index for share in shares for index in share) == list(range(200))


def test_close_at_once_loses_nothing(ends):
    a, b = ends
    b.send("never read", noise(100_000))
    a.send("x", noise(6 * MIB))
    a.close()
    assert np.array_equal(b.recv("x"), noise(6 * MIB))
    for call in (lambda: b.recv("x"), lambda: b.send("x", 1), lambda: a.recv("never read")):
        with pytest.raises(ConnectionError, match="closed"):
            call()
    b.close()
    a.close()


def test_close_wakes_callers_at_both_ends(ends, aside):
    waiting = [aside(end.recv, "x") for end in (*ends, *ends)]
    time.sleep(0.05)
    ends[0].close()
    assert all(isinstance(future.exception(), ConnectionError) for future in waiting)


def test_closed_channels_leave_no_thread(open_ends):
    before = set(threading.enumerate())
    a, b = open_ends()
    with a, b:
        threads = set(threading.enumerate()) - before
    for thread in threads:
        thread.join(10)
    assert threads
    assert not any(thread.is_alive() for thread in threads)


def test_a_dropped_channel_delivers_and_closes():
    from opforge.channels import pair

    a, b = pair(timeout=20)
    a.send("x", noise(MIB))
    del a
    gc.collect()
    with pytest.raises(ConnectionError, match="closed"):
        b.recv("y")
    assert np.array_equal(b.recv("x"), noise(MIB))


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda end: end.send("x", np.array([object()])), TypeError, "object"),
        (lambda end: end.send(1, 1), TypeError, "name must be a str"),
        (lambda end: end.recv("x" * 1025), ValueError, "at most 1024"),
        (lambda end: end.send("x", 1, slice_size=0), ValueError, "slice_size"),
        (lambda end: end.send("x", 1, slice_size=4.0), TypeError, "slice_size"),
        (lambda end: end.recv("x", timeout=-1), ValueError, "timeout"),
        (lambda end: end.recv("x", timeout=float("nan")), ValueError, "timeout"),
        (lambda end: end.recv("x", timeout="1"), TypeError, "timeout"),
        (pickle.dumps, TypeError, "cannot be pickled"),
    ],
)
def test_a_bad_call_leaves_the_channel_usable(ends, call, error, text):
    a, b = ends
    with pytest.raises(error, match=text):
        call(a)
    a.send("x", "next")
    assert b.recv("x") == "next"
