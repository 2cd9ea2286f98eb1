"""Each shape that the plan gives a loop, at sizes round the widths of its groups."""

from pathlib import Path

import numpy as np
import pytest
import scipy.signal
import scipy.spatial
from numpy.testing import assert_allclose, assert_array_equal

import opforge
from opforge.isa import LEVELS

SIZES = [1, 3, 4, 7, 8, 15, 16, 17, 31, 32, 33, 64, 65, 129, 1025, 5000]
rng = np.random.default_rng(0)


@pytest.fixture(scope="module", params=LEVELS)
def ops(build_ops, request):
    return build_ops(Path(__file__).with_name("loop_shapes.yaml").read_text(), request.param)


def whole_numbers(*shape, dtype=np.float32):
    return rng.integers(-9, 10, shape).astype(dtype)


@pytest.mark.parametrize("count", SIZES)
@pytest.mark.parametrize("k", [1, 7, 70])
def test_lanes_along_an_outer_loop(ops, count, k):
    x, taps = whole_numbers(count + k - 1), whole_numbers(k)
    assert_array_equal(ops.filter(x, taps, count), np.correlate(x, taps))
    with pytest.raises(IndexError, match=f"index {len(x)} "):
        ops.filter(x, taps, count + 40)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sums_in_lanes_stay_accurate(ops, dtype):
    x = np.full(200_063, 0.1, dtype)
    y = ops.filter(x, np.ones(200_000, dtype), 64)
    assert_allclose(y, float(x[0]) * 200_000, rtol=4 * np.finfo(dtype).eps)


def test_the_number_of_threads_does_not_move_the_groups(ops):
    x, before = rng.random(30_011, np.float32), opforge.get_num_threads()
    results = set()
    for threads in (1, 3, before):
        opforge.set_num_threads(threads)
        y, total = ops.distances(x[:101], x[: 30_098 - 101].reshape(297, 101))
        results.add((ops.filter(x, x[:99], 29_900).tobytes(), y.tobytes(), total.item()))
    assert len(results) == 1


@pytest.mark.parametrize("d", SIZES)
@pytest.mark.parametrize("k", [3, 4, 11])
def test_reductions_that_share_a_stream(ops, d, k):
    points, centres = whole_numbers(70, d), whole_numbers(k, d)
    expected = scipy.spatial.distance.cdist(points, centres, "sqeuclidean")
    y, total = ops.distances(points, centres)
    assert_array_equal(y, expected)
    assert_array_equal(total, expected.sum(-1))


@pytest.mark.parametrize("rows", SIZES)
def test_overlapped_recurrences(ops, rows):
    x = rng.random((rows, 20))
    assert_array_equal(ops.smooth(x, 0.5), scipy.signal.lfilter([1], [1, -0.5], x))


