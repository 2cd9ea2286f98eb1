"""Making and converting global tensors."""

import itertools

import numpy as np
import pytest

from opforge import LoDTensor, SelectedRows, dist
from opforge.dist import Broadcast, Mesh, MismatchError, Partial, Split

X = np.arange(-7.0, 8).reshape(5, 3)
SBPS = [Broadcast(), Split(0), Split(1), Partial("sum"), Partial("max"), Partial("min")]


def test_sbps_are_hashable_values():
    assert len({*SBPS, Broadcast(), Split(np.int64(1)), Partial()}) == len(SBPS)
    with pytest.raises(ValueError, match="'sum', 'max' or 'min'"):
        Partial("mean")
    with pytest.raises(TypeError, match="must be an int"):
        Split(0.0)


def assembled(pieces, spread, shape):
    """The value of every rank's pieces, by NumPy alone."""
    if not spread:
        return pieces[0]
    size = len(pieces) // shape[0]
    lines = [pieces[start : start + size] for start in range(0, len(pieces), size)]
    parts, sbp = [assembled(line, spread[1:], shape[1:]) for line in lines], spread[0]
    if isinstance(sbp, Partial):
        return getattr(np, sbp.op)(parts, axis=0)
    if isinstance(sbp, Broadcast):
        assert all(np.array_equal(part, parts[0]) for part in parts)
        return parts[0]
    joined = np.concatenate(parts, sbp.axis)
    cuts = np.array_split(joined, shape[0], sbp.axis)
    assert [part.shape for part in parts] == [cut.shape for cut in cuts]
    return joined


def convert_all(group, shape, pairs):
    mesh, pieces = Mesh(group, shape), []
    for source, target in pairs:
        before = dist.distribute(X if group.rank == 0 else None, source, mesh)
        after = dist.from_local(before.local, source, mesh).to(target)
        assert (after.shape, after.dtype, after.local_shape) == (
            X.shape,
            X.dtype,
            after.local.shape,
        )
        pieces.append((before.local, after.local))
    return pieces


def check_conversions(run, shape, pairs):
    by_rank = run(convert_all, int(np.prod(shape)), shape, pairs)
    for pair, pieces in zip(pairs, zip(*by_rank, strict=True), strict=True):
        for spread, side in zip(pair, zip(*pieces, strict=True), strict=True):
            np.testing.assert_array_equal(assembled(side, spread, shape), X, str(pair))


def spreads(axes, sbps):
    every = itertools.product(sbps, repeat=axes)
    return [each for each in every if len({s for s in each if isinstance(s, Partial)}) < 2]


@pytest.mark.parametrize("ranks", [1, 2, 4])
def test_every_conversion(on_ranks, ranks):
    check_conversions(on_ranks, (ranks,), list(itertools.product(spreads(1, SBPS), repeat=2)))


def test_every_conversion_on_a_mesh():
    check_conversions(dist.run, (2, 2), list(itertools.product(spreads(2, SBPS[:5]), repeat=2)))


def test_some_conversions_on_a_mesh_of_each_engine(on_ranks):
    pairs = list(itertools.product(spreads(2, SBPS), repeat=2))
    check_conversions(on_ranks, (2, 2), pairs[::53])


def test_some_conversions_on_three_axes():
    pairs = list(itertools.product(spreads(3, SBPS[:4]), repeat=2))
    check_conversions(dist.run, (2, 3, 2), pairs[::131])


def test_mesh_axes_cut_in_turn():
    def main(group):
        mesh = Mesh(group, (2, 2))
        assert {mesh} == {Mesh(group, [2, 2])} != {Mesh(group, (4,))}
        return dist.distribute(np.arange(6), (Split(0), Split(-1)), mesh).local.tolist()

    assert dist.run(main, 4) == [[0, 1], [2], [3, 4], [5]]


def test_the_bytes_of_each_conversion():
    def main(group):
        x, moved = np.zeros((8, 8)), {}
        for source, target in itertools.permutations(SBPS[:4], 2):
            tensor = dist.distribute(x, source, group)
            with dist.trace() as trace:
                tensor.to(target)
            moved[source, target] = trace.bytes / x.nbytes
        return {pair: factor for pair, factor in moved.items() if factor}

    splits = [Split(0), Split(1)]
    assert dist.run(main, 4)[0] == {
        **dict.fromkeys(itertools.permutations(splits), 3 / 4),
        **{(split, Broadcast()): 3 for split in splits},
        **{(Partial(), split): 3 for split in splits},
        (Partial(), Broadcast()): 6,
    }


