"""`python` bodies: what they are given, what they may return, and the types only they take."""

import gc
import importlib
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from opforge import LoDTensor, Meta, SelectedRows
from opforge_gen.generate import generate
from opforge_gen.project import Project

DEFINITIONS = '''
- op: matmul
  types: {T: [floating, half]}
  args: {a: "T[..., m, k]", b: "T[..., k, n]"}
  output: {c: "T[..., m, n]"}
  python: a @ b
- op: sum
  types: {T: floating}
  args: {x: "T[..., n]"}
  output: {total: "T[...]"}
  python: return x.sum(-1) + sum([T.type(0)])
- op: centre
  types: {T: floating}
  args: {x: "T[..., n]", ddof: int = 0}
  output: {y: "T[..., n]", mean: "T[...]"}
  infer_meta: {require: [ddof < n]}
  python: |
    mean = sum(x) / (n - ddof)
    y = x - mean[..., None]
    if ddof:
        return
    y = np.ascontiguousarray(y)
- op: fill
  args: {x: "float64[n]", count: int}
  output: {y: "float64[count]"}
  python: |
    y[:n] = x[:count]
- op: apply
  types: {T: floating}
  args: {x: "T[n]", function: Any}
  output: {y: "T[n]"}
  python: function(x)
- op: pair
  args: {x: "float64[n]", function: Any}
  output: {a: "float64[k]", b: "int64[k]"}
  infer_meta: {dynamic: {k: n}}
  python: function(x)
- op: same
  args: {x: "float64[...]"}
  output: {y: "float64[...]"}
  python: x
- op: shift_into
  types: {T: floating}
  args: {state: "inout T[..., n]", x: "T[..., n]"}
  output: {after: "T[..., n]"}
  python: |
    for i in range(n):
        state[..., i] = x[..., n - 1 - i]
    return state
- op: text
  args: {prefix: str = a}
  output: {value: Any}
  python: |
    import textwrap  # {{ not a template }}
    return prefix + textwrap.dedent("""é
      two
    \\t
    """) + f"""{prefix}
    """
- op: rank_of
  args: {group: Group, channel: Channel = None}
  output: {rank: "int32[]"}
  python: return group.rank
- op: add_n
  types: {T: floating}
  args: {xs: "list[T[...]]"}
  output: {total: "T[...]"}
  python: return np.add.reduce(np.broadcast_arrays(*xs))
- op: add_n
  overload: sparse
  types: {T: floating}
  args: {xs: "list[SelectedRows[T[k, d], h]]"}
  output: {total: "SelectedRows[T[m, d], h]"}
  infer_meta: {let: {m: sum(k)}}
  python: |
    total = xs[0]
    for x in xs[1:]:
        total = total + x
- op: add_n
  overload: mixed
  types: {T: floating}
  args: {xs: "list[T[h, d] | SelectedRows[T[k, d], h]]"}
  output: {total: "T[h, d]"}
  python: |
    for x in xs:
        total += x.to_dense() if isinstance(x, SelectedRows) else x
- op: stack
  types: {T: floating}
  args: {xs: "list[T[n]]"}
  output: {y: "T[len(xs), n]"}
  python: np.stack(xs)
- op: concat
  types: {T: floating}
  args: {xs: "list[T[..., n]]"}
  output: {y: "T[..., sum(n)]"}
  python: np.concatenate(xs, -1)
- op: sequences
  args: {x: "LoDTensor[float64[t], b]"}
  output: {pieces: "list[float64[k]]"}
  infer_meta: {dynamic: {k: t}}
  python: np.split(x.values, x.offsets[1:-1])
- op: double
  overload: sparse
  args: {x: "SelectedRows[float64[k], h]"}
  output: {y: "SelectedRows[float64[k], h]"}
  python: SelectedRows(x.rows, double(x.value), h)
- op: double
  args: {x: "float64[...]"}
  output: {y: "float64[...]"}
  kernel: y = 2 * x
'''
RNG = np.random.default_rng(0)


