import collections
import enum
import gc
import math
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import opforge
from opforge import LoDTensor, SelectedRows, wire

DTYPES = [
    *map(
        np.dtype,
        [
            "?",
            "i1",
            "i2",
            "i4",
            "i8",
            "q",
            "u1",
            "u2",
            "u4",
            "u8",
            "f2",
            "f4",
            "f8",
            "c8",
            "c16",
            "S3",
            "U2",
            "M8[ns]",
            "m8[5s]",
        ],
    ),
    np.dtype(ml_dtypes.bfloat16),
]
LAYOUTS = {
    "contiguous": lambda array: array,
    "transposed": lambda array: array.T,
    "strided": lambda array: array[::-1, ::2],
    "broadcast": lambda array: np.broadcast_to(array[0], array.shape),
    "0-d": lambda array: array[1, 1, ...],
    "empty": lambda array: array[:, :0],
    "unaligned": lambda array: np.frombuffer(b"." + array.tobytes(), array.dtype, offset=1),
}
Point = collections.namedtuple("Point", "x y")


def numbered(dtype, columns):
    return (np.arange(3 * columns) % 97).reshape(3, columns).astype(dtype)


def nested(depth, value=None):
    for _ in range(depth):
        value = [value]
    return value


@pytest.fixture(params=["loads", "stream", "load", "mmap"])
def trip(request, stream, tmp_path):
    def trip(value):
        if request.param == "loads":
            return opforge.loads(opforge.dumps(value))
        if request.param == "stream":
            encoded = wire.encode(value)
            message = b"".join([encoded.head, *encoded.buffers])
            assert len(message) == encoded.nbytes
            return stream(message)
        opforge.save(tmp_path / "value", value)
        return opforge.load(tmp_path / "value", mmap=request.param == "mmap")

    return trip


@pytest.mark.parametrize("columns", [4, 6001])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_dtype_in_every_layout(trip, assert_same, layout, columns):
    arrays = [LAYOUTS[layout](numbered(dtype, columns)) for dtype in DTYPES]
    found = trip(arrays)
    assert_same(found, arrays)
    assert all(array.flags.aligned for array in found)


@pytest.mark.parametrize("columns", [4, 6001])
def test_byte_swapped_arrays_arrive_in_native_order(trip, assert_same, columns):
    native = [numbered(dtype, columns) for dtype in DTYPES]
    swapped = [array.byteswap().view(array.dtype.newbyteorder()) for array in native]
    assert_same(trip(swapped), native)


def test_plain_values(trip, assert_same):
    value = {
        "z": [None, True, False, (), [], {}, ((1,), [2])],
        "ints": [0, -1, 2**63 - 1, 2**63, -(2**63), -(2**63) - 1, -(2**71), 10**5000],
        "floats": [-0.0, math.inf, math.nan, 5e-324, complex(-0.0, math.inf)],
        "\udc80": ["", "a\0b", "é😀", "\ud83d", "\ud83d\ude00"],
        "": [b"", b"\0", bytes(range(256)) * 65],
        "scalars": [np.ones((), dtype)[()] for dtype in DTYPES if dtype.char not in "SUq"],
        "odd shapes": [np.empty((0, 2**50), "f4"), np.ones((1,) * 64)],
    }
    assert_same(trip(value), value)


@pytest.mark.parametrize("count", [0, 3, 5000])
def test_containers(trip, assert_same, count):
    values = np.arange(2.0 * count).reshape(count, 2)
    value = [
        SelectedRows(np.arange(count)[::-1], values, 2**63 - 1),
        LoDTensor(values, [[0, 1, 2], [0, count // 2, count]]),
    ]
    assert_same(trip(value), value)


def test_repeated_rows_still_add_up(trip):
    assert trip(SelectedRows([0, 0], [[1], [2]], 2)).to_dense().tolist() == [[3], [0]]


@pytest.mark.parametrize("count", [1, 9000])
def test_a_bool_array_viewed_from_other_bytes(trip, count):
    found = trip(np.array([0, 2] * count, np.uint8).view(bool))
    assert found.view(np.uint8).tolist() == [0, 1] * count


@given(
    st.recursive(
        st.none()
        | st.integers()
        | st.floats()
        | st.text(st.characters())
        | st.binary()
        | hnp.arrays(hnp.floating_dtypes(endianness="="), hnp.array_shapes(min_side=0, min_dims=0))
        | st.integers(16380, 16390).map(bytes),
        lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text(), inner),
        max_leaves=8,
    )
)
def test_any_nesting(assert_same, stream, value):
    message = opforge.dumps(value)
    assert_same(opforge.loads(message), value)
    assert_same(stream(message), value)


def test_types_that_travel_as_their_base(assert_same, tmp_path):
    ordered = collections.OrderedDict(a=1, b=2)
    ordered.move_to_end("a")
    mapped = np.memmap(tmp_path / "mapped", "i4", "w+", shape=2)
    value = [ordered, Point(1, 2), bytearray(b"a"), {np.str_("k"): np.str_("v\0")}, mapped]
    expected = [{"b": 2, "a": 1}, (1, 2), b"a", {"k": "v\0"}, np.zeros(2, "i4")]
    assert_same(opforge.loads(opforge.dumps(value)), expected)
    assert_same(opforge.loads(opforge.dumps(np.bytes_(b"a\0"))), b"a\0")


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (np.array([None]), "dtype object"),
        (np.zeros(2, [("a", "i4")]), "dtype"),
        (np.zeros(2, [("a", "i4")])[0], "dtype"),
        (np.zeros(2, ml_dtypes.float8_e4m3fn), "float8"),
        (np.array(["a"], np.dtypes.StringDType()), "StringDType"),
        (np.ma.array([1, 2], mask=[0, 1]), "MaskedArray"),
        (enum.IntEnum("Colour", "RED").RED, "Colour"),
        (type("Tagged", (list,), {})(), "Tagged"),
        ({1: 2}, "int key 1"),
        ([{"a": {1}}], "type set"),
    ],
    ids=lambda value: value if type(value) is str else "",
)
def test_other_types_are_refused(value, cause):
    with pytest.raises(TypeError, match=cause):
        opforge.dumps(value)


