"""Ops on global tensors: signatures, agreement and failures."""

import tracemalloc

import numpy as np
import pytest

import opforge_ops as ops
from opforge import Meta, SelectedRows, dist
from opforge.dist import Broadcast, MismatchError, Partial, Split, distribute, from_local
from opforge_gen.diagnostics import DefinitionError

B, P, S0, S1 = Broadcast(), Partial("sum"), Split(0), Split(1)
X = np.arange(1.0, 26).reshape(5, 5)
IDS = np.array([4, 0, 4, 2])


def reduce_pieces(group, values):
    x = distribute(np.array(values), S0, group)
    return x.local.tolist(), float(ops.mean(x).numpy()), float(ops.max(x).numpy())


def test_the_mean_of_uneven_and_empty_pieces(on_ranks):
    assert on_ranks(reduce_pieces, 2, [1.0, 2, 6]) == [([1, 2], 3, 6), ([6], 3, 6)]
    assert on_ranks(reduce_pieces, 2, [5.0]) == [([5], 5, 5), ([], 5, 5)]
    assert on_ranks(reduce_pieces, 2, [-5]) == [([-5], -5, -5), ([], -5, -5)]


def add_to_partials(group):
    x = from_local(np.array(group.rank + 1.0), P, group)
    constants = (10, np.array(10.0), distribute(10.0, B, group))
    return [float(ops.add(x, constant).numpy()) for constant in constants]


def test_a_constant_is_added_to_a_partial_sum_once(on_ranks):
    assert on_ranks(add_to_partials, 2) == [[13] * 3] * 2


def test_partial_sums_wrap_in_their_own_dtype():
    summand = np.array([2**31 - 1, 3], np.int32)

    def main(group):
        x = from_local(summand, P, group)
        for compute in (ops.sum, ops.cumsum, ops.mean, lambda x: ops.multiply(x, 0.5)):
            np.testing.assert_array_equal(compute(x).numpy(), compute(summand * 2), strict=True)
        return ops.multiply(x, 3).sbp

    assert dist.run(main, 2) == [P, P]


def look_up(group, ids, by_ids):
    table = distribute(X[:3], B if by_ids else S0, group)
    with pytest.raises(IndexError) as caught:
        ops.embedding(table, distribute(ids, S0, group) if by_ids else ids)
    return str(caught.value), ops.embedding(table, [2]).numpy().tolist()


@pytest.mark.parametrize("by_ids", [False, True])
@pytest.mark.parametrize("ranks", [1, 2, 4])
@pytest.mark.parametrize("bad", [3, -1])
def test_a_bad_id_is_the_same_error_on_every_rank(on_ranks, bad, ranks, by_ids):
    with pytest.raises(IndexError) as caught:
        ops.embedding(X[:3], [0, bad])
    assert on_ranks(look_up, ranks, [0, bad], by_ids) == [(str(caught.value), [[*X[2]]])] * ranks


FREE_SIGNATURES = [
    *((ops.matmul, (X, X), *each) for each in [(S0, B, S0), (B, S1, S1), (S1, S0, P)]),
    *((op, (X, X), P, B, P) for op in (ops.matmul, ops.multiply, ops.divide)),
    *((op, (X, X), B, P, P) for op in (ops.matmul, ops.multiply)),
    *((op, (X, X), S1, S1, S1) for op in (ops.add, ops.multiply, ops.divide)),
    *((op, (X, X[:1]), S0, B, S0) for op in (ops.add, ops.multiply, ops.divide)),
    (ops.add, (X, X), P, P, P),
    *((ops.sum, (X,), *each) for each in [(S0, S0), (S1, P), (P, P)]),
    (ops.softmax, (X,), S0, S0),
    (ops.layer_norm, (X, X[0], X[1]), S0, B, B, S0),
    *((ops.embedding, (X, IDS), *each) for each in [(B, S0, S0), (S0, B, P), (S1, B, S1)]),
]


def run_free_signatures(group):
    for op, arrays, *sbps, result in FREE_SIGNATURES:
        tensors = [distribute(*pair, group) for pair in zip(arrays, sbps, strict=True)]
        with dist.trace() as trace:
            out = op(*tensors)
        assert (trace, out.sbp) == ([], result), (op, sbps)
        np.testing.assert_allclose(out.numpy(), op(*arrays))
    return group.rank


def test_the_usual_signatures_move_nothing(on_ranks):
    assert on_ranks(run_free_signatures, 3) == [0, 1, 2]


