"""Messages here are spelled out from docs/format.md, and not made by the encoder."""

import random
import struct
import tracemalloc

import numpy as np
import pytest

import opforge
from opforge import LoDTensor, SelectedRows, wire

BOOL, INT64, UINT8, FLOAT32 = 0, 4, 5, 11


def words(*numbers):
    return struct.pack(f"<{len(numbers)}Q", *numbers)


def text(raw):
    return words(len(raw)) + raw


def message(*parts, body=b""):
    """A part that is a number pads the head to a multiple of it."""
    head = bytes(24)
    for part in (*parts, 64 if body else 1):
        head += bytes(-len(head) % part) if isinstance(part, int) else part
    return b"\x89OPFRG\1\0" + words(len(head), len(head) + len(body)) + head[24:] + body


def array(code, *shape):
    return bytes([13, code, len(shape)]) + words(*shape)


def indices(*numbers):
    return array(INT64, len(numbers)), 16, words(*numbers)


def spelled(dtype, payload):
    return message(b"\x0d\xff" + text(dtype) + b"\1" + words(1), 16, payload)


def test_the_bytes_are_as_documented():
    large = np.ones(16385, np.uint8)
    value = {"a": (None, True, -2, 2**64, 1.5, 1j, "é", b"b"), "b": [large, np.array([7]), large]}
    assert opforge.dumps(value) == message(
        b"\x0b" + words(2) + text(b"a") + b"\x0a" + words(8) + b"\0\2\3" + words(2**64 - 2),
        b"\4" + text(bytes(8) + b"\1") + struct.pack("<BdBdd", 5, 1.5, 6, 0, 1),
        b"\7" + text(b"\xc3\xa9") + b"\x08" + text(b"b") + text(b"b") + b"\x09" + words(3),
        *(array(UINT8, 16385), *indices(7), array(UINT8, 16385)),
        body=large.tobytes() + bytes(63) + large.tobytes(),
    )


DAMAGED = {
    "not opforge data": b"\x80\x05 a pickle, and a fairly long one",
    "version 2": message(b"\0").replace(b"G\1", b"G\2"),
    "a head of 99": message(b"\0").replace(words(25), words(99), 1),
    "over the limit": message(b"\0").replace(words(25, 25), words(25, 2**60)),
    "longer than its value": message(b"\0\0"),
    "unknown kind 17": message(b"\x11"),
    "unknown dtype 15": message(array(15), 16, bytes(8)),
    "'.O' is not allowed": spelled(b"|O", bytes(8)),
    "'<M8.0s.' is not allowed": spelled(b"<M8[0s]", bytes(8)),
    "outside Unicode": spelled(b"<U1", struct.pack("<I", 0x110000)),
    "not UTF-8": message(b"\7" + text(b"\xff")),
    "repeats the key": message(b"\x0b" + words(2) + 2 * (text(b"k") + b"\0")),
    "nested": message((b"\x09" + words(1)) * 100_000, b"\0"),
    "limit of 67,108,864 values": message(b"\x09" + words(2**40)),
    "1 bytes are needed": message((b"\x09" + words(2**25)) * 100),
    "8,589,934,592 bytes are needed": message(b"\x08" + words(2**33), body=b"x"),
    "4,294,967,296 bytes are needed": message(array(FLOAT32, 2**30), body=bytes(9)),
    "65 dimensions": message(array(UINT8, *[1] * 65), 16, b"\0"),
    "shape is too large": message(array(FLOAT32, 2**32, 2**32), 16),
    "too large for any": message(array(FLOAT32, 0, 2**62), 16),
    "for any machine": message(array(UINT8, 2**63, 0), 16),
    "a bool is": message(array(BOOL, 1), 16, b"\2"),
    "bool is neither": message(array(BOOL, 20_000), body=bytes(19_999) + b"\2"),
    "neither 0 nor 1": message(b"\x0c\0\2"),
    "padding": message(b"\x09" + words(2), array(UINT8, 16385) * 2, body=b"\1" * 32833),
    "decrease from 3 to 2": message(b"\x10" + words(1), *indices(0, 3, 2), *indices(5, 6)),
    "at least one level": message(b"\x10" + words(0), *indices(5)),
    "row 2 is outside": message(b"\x0f" + words(2), *indices(2), *indices(5)),
    "1 rows but 2 values": message(b"\x0f" + words(2), *indices(0), *indices(5, 6)),
    "a height of": message(b"\x0f" + words(2**64 - 1), *indices(2**63), *indices(5)),
    "in place of an array": message(b"\x0f" + words(2), b"\0\0"),
    "array of float32": message(b"\x0f" + words(2), array(FLOAT32, 0), 16, *indices()),
}


