"""Collecting mistakes, so that one does not hide the next, and wording them."""

import difflib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import ParamSpec, TypeVar

from opforge_gen.diagnostics import Diagnostic, Span

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class Mistake(Exception):
    """Abandons the piece being read."""

    def __init__(self, span: Span, cause: str, suggestion: str, *related: tuple[Span, str]) -> None:
        super().__init__(cause)
        self.diagnostic = Diagnostic(span, cause, suggestion, related)


class AlreadyReported(Exception):
    """Abandons a piece that depends on one with a mistake, and reports nothing more."""


class Mistakes:
    def __init__(self) -> None:
        self.found: list[Diagnostic] = []
        self.faults = 0  # counts the pieces abandoned in silence too

    def add(self, span: Span, cause: str, suggestion: str, *related: tuple[Span, str]) -> None:
        self.found.append(Diagnostic(span, cause, suggestion, related))
        self.faults += 1

    @contextmanager
    def caught(self) -> Iterator[None]:
        """Records the mistake that the block raises, and carries on after it."""
        try:
            yield
        except Mistake as mistake:
            self.found.append(mistake.diagnostic)
            self.faults += 1
        except AlreadyReported:
            self.faults += 1

    def attempt(
        self,
        read: Callable[_Arguments, _Result],
        *args: _Arguments.args,
        **kwargs: _Arguments.kwargs,
    ) -> _Result | None:
        with self.caught():
            return read(*args, **kwargs)
        return None

    def harmless(self) -> "Mistakes":
        """Collects into the same list, without counting against the piece being read."""
        other = Mistakes()
        other.found = self.found
        return other


def quoted(text: str) -> str:
    """A user's text as a message shows it."""
    return f"`{text}`" if len(text) <= 60 else f"`{text[:57]}...`"


def listed(names: Iterable[str]) -> str:
    return ", ".join(map(quoted, names))


def closest(word: str, known: Iterable[str]) -> str | None:
    by_lower_case = {name.lower(): name for name in known}
    matches = difflib.get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0.65)
    return by_lower_case[matches[0]] if matches else None


def suggest(word: str, known: Iterable[str], otherwise: str | None = None) -> str:
    """Offers the known name nearest to `word`; else `otherwise`; else all of them."""
    names = list(known)
    if match := closest(word, names):
        return f"did you mean `{match}`?"
    return otherwise or (f"use one of {listed(names)}" if names else "remove it")
