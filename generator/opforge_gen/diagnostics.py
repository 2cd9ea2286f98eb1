"""Positions in definition files, and the mistakes found there."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Source:
    path: Path  # as messages show it
    name: str  # as generated code shows it: the same wherever the generator runs
    text: str = field(repr=False, compare=False)


@dataclass(frozen=True)
class Span:
    """Lines and columns count characters from 1; `end_column` is one past the last."""

    source: Source
    line: int
    column: int
    end_line: int
    end_column: int

    @classmethod
    def of(cls, source: Source, node: ast.stmt | ast.expr) -> "Span":
        """The place of a node whose positions the front end has moved into `source`."""
        return cls(
            source,
            node.lineno,
            node.col_offset + 1,
            node.end_lineno or node.lineno,
            (node.end_col_offset or node.col_offset) + 1,
        )

    def __str__(self) -> str:
        return f"{self.source.path}:{self.line}:{self.column}"


@dataclass(frozen=True)
class Diagnostic:
    span: Span
    cause: str
    suggestion: str
    related: tuple[tuple[Span, str], ...] = ()  # the other side of a conflict


class DefinitionError(Exception):
    """Every mistake found in one run, in file order and without repeats."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(
            sorted(
                dict.fromkeys(diagnostics),
                key=lambda found: (found.span.source.path, found.span.line, found.span.column),
            )
        )
        super().__init__("\n".join(f"{d.span}: {d.cause}" for d in self.diagnostics))