def convert_containers(group):
    sparse, ragged = SelectedRows([4, 0, 4], X[:3], 5), LoDTensor(X, [[0, 2], [0, 2, 5]])
    for source, target in itertools.product(SBPS[:4], repeat=2):
        found = dist.distribute(sparse, source, group).to(target).numpy()
        np.testing.assert_array_equal(found.to_dense(), sparse.to_dense())
        if Split(0) not in (source, target):
            found = dist.distribute(ragged, source, group).to(target).numpy()
            np.testing.assert_array_equal(found.values, X)
            assert [level.tolist() for level in found.lod] == [[0, 2], [0, 2, 5]]
    own = dist.from_local(SelectedRows([group.rank], X[:1], 5), Partial(), group)
    assert own.numpy().rows.tolist() == [0, 1]
    piece = dist.distribute(sparse, Split(0), group).local
    return piece.rows.tolist(), piece.height


def test_containers(on_ranks):
    assert on_ranks(convert_containers, 2) == [([0], 3), ([1, 1], 2)]


def make_mistakes(group):
    rank, good = group.rank, dist.distribute(X, Split(0), group)
    mistakes = [
        (ValueError, "does not fit a group of 2", lambda: Mesh(group, (2, 2))),
        (MismatchError, r"\(1, 2\)", lambda: Mesh(group, (2, 1) if rank else (1, 2))),
        (TypeError, "Group or a Mesh", lambda: dist.distribute(X, Split(0), [0, 1])),
        (ValueError, "2 dimensions", lambda: dist.distribute(X, Split(2 * rank), group)),
        (MismatchError, r"Split\(1\)", lambda: dist.distribute(X, Split(rank), group)),
        (TypeError, "must hold numbers", lambda: dist.distribute("text", Split(0), group)),
        (TypeError, "an sbp is", lambda: good.to(Broadcast)),
        (ValueError, "an sbp for each axis", lambda: good.to((Split(0), Split(1)))),
        (MismatchError, r"to Split\(1\)", lambda: good.to(Split(rank))),
        (ValueError, "array_split", lambda: dist.from_local(X[: 1 + rank], Split(0), group)),
        (ValueError, "of shape", lambda: dist.from_local(X[:, : 1 + rank], Partial(), group)),
        (ValueError, "differ", lambda: dist.from_local(X + rank, Broadcast(), group)),
        (MismatchError, "float32", lambda: dist.from_local(X.astype("fd"[rank]), Split(0), group)),
        (TypeError, r"\.numpy\(\)", lambda: np.asarray(good)),
    ]
    for kind, message, action in mistakes:
        with pytest.raises(kind, match=message):
            action()
    shown = repr(good) if rank else None  # on one rank only
    return shown, good.numpy().tolist()


def test_mistakes_raise_on_every_rank_and_leave_the_group_usable(on_ranks):
    (_, first), (shown, second) = on_ranks(make_mistakes, 2)
    assert first == second == X.tolist()
    assert "shape=(5, 3), dtype=float64, sbp=Split(0)" in shown


def test_ranks_share_no_memory():
    def main(group):
        with pytest.raises(ValueError, match="share memory"):
            dist.from_local(X, Broadcast(), group, copy=False)
        whole = dist.distribute(X, Broadcast(), group)
        made = [whole, whole.to(Broadcast()), whole.to(Split(0)), whole.to(Partial())]
        made += [dist.from_local(X, Partial(), group), dist.distribute(X, Partial(), group)]
        return [whole.numpy(), *(each.local for each in made)]

    arrays = [X, *itertools.chain(*dist.run(main, 2))]
    assert not any(np.shares_memory(*pair) for pair in itertools.combinations(arrays, 2))


def use_as_an_array(group):
    for sbp in SBPS:
        x = dist.distribute(X, sbp, group)
        for compute in (
            lambda x: np.exp(-x / 2) * X[0] + (x > 0),
            lambda x: x.T.reshape(3, 1, 5).mT,
            lambda x: x.reshape(-1).astype("int32"),
        ):
            np.testing.assert_array_equal(compute(x).numpy(), compute(X), strict=True)
        x += 1
    return x.numpy()


def test_operators_and_views(on_ranks):
    np.testing.assert_array_equal(on_ranks(use_as_an_array, 2), [X + 1] * 2)