@pytest.fixture(scope="module")
def ops(build_ops):
    return build_ops(DEFINITIONS)


def test_arguments_arrive_in_the_resolved_dtype(ops):
    a, b = RNG.normal(size=(5, 2, 3)).astype(">f4"), RNG.integers(9, size=(3, 4))
    for _ in range(2):
        assert_array_equal(ops.matmul(a, b), a.astype("float64") @ b, strict=True)
    assert_array_equal(ops.matmul([[1, 2]], [[3], [4]]), [[11.0]], strict=True)
    assert ops.matmul.infer_meta(Meta((None, 2, 3), "float64"), b) == Meta((None, 2, 4), "float64")


def test_a_remembered_call_does_not_excuse_another(ops):
    ops.centre(np.ones(3), 2)
    with pytest.raises(ValueError, match="centre: the requirement ddof < n"):
        ops.centre(np.ones(3), 3)
    assert [len(ops.fill(np.ones(2), np.array(count))) for count in (2, 4)] == [2, 4]
    assert_array_equal(ops.fill([1, 2], 3), [1, 2, 0])


def test_an_op_keeps_none_of_its_arguments(ops):
    x = np.ones((7, 2, 3), "float32")
    reference = weakref.ref(x)
    ops.matmul(x, np.ones((3, 1)))
    ops.sum(x, axis=0)
    del x
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("axis", [0, 1, -1, (2, 0), (), None])
def test_axis_of_a_reduction(ops, axis, keepdims):
    x = RNG.normal(size=(2, 3, 4))
    expected = np.asarray(x.sum(axis, keepdims=keepdims))
    assert_allclose(ops.sum(x, axis=axis, keepdims=keepdims), expected, strict=True)


@pytest.mark.parametrize("ddof", [0, 1])
def test_assigned_outputs_follow_axis_and_out(ops, ddof):
    x = RNG.normal(size=(3, 4, 5))
    mean = x.sum(0) / (3 - ddof)
    expected = x - mean
    result = ops.centre(x, ddof, axis=0, out=(x, None))
    assert result.y is x
    assert_allclose(x, expected)
    assert_allclose(result.mean, mean)


def test_out_is_checked_on_every_call(ops):
    out = ops.same(np.ones(2), out=np.zeros(2))
    out.flags.writeable = False
    with pytest.raises(ValueError, match="same: out is read-only"):
        ops.same(np.ones(2), out=out)


def test_inputs_cannot_be_damaged(ops):
    x = np.ones(3)
    with pytest.raises(ValueError, match="read-only"):
        ops.apply(x, lambda x: np.negative(x, out=x))
    assert x.flags.writeable
    assert_array_equal(x, 1)


def test_results_are_writable_and_share_nothing(ops):
    x = np.arange(4.0)
    twice = np.zeros(4)
    a, b = ops.pair(x, lambda x: (twice, twice.view("int64")))
    results = [ops.same(x), ops.apply(x, lambda x: np.broadcast_to(1.0, 4)), ops.shift_into(x, x)]
    assert not np.shares_memory(a, b)
    assert all(each.flags.writeable and not np.shares_memory(each, x) for each in results)


def test_inout_reads_an_overlapping_input_as_it_was_along_any_axis(ops):
    base = np.arange(12.0).reshape(3, 4)
    expected = base.copy()
    expected[:, ::2] = base[::-1, ::2]
    ops.shift_into(base[:, ::2], base[:, ::2], axis=0)
    assert_array_equal(base, expected)


@pytest.mark.parametrize(
    ("op", "function", "error", "words"),
    [
        ("apply", lambda x: None, TypeError, "output y must be an array, not None"),
        ("apply", lambda x: (x, x), TypeError, "output y must be an array, not tuple"),
        ("apply", np.float32, TypeError, "output y is float32, but must be float64"),
        ("apply", lambda x: x[1:], ValueError, r"output y has the shape \(2,\), but must have"),
        ("apply", np.ma.array, TypeError, "output y is a masked array"),
        ("pair", lambda x: (x, x, x), TypeError, "returned 3 values, but the outputs are a, b"),
        ("pair", lambda x: (np.ones(4), np.arange(4)), ValueError, "a has k = 4, above .* 3"),
        ("pair", lambda x: (np.ones(2), np.arange(1)), ValueError, "b has k = 1, but .* 2"),
    ],
)
def test_results_are_checked(ops, op, function, error, words):
    with pytest.raises(error, match=f"^{op}: .*{words}"):
        getattr(ops, op)(np.ones(3), function)


