"""Finishes a block as a function: flat addresses, and a list of what it declares and captures."""

from collections import defaultdict
from dataclasses import replace

from opforge_gen.kernel.operators import apply
from opforge_gen.kernel.tree import (
    ZERO,
    Array,
    Assign,
    Block,
    Const,
    Element,
    Expr,
    For,
    If,
    Point,
    Stmt,
    Variable,
)
from opforge_gen.kernel.walk import (
    all_expressions,
    assigned,
    expressions,
    rewrite,
    rewrite_expressions,
    statements,
    variables_in,
)
from opforge_gen.plan.nodes import Borrow, Function, Poll, Reserve, Spend, Split


def finish(block: Block, results: tuple[Variable, ...] = ()) -> Function:
    block = _without_dead_assignments(rewrite_expressions(block, _flatten), results)
    own = dict.fromkeys(assigned(block))
    read: dict[Variable, None] = {}
    used: dict[Array, None] = {}
    pointed: dict[Array, None] = {}
    reserved: dict[Array, Reserve] = {}
    for expr in all_expressions(block):
        if isinstance(expr, Variable):
            read[expr] = None
        elif isinstance(expr, Element):
            used[expr.array] = None
    for statement in statements(block):
        match statement:
            case Split(task):
                read |= dict.fromkeys(task.function.captured)
                used |= dict.fromkeys(task.function.captured_arrays)
            case Reserve(array):
                reserved[array] = statement
            case Borrow(array) | Point(array):
                pointed[array] = None
    return Function(
        rewrite(block, _tidy),
        tuple(own),
        tuple(pointed),
        tuple(reserved.values()),
        tuple(variable for variable in read if variable not in own),
        tuple(array for array in used if array not in pointed and array not in reserved),
        polls=any(isinstance(statement, Poll | Spend) for statement in statements(block)),
    )


def _tidy(statement: Stmt) -> Block:
    match statement:
        case If(Const(truth), then, otherwise):
            return then if truth else otherwise
        case Reserve() | If(_, (), ()) | For(body=()):
            return ()
    return (statement,)


def _flatten(expr: Expr) -> Expr:
    if not isinstance(expr, Element):
        return expr
    offset: Expr = ZERO
    for index, stride in zip(expr.indices, expr.strides, strict=False):
        offset = apply("add", offset, apply("multiply", index, stride))
    return replace(
        expr, indices=(offset,), shape=(), strides=(), inside=frozenset({0}) if expr.safe else None
    )


def _without_dead_assignments(block: Block, results: tuple[Variable, ...]) -> Block:
    pending = list(results)
    sources: defaultdict[Variable, list[Variable]] = defaultdict(list)
    for statement in statements(block):
        read = variables_in(*expressions(statement))
        if isinstance(statement, Split):
            read += statement.task.function.captured + statement.task.totals
        (sources[statement.target] if isinstance(statement, Assign) else pending).extend(read)
    live: set[Variable] = set()
    while pending:
        if (variable := pending.pop()) not in live:
            live.add(variable)
            pending += sources[variable]
    return rewrite(block, lambda s: () if isinstance(s, Assign) and s.target not in live else (s,))
