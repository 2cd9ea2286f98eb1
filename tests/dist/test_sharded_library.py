"""Every library op, on every combination of SBPs, against the same op on whole arrays."""

import copy
import itertools
import math
from pathlib import Path

import numpy as np
import pytest

import opforge_ops as ops
from opforge import LoDTensor, SelectedRows, dist
from opforge.dist import Broadcast, GlobalTensor, Partial, Split

OPDEFS = Path(__file__).parents[2] / "opdefs"
TENSORS = (np.ndarray, SelectedRows, LoDTensor)


def data_of(value):
    return getattr(value, "value", getattr(value, "values", value))


def with_data(value, data):
    if isinstance(value, SelectedRows):
        return SelectedRows(value.rows, data, value.height)
    return LoDTensor(data, value.lod) if isinstance(value, LoDTensor) else np.asarray(data)


@pytest.fixture(scope="module")
def calls():
    """For each entry: the op, its arguments, and the names of those that it updates."""
    from opforge_gen.check.draw.drawer import Drawer
    from opforge_gen.check.draw.recipes import Recipe
    from opforge_gen.check.subject import Subject
    from opforge_gen.spec import read_library

    def on_a_grid(_, array):  # so that summands add up exactly
        return np.asarray(np.round(array * 2**16) / 2**16) if array.dtype == float else array

    (library, _), found = read_library(OPDEFS), []
    for entry in (entry for op in library.ops if not op.hidden for entry in op.entries):
        if any(arg.type.kind in ("Group", "Channel") for arg in entry.attributes):
            continue
        op = getattr(ops, entry.name)
        subject, rng = Subject(op, entry, library.functions), np.random.default_rng(0)
        dtypes = max(entry.variants, key=lambda each: list(each.values()).count("float64"))
        # Three over four ranks leaves an empty piece, and five is uneven over any number of them.
        recipe = Recipe(dict(zip(entry.sizes, itertools.cycle((5, 3)))), (3,), options="given")
        drawer = Drawer(entry, subject.accepts)
        cases = (drawer.draw(recipe, dtypes, rng).mapped(on_a_grid) for _ in range(20))
        case = next(filter(subject.accepts, cases))
        arguments = {
            name: value[:3] if isinstance(value, list) else value
            for name, value in case.arguments.items()
        }
        found.append((op, arguments, [arg.name for arg in entry.args if arg.inout]))
    return found


def spreads_of(value, group):
    """The value under each sbp that it can have. Every rank has a share of a partial sum."""
    data = data_of(value)
    axes = range(isinstance(value, LoDTensor), data.ndim)
    spreads = [dist.distribute(value, sbp, group) for sbp in (Broadcast(), *map(Split, axes))]
    if data.dtype == bool:
        return [*spreads, dist.from_local(data & (group.rank == 0), Partial("max"), group)]
    noise = np.random.default_rng(1).integers(-3, 4, (group.size, *data.shape)).astype(data.dtype)
    noise[0] = data - noise[1:].sum(0)
    return [*spreads, dist.from_local(with_data(value, noise[group.rank]), Partial(), group)]


def choices_of(value, group):
    if isinstance(value, list):
        return list(map(list, itertools.product(*(spreads_of(item, group) for item in value))))
    return spreads_of(value, group) if isinstance(value, TENSORS) else [value]


def assert_same(found, expected, label):
    if isinstance(expected, tuple | list):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair, label)
        return
    if expected is None:
        assert found is None, label
        return
    found = found.numpy()
    assert type(found) is type(expected), label
    if isinstance(expected, SelectedRows):
        assert set(found.rows) == set(expected.rows), label
        found, expected = found.to_dense(), expected.to_dense()
    elif isinstance(expected, LoDTensor):
        assert found.offsets.tolist() == expected.offsets.tolist(), label
        found, expected = found.values, expected.values
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype), label
    tolerance = 3e-2 if expected.itemsize == 2 else 1e-9
    assert np.allclose(found, expected, tolerance, tolerance, equal_nan=True), label


def combinations(arguments, group, most):
    """All of them, or an even sample that depends on the number of ranks."""
    choices = [choices_of(value, group) for value in arguments.values()]
    every = list(itertools.product(*choices))
    np.random.default_rng(0).shuffle(order := np.arange(len(every)))
    count = most(len(every))
    picked = np.roll(order, -count * group.size)[:count]
    return [dict(zip(arguments, every[index], strict=True)) for index in picked]


