"""Every rank can make every rank's input, and so work out alone what it should get."""

import functools
import itertools
import pickle

import ml_dtypes
import numpy as np
import pytest

from opforge import dist
from opforge.dtypes import BY_WIDTH

RANKS = pytest.mark.parametrize("ranks", [1, 2, 3, 4])
UFUNCS = {"sum": np.add, "max": np.maximum, "min": np.minimum}
HALVES = (np.float16, ml_dtypes.bfloat16)
LAYOUTS = (
    np.copy,
    functools.partial(np.array, order="F"),
    lambda x: np.flip(np.flip(x).copy()) if x.ndim else x.copy(),
    lambda x: np.stack([x, x], -1)[..., 0],
)


def values(rank, shape, dtype="float32"):
    random = np.random.default_rng([rank, *shape])
    real = np.asarray(random.normal(size=shape) * 50)
    if np.dtype(dtype).kind == "c":
        return np.asarray(real + 1j * random.normal(size=shape), dtype)
    if np.dtype(dtype).kind in "iub":
        return np.asarray(real > 30 if dtype == "bool" else real.astype(np.int64)).astype(dtype)
    return real.astype(dtype)


def reduced(parts, op="sum"):
    dtype = parts[0].dtype
    wide = [part.astype(np.float32) if dtype in HALVES else part for part in parts]
    return np.asarray(functools.reduce(UFUNCS[op], wide)).astype(dtype)


def assert_bits(found, expected):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    assert found.tobytes() == expected.tobytes()


def calls(group, parts, axis=0):
    """Each collective as a function of `x` and `out`, with its result."""
    rank, size, total = group.rank, group.size, reduced(parts)
    yield group.allreduce, total
    yield functools.partial(group.broadcast, root=size - 1), parts[-1]
    if total.ndim:
        yield functools.partial(group.allgather, axis=axis), np.concatenate(parts, axis)
        piece = np.array_split(total, size, axis)[rank]
        yield functools.partial(group.reduce_scatter, axis=axis), piece
        pieces = [np.array_split(part, size, axis)[rank] for part in parts]
        yield functools.partial(group.alltoall, axis=axis), np.concatenate(pieces, axis)


def every_dtype(group):
    for dtype, shape in itertools.product(BY_WIDTH, [(), (0,), (5, 3), (9001,)]):
        parts = [values(rank, shape, dtype) for rank in range(group.size)]
        for call, expected in calls(group, parts):
            assert_bits(call(parts[group.rank]), expected)
        for op in () if "complex" in dtype else ("max", "min"):
            assert_bits(group.allreduce(parts[group.rank], op), reduced(parts, op))


@RANKS
def test_every_dtype_is_reduced_in_the_order_of_the_ranks(on_ranks, ranks):
    on_ranks(every_dtype, ranks)


def every_layout(group):
    for shape, axis in [((), 0), ((5, 3, 2), 0), ((5, 3, 2), 1), ((2, 0), 0), ((70, 90), -1)]:
        parts = [values(rank, shape) for rank in range(group.size)]
        mine = parts[group.rank]
        for (call, expected), layout in itertools.product(calls(group, parts, axis), LAYOUTS):
            x, out = layout(mine), layout(np.zeros_like(expected))
            assert call(x, out=out) is out
            assert_bits(out, expected)
            assert_bits(x, mine)
            assert_bits(call(x.astype(">f4")), expected)


@RANKS
def test_any_layout_of_x_and_out(on_ranks, ranks):
    on_ranks(every_layout, ranks)


def overlapping(group):
    count = 1_300_003  # several rounds on every engine
    parts = [values(rank, (count,)) for rank in range(group.size)]
    for call, expected in calls(group, parts):
        for shift in (0, 7):
            memory = np.zeros(count * group.size + shift, np.float32)
            x, out = memory[:count], memory[shift : shift + expected.size]
            x[...] = parts[group.rank]
            same = shift == 0 and out.shape == x.shape
            assert_bits(call(x, out=x if same else out), expected)


@pytest.mark.parametrize("ranks", [2, 3])
def test_long_arrays_with_out_over_x(on_ranks, ranks):
    on_ranks(overlapping, ranks)


