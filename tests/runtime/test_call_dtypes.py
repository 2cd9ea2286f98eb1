"""What a call accepts, and which overload and dtypes it computes in."""

import enum
import functools
import itertools
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from opforge import Meta, SelectedRows

DEFINITIONS = """
- op: add
  types: {T: [int32, int64, float32, float64]}
  args: {x: "T[...]", y: "T[...]"}
  output: {z: "T[...]"}
  kernel: z = x + y

- op: halve
  types: {T: floating}
  args: {x: "T[...]"}
  output: {y: "T[...]"}
  kernel: y = x / 2

- op: narrow
  args: {x: "float32[...]", ids: "int32[...]"}
  output: {y: "float32[...]"}
  kernel: y = x + float32(ids)

- op: total
  types:
    T: [int32, float32]
    A: {of: T, int32: int64, float32: float64}
  args: {x: "T[n]", start: "A[] = None"}
  output: {y: "A[]"}
  kernel: |
    y = sum(A(x[i]) for i in range(n))
    if start is not None:
        y += start

- op: affine
  args:
    x: float64[...]
    scale: float = 1e-5
    shift: int = None
    negate: bool = False
    mode: enum(on, off) = on
  output: {y: "float64[...]"}
  kernel: |
    y = x * scale
    if shift is not None:
        y += shift
    if negate:
        y = -y
    if mode == "off":
        y = 0

- op: which
  overload: wide
  args: {x: "float64[k, d]"}
  output: {tag: "int64[]"}
  kernel: tag = 64
- op: which
  overload: narrow
  args: {x: "float32[k, d]"}
  output: {tag: "int64[]"}
  kernel: tag = 32
- op: which
  overload: sparse
  args: {x: "SelectedRows[float32[k, d], h]"}
  output: {tag: "int64[]"}
  kernel: tag = h

- op: by
  overload: array
  args: {amount: "int64[]"}
  output: {is_array: "bool[]"}
  kernel: is_array = True
- op: by
  overload: number
  args: {amount: int}
  output: {is_array: "bool[]"}
  kernel: is_array = False
"""


@pytest.fixture(scope="module")
def ops(build_ops):
    return build_ops(DEFINITIONS)


@pytest.fixture(scope="module")
def add_in(build_ops):
    """`add` for one dtype alone."""
    definition = DEFINITIONS.split("\n\n")[0]
    listed = "int32, int64, float32, float64"
    return functools.cache(lambda dtype: build_ops(definition.replace(listed, dtype)).add)


def assert_same(actual, expected):
    assert type(actual) is np.ndarray
    assert_array_equal(actual, np.asarray(expected), strict=True)


def test_promotion_is_numpys_where_that_is_listed(ops):
    arrays = [np.arange(3).astype(name) for name in ("?", "i1", "i4", "u4", "i8", "f4", "f8")]
    values = [*arrays, *(array[1] for array in arrays), True, 2, 2.5, [1, 2, 3], [0.5]]
    compared = 0
    for x, y in itertools.product(values, repeat=2):
        expected = np.add(x, y)
        if expected.dtype.name in ("int32", "int64", "float32", "float64"):
            assert_same(ops.add(x, y), expected)
            assert_same(ops.add(y=y, x=x), expected)
            compared += 1
    assert compared > 200


@pytest.mark.parametrize(
    ("op", "given", "result"),
    [
        ("add", "int8", "int32"),
        ("add", "uint32", "int64"),
        ("add", "float16", "float32"),
        ("add", ml_dtypes.bfloat16, "float32"),
        ("halve", "int8", "float64"),
        ("halve", "uint64", "float64"),
    ],
)
def test_an_unlisted_dtype_widens(ops, op, given, result):
    x = np.array([2, 4], given)
    actual = ops.add(x, x) if op == "add" else ops.halve(x)
    assert_same(actual, np.array([4, 8] if op == "add" else [1, 2], result))