def test_text_reaches_the_body_intact(ops):
    assert ops.text("b") == "bé\n  two\n\nb\n"
    assert ops.text.infer_meta() is None
    with pytest.raises(TypeError, match="text: prefix must be a str, not int"):
        ops.text(1)


def test_groups_and_channels_are_known_by_their_marker(ops):
    class Ranks:
        __opforge_kind__ = "Group"
        rank = 3

    assert_array_equal(ops.rank_of(Ranks()), np.array(3, "int32"), strict=True)
    with pytest.raises(TypeError, match="rank_of: channel must be a Channel, not Ranks"):
        ops.rank_of(Ranks(), Ranks())


def test_lists_choose_an_overload_by_their_items(ops):
    dense = RNG.normal(size=(4, 2))
    first = SelectedRows([1, 1, 3], np.ones((3, 2), "float32"), 4)
    second = SelectedRows([0], [[2.0, 3.0]], 4)
    assert_allclose(ops.add_n([dense, dense[0], 1]), dense + dense[0] + 1)
    assert_allclose(ops.add_n((first, dense, second)), first.to_dense() + dense + second.to_dense())
    assert ops.add_n([first, second]).rows.tolist() == [1, 1, 3, 0]
    assert not np.shares_memory(ops.add_n([first]).value, first.value)
    first.rows[0] = -1
    with pytest.raises(IndexError, match=r"add_n: row -1 of xs\[0\]"):
        ops.add_n([first, second])


def test_sizes_of_lists(ops):
    a, b = RNG.normal(size=(2, 3)), RNG.normal(size=(4, 3))
    assert_array_equal(ops.concat([a, b], axis=0), np.concatenate([a, b]))
    assert_array_equal(ops.stack(list(b)), b)
    assert ops.concat.infer_meta([Meta([None], "float64"), a[0]]).shape == (None,)
    with pytest.raises(ValueError, match=r"stack: xs\[1\] has 2 .* xs\[0\] has 3"):
        ops.stack([a[0], a[:, 0]])
    with pytest.raises(ValueError, match="stack: xs is empty"):
        ops.stack([])
    with pytest.raises(TypeError, match="stack: xs must be a list"):
        ops.stack(a)


def test_a_list_as_an_output(ops):
    pieces = ops.sequences(LoDTensor([1.0, 2, 3], [[0, 1, 3]]))
    assert [piece.tolist() for piece in pieces] == [[1], [2, 3]]


def test_python_and_kernel_overloads_share_an_op(ops):
    assert_array_equal(ops.double(SelectedRows([2], [3.0], 3)).to_dense(), [0, 0, 6])


def test_a_body_from_a_file_has_the_rest_of_the_file(tmp_path, monkeypatch):
    (tmp_path / "bodies.py").write_text(
        "from __future__ import annotations\n"
        "from math import tau\n"
        "def helper(x): return np.sqrt(x) * tau\n"
        "def body(x):\n"
        '\t"""Doc."""\n'
        '\tlines = """a\n\tb"""\n'
        "\treturn helper(x) + len(lines) + n\n"
    )
    (tmp_path / "ops.yaml").write_text(
        "- op: f\n  args:\n    x: float64[n]\n  output:\n    y: float64[n]\n"
        "  python: {file: bodies.py, function: body}\n"
    )
    generate(Project(tmp_path / "ops.yaml", "ops_from_a_file", tmp_path))
    monkeypatch.syspath_prepend(tmp_path)
    assert_allclose(importlib.import_module("ops_from_a_file").f([4.0]), [4 * np.pi + 4 + 1])