def uneven(group):
    rank, size = group.rank, group.size
    for lengths, axis in itertools.product(
        [(3, 0, 7, 1), (0, 0, 0, 0), (0, 20_000, 1, 2)], range(3)
    ):
        parts = [values(r, (*(2, 5)[:axis], lengths[r], *(2, 5)[axis:])) for r in range(size)]
        assert_bits(group.allgather(parts[rank], axis), np.concatenate(parts, axis))
        for cut in range(3):
            pieces = [np.array_split(part, size, cut)[rank] for part in parts]
            assert_bits(group.alltoall(parts[rank], cut, axis), np.concatenate(pieces, axis))


@RANKS
def test_uneven_and_empty_pieces(on_ranks, ranks):
    on_ranks(uneven, ranks)


def one_column(group):
    matrix = values(group.rank, (4, 2))
    group.allreduce(matrix[:, 0], out=matrix[:, 0])
    return matrix


def test_allreduce_of_one_column_leaves_the_other(on_ranks):
    parts = [values(rank, (4, 2)) for rank in range(3)]
    for part, found in zip(parts, on_ranks(one_column, 3), strict=True):
        assert_bits(found, np.stack([reduced(parts)[:, 0], part[:, 1]], 1))


def extremes(group):
    for dtype in (*HALVES, np.float32, np.float64):
        x = np.where(np.arange(group.size + 1) == group.rank, np.nan, 1).astype(dtype)
        for op in UFUNCS:
            assert np.isnan(group.allreduce(x, op)).tolist() == [True] * group.size + [False]
    with np.errstate(all="raise"):
        assert group.allreduce(np.float16(60000)) == np.inf
    assert group.allreduce(np.float16([60000, 60000, -60000][group.rank])) == 60000


@pytest.mark.filterwarnings("error")
def test_nan_spreads_and_halves_are_summed_wide(on_ranks):
    on_ranks(extremes, 3)


def written_results(group):
    x = np.ones(4 * group.size)
    for call, expected in calls(group, [x] * group.size):
        result = call(x)
        result += group.rank
        group.barrier()
        assert_bits(result, expected + group.rank)
    assert (x == 1).all()


@pytest.mark.parametrize("ranks", [1, 3])
def test_results_belong_to_one_rank(on_ranks, ranks):
    on_ranks(written_results, ranks)


def value_of(rank):
    return {"rank": rank, "plan": (None, "é", [1.5]), "blob": bytes([rank]) * rank * 300_000}


def exchanged(group):
    return group.exchange(value_of(group.rank))


def test_exchange(on_ranks):
    assert on_ranks(exchanged, 3) == [[value_of(rank) for rank in range(3)]] * 3


def subgroups(group):
    row, column = group.split(group.rank // 2), group.split(group.rank % 2, key=-group.rank)
    some = group.split(None if group.rank == 1 else 0)
    assert row.split(row.rank).members == (group.rank,)
    for _ in range(3):
        assert group.split(0).members == group.members
    return [each and each.allgather([group.rank]).tolist() for each in (row, column, some)]


def test_split(on_ranks):
    assert on_ranks(subgroups, 4) == [
        [[0, 1], [2, 0], [0, 2, 3]],
        [[0, 1], [3, 1], None],
        [[2, 3], [2, 0], [0, 2, 3]],
        [[2, 3], [3, 1], [0, 2, 3]],
    ]


def beyond_int32(group):
    count = 2**31 + 5
    x = np.zeros(count, np.uint8)
    x[[0, 2**31, -1]] = group.rank + 1
    group.allreduce(x, out=x)
    return x[[0, 2**31, -1]].tolist(), np.count_nonzero(x)


@pytest.mark.slow
def test_counts_beyond_int32(on_ranks):
    assert on_ranks(beyond_int32, 2) == [([3, 3, 3], 3)] * 2


def test_world_is_the_enclosing_run_or_one_rank():
    assert dist.run(lambda group: dist.world() is group, 2) == [True, True]
    assert (dist.world().rank, dist.world().size) == (0, 1)
    assert dist.world().allreduce([1, 2]).tolist() == [1, 2]


def test_a_group_cannot_be_pickled():
    with pytest.raises(TypeError, match="Group cannot be pickled"):
        pickle.dumps(dist.world())