@pytest.mark.parametrize("cause", DAMAGED)
def test_damage_is_named_and_allocates_little(cause, stream):
    tracemalloc.start()
    try:
        for decode in (opforge.loads, stream):
            with pytest.raises(ValueError, match=cause):
                decode(DAMAGED[cause])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4 << 20


def test_every_truncation_and_extension_is_refused():
    data = opforge.dumps({"a": np.arange(5), "b": "text"})
    for size in range(len(data)):
        with pytest.raises(ValueError, match="truncated"):
            opforge.loads(data[:size])
    for extra in range(1, 17):
        with pytest.raises(ValueError, match="damaged"):
            opforge.loads(data + bytes(extra))


def test_a_receiver_sets_its_own_limit():
    prefix = wire.bytes_head(2**40)[: wire.PREFIX_SIZE]
    assert wire.read_prefix(prefix) == (64, 64 + 2**40)
    with pytest.raises(ValueError, match="limit of 1,000"):
        wire.read_prefix(prefix, max_size=1000)


def test_a_bytes_head_must_agree_with_its_prefix():
    with pytest.raises(ValueError, match="damaged"):
        wire.bytes_length(wire.bytes_head(5).replace(words(5), words(6)))


def mutated(data, rng):
    data = bytearray(data)
    head_size = wire.read_prefix(data)[0]
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(head_size)
        match rng.randrange(5):
            case 0:
                data[at : at + 1] = [rng.choice([*range(18), 255])]
            case 1:
                data[at : at + 1] = rng.randbytes(1)
            case 2:
                data[at : at + 8] = words((2 ** rng.randrange(65) - rng.randrange(2)) % 2**64)
            case 3:
                data[at : at + 8] = bytes(8)
            case 4 if at > wire.PREFIX_SIZE and len(data) == head_size:
                data[at : at + rng.randrange(9)] = rng.randbytes(rng.randrange(9))
                head_size = len(data)
                data[8:24] = words(head_size, head_size)
    return bytes(data)


@pytest.mark.parametrize(
    "value",
    [
        {"a": [None, True, 1, 2**70, 1.5, 1j], "b": ("é", b"b", np.float16(1), np.True_)},
        [np.eye(2, dtype=bool), np.ones((2, 3), "f4").T, np.empty((0, 3))],
        [np.array(["ab"]), np.array([b"ab"]), np.array([1], "M8[2s]"), np.timedelta64(1, "D")],
        SelectedRows([0, 2], np.ones((2, 2), "f4"), 3),
        LoDTensor(np.ones(3), [[0, 2], [0, 1, 3]]),
        [np.ones(16385, bool), bytes(16385), SelectedRows(range(2049), np.ones(2049), 3000)],
    ],
    ids=["plain", "arrays", "text and times", "sparse", "ragged", "large"],
)
def test_a_mutated_message_is_a_value_or_a_value_error(value, assert_same, stream):
    rng, original, outcomes = random.Random(0), opforge.dumps(value), set()
    for _ in range(5000):
        data = mutated(original, rng)
        try:
            found = opforge.loads(data)
        except ValueError:
            outcomes.add("refused")
            if data[16:24] == words(len(data)):
                with pytest.raises(ValueError, match=r"\w"):
                    stream(data)
        else:
            outcomes.add("accepted")
            assert_same(stream(data), found)
            assert_same(opforge.loads(opforge.dumps(found)), found)
    assert outcomes == {"accepted", "refused"}
