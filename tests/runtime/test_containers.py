"""`SelectedRows` and `LoDTensor`, alone and through ops."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from opforge import LoDTensor, LoDTensorMeta, Meta, SelectedRows, SelectedRowsMeta

DEFINITIONS = """
- op: scatter
  args: {table: "inout float64[h, d]", grad: "SelectedRows[float64[k, d], h]"}
  kernel: |
    for i in range(k):
        for j in range(d):
            table[grad.rows[i], j] += grad.value[i, j]

- op: sparsify
  args: {x: "float64[h]", shift: int = 0}
  output: {y: "SelectedRows[float64[k], h]"}
  infer_meta:
    dynamic: {k: h}
  kernel: |
    k = 0
    for i in range(h):
        if x[i] != 0:
            y.rows[k] = i + shift
            y.value[k] = x[i]
            k += 1

- op: running
  args: {x: "LoDTensor[float64[t], b]"}
  output: {y: "LoDTensor[float64[t], b]", totals: "float64[b]"}
  kernel: |
    for s in range(b):
        y.offsets[s + 1] = x.offsets[s + 1]
        for i in range(x.offsets[s], x.offsets[s + 1]):
            totals[s] += x.values[i]
            y.values[i] = totals[s]
"""


@pytest.fixture(scope="module")
def ops(build_ops):
    return build_ops(DEFINITIONS)


@given(st.lists(st.integers(0, 4), max_size=8))
def test_repeated_rows_add_up(rows):
    value = np.arange(2.0 * len(rows)).reshape(-1, 2)
    expected = np.zeros((5, 2))
    np.add.at(expected, np.array(rows, int), value)
    sparse = SelectedRows(rows, value, 5)
    assert_array_equal(sparse.to_dense(), expected)
    assert sparse.merged().rows.tolist() == sorted(set(rows))
    assert (sparse + sparse).rows.tolist() == rows + rows
    assert_array_equal(pickle.loads(pickle.dumps(sparse + sparse)).to_dense(), 2 * expected)


def test_half_rows_add_up_in_float32():
    sparse = SelectedRows([0] * 4096, np.ones((4096, 2), "float16"), 1)
    assert_array_equal(sparse.to_dense(), np.full((1, 2), 4096, "float16"), strict=True)


@pytest.mark.parametrize(
    ("container", "args", "error", "words"),
    [
        (SelectedRows, ([2], [1.0], 2), ValueError, "row 2 is outside a height of 2"),
        (SelectedRows, ([-1], [1.0], 2), ValueError, "row -1 is outside"),
        (SelectedRows, ([0, 1], [1.0], 2), ValueError, "2 rows but 1 values"),
        (SelectedRows, ([0.5], [1.0], 2), TypeError, "rows must hold integers"),
        (SelectedRows, ([0], ["a"], 2), TypeError, "value must hold numbers"),
        (SelectedRows, ([0], [1.0], 2.0), TypeError, "height must be an int"),
        (SelectedRows, ([], [], -1), ValueError, "height is -1"),
        (LoDTensor, ([1, 2], [[0, 3, 2]]), ValueError, "decrease from 3 to 2"),
        (LoDTensor, ([1, 2], [[1, 2]]), ValueError, "must start at 0"),
        (LoDTensor, ([1, 2], [[0, 1]]), ValueError, "end at 1, but there are 2 values"),
        (LoDTensor, ([1, 2], [[0, 2], [0, 2]]), ValueError, "there are 1 sequences"),
        (LoDTensor, ([1, 2], [0, 2]), ValueError, "must be a list of integers"),
        (LoDTensor, ([1, 2], []), ValueError, "at least one level"),
    ],
)
def test_containers_validate_their_contents(container, args, error, words):
    with pytest.raises(error, match=f"^{container.__name__}: .*{words}"):
        container(*args)


def test_only_matrices_of_one_shape_add():
    with pytest.raises(ValueError, match=r"\(2,\) and \(3,\)"):
        SelectedRows([0], [1.0], 2) + SelectedRows([0], [1.0], 3)


def test_fields_are_read_afresh_by_each_call(ops):
    table, grad = np.zeros((3, 1)), SelectedRows([0, 0], [[1.0], [2.0]], 3)
    ops.scatter(table, grad)
    grad.rows, grad.value, grad.height = [1, 2], np.float32([[4], [5]]), np.int32(3)
    ops.scatter(table, grad)
    assert_array_equal(table, [[3], [4], [5]])


@pytest.mark.parametrize(
    ("field", "value", "error", "words"),
    [
        ("rows", np.array([0]), ValueError, "grad.value has 2 along axis 0, but grad.rows has 1"),
        ("rows", np.array([0.0, 1.0]), TypeError, "grad.rows must hold integers"),
        ("rows", np.array([0, 3]), IndexError, "row 3 of grad is outside a height of 3"),
        ("rows", np.int32([0, -1]), IndexError, "row -1 of grad"),
        ("rows", np.array([[0, 1]]), ValueError, "grad.rows must be a list of integers"),
        ("height", 2**70, ValueError, "does not fit"),
        ("value", None, TypeError, "grad.value must be an array"),
        ("height", 4, ValueError, "grad has a height of 4, but table has 3 along axis 0"),
        ("height", -3, ValueError, "grad.height is -3"),
    ],
)
def test_changed_fields_are_not_trusted(ops, field, value, error, words):
    grad = SelectedRows([0, 1], np.ones((2, 1)), 3)
    ops.scatter(np.zeros((3, 1)), grad)
    setattr(grad, field, value)
    table = np.zeros((3, 1))
    with pytest.raises(error, match=f"^scatter: .*{words}"):
        ops.scatter(table, grad)
    assert not table.any()


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [
        ("offsets", np.array([0, 3, 2, 4]), "decrease from 3 to 2"),
        ("offsets", np.array([0, 2, 3]), "end at 3, but there are 4 values"),
        ("offsets", [1, 4], "start at 0"),
        ("values", np.ones(9), "end at 4, but there are 9 values"),
        ("values", np.array(1.0), "at least 1 dimension"),
        ("lod", None, "at least one level"),
        ("lod", [], "at least one level"),
    ],
)
def test_changed_offsets_are_not_trusted(ops, field, value, words):
    ragged = LoDTensor(np.ones(4), [[0, 1, 4]])
    ops.running(ragged)
    setattr(ragged, field, value)
    with pytest.raises(ValueError, match=f"^running: .*{words}"):
        ops.running(ragged)


def test_selected_rows_as_an_output(ops):
    x = np.array([0.0, 5, 0, 6])
    assert ops.sparsify(x).rows.tolist() == [1, 3]
    assert_array_equal(ops.sparsify(x).to_dense(), x)
    expected = SelectedRowsMeta(Meta([None], "int64"), Meta([None], "float64"), 4)
    assert ops.sparsify.infer_meta(x) == expected
    with pytest.raises(ValueError, match="sparsify: the output y is not a valid SelectedRows"):
        ops.sparsify(x, shift=1)


def test_a_lod_tensor_keeps_its_outer_levels(ops):
    lod = [[0, 1, 3], [0, 2, 2, 5]]
    y, totals = ops.running(LoDTensor([1.0, 2, 3, 4, 5], lod))
    assert_array_equal(y.values, [*np.cumsum([1, 2]), *np.cumsum([3, 4, 5])])
    assert [level.tolist() for level in y.lod] == lod
    assert_array_equal(totals, [3, 0, 12])
    meta = LoDTensorMeta(Meta([None], "float64"), Meta([4], "int64"))
    assert ops.running.infer_meta(meta) == (meta, Meta([3], "float64"))