def collatz(value):
    steps = 0
    while value != 1:
        value, steps = (3 * value + 1 if value % 2 else value // 2), steps + 1
    return steps


def test_lanes_that_leave_at_different_times(ops):
    starts = np.arange(1, 300)
    expected = [collatz(start) if start % 5 else 0 for start in starts.tolist()]
    steps, harmonic = ops.collatz(starts)
    assert_array_equal(steps, expected)
    assert_allclose(harmonic, [sum(1 / n for n in range(1, s + 1)) for s in expected], rtol=2e-7)
    starts[[70, 71, 200]] = -3, 0, -1
    with pytest.raises(ValueError, match="-3 never"):
        ops.collatz(starts, out=(starts, harmonic))


@pytest.mark.parametrize("n", [*SIZES, 2**20 + 9])
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_the_first_of_the_best_wins(ops, n, dtype):
    x = rng.integers(0, 500, (3, n + 1)).astype(dtype)
    x[1], x[2, -1] = 5000, -1
    target = np.array([250, 0, -1], dtype)
    index, signed = ops.nearest(x, target)
    first = abs(x[0, 1:] - 250).argmin() + 1
    assert (index.tolist(), signed.tolist()) == ([first, -1, n], [x[0, first] - 250, 0, 0])


@pytest.mark.parametrize("n", SIZES)
def test_a_search_skips_no_match(ops, n):
    x = rng.integers(0, [[2], [60], [10**6]], (3, n)).astype(np.int32)
    for row, first, places in zip(x, *ops.find(x, 1), strict=True):
        (expected,) = np.nonzero(row == 1)
        assert first == (expected[0] if len(expected) else -1)
        assert_array_equal(places, np.pad(expected[::-1], (0, n - len(expected))))


@pytest.mark.parametrize("d", SIZES)
def test_lanes_share_an_index_that_data_gives(ops, d):
    table, ids = whole_numbers(9, d), rng.integers(0, 9, (3, 40), np.int32)
    assert_array_equal(ops.pool_rows(table, ids), table[ids].sum(1))
    ids[1, [35, 37]] = 9, -1
    with pytest.raises(IndexError, match="index 9 "):
        ops.pool_rows(table, ids)


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize("pad", [0, 2, 7, -3, 2**63 - 1])
def test_edges_and_interior(ops, n, pad):
    x, taps = whole_numbers(n), whole_numbers(5)
    places = np.arange(n)[:, None] + np.arange(5) - min(pad, 10**6)
    windows = np.where((places >= 0) & (places < n), x[places.clip(0, n - 1)], 0)
    slope = np.append(x[1:], 0) - x[np.maximum(np.arange(n) - 2, 0)]
    assert_array_equal(ops.padded(x, taps, pad), [windows @ taps, slope])


@pytest.mark.parametrize("n", [2, 100, 100_000])
def test_swapped_buffers_are_apart_and_other_aliases_may_not_be(ops, n):
    x = whole_numbers(n, dtype=float)
    old, new = x.copy(), np.zeros(n)
    for _ in range(3):
        new[1:] = old[1:] + old[:-1]
        old, new = new, old
    assert_array_equal(ops.diffusion(x, 3, False)[1:], old[1:] + old[:-1])
    assert_array_equal(ops.diffusion(x, 3, True)[1:], old[1:].cumsum())


@pytest.mark.parametrize("k", [0, 3, 4, 14])
def test_rows_that_share_a_pass_keep_their_order(ops, k):
    table, ids = rng.random((9, 45), np.float32), rng.integers(0, 9, k)
    expected = np.zeros(45, np.float32)
    for row in table[ids]:
        expected = 0.5 * expected + row
    assert_array_equal(ops.mix_rows(table, ids), expected)
    with pytest.raises(IndexError, match="index 9 "):
        ops.mix_rows(table, [*ids, 0, 9, -1, 0, 0])


def test_nothing_runs_on_after_a_raise_that_an_index_relies_on(ops):
    with pytest.raises(ValueError, match="negative"):
        ops.guarded(-np.ones(100), 2**40)


def test_an_element_held_in_a_register_is_still_rounded(ops):
    assert ops.changes(np.full(100, 0.1, np.float32)).count == 1


@pytest.mark.parametrize("shape", [(70, 0), (70, 1), (3000, 3), (9, 11, 31), (2500, 100), (8, 40)])
@pytest.mark.parametrize("orders", ["CC", "FF", "CF", "FC"])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_lanes_along_the_batch(ops, shape, orders, dtype):
    x = np.asarray(whole_numbers(*shape, dtype=dtype), order=orders[0])
    weight = whole_numbers(shape[-1], dtype=dtype)
    total = x.astype(np.float32) @ weight
    expected = np.where(total[..., None] > 0, x.cumsum(-1) - x, 0)
    out = np.full(shape, 7, dtype, orders[1]), np.empty(shape[:-1], np.float32, orders[1])
    y, actual = ops.shares(x, weight, -np.inf, out=out)
    assert_array_equal(y, expected)
    assert_array_equal(actual, total)
    floor = np.full(shape[:-1], -np.inf, dtype)
    floor.flat[[5, 6, -1]] = np.inf
    with pytest.raises(ValueError, match=f" {total.flat[5]} is too low"):
        ops.shares(x, weight, floor, out=out)
