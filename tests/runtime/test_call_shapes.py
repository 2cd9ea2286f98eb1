"""Broadcasting, `axis=`, formulas and `infer_meta`."""

import contextlib
import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_array_equal

from opforge import Meta

FORMULAS = [
    "a + b - 3",
    "a * b",
    "a // b",
    "a % b",
    "-a + abs(b)",
    "a ** (b % 5)",
    "min(a, b, 4) + max(+a, b)",
    "1 if -2 < a <= b != 3 else 2",
    "1 if a > 0 and b > 0 or not a >= b else 2",
    "1 if a / b > 0.5 else 2",
    "1 if max(a * 0.25, b) // 2 == a % 1.5 - 2.0 ** -1 else 2",
]
CHOSEN = " else ".join(f"({text}) if which == {i}" for i, text in enumerate(FORMULAS))

DEFINITIONS = f"""
- op: add
  args: {{x: "float64[...]", y: "float64[...]"}}
  output: {{z: "float64[...]"}}
  kernel: z = x + y

- op: sum
  args: {{x: "float64[..., n]"}}
  output: {{total: "float64[...]"}}
  kernel: total = sum(x[i] for i in range(n))

- op: ranked_dot
  doc: Its result depends on the order of the elements.
  args: {{x: "float64[..., n]", y: "float64[..., n]"}}
  output: {{z: "float64[...]"}}
  kernel: z = sum(x[i] * y[i] * i for i in range(n))

- op: gap
  args: {{x: "float64[..., n]", y: "float64[..., m]"}}
  output: {{z: "int64[...]"}}
  kernel: z = n - m

- op: diff
  args: {{x: "float64[..., n]"}}
  output: {{y: "float64[..., n - 1]"}}
  kernel: |
    for i in range(n - 1):
        y[i] = x[i + 1] - x[i]

- op: matvec
  args: {{a: "float64[..., m, n]", v: "float64[..., n]", bias: "float64[m] = None"}}
  output: {{y: "float64[..., m]"}}
  kernel: |
    for i in range(m):
        y[i] = sum(a[i, j] * v[j] for j in range(n))
        if bias is not None:
            y[i] += bias[i]

- op: groups
  args: {{x: "float64[..., n]", g: int}}
  output: {{y: "float64[..., per]"}}
  infer_meta:
    let: {{per: n // g}}
    require: [n % g == 0, 1 <= per <= 4]
  kernel: pass

- op: outer
  args: {{x: "float64[m]", y: "float64[n]"}}
  output: {{z: "float64[m * n]"}}
  kernel: pass

- op: bins
  args: {{edges: "float64[m + 1]", pairs: "float64[2 * m, 2] = None", extra: "float64[k] = None"}}
  output: {{y: "float64[m, k]"}}
  kernel: pass

- op: pad
  args: {{x: "float64[n]", mode: "enum(none, left, both) = none", width: int = None}}
  output: {{y: "float64[m]"}}
  infer_meta:
    let: {{m: 'n if width is None else n + width * (2 if mode == "both" else 1)'}}
    require:
      - mode not in ("left", "both") or width is not None
  kernel: pass

- op: formula
  args: {{which: int, a: int, b: int}}
  output: {{y: "bool[({CHOSEN} else 0) % 1009]"}}
  kernel: pass

- op: refuse
  args: {{x: "float64[..., n]"}}
  output: {{y: "float64[..., n]"}}
  kernel: raise ValueError("ran")
"""


@pytest.fixture(scope="module")
def ops(build_ops):
    return build_ops(DEFINITIONS)


def checked(op, *args, **kwargs):
    """Calls an op, and holds `infer_meta` to the same outcome."""
    metas = [Meta(arg.shape, arg.dtype) if isinstance(arg, np.ndarray) else arg for arg in args]
    try:
        result = op(*args, **kwargs)
    except (ValueError, TypeError) as error:
        message = str(error)
        with pytest.raises(type(error)) as inferred:
            op.infer_meta(*metas, **kwargs)
        assert str(inferred.value) == message
        raise
    assert op.infer_meta(*metas, **kwargs) == Meta(result.shape, result.dtype)
    return result


@st.composite
def views(draw, shapes):
    """Distinct whole numbers, with the axes in any order and at any step."""
    shape = draw(shapes)
    order = draw(st.permutations(range(len(shape))))
    steps = [draw(st.sampled_from([1, 1, -1, 2])) for _ in shape]
    stored = [shape[axis] * abs(steps[axis]) for axis in order]
    base = np.arange(np.prod(stored), dtype="f8").reshape(stored).transpose(np.argsort(order))
    return base[(*(slice(None, None, step) for step in steps), ...)]


