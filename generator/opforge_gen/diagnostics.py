"""Positions in definition files, and the mistakes found there."""

import ast
import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path


@dataclass(frozen=True)
class Source:
    path: Path  # as messages show it
    name: str  # as generated code shows it: the same wherever the generator runs
    text: str = field(repr=False, compare=False)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(newline.end() for newline in re.finditer("\n", self.text))]

    def position(self, offset: int) -> tuple[int, int]:
        """The line and column, from 1, of `text[offset]`."""
        line = bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1

    def span(self, start: int, end: int) -> "Span":
        """The place of `text[start:end]`."""
        return Span(self, *self.position(start), *self.position(end))

    def line(self, number: int) -> str:
        """A line without its ending; empty if the file is shorter."""
        bounds = [*self._line_starts[number - 1 : number + 1], len(self.text), len(self.text)]
        return self.text[bounds[0] : bounds[1]].removesuffix("\n")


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
