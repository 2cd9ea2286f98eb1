"""Finds the loops in which aliases, such as two swapped buffers, never share memory."""

from dataclasses import replace
from itertools import combinations

from opforge_gen.kernel.tree import (
    Allocate,
    Array,
    Block,
    Break,
    Element,
    Expr,
    For,
    If,
    Point,
    Stmt,
    While,
)
from opforge_gen.kernel.walk import contains, reads, rewrite, rewrite_expressions, writes

Overlaps = frozenset[frozenset[Array]]  # the pairs of arrays that may share memory


def mark_separate_aliases(block: Block) -> Block:
    return _Overlaps().block(block)


def with_separate_arrays(loop: For) -> tuple[Block, For]:
    """Replaces the loop's separate aliases by arrays that are known to overlap nothing."""
    views = {alias: _view(alias) for alias in loop.separate}

    def rename(expr: Expr) -> Expr:
        if isinstance(expr, Element) and expr.array in views:
            return replace(expr, array=views[expr.array])
        return expr

    def unmark(statement: Stmt) -> Block:
        return (replace(statement, separate=()) if isinstance(statement, For) else statement,)

    points = tuple(Point(view, Element(alias, (), (), ())) for alias, view in views.items())
    body = rewrite(rewrite_expressions(loop.body, rename), unmark) if views else loop.body
    return points, replace(loop, body=body, separate=())


def _view(alias: Array) -> Array:
    """It takes the role that allows the least."""
    roles = {root.role for root in alias.roots()}
    view = Array(alias.name, alias.element, "inout" if "inout" in roles else "scratch")
    return replace(view, role="input") if "input" in roles else view


class _Overlaps:
    def __init__(self) -> None:
        self.pairs: Overlaps = frozenset()
        self.at_breaks: Overlaps = frozenset()

    def block(self, block: Block) -> Block:
        return tuple(map(self._statement, block))

    def _statement(self, statement: Stmt) -> Stmt:
        match statement:
            case Point(alias, row):
                near = {row.array}.union(*(pair for pair in self.pairs if row.array in pair))
                self.pairs = frozenset(pair for pair in self.pairs if alias not in pair)
                self.pairs |= {frozenset((alias, other)) for other in near - {alias}}
            case Break():
                self.at_breaks |= self.pairs
            case If(_, then, otherwise):
                before = self.pairs
                then, after_then, self.pairs = self.block(then), self.pairs, before
                otherwise = self.block(otherwise)
                self.pairs |= after_then
                return replace(statement, then=then, otherwise=otherwise)
            case For() | While():
                return self._loop(statement)
        return statement

    def _loop(self, loop: For | While) -> Stmt:
        if isinstance(loop, For) and not contains(loop.body, Point, Allocate):
            used = dict.fromkeys(element.array for element in reads(loop.body) + writes(loop.body))
            if self.pairs.isdisjoint(map(frozenset, combinations(used, 2))):
                return replace(loop, separate=tuple(a for a in used if a.role == "alias"))
            return loop
        outer, self.at_breaks = self.at_breaks, frozenset()
        while True:
            before = self.pairs
            body = self.block(loop.body)
            self.pairs |= before
            if self.pairs == before:
                break
        self.pairs, self.at_breaks = self.pairs | self.at_breaks, outer
        return replace(loop, body=body)
