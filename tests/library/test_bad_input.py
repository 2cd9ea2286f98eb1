"""Rows, ids and offsets that cannot be trusted get a named error, and nothing is written."""

import numpy as np
import pytest

import opforge_ops as ops
from opforge import LoDTensor, SelectedRows

WEIGHT = np.ones((3, 2))
OUTSIDE = [3, -1, 2**63 - 1, -(2**63)]
BAD_OFFSETS = [
    ([1, 2, 4], "starts? at"),
    ([-1, 2, 4], "starts? at"),
    ([0, 5, 4], "decreases? from 5 to 4"),
    ([0, -2, 4], "decreases? from 0 to -2"),
    ([0, 2, 5], "ends? at 5"),
    ([0, 2, 3], "ends? at 3"),
]
STEPS = {
    "sgd": lambda arrays, grad: ops.sgd(arrays[0], grad, 0.1),
    "adagrad": lambda arrays, grad: ops.adagrad(arrays[0], grad, arrays[1]),
    "adam": lambda arrays, grad: ops.adam(arrays[0], grad, arrays[1], arrays[2], 1),
}
BAG_OPS = [f"embedding_bag{end}" for end in ("", "_grad", "_sparse_grad", "_sample_grad")]


def ending_in(row):
    sparse = SelectedRows([0, 1, 2], np.ones((3, 2)), 3)
    sparse.rows[-1] = row
    return sparse


@pytest.mark.parametrize("row", OUTSIDE)
@pytest.mark.parametrize("name", STEPS)
def test_an_optimizer_checks_every_row_before_it_writes(name, row):
    arrays = np.ones((3, 3, 2))
    with pytest.raises(IndexError, match=f"{name}: row {row} of grad"):
        STEPS[name](arrays, ending_in(row))
    assert (arrays == 1).all()


@pytest.mark.parametrize("name", STEPS)
@pytest.mark.parametrize(
    "grad",
    [SelectedRows([0], [[1.0, 1]], 4), SelectedRows([0], [[1.0]], 3), np.ones((4, 3, 2))],
    ids=["height", "width", "batch"],
)
def test_an_optimizer_refuses_a_gradient_of_another_table(name, grad):
    arrays = np.ones((3, 3, 2))
    with pytest.raises(ValueError, match=f"{name}: .*(grad|param)"):
        STEPS[name](arrays, grad)
    assert (arrays == 1).all()


@pytest.mark.parametrize("grad", [WEIGHT, ending_in(2)], ids=["dense", "sparse"])
@pytest.mark.parametrize(
    "bad", [{"step": 0}, {"lr": -1}, {"lr": np.nan}, {"beta1": 1}, {"beta2": -0.1}], ids=str
)
def test_adam_refuses_settings_out_of_range(grad, bad):
    param, exp_avg, exp_avg_sq = arrays = np.ones((3, 3, 2))
    with pytest.raises(ValueError, match=f"adam: .*{next(iter(bad))}"):
        ops.adam(param, grad, exp_avg, exp_avg_sq, **{"step": 1, **bad})
    assert (arrays == 1).all()


@pytest.mark.parametrize("row", OUTSIDE)
def test_sums_of_sparse_rows_check_them(row):
    good, bad = ending_in(2), ending_in(row)
    with pytest.raises(IndexError, match=f"merge_selected_rows: row {row} of x"):
        ops.merge_selected_rows(bad)
    for first in (good, WEIGHT):
        with pytest.raises(IndexError, match=rf"add_n: row {row} of xs\[1\]"):
            ops.add_n([first, bad])


def test_add_n_refuses_no_terms_and_terms_of_other_heights():
    taller = SelectedRows([0], [[1.0, 1]], 4)
    for xs in ([], [ending_in(2), taller], [WEIGHT, taller]):
        with pytest.raises(ValueError, match=r"add_n: .*xs"):
            ops.add_n(xs)


@pytest.mark.parametrize("row", OUTSIDE)
@pytest.mark.parametrize("name", ["embedding", "embedding_grad", "embedding_sparse_grad"])
def test_embedding_refuses_an_id_outside_the_table(name, row):
    grads = [np.ones((2, 2))] * name.endswith("grad")
    with pytest.raises(IndexError, match=f"{name}: ids holds {row}, .* 3 rows of weight"):
        getattr(ops, name)(WEIGHT, [0, row], *grads)


