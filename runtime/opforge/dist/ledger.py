"""What a rank remembers of its sharded calls, and how it compares notes with the others."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from hashlib import blake2b
from typing import Any, NoReturn, TypeVar

import numpy as np

from ..arrays import NDArray
from .agreement import NOTHING, Call, call_named, swap
from .group import Group

_Value = TypeVar("_Value")
_MOST_REMEMBERED = 4096
_FAILED = np.array([-1], np.int64)


class Ledger:
    """Every rank's ledger holds the same, because they all make the same calls.

    A repeated call does not communicate. It goes into `history`, which the ranks compare the next
    time that they do.
    """

    def __init__(self, group: Group) -> None:
        self.group = group
        self.history, self.latest = 0, ""
        self.calls: dict[Any, Any] = {}  # those that the ranks have agreed on
        self.plans: dict[Any, Any] = {}
        self.axis_groups: dict[tuple[int, ...], tuple[Group, ...]] = {}  # by mesh shape

    def agree(self, statement: str) -> None:
        self._swap(statement, NOTHING)

    def refuse(self, name: str, error: Exception) -> NoReturn:
        """Raises the error if all ranks have it, and a `MismatchError` if only some do."""
        self.agree(f"{name}, which failed: {error}")
        raise error

    def together(
        self, name: str, work: Callable[[], _Value], mark: Callable[[_Value], int] | None = None
    ) -> _Value:
        """Does local work. If it fails anywhere, all raise the error of the lowest such rank.

        The ranks' results must have the same `mark`.
        """
        try:
            result = work()
        except Exception as error:
            self._swap(name, _FAILED)
            self._raise_first(name, error)
        own = np.array([mark(result)], np.int64) if mark else NOTHING
        marks = {each.tobytes() for each in self._swap(name, own)}
        if len(marks) == 1:
            return result
        if _FAILED.tobytes() in marks:
            self._raise_first(name, None)
        raise ValueError(f"{name}: the ranks' results differ in size; check its `parallel`")

    def _swap(self, statement: str, parcel: NDArray) -> list[NDArray]:
        history, self.history = self.history, 0
        return swap(self.group._engine, _call(statement, history, self.latest), parcel)

    def _raise_first(self, name: str, own: Exception | None) -> NoReturn:
        report = None if own is None else _report(own)
        reports = self.group.exchange(report, f"the failure of {name}")
        rank, first = next(pair for pair in enumerate(reports) if pair[1])
        if own is not None and report == first:
            raise own
        error = _rebuilt(*first)
        error.add_note(f"raised on rank {rank}")
        raise error from None


@lru_cache(maxsize=1024)
def _call(statement: str, history: int, latest: str) -> Call:
    earlier = f", after calls that end with {latest} (digest {history:x})" if history else ""
    return call_named(statement + earlier)


def ledger_of(group: Group) -> Ledger:
    if not isinstance(group, Group):
        raise TypeError(f"a placement must be a Group or a Mesh, not {type(group).__name__}")
    held = vars(group)  # so that it goes when the group does
    ledger: Ledger = held.get("ledger") or held.setdefault("ledger", Ledger(group))
    return ledger


def remember(cache: dict[Any, _Value], key: object, value: _Value) -> _Value:
    if len(cache) >= _MOST_REMEMBERED:
        cache.clear()
    cache[key] = value
    return value


def token_of(text: str) -> int:
    """Unlike `hash`, the same in every process."""
    return int.from_bytes(blake2b(text.encode(errors="backslashreplace"), digest_size=7).digest())


def _report(error: Exception) -> tuple[list[tuple[str, str]], str]:
    kinds = [(kind.__module__, kind.__name__) for kind in type(error).__mro__]
    is_plain = len(error.args) == 1 and isinstance(error.args[0], str)
    return kinds, error.args[0] if is_plain else str(error)


def _rebuilt(kinds: list[tuple[str, str]], message: str) -> Exception:
    """Of the nearest class that this rank has loaded, and that takes a message."""
    for module, name in kinds:
        kind = getattr(sys.modules.get(module), name, None)
        if isinstance(kind, type) and issubclass(kind, Exception):
            with suppress(TypeError):
                return kind(message)
    raise AssertionError("`Exception` takes a message")
