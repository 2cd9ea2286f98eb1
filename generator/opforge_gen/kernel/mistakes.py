"""Mistakes in a body. Each abandons one statement, so that the rest can still be checked."""

import difflib
from collections.abc import Iterable

from opforge_gen.diagnostics import Diagnostic, Span


class MistakeError(Exception):
    def __init__(self, span: Span | None, cause: str, suggestion: str) -> None:
        super().__init__(cause)
        assert span is not None, f"generated code was refused: {cause}"
        self.diagnostic = Diagnostic(span, cause, suggestion)


class FollowOnError(Exception):
    """A statement depends on one whose mistake is already reported."""


def did_you_mean(name: str, known: Iterable[str], otherwise: str) -> str:
    close = difflib.get_close_matches(name, sorted(known), n=1)
    return f"did you mean `{close[0]}`?" if close else otherwise