def test_c_embedding_refuses_only_ids_outside_the_vocabulary():
    assert not ops.c_embedding(WEIGHT, [1, 5, 2**63 - 1], start_index=2).any()
    with pytest.raises(IndexError, match="c_embedding: x holds 6, which is outside a vocab_size"):
        ops.c_embedding(WEIGHT, [5, 6], start_index=2, vocab_size=6)
    with pytest.raises(IndexError, match="c_embedding: x holds the negative id -1"):
        ops.c_embedding(WEIGHT, [-1])
    with pytest.raises(IndexError, match="c_embedding_grad: x holds the negative id -1"):
        ops.c_embedding_grad(WEIGHT, [-1], np.ones((1, 2)))
    with pytest.raises(ValueError, match="start_index >= 0"):
        ops.c_embedding(WEIGHT, [0], start_index=-1)


def call_with_two_bags(name, ids, offsets, **options):
    grads = [np.ones((2, 2))] * name.endswith("grad")
    return getattr(ops, name)(WEIGHT, ids, offsets, *grads, **options)


@pytest.mark.parametrize(("offsets", "cause"), BAD_OFFSETS)
@pytest.mark.parametrize("name", BAG_OPS)
def test_bags_check_their_offsets(name, offsets, cause):
    with pytest.raises(ValueError, match=f"{name}: offsets {cause}"):
        call_with_two_bags(name, [0, 1, 2, 0], offsets, include_last_offset=True)


@pytest.mark.parametrize("row", OUTSIDE)
@pytest.mark.parametrize("name", BAG_OPS)
def test_bags_check_their_ids(name, row):
    with pytest.raises(IndexError, match=f"{name}: ids holds {row},"):
        call_with_two_bags(name, [0, 1, 2, row], [0, 2])


@pytest.mark.parametrize(("ids", "offsets"), [([0, 1, 3], [0, 2]), ([0, 1, 2], [0, 4])])
def test_embedding_bag_leaves_out_alone_when_it_refuses(ids, offsets):
    out = np.full((2, 2), 7.0)
    with pytest.raises((IndexError, ValueError), match="embedding_bag: "):
        ops.embedding_bag(WEIGHT, ids, offsets, out=out)
    assert (out == 7).all()


def test_sample_weights_need_a_sum():
    with pytest.raises(ValueError, match=r"embedding_bag: .*per_sample_weights"):
        ops.embedding_bag(WEIGHT, [0], [0], "mean", [2.0])


@pytest.mark.parametrize(("offsets", "cause"), BAD_OFFSETS)
def test_sequences_check_their_offsets(offsets, cause):
    good, bad = (LoDTensor(np.ones((4, 2)), [[0, 1, 4]]) for _ in range(2))
    bad.offsets = np.array(offsets)
    out = np.full((2, 2), 7.0)
    for name, call in {
        "sequence_pool": lambda: ops.sequence_pool(bad, out=out),
        "sequence_pool_grad": lambda: ops.sequence_pool_grad(bad, out),
        "sequence_softmax": lambda: ops.sequence_softmax(bad),
        "sequence_softmax_grad": lambda: ops.sequence_softmax_grad(bad, good),
    }.items():
        with pytest.raises(ValueError, match=f"{name}: the offsets in x .*{cause}"):
            call()
    assert (out == 7).all()


def test_the_gradient_of_sequences_must_be_cut_as_they_are():
    x, grad = (LoDTensor(np.ones((4, 2)), [[0, cut, 4]]) for cut in (1, 2))
    with pytest.raises(ValueError, match=r"sequence_softmax_grad: grad_out\.offsets has 2"):
        ops.sequence_softmax_grad(x, grad)


@pytest.mark.parametrize(
    "bad", [{"stride": 0}, {"padding": -1}, {"dilation": 3}, {"groups": 0}, {"groups": 2}], ids=str
)
def test_conv1d_refuses_a_geometry_that_does_not_fit(bad):
    with pytest.raises(ValueError, match=f"conv1d: .*{next(iter(bad))}"):
        ops.conv1d(np.ones((2, 5)), np.ones((4, 2, 3)), **bad)