SHAPES = hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=3)
AXES = st.none() | st.integers(-4, 4) | st.lists(st.integers(-4, 3), max_size=3).map(tuple)


@given(views(SHAPES), views(SHAPES))
def test_broadcasting_is_numpys(ops, x, y):
    try:
        expected = x + y
    except ValueError:
        with pytest.raises(ValueError, match="add: cannot broadcast x of shape"):
            checked(ops.add, x, y)
    else:
        assert_array_equal(checked(ops.add, x, y), expected, strict=True)


@given(st.data(), hnp.array_shapes(min_dims=2, max_dims=4, min_side=2, max_side=3))
def test_elementwise_outputs_have_numpys_memory_order(ops, data, shape):
    x = data.draw(views(st.just(shape)))
    y = data.draw(views(st.sampled_from([shape, shape[1:], ()])))
    assert ops.add(x, y).strides == (x + y).strides


@given(views(SHAPES.filter(len)), AXES, st.booleans())
def test_reductions_are_numpys(ops, x, axis, keepdims):
    try:
        expected = x.sum(axis, keepdims=keepdims)
    except ValueError:
        with pytest.raises(ValueError, match=r"^sum: axis"):
            checked(ops.sum, x, axis=axis, keepdims=keepdims)
    else:
        actual = checked(ops.sum, x, axis=axis, keepdims=keepdims)
        assert_array_equal(actual, expected, strict=True)


@given(views(st.just((2, 3, 4))), views(st.just((2, 3, 4))))
def test_several_axes_are_walked_in_c_order(ops, x, y):
    assert ops.ranked_dot(x, y, axis=None) == (x * y).ravel() @ np.arange(24)
    expected = (x * y).transpose(1, 0, 2).reshape(3, 8) @ np.arange(8)
    assert_array_equal(ops.ranked_dot(x, y, axis=[2, 0]), expected)


@given(views(hnp.array_shapes(max_dims=4, max_side=3)), st.data())
def test_an_output_has_its_core_dimension_at_the_axis(ops, x, data):
    axis = data.draw(st.integers(-x.ndim, x.ndim - 1))
    assert_array_equal(checked(ops.diff, x, axis=axis), np.diff(x, axis=axis), strict=True)


def test_core_dimensions_of_different_names_may_differ_along_the_axes(ops):
    x, y = np.zeros((2, 5)), np.zeros((2, 3))
    assert checked(ops.gap, x, y, keepdims=True).tolist() == [[2], [2]]
    assert checked(ops.gap, x[0], y, axis=None, keepdims=True).tolist() == [[-1]]


def test_reducing_a_contiguous_array_copies_nothing(ops):
    x = np.ones((100, 50, 20))
    ops.sum(x, axis=None)
    tracemalloc.start()
    total = ops.sum(x, axis=None)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert total == x.size
    assert peak < x.nbytes / 100


def test_core_dimensions_broadcast_over_the_batch(ops):
    a, v = np.arange(24.0).reshape(2, 1, 3, 4), np.arange(20.0).reshape(5, 4)
    expected = np.einsum("...mn,...n->...m", a, v)
    assert_array_equal(checked(ops.matvec, a, v), expected)
    assert_array_equal(checked(ops.matvec, a, v, np.arange(3.0)), expected + np.arange(3))


def test_empty_inputs_compute_and_empty_outputs_do_not(ops):
    assert_array_equal(ops.sum(np.zeros((2, 0)), axis=1), [0, 0])
    assert ops.refuse(np.zeros((2, 0))).shape == (2, 0)
    with pytest.raises(ValueError, match=r"^refuse: ran$"):
        ops.refuse(np.zeros((2, 1)))


def huge(*shape):
    return np.broadcast_to(0.0, shape)


