"""Visiting and rewriting trees."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, replace
from functools import cache
from typing import Any, TypeVar

from opforge_gen.kernel.tree import (
    Apply,
    Assign,
    Block,
    Break,
    Cast,
    Clear,
    Element,
    Expr,
    Fail,
    For,
    If,
    Leave,
    Rank,
    Sort,
    Stmt,
    Store,
    Variable,
    While,
)

S = TypeVar("S", bound=Stmt)
E = TypeVar("E", bound=Expr)
_EXPRESSIONS = tuple[Expr, ...]


@cache
def _fields(node_type: Any, *annotations: object) -> tuple[str, ...]:
    return tuple(field.name for field in fields(node_type) if field.type in annotations)


def _single_fields(statement: Any) -> tuple[str, ...]:
    return _fields(statement.__class__, Expr, Element)


def _tuple_fields(statement: Any) -> tuple[str, ...]:
    return _fields(statement.__class__, _EXPRESSIONS)


def _block_fields(statement: Any) -> tuple[str, ...]:
    return _fields(statement.__class__, Block)


def operands(expr: Expr) -> tuple[Expr, ...]:
    match expr:
        case Apply():
            return expr.args
        case Cast():
            return (expr.value,)
        case Element():
            return expr.indices + expr.shape + expr.strides
    return ()


def map_operands(expr: E, change: Callable[[Expr], Expr]) -> E:
    if isinstance(expr, Apply):
        return replace(expr, args=tuple(map(change, expr.args)))
    if isinstance(expr, Cast):
        return replace(expr, value=change(expr.value))
    if isinstance(expr, Element):
        return replace(
            expr,
            indices=tuple(map(change, expr.indices)),
            shape=tuple(map(change, expr.shape)),
            strides=tuple(map(change, expr.strides)),
        )
    return expr


def subexpressions(*roots: Expr) -> Iterator[Expr]:
    pending = list(reversed(roots))
    while pending:
        expr = pending.pop()
        yield expr
        pending.extend(reversed(operands(expr)))


def expressions(statement: Stmt) -> list[Expr]:
    """A statement's own expressions, with the element that it writes."""
    found = [getattr(statement, name) for name in _single_fields(statement)]
    for name in _tuple_fields(statement):
        found.extend(getattr(statement, name))
    return found


def blocks(statement: Stmt) -> list[Block]:
    return [getattr(statement, name) for name in _block_fields(statement)]


def map_expressions(statement: S, change: Callable[[Expr], Expr]) -> S:
    changes: dict[str, Any] = {
        name: change(getattr(statement, name)) for name in _single_fields(statement)
    }
    for name in _tuple_fields(statement):
        changes[name] = tuple(map(change, getattr(statement, name)))
    return replace(statement, **changes) if changes else statement


def map_blocks(statement: S, change: Callable[[Block], Block]) -> S:
    changes: dict[str, Any] = {
        name: change(getattr(statement, name)) for name in _block_fields(statement)
    }
    return replace(statement, **changes) if changes else statement


def statements(block: Block) -> Iterator[Stmt]:
    """Every statement at any depth, in source order."""
    pending = list(reversed(block))
    while pending:
        statement = pending.pop()
        yield statement
        for inner in reversed(blocks(statement)):
            pending.extend(reversed(inner))


def all_expressions(block: Block) -> Iterator[Expr]:
    for statement in statements(block):
        yield from subexpressions(*expressions(statement))


def rewrite(block: Block, change: Callable[[Stmt], Block]) -> Block:
    """Replaces every statement, the inner ones first."""
    return tuple(
        result
        for statement in block
        for result in change(map_blocks(statement, lambda inner: rewrite(inner, change)))
    )


def rewrite_expressions(block: Block, change: Callable[[Expr], Expr]) -> Block:
    """Replaces every expression, the inner ones first."""

    def visit(expr: Expr) -> Expr:
        return change(map_operands(expr, visit))

    return rewrite(block, lambda statement: (map_expressions(statement, visit),))


def substitute(expr: Expr, values: Mapping[Variable, Expr]) -> Expr:
    if isinstance(expr, Variable):
        return values.get(expr, expr)
    return map_operands(expr, lambda operand: substitute(operand, values))


def rename(block: Block, values: Mapping[Variable, Expr]) -> Block:
    """Substitutes in a block without loops, in the targets of its assignments too."""

    def change(statement: Stmt) -> Block:
        statement = map_expressions(statement, lambda expr: substitute(expr, values))
        if isinstance(statement, Assign):
            target = values.get(statement.target, statement.target)
            assert isinstance(target, Variable)
            statement = replace(statement, target=target)
        return (statement,)

    return rewrite(block, change)


def variables_in(*roots: Expr) -> list[Variable]:
    return [expr for expr in subexpressions(*roots) if isinstance(expr, Variable)]


def reads_memory(expr: Expr) -> bool:
    return any(isinstance(part, Element) for part in subexpressions(expr))


def assigned(block: Block) -> list[Variable]:
    """The target of each assignment and the counter of each loop."""
    return [
        statement.target if isinstance(statement, Assign) else statement.counter
        for statement in statements(block)
        if isinstance(statement, Assign | For)
    ]


def written_by(statement: Stmt) -> Element | None:
    return statement.target if isinstance(statement, Store | Clear | Sort | Rank) else None


def writes(block: Block) -> list[Element]:
    return [target for target in map(written_by, statements(block)) if target is not None]


def reads(block: Block) -> list[Element]:
    found: list[Element] = []
    for statement in statements(block):
        target = written_by(statement)
        roots = expressions(statement)
        if target is not None and not isinstance(statement, Sort):
            roots = [*operands(target), *roots[1:]]
        found.extend(expr for expr in subexpressions(*roots) if isinstance(expr, Element))
    return found


def contains(block: Block, *kinds: type[Stmt]) -> bool:
    return any(isinstance(statement, kinds) for statement in statements(block))


def breaks(block: Block) -> bool:
    """Whether the loop with this body has a `Break` of its own."""
    return any(
        isinstance(statement, Break)
        or (not isinstance(statement, For | While) and any(map(breaks, blocks(statement))))
        for statement in block
    )


def replace_breaks(block: Block, steps: Block) -> Block:
    """Replaces each `Break` that belongs to the loop with this body."""
    changed: list[Stmt] = []
    for statement in block:
        if isinstance(statement, If):
            statement = map_blocks(statement, lambda arm: replace_breaks(arm, steps))
        changed += steps if isinstance(statement, Break) else (statement,)
    return tuple(changed)


def falls_through(block: Block) -> bool:
    for statement in block:
        if isinstance(statement, Fail | Break | Leave):
            return False
        if isinstance(statement, If) and not any(map(falls_through, blocks(statement))):
            return False
    return True