def test_the_smaller_input_is_the_one_that_moves():
    def main(group):
        a, b = distribute(np.ones((40, 4)), S0, group), distribute(np.ones((4, 2)), S0, group)
        with dist.trace() as trace:
            out = ops.matmul(a, b)
        return out.sbp, trace

    assert dist.run(main, 2)[0] == (S0, [dist.Conversion("matmul", "b", S0, B, "allgather", 64)])


def disagree(group):
    x, rank = distribute(X, S0, group), group.rank
    with pytest.raises(MismatchError, match=r"checksum .* for the plain array y"):
        ops.add(x, X + rank)
    with pytest.raises(MismatchError, match=r"(?s)0\.5.*1\.5"):
        ops.add(x, rank + 0.5)
    with pytest.raises(MismatchError, match="axis=1"):
        ops.sum(x, axis=rank)
    with pytest.raises(MismatchError, match="cannot broadcast"):
        ops.add(x, X[: 5 - rank])
    for factor in (2.0, 3.0):
        ops.multiply(x, factor)
    with pytest.raises(MismatchError, match=r"(?s)2\.0.*3\.0"):
        ops.multiply(x, 2.0 + rank).numpy()
    with pytest.raises(TypeError, match=r"pass \.local"):
        ops.c_split(x, group)
    other = distribute(X, (S0, B), dist.Mesh(group, (2, 1)))
    with pytest.raises(ValueError, match="one placement"):
        ops.add(x, other)
    return ops.add(x, X.tolist()).numpy()


def test_ranks_must_agree_on_plain_arguments(on_ranks):
    np.testing.assert_array_equal(on_ranks(disagree, 2), [2 * X] * 2)


def test_what_is_written_keeps_its_sbp():
    def main(group):
        param, out = distribute(X, S0, group), distribute(X, S1, group)
        ops.sgd(param, distribute(X, S1, group), lr=0.25)
        assert ops.add(param, 1, out=out) is out
        assert ops.sum.infer_meta(param) == Meta((5,), "float64")
        with pytest.raises(TypeError, match="must be a GlobalTensor"):
            ops.sgd(X.copy(), param, 0.1)
        with pytest.raises(TypeError, match="must be a GlobalTensor"):
            ops.add(param, 1, out=X.copy())
        with pytest.raises(ValueError, match="never resharded"):
            ops.sgd(distribute(X, P, group), param, 0.1)
        with pytest.raises(ValueError, match="lr >= 0"):
            ops.sgd(param, out, lr=-1.0)
        np.testing.assert_array_equal(out.numpy(), 0.75 * X + 1)
        return param.sbp, out.sbp

    assert dist.run(main, 2) == [(S0, S1)] * 2


