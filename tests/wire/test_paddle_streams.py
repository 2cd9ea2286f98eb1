import random
import struct

import ml_dtypes
import numpy as np
import pytest

from opforge import LoDTensor, SelectedRows, paddle

CODES = {
    **dict(zip(["?", "i2", "i4", "i8", "f2", "f4", "f8"], range(7), strict=True)),
    **dict(zip(["u1", "i1", ml_dtypes.bfloat16, "c8", "c16"], range(20, 25), strict=True)),
}


def body(descriptor, elements):
    return struct.pack("<Ii", 0, len(descriptor)) + descriptor + elements


def dense(body, *lod):
    levels = [struct.pack(f"<Q{len(level)}Q", 8 * len(level), *level) for level in lod]
    return struct.pack("<IQ", 0, len(lod)) + b"".join(levels) + body


def sparse(rows, height, body):
    return struct.pack(f"<IQ{len(rows)}qq", 0, len(rows), *rows, height) + body


PAIR = body(b"\x08\x05\x10\x02", struct.pack("<2f", 1, 2))
PAIR_VALUES = np.array([1, 2], "f4")
STREAMS = [
    (dense(body(b"\x08\x14\x10\xac\x02", bytes(300))), np.zeros(300, "u1")),
    (dense(body(b"\x08\x06", struct.pack("<d", 1.5))), np.array(1.5)),
    (dense(body(b"\x08\x05\x10\x00\x10\x03", b"")), np.empty((0, 3), "f4")),
    (dense(PAIR, [0, 2], [0, 1, 2]), LoDTensor(PAIR_VALUES, [[0, 2], [0, 1, 2]])),
    (sparse([7, 7], 10, PAIR), SelectedRows([7, 7], PAIR_VALUES, 10)),
]


def kind_of(value):
    return "selected_rows" if isinstance(value, SelectedRows) else "dense"


@pytest.mark.parametrize(("data", "value"), STREAMS, ids=lambda each: type(each).__name__)
def test_both_directions(assert_same, data, value):
    assert paddle.dumps(value) == data
    assert_same(paddle.loads(data, kind=kind_of(value)), value)


@pytest.mark.parametrize("dtype", CODES)
def test_every_dtype_and_layout(assert_same, dtype):
    array = np.arange(6).reshape(2, 3).astype(dtype)
    data = dense(body(bytes([8, CODES[dtype], 16, 2, 16, 3]), array.tobytes()))
    swapped = array.byteswap().view(array.dtype.newbyteorder())
    for layout in (array, np.asfortranarray(array), array.repeat(2, 1)[:, ::2], swapped):
        assert paddle.dumps(layout) == data
    assert_same(paddle.loads(data), array)
    assert paddle.loads(data).flags.writeable


def test_packed_dimensions():
    data = dense(body(b"\x08\x14\x12\x03\x02\xac\x02", bytes(600)))
    assert paddle.loads(data).shape == (2, 300)


@pytest.mark.parametrize(
    ("cause", "kind", "data"),
    [
        ("version is 1", "dense", b"\1" + dense(PAIR)[1:]),
        ("are left", "dense", dense(PAIR)[:-1]),
        ("follow the end", "dense", dense(PAIR) + b"\0"),
        ("decrease", "dense", dense(PAIR, [0, 3, 2])),
        ("levels", "dense", struct.pack("<IQ", 0, 2**40)),
        ("unknown dtype 7", "dense", dense(body(b"\x08\x07", b""))),
        ("no dtype", "dense", dense(body(b"\x10\x00", b""))),
        ("negative", "dense", dense(body(b"\x08\x05\x10" + b"\xff" * 9 + b"\1", b""))),
        ("are needed", "dense", dense(body(b"\x08\x05\x10" + b"\xff" * 7 + b"\1", b""))),
        ("neither 0 nor 1", "dense", dense(body(b"\x08\x00", b"\2"))),
        ("outside", "selected_rows", sparse([0, 10], 10, PAIR)),
        ("outside", "selected_rows", sparse([0, -1], 10, PAIR)),
        ("1 rows but 2", "selected_rows", sparse([0], 10, PAIR)),
        ("must be 'dense' or", "sparse", dense(PAIR)),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_damage_is_named(cause, kind, data):
    with pytest.raises(ValueError, match=cause):
        paddle.loads(data, kind=kind)


@pytest.mark.parametrize("value", [np.ones(1, "u4"), np.array([None]), np.ma.ones(1), {}, "a"])
def test_what_paddle_cannot_hold_is_refused(value):
    with pytest.raises(TypeError):
        paddle.dumps(value)


def test_a_mutated_stream_is_a_value_or_a_value_error(assert_same):
    rng, accepted = random.Random(0), 0
    for _ in range(5000):
        original, value = rng.choice(STREAMS)
        data = bytearray(original)
        for _ in range(rng.randint(1, 3)):
            data[rng.randrange(min(len(data), 80))] = rng.choice([0, 1, 16, rng.randrange(256)])
        try:
            found = paddle.loads(data, kind=kind_of(value))
        except ValueError:
            continue
        accepted += 1
        assert_same(paddle.loads(paddle.dumps(found), kind=kind_of(value)), found)
    assert 0 < accepted < 5000