@pytest.mark.parametrize(
    ("op", "args", "kwargs", "words"),
    [
        ("diff", [huge(0)], {}, "the size n - 1 of y is -1, but a size cannot be negative"),
        ("groups", [huge(3), 2], {}, "the requirement n % g == 0 does not hold, where n = 3"),
        ("groups", [huge(3), 0], {}, "the requirement n % g == 0 divides by zero"),
        ("groups", [huge(4), -2], {}, "the requirement 1 <= per <= 4 does not hold"),
        ("outer", [huge(2**32), huge(2**32)], {}, "the size m * n of z overflows int64"),
        ("outer", [huge(2**24), huge(2**25)], {}, "above the limit of 2**48"),
        ("sum", [huge(2**49)], {}, "above the limit of 2**48"),
        ("add", [huge(2**30, 1), huge(2**30)], {}, "above the limit of 2**48"),
        ("sum", [huge()], {}, "x must have at least 1 dimension, as in float64[..., n], but has 0"),
        ("outer", [huge(1, 1), huge(1)], {}, "x must have 1 dimension"),
        ("matvec", [huge(2, 3), huge(1)], {}, "v has 1 along axis 0, but a has 3 along axis 1"),
        ("ranked_dot", [huge(2, 3), huge(3, 2)], {"axis": None}, "y has (3, 2) along the axes"),
        ("bins", [huge(0)], {}, "edges has 0 along axis 0, which is m + 1, so m is -1"),
        ("bins", [huge(3), huge(5, 2)], {}, "pairs has 5 along axis 0, but must have 2 * m = 4"),
        ("bins", [huge(3), huge(4, 3)], {}, "pairs has 3 along axis 1, but must have 2"),
        ("pad", [huge(3), "left"], {}, "does not hold, where mode = 'left', width = None"),
        ("pad", [huge(3), "left", -4], {}, "is -1, but a size cannot be negative"),
    ],
)
def test_wrong_sizes_are_named(ops, op, args, kwargs, words):
    with pytest.raises(ValueError, match=f"^{op}: ") as raised:
        checked(getattr(ops, op), *args, **kwargs)
    assert words in str(raised.value)


def test_only_reductions_take_several_axes(ops):
    with pytest.raises(TypeError, match="diff: axis must be an int"):
        checked(ops.diff, huge(2, 2), axis=None)
    with pytest.raises(TypeError, match="diff: unexpected keyword argument 'keepdims'"):
        checked(ops.diff, huge(2, 2), keepdims=True)


def test_sizes_follow_from_shapes_and_attributes(ops):
    assert checked(ops.bins, huge(4)).shape == (3, 0)
    assert checked(ops.bins, huge(4), huge(6, 2), huge(5)).shape == (3, 5)
    assert checked(ops.pad, huge(3)).shape == (3,)
    assert checked(ops.pad, huge(3), "both", 2).shape == (7,)
    assert ops.outer.infer_meta(huge(65536), huge(65536)).shape == (4294967296,)


@pytest.mark.parametrize("which", range(len(FORMULAS)))
def test_formulas_mean_what_they_do_in_python(ops, which):
    for a, b in itertools.product([-7, -1, 0, 1, 3, 8], repeat=2):
        expected = None
        with contextlib.suppress(ZeroDivisionError):
            expected = eval(FORMULAS[which], {"a": a, "b": b}) % 1009
        if expected is None:
            with pytest.raises(ValueError, match="divides by zero"):
                checked(ops.formula, which, a, b)
        else:
            assert len(checked(ops.formula, which, a, b)) == expected


@pytest.mark.parametrize(
    ("which", "a", "b"),
    [(0, 2**62, 2**62), (1, 2**32, 2**31), (2, -(2**63), -1), (4, -(2**63), 0), (5, 2**16, 4)],
)
def test_formulas_do_not_wrap(ops, which, a, b):
    with pytest.raises(ValueError, match="overflows int64"):
        checked(ops.formula, which, a, b)


def unknown(*shape):
    return Meta(shape, "float64")


def test_unknown_sizes_give_what_the_known_ones_decide(ops):
    assert ops.add.infer_meta(unknown(None, None, 1), unknown(1, 5, None)) == unknown(None, 5, None)
    assert ops.diff.infer_meta(unknown(None, 4)) == unknown(None, 3)
    assert ops.diff.infer_meta(unknown(None, 4), axis=0) == unknown(None, 4)
    assert ops.matvec.infer_meta(unknown(None, 3), unknown(None), unknown(2)) == unknown(2)
    assert ops.sum.infer_meta(unknown(None, 2), axis=None, keepdims=True) == unknown(1, 1)
    assert ops.bins.infer_meta(unknown(None), unknown(4, 2)) == unknown(None, 0)


@pytest.mark.parametrize(
    ("op", "known", "partly"),
    [
        ("groups", [huge(5, 3), 2], [unknown(None, 3), 2]),
        ("matvec", [huge(2, 3), huge(4)], [unknown(None, 3), unknown(4)]),
    ],
)
def test_errors_read_the_same_with_other_sizes_unknown(ops, op, known, partly):
    with pytest.raises(ValueError, match=op) as called:
        getattr(ops, op)(*known)
    with pytest.raises(ValueError, match=op) as inferred:
        getattr(ops, op).infer_meta(*partly)
    assert str(inferred.value) == str(called.value)


def test_a_zero_divisor_decides_despite_an_unknown_size(ops):
    with pytest.raises(ValueError, match="divides by zero, where g = 0"):
        ops.groups.infer_meta(unknown(None), 0)


def test_a_meta_validates_its_shape():
    with pytest.raises(ValueError, match="None means unknown"):
        unknown(-1)
    with pytest.raises(TypeError, match="ints and Nones"):
        unknown(1.5)
