"""What the sparse ops promise beyond their values: the same bits, and little memory."""

import subprocess
import sys

import numpy as np
import pytest
from ml_dtypes import bfloat16
from numpy.testing import assert_allclose, assert_array_equal

import opforge_ops as ops
from opforge import SelectedRows

STATES = {"sgd": 0, "adagrad": 1, "adam": 2}


def after_a_step(name, param, grad):
    wide = np.promote_types(param.dtype, np.float32)
    arrays = [param.copy(), *(np.ones(param.shape, wide) for _ in range(STATES[name]))]
    getattr(ops, name)(arrays[0], grad, *arrays[1:], lr=0.1, **({"step": 3} if arrays[1:] else {}))
    return [array.tobytes() for array in arrays]


@pytest.mark.parametrize("merge", [ops.merge_selected_rows, SelectedRows.merged])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16, bfloat16])
@pytest.mark.parametrize("name", STATES)
def test_repeated_rows_give_the_bits_of_their_merged_form(rng, name, dtype, merge):
    param = rng.normal(size=(40, 19)).astype(dtype)
    grad = SelectedRows(rng.zipf(1.3, 500) % 40, rng.normal(size=(500, 19)).astype(dtype), 40)
    stepped = after_a_step(name, param, grad)
    assert stepped[0] != param.tobytes()
    assert stepped == after_a_step(name, param, merge(grad))


def test_a_sparse_step_updates_a_strided_table_and_only_its_rows():
    base = np.zeros((6, 4))
    ops.sgd(base[::2, ::2], SelectedRows([2, 0, 2], [[1, 2], [3, 4], [5, 6]], 3), lr=1)
    expected = np.zeros((6, 4))
    expected[0, ::2], expected[4, ::2] = [-3, -4], [-6, -8]
    assert_array_equal(base, expected)


@pytest.mark.parametrize("dtype", [np.float16, bfloat16])
def test_half_gradients_keep_growing_with_repeats(dtype):
    weight, ids, grad = np.zeros((1, 1), dtype), np.zeros(4096, int), np.ones((4096, 1), dtype)
    for gradient in (
        ops.embedding_grad(weight, ids, grad),
        ops.c_embedding_grad(weight, ids, grad),
        ops.embedding_sparse_grad(weight, ids, grad).value,
        ops.embedding_bag_grad(weight, ids, np.arange(4096), grad),
    ):
        assert gradient.item() == len(ids)


def test_the_pieces_of_a_table_add_up_to_the_whole(rng):
    weight, ids = rng.normal(size=(10, 5)), rng.integers(0, 10, (4, 6))
    grad = rng.normal(size=(4, 6, 5))
    pieces = list(zip(np.split(weight, [3, 3, 7]), [0, 3, 3, 7], strict=True))
    assert_array_equal(sum(ops.c_embedding(w, ids, start, 10) for w, start in pieces), weight[ids])
    expected = np.zeros_like(weight)
    np.add.at(expected, ids, grad)
    gradients = [ops.c_embedding_grad(w, ids, grad, start) for w, start in pieces]
    assert_allclose(np.concatenate(gradients), expected)


# The tables are lazily mapped small pages, so reading or copying one shows as faults.
TOUCHED_BYTES = """
import mmap, resource
import numpy as np, opforge, opforge_ops as ops

def table(height):
    memory = mmap.mmap(-1, height * 16 * 4)
    return np.frombuffer(memory, np.float32).reshape(height, 16)

def train(height):
    param, first, second = table(height), table(height), table(height)
    ids = np.random.default_rng(0).integers(0, height, 200)
    offsets = np.arange(0, 200, 4)
    rows = ops.embedding_sparse_grad(param, ids, ops.embedding(param, ids) + 1)
    bags = ops.embedding_bag(param, ids, offsets) + 1
    grad = ops.add_n([rows, ops.embedding_bag_sparse_grad(param, ids, offsets, bags)])
    ops.sgd(param, grad, 0.1)
    ops.adagrad(param, ops.merge_selected_rows(grad), first)
    ops.adam(param, grad, first, second, 1)
    assert (param[ids] < 0).all()
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_maxrss * 1024, usage.ru_minflt * mmap.PAGESIZE

before = train(1000)
print(*np.subtract(train(10_000_000), before))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads ru_maxrss in Linux's unit")
def test_a_table_of_ten_million_rows_costs_only_the_rows_touched():
    command = [sys.executable, "-c", TOUCHED_BYTES]
    peak, faulted = map(
        int, subprocess.run(command, capture_output=True, check=True).stdout.split()
    )
    one_byte_per_row = 10_000_000
    assert peak < one_byte_per_row
    assert 0 < faulted < one_byte_per_row
