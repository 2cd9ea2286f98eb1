"""`out=`, `inout`, several outputs, dynamic sizes and a kernel's failures."""

import pickle
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_array_equal

from opforge import Meta

DEFINITIONS = """
- op: add
  args: {x: "float64[...]", y: "float64[...]"}
  output: {z: "float64[...]"}
  kernel: z = x + y

- op: flip
  args: {x: "float64[..., n]"}
  output: {y: "float64[..., n]"}
  kernel: |
    for i in range(n):
        y[i] = x[n - 1 - i]

- op: ends
  args: {x: "float64[..., n]"}
  output: {first: "float64[...]", last: "float64[...]"}
  kernel: |
    first = x[0]
    last = x[n - 1]

- op: column_sums
  args: {x: "float64[..., n]"}
  output: {sums: "float64[n]"}
  kernel: |
    for i in range(n):
        sums[i] += x[i]

- op: step
  types: {T: [float32, int32]}
  args: {param: "inout T[...]", grad: "T[...]", count: "inout T[...] = None"}
  kernel: |
    param -= grad
    if count is not None:
        count += 1

- op: positive
  args: {x: "float64[n]"}
  output: {where: "int64[k]", pairs: "float64[2, k]"}
  infer_meta:
    dynamic: {k: n}
  kernel: |
    k = 0
    for i in range(n):
        if x[i] > 0:
            where[k] = i
            pairs[0, k] = x[i]
            pairs[1, k] = -x[i]
            k += 1

- op: pick
  args: {x: "float32[n]", at: "int64[...]", mode: "enum(lax, strict) = lax"}
  output: {y: "float32[...]"}
  kernel: |
    y = x[at]
    if y < 0:
        raise ArithmeticError(f"{{x}}[{at}] is {y}, or {y:.2f}, in {mode} mode")
"""


@pytest.fixture(scope="module")
def ops(build_ops):
    return build_ops(DEFINITIONS)


@pytest.mark.parametrize(
    "out",
    [
        np.zeros((2, 3)),
        np.zeros((3, 2)).T,
        np.zeros((4, 6))[::-2, ::2],
        np.zeros((2, 3), np.dtype("f8").newbyteorder()),
        np.zeros(49, "u1")[1:].view("f8").reshape(2, 3),
        np.zeros((2, 3)).view(np.recarray),
        as_strided(np.zeros(8), (2, 3), (24, 16)),
    ],
)
def test_out_may_have_any_layout(ops, out):
    x = np.arange(6.0).reshape(2, 3)
    assert ops.flip(x, out=out) is out
    assert_array_equal(out, x[:, ::-1])
    assert ops.add(x, 1, out=(out,)) is out
    assert_array_equal(out, x + 1)


WINDOWS = st.builds(
    lambda start, step: slice(start, start + 6 * step, step),
    st.integers(12, 17),
    st.sampled_from([1, 2, -1, -2]),
)


@given(WINDOWS, WINDOWS)
def test_out_may_overlap_an_input(ops, source, target):
    memory, expected = np.arange(30.0), np.arange(30.0)
    ops.add(memory[source], memory[source][:1], out=memory[target])
    expected[target] = expected[source] + expected[source][:1]
    ops.flip(memory[source], out=memory[target])
    expected[target] = expected[source][::-1].copy()
    assert_array_equal(memory, expected)


def test_an_accumulated_out_starts_at_zero_even_inside_its_input(ops):
    x = np.arange(6.0).reshape(2, 3)
    expected = x.sum(0)
    assert_array_equal(ops.column_sums(x, out=x[0]), expected)
    assert_array_equal(ops.column_sums(x[:0], out=x[0]), [0, 0, 0])


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("last", "error", "words"),
    [
        (np.zeros(2, "f4"), TypeError, "is float32, but the result is float64"),
        (np.zeros(3), ValueError, r"has the shape \(3,\), but the result has \(2,\)"),
        (np.zeros((1, 2)), ValueError, "has the shape"),
        (read_only(np.zeros(2)), ValueError, "is read-only"),
        (as_strided(np.zeros(2), (2,), (0,)), ValueError, "is written to, but overlaps itself"),
        (as_strided(np.zeros(2), (2,), (4,)), ValueError, "is written to, but overlaps itself"),
        ([0.0, 0.0], TypeError, "is written to, so it must be an array"),
        (np.ma.zeros(2), TypeError, "is a masked array"),
    ],
)
def test_a_bad_out_is_refused_before_any_write(ops, last, error, words):
    first = np.full(2, 7.0)
    with pytest.raises(error, match=rf"^ends: out\[1\] {words}"):
        ops.ends(np.ones((2, 3)), out=(first, last))
    assert_array_equal(first, [7, 7])


