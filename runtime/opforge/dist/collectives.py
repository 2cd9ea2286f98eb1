"""The collectives, as rounds of swaps. Their arguments are already checked."""

from itertools import accumulate, pairwise

import numpy as np

from ..arrays import NDArray
from .agreement import Call, rounds, swap
from .engine import Engine

# Up to this size a second swap costs more than every rank reducing everything.
_SMALL_BYTES = 8192


def split_lengths(length: int, parts: int) -> list[int]:
    """Those of `numpy.array_split`."""
    return [length // parts + (part < length % parts) for part in range(parts)]


def cut(array: NDArray, axis: int, lengths: list[int]) -> list[NDArray]:
    before = (slice(None),) * axis
    return [array[(*before, slice(*ends))] for ends in pairwise(accumulate(lengths, initial=0))]


def allreduce(engine: Engine, call: Call, x: NDArray, op: np.ufunc, out: NDArray) -> None:
    """`out` is either apart from `x` or `x` itself."""
    source, target = x.ravel(), _flat_target(out)
    size = len(engine.members)
    if x.nbytes <= _SMALL_BYTES:
        _fold(op, swap(engine, call, source), target)
    else:
        for stage, window in rounds(call, x.size, engine.capacity // x.itemsize):
            if size <= 2:  # sharing out the work would move just as many bytes
                _fold(op, swap(engine, stage, source[window]), target[window])
            else:
                _reduce_in_shares(engine, stage, source[window], op, target[window])
    _write_back(target, out)


def _reduce_in_shares(engine: Engine, call: Call, x: NDArray, op: np.ufunc, out: NDArray) -> None:
    lengths = split_lengths(x.size, len(engine.members))
    share = cut(out, 0, lengths)[engine.rank]
    _fold(op, swap(engine, call, cut(x, 0, lengths)), share)
    np.concatenate(swap(engine, call.under_way(), share), out=out)


def reduce_scatter(
    engine: Engine, call: Call, pieces: list[NDArray], op: np.ufunc, out: NDArray
) -> None:
    sources, target = [piece.ravel() for piece in pieces], _flat_target(out)
    for stage, window in rounds(
        call, pieces[0].size, engine.capacity // out.itemsize // len(pieces)
    ):
        _fold(op, swap(engine, stage, [source[window] for source in sources]), target[window])
    _write_back(target, out)


def gather(engine: Engine, call: Call, x: NDArray, outs: list[NDArray]) -> None:
    """Each rank's `x` goes to its place among everybody's `outs`."""
    source, targets = x.ravel(), [_flat_target(out) for out in outs]
    for stage, window in rounds(call, max(out.size for out in outs), engine.capacity // x.itemsize):
        _store(swap(engine, stage, source[window]), targets, window)
    for target, out in zip(targets, outs, strict=True):
        _write_back(target, out)


def alltoall(
    engine: Engine, call: Call, pieces: list[NDArray], outs: list[NDArray], largest: int
) -> None:
    """`largest` counts the elements of the largest piece on any rank."""
    sources, targets = [piece.ravel() for piece in pieces], [_flat_target(out) for out in outs]
    for stage, window in rounds(
        call, largest, engine.capacity // pieces[0].itemsize // len(pieces)
    ):
        _store(swap(engine, stage, [source[window] for source in sources]), targets, window)
    for target, out in zip(targets, outs, strict=True):
        _write_back(target, out)


@np.errstate(all="ignore")  # a warning turned error would stop only the rank that met it
def _fold(op: np.ufunc, parts: list[NDArray], out: NDArray) -> None:
    """In the order of the ranks, so that the bits do not depend on who does it."""
    if len(parts) == 1:
        out[...] = parts[0]
    elif out.itemsize == 2 and out.dtype.kind not in "iu":
        wide = np.empty(out.size, np.float32)
        _fold(op, [part.astype(np.float32) for part in parts], wide)
        out[...] = wide
    else:
        total = parts[0]
        for part in parts[1:]:
            total = op(total, part, out=out)


def _store(parts: list[NDArray], targets: list[NDArray], window: slice) -> None:
    for part, target in zip(parts, targets, strict=True):
        target[window] = part


def _flat_target(out: NDArray) -> NDArray:
    return out.ravel() if out.flags.c_contiguous else np.empty(out.size, out.dtype)


def _write_back(target: NDArray, out: NDArray) -> None:
    if not out.flags.c_contiguous:
        out[...] = target.reshape(out.shape)