def test_a_large_gather_must_be_asked_for():
    def main(group):
        x = from_local(np.zeros(dist.GATHER_LIMIT // 16 + 1), S0, group, copy=False)
        with pytest.raises(ValueError, match=r"64 MiB.*\.to\(Broadcast\(\)\)"):
            ops.argmax(x)
        return int(ops.argmax(x.to(B)).local)

    assert dist.run(main, 2) == [0, 0]


def train_sparsely(table):
    grad = ops.embedding_sparse_grad(table, IDS, X[:4])
    ops.sgd(table, grad, 0.5)
    ops.sgd(table, SelectedRows([3, 1, 3], X[:3], 5), 0.25)


def train_a_sharded_table(group):
    table = distribute(X, S0, group)
    with dist.trace() as trace:
        train_sparsely(table)
    return trace.bytes, table.numpy().tolist()


@pytest.mark.parametrize("ranks", [2, 4])
def test_sparse_updates_of_a_row_split_table_move_nothing(on_ranks, ranks):
    train_sparsely(expected := X.copy())
    assert on_ranks(train_a_sharded_table, ranks) == [(0, expected.tolist())] * ranks


def peak_of_a_sharded_embedding(group, rows):
    if group.rank == 0 or not tracemalloc.is_tracing():
        tracemalloc.start()
    group.barrier()
    table = from_local(np.ones((rows, 64), np.float32), S0, group, copy=False)
    ids = np.arange(0, group.size * rows, 1001)
    out = ops.embedding(table, ids).to(B)
    ops.sgd(table, ops.embedding_sparse_grad(table, ids, out), 0.1)
    peak = tracemalloc.get_traced_memory()[1]
    group.barrier()
    tracemalloc.stop()
    return peak / table.local.nbytes


def test_a_rank_holds_only_its_piece_of_an_embedding(on_ranks):
    ranks_in_a_process = 4 if on_ranks is dist.run else 1
    for pieces in on_ranks(peak_of_a_sharded_embedding, 4, 1 << 16):
        assert 1 <= pieces / ranks_in_a_process < 1.25


DEFINITIONS = """
- op: ramp
  args: {x: "float64[n]"}
  output: {y: "float64[n]"}
  infer_meta: {let: {last: n - 1}, require: [n >= 3]}
  parallel: {split: [n]}
  kernel: |
    for i in range(n):
        y[i] = x[i] + (offset(n) + i) / last + 100 * extent(n)
  backward: {x: -grad_y / -1}

- op: python_ramp
  args: {x: "float64[n]"}
  output: {y: "float64[n]"}
  infer_meta: {let: {last: n - 1}}
  parallel: {split: [n]}
  python: |
    if (x < 0).any():
        raise np.linalg.LinAlgError("negative")
    return x + (offset(n) + np.arange(n)) / last + 100 * extent(n)

- op: scale_rows
  args: {x: "SelectedRows[float64[k, d], h]", factors: "float64[k]"}
  output: {y: "SelectedRows[float64[k, d], h]"}
  python: SelectedRows(x.rows, x.value * factors[:, None], h)

- op: column_sums
  args: {x: "float64[..., n]"}
  output: {total: "float64[n]"}
  kernel: |
    for i in range(n):
        total[i] += x[i]

- op: moment
  args: {x: "float64[..., n]"}
  output: {total: "float64[...]"}
  parallel: {reduce: {n: sum}}
  kernel: total = sum(x[i] * (offset(n) + i) for i in range(n))
"""


def test_users_own_rules(build_ops):
    own = build_ops(DEFINITIONS)
    expected = np.linspace(0, 1, 3) + 300

    def main(group):
        x = distribute(np.zeros(3), S0, group)
        for op in (own.ramp, own.python_ramp):
            assert op(x).sbp == S0
            np.testing.assert_array_equal([op(x).numpy(), op(np.zeros(3))], [expected] * 2)
        np.testing.assert_array_equal(own.ramp.vjp(x)(x + 2).numpy(), [2, 2, 2])
        with pytest.raises(ValueError, match="n >= 3 does not hold, where n = 2"):
            own.ramp(distribute(np.zeros(2), S0, group))
        with pytest.raises(np.linalg.LinAlgError, match="negative"):
            own.python_ramp(distribute([0.0, -1, 0], S0, group))
        for sbp in (S0, S1):
            assert own.moment(distribute(X, sbp, group), axis=None).numpy() == X.ravel() @ range(25)
        with pytest.raises(ValueError, match="factors follows the rows of x"):
            own.scale_rows(distribute(SelectedRows(IDS, X[:4], 5), S0, group), X[0, :4])
        total = own.column_sums(distribute(X, S0, group))
        return total.sbp, total.numpy().tolist()

    assert dist.run(main, 4) == [(P, X.sum(0).tolist())] * 4
    assert own.column_sums.parallel == (
        "x: Split(...) -> total: Partial('sum')",
        "x: Broadcast() -> total: Broadcast()",
    )


@pytest.mark.parametrize(
    ("args", "output", "rule", "message"),
    [
        ("x: 'T[n]'", "T[]", "split: [n]", "the output `y` lacks it"),
        ("x: 'T[n]'", "T[k]", "split: [k]", "is a dynamic size"),
        ("x: 'T[n]'", "T[k]", "reduce: {n: sum}", "it has a dynamic size"),
        ("x: 'T[n]'", "T[k]", "linear: [x]", "it has a dynamic size"),
        ("x: 'T[n]'", "T[n + 1]", "reduce: {n: sum}", "inside the formula `n \\+ 1`"),
        ("x: 'T[n, n]'", "T[n]", "split: [n]", "has it twice"),
        ("x: 'T[n]', z: 'inout T[]'", "T[n]", "split: [n]", "updated in place"),
        ("x: 'T[n]', z: 'inout T[]'", "T[n]", "linear: [x]", "updated in place"),
        ("x: 'LoDTensor[T[n, d], b]'", "T[n]", "split: [n]", "rows or sequences"),
        ("x: 'SelectedRows[T[m, d], n]', z: 'T[m]'", "T[n]", "split: [n]", "follows the rows"),
    ],
)
def test_a_rule_that_does_not_fit_the_shapes(build_ops, args, output, rule, message):
    text = f"""\
    - op: wrong
      parallel: {{{rule}}}
      types: {{T: floating}}
      args: {{{args}}}
      output: {{y: "{output}"}}
      python: return x
      infer_meta: {{{"dynamic: {k: n}" if "k" in output else "require: [n > 0]"}}}
    """
    with pytest.raises(DefinitionError, match=message) as caught:
        build_ops(text)
    assert [each.span.line for each in caught.value.diagnostics] == [2]
