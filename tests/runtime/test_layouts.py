"""Any layout gives what NumPy gives, whether the kernel sees it directly or through buffers."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

DEFINITIONS = """
- op: subtract
  args: {x: "float32[...]", y: "float32[...]"}
  output: {z: "float32[...]"}
  kernel: z = x - y

- op: flip
  types: {T: [int8, int16, float32, int64]}
  args: {x: "T[..., n]"}
  output: {y: "T[..., n]"}
  kernel: |
    for i in range(n):
        y[i] = x[n - 1 - i]

- op: apply
  args: {matrix: "int64[..., m, n]", x: "int64[..., n]", bias: "int64[m]"}
  output: {y: "int64[..., m]"}
  kernel: |
    for i in range(m):
        y[i] = bias[i] + sum(matrix[i, j] * x[j] for j in range(n))

- op: keep_positive
  args: {x: "float32[..., n]"}
  output: {y: "float32[..., n]"}
  kernel: |
    for i in range(n):
        if x[i] > 0:
            y[i] += x[i]

- op: spend
  args: {balance: "inout float32[...]", price: "float32[...]"}
  kernel: |
    if price < 0:
        raise ValueError(f"price {int(price)}")
    balance -= price

- op: checked
  args: {x: "float32[...]"}
  output: {y: "float32[...]"}
  kernel: |
    if x < 0:
        raise ValueError(f"got {int(x)}")
    y = x

- op: column_sums
  args: {x: "int64[..., n]"}
  output: {sums: "int64[n]"}
  kernel: |
    for i in range(n):
        sums[i] += x[i]

- op: digest
  args: {state: "inout int64[n]", x: "int64[...]"}
  kernel: |
    for i in range(n):
        state[i] = (state[i] * 31 + x) % 1000003