@pytest.mark.parametrize("dtype", ["bool", "uint64", "complex64", "longdouble", "O", "U1", "m8[s]"])
def test_an_unsupported_dtype_lists_the_supported_ones(ops, dtype):
    x = np.zeros(2, dtype)
    with pytest.raises(TypeError, match=r"add: x is .*int32, int64, float32, float64"):
        ops.add(x, x)


@pytest.mark.parametrize("dtype", ["uint8", "float16", "bfloat16", "complex64"])
def test_scalars_adapt_to_every_kind(add_in, dtype):
    add, x = add_in(dtype), np.array([1.5, 2]).astype(dtype)
    assert_same(add(x, x), x + x)
    assert_same(add(x, 3), x + x.dtype.type(3))
    assert_same(add(x, x[0]), x + x[0])


def test_float16_stays_float16(add_in):
    x = np.float16([1.5])
    assert_same(add_in("float16")(x, x), np.float16([3]))


def test_both_spellings_of_int64_are_exact(ops):
    for first, second in itertools.product([np.int64, np.longlong], repeat=2):
        out = np.empty(1, second)
        assert ops.add(np.array([2**40], first), np.array([1], second), out=out)[0] == 2**40 + 1


def test_a_python_int_out_of_range_is_refused(ops, add_in):
    with pytest.raises(OverflowError, match=r"add: y: .*2147483648.*int32"):
        ops.add(np.zeros(2, "int32"), 2**31)
    with pytest.raises(OverflowError, match="add: y"):
        add_in("uint8")(np.zeros(2, "uint8"), -1)
    assert_same(ops.add(np.zeros(1), 2**70), [float(2**70)])


def test_lists_and_scalars_adapt_to_a_fixed_dtype_but_arrays_do_not_narrow(ops):
    assert_same(ops.narrow([0.5, 1.5], [1, 2]), np.float32([1.5, 3.5]))
    assert_same(ops.narrow(0.5, 1), np.float32(1.5))
    assert_same(ops.narrow([], []), np.float32([]))
    with pytest.raises(OverflowError, match="narrow: ids"):
        ops.narrow([0.5], [2**40])
    with pytest.raises(TypeError, match="narrow: x is float64"):
        ops.narrow(np.zeros(1), 1)
    with pytest.raises(TypeError, match="narrow: ids is Python float"):
        ops.narrow(0.5, 1.0)


def test_a_derived_type_follows_its_variable(ops):
    big = np.full(4, 2**30, "int32")
    assert_same(ops.total(big), np.int64(2**32))
    assert_same(ops.total(big, None), np.int64(2**32))
    assert_same(ops.total(np.float32([1, 2]), start=np.float32(4)), np.float64(7))
    with pytest.raises(TypeError, match=r"total: start is Python float.* int64"):
        ops.total(big, 0.5)


def unaligned(array):
    copy = np.zeros(array.nbytes + 1, "u1")[1:].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


class Exporter:
    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


GRID = np.arange(12.0).reshape(3, 4)


@pytest.mark.parametrize(
    "x",
    [
        np.broadcast_to(1.0, (3,)),
        np.arange(3.0)[::-1],
        GRID.T,
        GRID[::2, 1::2],
        GRID.astype(GRID.dtype.newbyteorder()),
        unaligned(GRID),
        np.array(3.0),
        np.zeros((2, 0)),
        GRID.view(np.recarray),
        GRID.tolist(),
        (1.0, 2.0),
        range(3),
    ],
)
def test_any_layout_gives_the_result_of_a_contiguous_copy(ops, x):
    assert_same(ops.halve(x), np.array(x) / 2)


def test_complex_strides_need_not_be_whole_elements(add_in):
    x = np.zeros(4, [("z", "c8"), ("pad", "f4")])["z"]
    x[:] = [1j, 2, 3j, 4]
    assert_same(add_in("complex64")(x, 1j), x + 1j)


def test_dlpack(ops):
    assert_same(ops.halve(Exporter(GRID)), GRID / 2)