def compare_calls(group, calls, share):
    compared = 0
    for op, arguments, updated in calls:
        after = copy.deepcopy(arguments)
        expected = op(**after)
        for sharded in combinations(arguments, group, lambda count: math.ceil(count * share)):
            sharded |= {name: sharded[name].copy() for name in updated}
            label = (op, sharded)
            spreads = {sharded[name].sbp for name in updated}
            if len(spreads) > 1 or Partial() in spreads:
                with pytest.raises(ValueError, match="never resharded"):
                    op(**sharded)
                continue
            assert_same(op(**sharded), expected, label)
            for name in updated:
                assert_same(sharded[name], after[name], label)
            compared += 1
    return compared


def compare_gradients(group, calls, most):
    compared = 0
    for op, arguments, _ in calls:
        if not any(entry.backward for entry in op.table.entries):
            continue
        made = op(**arguments)
        grads = [
            with_data(each, np.arange(data.size, dtype=data.dtype).reshape(data.shape) - 2)
            for each in (made if isinstance(made, tuple) else [made])
            if (data := data_of(each)).dtype.kind == "f"
        ]
        expected = op.vjp(**arguments)(*grads)
        spread_grads = itertools.cycle(itertools.product(*(spreads_of(g, group) for g in grads)))
        for sharded in combinations(arguments, group, lambda _: most) * 2:
            given = next(spread_grads)
            assert_same(op.vjp(**sharded)(*given), expected, (op, sharded, given))
            compared += 1
    return compared


@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_a_quarter_of_the_combinations_on_each_number_of_ranks(calls, ranks):
    assert min(dist.run(compare_calls, ranks, calls, 1 / 4)) > len(calls)


@pytest.mark.slow
@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_every_combination(calls, ranks):
    assert min(dist.run(compare_calls, ranks, calls, 1)) > 4 * len(calls)


def test_some_combinations_on_each_engine(on_ranks, calls):
    assert min(on_ranks(compare_calls, 2, calls, 1 / 50)) > len(calls) / 2


@pytest.mark.parametrize("ranks", [2, 4])
def test_gradients(calls, ranks):
    assert min(dist.run(compare_gradients, ranks, calls, 4)) > len(calls)


AXIS_CALLS = [
    (ops.sum, {"axis": 0}),
    (ops.sum, {"axis": None}),
    (ops.mean, {"axis": (0, 2), "keepdims": True}),
    (ops.mean, {"axis": 1, "keepdims": True}),
    (ops.max, {"axis": (1, 2)}),
    (ops.max, {"axis": None, "keepdims": True}),
    (ops.logsumexp, {"axis": (0, 1)}),
    (ops.argmax, {"axis": None}),
    (ops.softmax, {"axis": 1}),
    (ops.topk, {"k": 2, "axis": 0}),
    (ops.multiply, {"y": np.arange(5.0).reshape(5, 1)}),
    (ops.subtract, {"y": np.arange(6.0).reshape(3, 1, 2)}),
]


def compare_axes(group, shape):
    placement = dist.Mesh(group, shape)
    x = np.random.default_rng(2).permutation(30).reshape(3, 5, 2) - 40.0
    each_axis = [Broadcast(), Partial(), Split(0), Split(1), Split(2)]
    for sbp in itertools.product(each_axis, repeat=len(shape)):
        sharded = dist.distribute(x, sbp, placement)
        for op, options in AXIS_CALLS:
            expected = op(x, **options)
            assert_same(op(sharded, **options), expected, (op, options, sbp))
            if op is not ops.argmax:
                like = expected[0] if isinstance(expected, tuple) else expected
                grad = np.arange(1.0, like.size + 1).reshape(like.shape)
                found = op.vjp(sharded, **options)(grad)
                assert_same(found, op.vjp(x, **options)(grad), (op, options, sbp))
    return isinstance(sharded, GlobalTensor)


@pytest.mark.parametrize("shape", [(4,), (2, 2)])
def test_axis_options_and_broadcasting(shape):
    assert all(dist.run(compare_axes, 4, shape))