"""

# Around vectors, cache lines, tiles and blocks.
SIZES = [1, 2, 3, 4, 5, 15, 16, 17, 33, 64, 65, 128, 130, 300, 1024, 5000, 0]


@pytest.fixture(scope="module")
def ops(build_ops):
    return build_ops(DEFINITIONS)


@st.composite
def shapes(draw, min_dims=0, limit=100_000):
    shape = []
    for _ in range(draw(st.integers(min_dims, 4))):
        room = limit // math.prod(max(size, 1) for size in shape)
        shape.append(draw(st.sampled_from([size for size in SIZES if size <= room])))
    return tuple(draw(st.permutations(shape)))


@st.composite
def views(draw, shape, dtype, writable=False):
    """Random values in a permuted, stepped, padded and perhaps broadcast view."""
    stored = [size if writable or draw(st.integers(0, 4)) < 4 else 1 for size in shape]
    steps = [draw(st.sampled_from([1, 1, 1, -1, 2, 3])) for _ in shape]
    order = draw(st.permutations(range(len(shape))))
    padded = [stored[dim] * abs(steps[dim]) + draw(st.integers(0, 1)) for dim in order]
    base = np.random.default_rng(draw(st.integers(0, 9))).integers(-99, 99, padded).astype(dtype)
    view = base.transpose(np.argsort(order))[*(slice(None, None, step) for step in steps), ...]
    view = view[*(slice(size) for size in stored), ...]
    return view if writable else np.broadcast_to(view, shape)


def assert_writes_only(out, expected, call):
    """`call` puts `expected` in the view `out`, and changes nothing between its elements."""
    before, rest = out.copy(), out.base.copy()
    call()
    assert_array_equal(out, expected)
    out[...] = before
    assert_array_equal(out.base, rest)


@settings(max_examples=300)
@given(st.data(), shapes())
def test_elementwise(ops, data, shape):
    x, y = (data.draw(views(shape, np.float32)) for _ in range(2))
    out = data.draw(views(shape, np.float32, writable=True))
    assert_array_equal(ops.subtract(x, y), x - y)
    assert_writes_only(out, x - y, lambda: ops.subtract(x, y, out=out))
    assert_writes_only(out, out - y, lambda: ops.subtract(out, y, out=out))


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32", "int64"])
@given(data=st.data(), shape=shapes(min_dims=1))
def test_along_an_axis(ops, dtype, data, shape):
    x = data.draw(views(shape, dtype))
    out = data.draw(views(shape, dtype, writable=True))
    axis = data.draw(st.integers(0, len(shape) - 1))
    assert_writes_only(out, np.flip(x, axis), lambda: ops.flip(x, axis=axis, out=out))


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32", "int64"])
@pytest.mark.parametrize("shape", [(512, 1024), (771, 333), (100_000, 5), (5, 100_000)])
def test_large_transposes(ops, dtype, shape):
    x = np.random.default_rng(0).integers(-99, 99, shape).astype(dtype)
    assert_array_equal(ops.flip(x, axis=0, out=np.empty_like(x)), x[::-1])


@given(st.data(), shapes(limit=400), st.sampled_from([0, 1, 3, 17]), st.sampled_from([0, 1, 20]))
def test_two_core_dimensions_and_an_unbatched_operand(ops, data, batch, m, n):
    matrix, x, bias = (
        data.draw(views(shape, np.int64)) for shape in [(*batch, m, n), (*batch, n), (m,)]
    )
    assert_array_equal(ops.apply(matrix, x, bias), (matrix * x[..., None, :]).sum(-1) + bias)


@given(st.data(), shapes(min_dims=1))
def test_outputs_start_at_zero(ops, data, shape):
    x = data.draw(views(shape, np.float32))
    out = data.draw(views(shape, np.float32, writable=True))
    assert_writes_only(out, np.maximum(x, 0), lambda: ops.keep_positive(x, out=out))


@given(st.data(), shapes())
def test_inout(ops, data, shape):
    balance = data.draw(views(shape, np.float32, writable=True))
    price = np.abs(data.draw(views(shape, np.float32)))
    assert_writes_only(balance, balance - price, lambda: ops.spend(balance, price))


@given(st.data(), shapes(min_dims=1))
def test_accumulator(ops, data, shape):
    x = data.draw(views(shape, np.int64))
    out = data.draw(views(shape[-1:], np.int64, writable=True))
    expected = x.sum(tuple(range(x.ndim - 1)))
    assert_writes_only(out, expected, lambda: ops.column_sums(x, out=out))


def test_an_unbatched_inout_sees_the_batch_in_order(ops):
    x = np.arange(60_000).reshape(200, 300).T
    state = np.zeros(4, np.int64)
    ops.digest(state[::2], x)
    expected = 0
    for value in x.ravel().tolist():
        expected = (expected * 31 + value) % 1000003
    assert_array_equal(state, [expected, 0, expected, 0])


@given(st.data(), shapes(min_dims=1).filter(all))
def test_the_error_is_that_of_the_first_element_in_c_order(ops, data, shape):
    x = data.draw(views(shape, np.float32, writable=True))
    x[...] = 1
    bad = data.draw(st.sets(st.integers(0, x.size - 1), min_size=1, max_size=5))
    for position in bad:
        x.flat[position] = -1 - position
    with pytest.raises(ValueError, match=rf"got {-1 - min(bad)}\b"):
        ops.checked(x)
    with pytest.raises(ValueError, match=rf"price {-1 - min(bad)}\b"):
        ops.spend(np.zeros_like(x), x)
    with pytest.raises(ValueError, match=rf"got {-1 - min(bad)}\b"):
        ops.checked(x, out=x)


def test_a_failure_leaves_only_old_values_and_results(ops):
    x = np.arange(1, 20_001, dtype=np.float32)
    x[10_100] = -1
    out = np.zeros(2 * x.size, np.float32)[::2]
    with pytest.raises(ValueError, match="got -1"):
        ops.checked(x, out=out)
    assert ((out == 0) | (out == x)).all()
