"""Swaps that also prove that all ranks are making the same call."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple, NoReturn

import numpy as np

from ..arrays import NDArray
from .engine import TAG_SIZE, Engine, Parcels

NOTHING = np.empty(0, np.uint8)
_RANKS_SHOWN = 8
_UNDER_WAY = ", under way"


class MismatchError(ValueError):
    """The ranks did not make the same call. All of them get it, and the group stays usable."""


class Call(NamedTuple):
    text: str
    tag: bytes

    def under_way(self) -> "Call":
        """For the later swaps, so that a rank that starts the call afresh is not taken in."""
        return call_named(self.text.removesuffix(_UNDER_WAY) + _UNDER_WAY)


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


@lru_cache(maxsize=1024)
def call_named(text: str) -> Call:
    return Call(text, blake2b(_encoded(text), digest_size=TAG_SIZE).digest())


_EXPLAINING = call_named("the report of a mismatch")


def swap(engine: Engine, call: Call, parcels: Parcels) -> list[NDArray]:
    received = engine.swap(call.tag, parcels)
    if received is None:
        texts = share_bytes(engine, _EXPLAINING, _encoded(call.text))
        raise MismatchError(_sides([text.decode() for text in texts]))
    return received


def refuse(engine: Engine, name: str, error: Exception) -> NoReturn:
    """Takes part in a call that this rank cannot make, so that no other is left waiting."""
    swap(engine, call_named(f"{name}, which failed: {error}"), NOTHING)
    raise error  # every rank has this very fault


def share_counts(engine: Engine, call: Call, count: int) -> list[int]:
    return [int(each[0]) for each in swap(engine, call, np.array([count], np.int64))]


def share_bytes(engine: Engine, call: Call, data: bytes) -> list[bytes]:
    counts = share_counts(engine, call, len(data))
    whole = np.frombuffer(data, np.uint8)
    received = [
        [part.tobytes() for part in swap(engine, stage, whole[window])]
        for stage, window in rounds(call.under_way(), max(counts), engine.capacity)
    ]
    return [b"".join(parts) for parts in zip(*received, strict=True)]


def rounds(call: Call, count: int, step: int) -> Iterator[tuple[Call, slice]]:
    """At least one, so that ranks with nothing to move still compare their calls."""
    yield call, slice(step)
    later = call.under_way()
    for start in range(step, count, step):
        yield later, slice(start, start + step)


def ranks_named(ranks: Sequence[int]) -> str:
    shown = ", ".join(map(str, ranks[:_RANKS_SHOWN]))
    more = f" and {len(ranks) - _RANKS_SHOWN} more" if len(ranks) > _RANKS_SHOWN else ""
    return f"rank{'s' * (len(ranks) > 1)} {shown}{more}"


def _sides(texts: list[str]) -> str:
    sides: dict[str, list[int]] = {}
    for rank, text in enumerate(texts):
        sides.setdefault(text, []).append(rank)
    lines = (f"  {ranks_named(ranks)}: {text}" for text, ranks in sides.items())
    return "\n".join(("the ranks disagree:", *lines))
