"""The model-parallel ops on several ranks, against the unsharded computation in NumPy."""

import numpy as np
import pytest
import scipy.special

import opforge_ops as ops
from opforge import dist

RANKS = [1, 2, 3, 4]
close = np.testing.assert_allclose


def drawn(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def block(array, rank, ranks):
    return np.array_split(array, ranks, axis=-1)[rank]


def sums(group):
    x, grad = drawn(2, 3, seed=group.rank), drawn(2, 3, seed=10 + group.rank)
    return (
        ops.c_allreduce_sum(x, group),
        ops.c_allreduce_sum.vjp(x, group)(grad),
        ops.c_allreduce_sum.vjp(x, group, use_model_parallel=True)(grad),
        ops.c_identity(x, group),
        ops.c_identity.vjp(x, group)(grad),
    )


@pytest.mark.parametrize("ranks", RANKS)
def test_allreduce_and_identity_are_each_others_gradients(on_ranks, ranks):
    xs = [drawn(2, 3, seed=rank) for rank in range(ranks)]
    grads = [drawn(2, 3, seed=10 + rank) for rank in range(ranks)]
    for rank, found in enumerate(on_ranks(sums, ranks)):
        close(found, [sum(xs), sum(grads), grads[rank], xs[rank], sum(grads)])


def split_and_join(group, x, grad):
    piece = ops.c_split(x, group)
    return (
        piece,
        ops.c_concat(piece, group),
        ops.c_split.vjp(x, group)(block(grad, group.rank, group.size)),
        ops.c_concat.vjp(piece, group)(grad),
    )


@pytest.mark.parametrize("width", [1, 7])
@pytest.mark.parametrize("ranks", RANKS)
def test_split_and_concat_with_uneven_and_empty_blocks(on_ranks, ranks, width):
    x, grad = drawn(2, 3, width), drawn(2, 3, width, seed=1)
    for rank, found in enumerate(on_ranks(split_and_join, ranks, x, grad)):
        wanted = block(x, rank, ranks), x, grad, block(grad, rank, ranks)
        for got, want in zip(found, wanted, strict=True):
            np.testing.assert_array_equal(got, want, strict=True)


def join_growing_blocks(group, grad):
    return ops.c_concat.vjp(np.zeros((2, group.rank)), group)(grad)


def test_the_gradient_of_concat_follows_blocks_of_any_length(on_ranks):
    grad = drawn(2, 6)
    found = on_ranks(join_growing_blocks, 4, grad)
    assert [each.shape[1] for each in found] == [0, 1, 2, 3]
    close(np.hstack(found), grad)


def cross_entropy(group, logits, label, grad_softmax, grad_loss):
    mine, grad = (block(each, group.rank, group.size) for each in (logits, grad_softmax))
    softmax, loss = ops.c_softmax_with_cross_entropy(mine, label, group=group)
    pullback = ops.c_softmax_with_cross_entropy.vjp(mine, label, group=group)
    return softmax, loss, pullback(None, grad_loss), pullback(grad, None)


@pytest.mark.parametrize(("dtype", "error"), [("float64", 1e-12), ("float16", 4e-3)])
@pytest.mark.parametrize("classes", [3, 11])
@pytest.mark.parametrize("ranks", RANKS)
def test_cross_entropy_over_blocks_of_classes(on_ranks, ranks, classes, dtype, error):
    logits = (drawn(2, 3, classes) + 1000).astype(dtype)
    label = np.array([[0, classes - 1, -100], [1, 2, classes // 2]], np.int32)
    grad_softmax, grad_loss = drawn(2, 3, classes, seed=1), drawn(2, 3, seed=2)
    found = on_ranks(cross_entropy, ranks, logits, label, grad_softmax, grad_loss)
    softmaxes, losses, through_loss, through_softmax = zip(*found, strict=True)

    p = scipy.special.softmax(logits.astype(float), axis=-1)
    one_hot = label[..., None] == np.arange(classes)
    jacobian = p[..., None] * (np.eye(classes) - p[..., None, :])
    close(np.concatenate(softmaxes, -1), p, atol=error)
    close(losses, [-(np.log(p) * one_hot).sum(-1)] * ranks, atol=error)
    wanted = (p - one_hot) * (grad_loss * (label >= 0))[..., None]
    close(np.concatenate(through_loss, -1), wanted, atol=error)
    wanted = (jacobian @ grad_softmax[..., None])[..., 0]
    close(np.concatenate(through_softmax, -1), wanted, atol=error)


def error_for(group, labels):
    try:
        ops.c_softmax_with_cross_entropy(np.zeros((1, 2)), [labels[group.rank]], group=group)
    except (IndexError, dist.MismatchError) as error:
        return type(error)


@pytest.mark.parametrize(
    ("labels", "error"),
    [((4, 4), IndexError), ((-1, -1), IndexError), ((0, 3), dist.MismatchError), ((3, 3), None)],
)
def test_bad_or_differing_labels_are_an_error_on_every_rank(on_ranks, labels, error):
    assert on_ranks(error_for, 2, labels) == [error, error]


def look_up(group, table, ids):
    rows = np.array_split(np.arange(len(table)), group.size)
    start = sum(map(len, rows[: group.rank]))
    piece = ops.c_embedding(table[rows[group.rank]], ids, start, len(table))
    return ops.c_allreduce_sum(piece, group)


@pytest.mark.parametrize("ranks", RANKS)
def test_the_pieces_of_an_embedding_add_up(on_ranks, ranks):
    table, ids = drawn(3, 4), np.array([[2, 0], [1, 2]])
    close(on_ranks(look_up, ranks, table, ids), [table[ids]] * ranks)


def without_a_group(group):
    x = np.arange(8.0)
    piece = ops.c_split(x)
    loss = ops.c_softmax_with_cross_entropy(piece, 5).loss
    return ops.c_allreduce_sum(x), ops.c_identity.vjp(x)(x), ops.c_concat(piece), loss


def test_no_group_means_the_world(on_ranks):
    x = np.arange(8.0)
    for *arrays, loss in on_ranks(without_a_group, 4):
        close(arrays, [4 * x, 4 * x, x])
        close(loss, scipy.special.logsumexp(x) - 5)