def test_converting_a_broadcast_array_does_not_expand_it(ops):
    x = np.broadcast_to(np.int8(1), (4_000_000,))
    ops.total(x[:1])
    tracemalloc.start()
    result = ops.total(x)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert result == x.size
    assert peak < x.size


@pytest.mark.parametrize(
    ("value", "error", "words"),
    [
        (np.ma.array([1.0], mask=[True]), TypeError, "x is a masked array"),
        ([np.ma.array([1.0], mask=[True])], TypeError, "x is a masked array"),
        (None, TypeError, "x must be an array, not None"),
        ("1.5", TypeError, "x must be an array, not str"),
        ({}, TypeError, "x must be an array, not dict"),
        ([[1.0], [1.0, 2.0]], ValueError, "x cannot be read as an array"),
        (Meta((1,), "float64"), TypeError, "a Meta has no data"),
    ],
)
def test_what_is_not_an_array_is_named(ops, value, error, words):
    with pytest.raises(error, match=f"^halve: {words}"):
        ops.halve(value)


def test_attributes(ops):
    three = enum.IntEnum("Number", {"three": 3}).three
    assert ops.affine(2.0) == 2.0 * 1e-5
    for scale, shift in [(4, 3), (np.float32(4), np.int8(3)), (np.array(4.0), three)]:
        assert ops.affine(2.0, scale, shift) == 11
    assert ops.affine(2.0, negate=np.True_, shift=None, scale=1.0) == -2
    assert ops.affine(2.0, mode="".join("off")) == ops.affine(2.0, mode=np.str_("off")) == 0


@pytest.mark.parametrize(
    ("args", "kwargs", "error", "words"),
    [
        ((), {}, TypeError, "missing the required argument 'x'"),
        ((1.0,) * 6, {}, TypeError, "too many positional arguments"),
        ((1.0,) * 500, {}, TypeError, "too many positional arguments"),
        ((1.0,), {"x": 1.0}, TypeError, "got multiple values for argument 'x'"),
        ((1.0,), {"axis": 0}, TypeError, "unexpected keyword argument 'axis'"),
        ((1.0,), {"shift": 1.0}, TypeError, "shift must be an int, not float"),
        ((1.0,), {"shift": 2**63}, OverflowError, "shift does not fit in int64"),
        ((1.0,), {"scale": 10**400}, OverflowError, "scale does not fit in float64"),
        ((1.0,), {"scale": None}, TypeError, "scale must be a float, not None"),
        ((1.0,), {"scale": np.ones(1)}, TypeError, "scale must be a float, not a 1-d array"),
        ((1.0,), {"negate": "no"}, TypeError, "negate must be a bool, not str"),
        ((1.0,), {"mode": "of"}, ValueError, "mode must be one of 'on', 'off', not 'of'"),
    ],
)
def test_bad_arguments_are_named(ops, args, kwargs, error, words):
    for function in (ops.affine, ops.affine, ops.affine.infer_meta):
        with pytest.raises(error, match=f"^affine: {words}"):
            function(*args, **kwargs)


@pytest.mark.parametrize(("dtype", "tag"), [("f8", 64), ("f4", 32), ("f2", 32), ("i2", 64)])
def test_the_closest_overload_wins(ops, dtype, tag):
    assert ops.which(np.zeros((1, 1), dtype)) == tag


def test_overloads_dispatch_on_kind(ops):
    assert ops.which([[1.0]]) == 64
    assert ops.which(SelectedRows([0], np.zeros((1, 1), "f4"), 7)) == 7
    assert ops.by(np.array(1))
    assert not ops.by(1)


def test_no_overload_gives_each_ones_reason(ops):
    with pytest.raises(TypeError, match="which: no overload") as raised:
        ops.which(SelectedRows([0], np.zeros((1, 1)), 7))
    assert "(x: float32[k, d]): x must be an array, not SelectedRows" in str(raised.value)
    assert "x.value is float64" in str(raised.value)