def test_a_cycle_is_refused_but_sharing_is_not():
    shared = [1]
    value = {"a": shared, "b": shared}
    assert opforge.loads(opforge.dumps(value)) == value
    shared.append(value)
    with pytest.raises(ValueError, match="contains itself"):
        opforge.dumps(value)


def test_the_depth_limit():
    deepest = nested(wire.MAX_DEPTH)
    assert opforge.loads(opforge.dumps(deepest)) == deepest
    with pytest.raises(ValueError, match="nested"):
        opforge.dumps([deepest])


def test_the_count_and_size_limits():
    with pytest.raises(ValueError, match="values"):
        opforge.dumps([[None] * 2**13] * (wire.MAX_VALUES // 2**13))
    with pytest.raises(ValueError, match="limit"):
        opforge.dumps(np.broadcast_to(0.0, wire.MAX_SIZE))


def test_containers_are_checked_as_they_are_now():
    ragged, sparse = LoDTensor([1, 2], [[0, 1, 2]]), SelectedRows([1], [[1]], 2)
    ragged.offsets[1], sparse.height = 3, 1
    with pytest.raises(ValueError, match="decrease"):
        opforge.dumps(ragged)
    with pytest.raises(ValueError, match="outside"):
        opforge.dumps(sparse)
    with pytest.raises(ValueError, match="int64"):
        opforge.dumps(SelectedRows([1], [[1]], 2**63))


@pytest.mark.parametrize("order", "CF")
def test_large_payloads_are_not_copied(order):
    array = np.ones((100, 101), ml_dtypes.bfloat16, order)
    (buffer,) = wire.encode(array).buffers
    assert np.shares_memory(np.frombuffer(buffer, np.uint8), array)
    decoder = wire.Decoder(wire.encode(array).head)
    decoder.buffers[0][:] = buffer
    assert np.shares_memory(np.frombuffer(decoder.buffers[0], np.uint8), decoder.finish())


def test_buffers_keep_their_memory_alive():
    (buffer,) = wire.encode(np.full(1 << 16, 7, np.uint8)).buffers
    gc.collect()
    np.zeros(1 << 16, np.uint8).fill(1)
    assert buffer == b"\7" * (1 << 16)


@pytest.mark.parametrize("size", [3, 30_000])
def test_loaded_arrays_own_their_memory(size):
    data = bytearray(opforge.dumps(np.ones(size)))
    array = opforge.loads(data)
    data.clear()
    array += 1
    assert array.sum() == 2 * size


@pytest.mark.parametrize("size", [0, 1, 5, 16384])
def test_a_file_can_stand_in_for_bytes(size):
    payload = b"x" * size
    assert wire.bytes_head(size) + payload == opforge.dumps(payload)
    assert wire.bytes_length(wire.encode(payload).head) == size
    assert wire.bytes_length(wire.encode([payload]).head) is None


@pytest.mark.slow
def test_over_two_gibibytes():
    array = np.zeros(2**31 + 5, np.uint8)
    array[[0, 2**31 - 1, -1]] = 1, 2, 3
    found = opforge.loads(opforge.dumps(array))
    assert np.flatnonzero(found).tolist() == [0, 2**31 - 1, 2**31 + 4]


def test_importing_loads_no_transfer_code():
    script = "import sys, opforge, opforge_ops; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "opforge" in loaded
    assert not {"opforge.wire", "opforge.channels", "opforge.paddle", "socket", "ssl"} & {*loaded}


def test_lazy_names_are_listed():
    assert all(name in dir(opforge) and getattr(opforge, name) for name in opforge.__all__)
    assert not hasattr(opforge, "dump")
