import numpy as np
import pytest

from opforge import dist

X = np.ones((2, 3), np.float32)
READ_ONLY = np.broadcast_to(X, X.shape)


def call(name, *args, **keywords):
    return name, args, keywords


# What ranks 0 and 2 call, what rank 1 calls, and words of each side.
MISMATCHES = {
    "dtype": (call("allreduce", X), call("allreduce", X.astype("i4")), "float32", "int32"),
    "shape": (call("allreduce", X), call("allreduce", X.T), "(2, 3)", "(3, 2)"),
    "empty": (call("allreduce", X[:0]), call("allreduce", X[:, :0]), "(0, 3)", "(2, 0)"),
    "long": (call("allreduce", X), call("allreduce", np.ones(600_000)), "(2, 3)", "(600000,)"),
    "op": (call("allreduce", X), call("allreduce", X, "max"), "op=sum", "op=max"),
    "call": (call("allgather", X), call("barrier"), "allgather", "barrier"),
    "root": (call("broadcast", X), call("broadcast", X, 1), "root=0", "root=1"),
    "axis": (call("reduce_scatter", X), call("reduce_scatter", X, axis=-1), "axis=0", "axis=1"),
    "other axis": (call("allgather", X), call("allgather", X.T), "(any, 3)", "(any, 2)"),
    "join": (call("alltoall", X), call("alltoall", X, 0, 1), "concat_axis=0", "concat_axis=1"),
    "statement": (call("agree", "this"), call("agree", "th\udc80t"), "this", "th\\udc80t"),
    "bad op": (call("allreduce", X), call("allreduce", X, "mean"), "op=sum", "'mean'"),
    "bad x": (call("allreduce", X), call("allreduce", None), "float32", "object"),
    "bad root": (call("broadcast", X), call("broadcast", X, 3), "root=0", "0 to 2, not 3"),
    "bad out": (call("allgather", X), call("allgather", X, out=X), "allgather", "shape (6, 3)"),
    "bad color": (call("split", 0), call("split", "red"), "split", "color must be"),
    "bad value": (call("exchange", 1), call("exchange", range(3)), "exchange", "range"),
}


def failure(group, calls):
    name, args, keywords = calls[group.rank]
    with pytest.raises((TypeError, ValueError)) as caught:
        getattr(group, name)(*args, **keywords)
    assert group.allreduce(1) == group.size
    return caught.type, str(caught.value)


@pytest.mark.parametrize("case", MISMATCHES)
def test_every_rank_is_shown_both_sides(on_ranks, case):
    usual, odd, usual_words, odd_words = MISMATCHES[case]
    ((kind, message),) = set(on_ranks(failure, 3, [usual, odd, usual]))
    _, first, second = message.splitlines()
    assert kind is dist.MismatchError
    assert usual_words in first.partition("ranks 0, 2: ")[2]
    assert odd_words in second.partition("rank 1: ")[2]


@pytest.mark.parametrize(
    ("bad", "kind", "words"),
    [
        (call("allreduce", ["a"]), TypeError, "must hold numbers"),
        (call("allreduce", np.ma.array([1], mask=[True])), TypeError, "masked"),
        (call("allreduce", X * 1j, "max"), TypeError, "complex64 values have no max"),
        (call("allreduce", X, out=X.astype("f8")), TypeError, "dtype float32, not float64"),
        (call("allreduce", X, out=[1]), TypeError, "not list"),
        (call("broadcast", X, root=-1), ValueError, "root must be a rank"),
        (call("allgather", 1.0), ValueError, "shape ()"),
        (call("alltoall", X, concat_axis=2), ValueError, "concat_axis is 2"),
        (call("reduce_scatter", X, axis=0.0), TypeError, "axis must be an integer"),
        (call("channel", 2), ValueError, "peer must be a rank"),
    ],
)
def test_a_fault_of_all_ranks_keeps_its_type(on_ranks, bad, kind, words):
    for found, message in on_ranks(failure, 2, [bad] * 2):
        assert issubclass(found, kind)
        assert found is not dist.MismatchError
        assert words in message


def test_out_must_be_writable_element_by_element():
    with pytest.raises(ValueError, match="read-only"):
        dist.world().allreduce(X, out=READ_ONLY)
    with pytest.raises(ValueError, match="share memory"):
        dist.world().allreduce(X, out=np.lib.stride_tricks.as_strided(X.copy(), X.shape, (0, 4)))