def test_outs_may_interleave_but_not_overlap(ops):
    x, both = np.arange(6.0).reshape(2, 3), np.zeros((2, 2))
    ops.ends(x, out=(both[:, 0], both[:, 1]))
    assert_array_equal(both, x[:, ::2])
    with pytest.raises(ValueError, match=r"out\[0\] and out\[1\] overlap"):
        ops.ends(x, out=(both[0], both[:, 1]))
    for wrong in (both[0], (both[0],)):
        with pytest.raises(TypeError, match=r"out must be a tuple .* first, last"):
            ops.ends(x, out=wrong)


def test_several_outputs_are_a_named_tuple(ops):
    x, last = np.arange(6.0).reshape(2, 3), np.zeros((1, 3))
    result = ops.ends(x, axis=0, keepdims=True, out=(None, last))
    assert result.last is last
    copy = pickle.loads(pickle.dumps(result))
    assert type(copy) is type(result)
    assert_array_equal(copy.first, x[:1])
    assert_array_equal(copy.last, x[1:])
    assert ops.ends.infer_meta(x).first == Meta((2,), "float64")


def test_inout_changes_the_base_array(ops):
    base = np.zeros(4, "f4")
    assert ops.step(base[::2], [1.0, 2.0]) is None
    assert_array_equal(base, [-1, 0, -2, 0])
    swapped = base.astype(base.dtype.newbyteorder())
    ops.step(swapped, 1, base)
    assert_array_equal(swapped, [-2, -1, -3, -1])
    assert_array_equal(base, [0, 1, -1, 1])


def test_inout_reads_an_overlapping_input_as_it_was(ops):
    param = np.arange(5, dtype="i4") ** 2
    expected = np.diff(param)
    ops.step(param[1:], param[:-1])
    assert_array_equal(param[1:], expected)


@pytest.mark.parametrize(
    ("param", "grad", "error", "words"),
    [
        (np.zeros(2, "i8"), 1, TypeError, "param is int64 and updated in place"),
        (np.zeros(2, "i8"), np.ones(2, "f4"), TypeError, "param is int64 and updated in place"),
        (np.zeros(2, "i4"), 0.5, TypeError, "grad is Python float, but param"),
        (np.zeros(2, "i4"), np.array([1, 2**40]), OverflowError, "grad holds a value"),
        (np.zeros(2, "i4"), np.int64(2**40), OverflowError, "grad holds a value"),
        (np.zeros(1, "f4"), np.ones(2, "f4"), ValueError, "param is updated in place, so its"),
        (read_only(np.zeros(2, "f4")), 1, ValueError, "param is read-only"),
        ([0.0], 1, TypeError, "param is written to, so it must be an array, not list"),
    ],
)
def test_a_bad_inout_is_refused(ops, param, grad, error, words):
    with pytest.raises(error, match=f"^step: {words}"):
        ops.step(param, grad)
    assert not np.any(param)


def test_inouts_may_not_overlap(ops):
    param = np.zeros(2, "f4")
    with pytest.raises(ValueError, match="step: param and count overlap"):
        ops.step(param, 1, param)


@pytest.mark.parametrize("count", [0, 3, 900, 1000])
def test_a_dynamic_output_is_trimmed_and_lets_its_buffer_go(ops, count):
    x = np.arange(1000.0)[::-1] - (999 - count)
    where, pairs = ops.positive(x)
    assert_array_equal(where, np.flatnonzero(x > 0))
    assert_array_equal(pairs, [x[x > 0], -x[x > 0]])
    assert where.base is None or where.base.size <= 2 * count
    assert ops.positive.infer_meta(x).pairs.shape == (2, None)


def test_a_failure_is_the_kernels_exception(ops):
    x = np.float32([1, -0.1])
    with pytest.raises(ArithmeticError) as raised:
        ops.pick(x, [0, 1], "strict")
    assert str(raised.value) == "pick: {x}[1] is -0.1, or -0.10, in strict mode"
    with pytest.raises(IndexError, match=r"^pick: .*-1"):
        ops.pick(x, -1)
    assert ops.pick(x, 0) == 1


def test_calls_hold_on_to_nothing(ops):
    x, swapped = np.ones(2), np.ones(2, np.dtype("f8").newbyteorder())
    watched = (x, swapped, x.dtype)

    def call_every_way():
        ops.add(x[::-1], swapped, out=x)
        ops.add(x, 1, out=swapped)
        ops.ends(x)
        with pytest.raises(ValueError, match="shape"):
            ops.ends(x, out=(None, swapped))

    call_every_way()
    before = [sys.getrefcount(each) for each in watched]
    for _ in range(10):
        call_every_way()
    assert [sys.getrefcount(each) for each in watched] == before
