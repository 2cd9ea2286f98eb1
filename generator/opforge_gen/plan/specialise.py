"""Copies loop bodies where that leaves straight-line code: short loops, and tests of attributes."""

from collections.abc import Mapping
from dataclasses import replace

from opforge_gen.kernel.operators import apply
from opforge_gen.kernel.tree import (
    ONE,
    Apply,
    Block,
    Const,
    Expr,
    Fail,
    For,
    If,
    Stmt,
    Variable,
    While,
    constant,
)
from opforge_gen.kernel.walk import (
    all_expressions,
    assigned,
    breaks,
    contains,
    map_expressions,
    map_operands,
    reads_memory,
    rename,
    rewrite,
    rewrite_expressions,
    statements,
    variables_in,
)

_MAX_UNROLLED_TRIPS = 8
_MAX_UNROLLED_STATEMENTS = 64
_MAX_SWITCHES = 3  # each doubles a loop


def is_innermost(loop: For | While) -> bool:
    return not contains(loop.body, For, While)


def unroll_short_loops(block: Block, batch: Variable) -> Block:
    def unroll(loop: Stmt) -> Block:
        if not isinstance(loop, For) or loop.parallel or loop.counter is batch:
            return (loop,)
        if breaks(loop.body) or not is_innermost(loop):
            return (loop,)
        bounds = [int(b.value) for b in (loop.start, loop.stop, loop.step) if isinstance(b, Const)]
        if len(bounds) < 3 or not bounds[2]:
            return (loop,)
        trips = range(*bounds)[: _MAX_UNROLLED_TRIPS + 1]
        size = len(trips) * len(list(statements(loop.body)))
        if len(trips) > _MAX_UNROLLED_TRIPS or size > _MAX_UNROLLED_STATEMENTS:
            return (loop,)
        return tuple(statement for trip in trips for statement in _iteration(loop, trip))

    return rewrite(block, unroll)


def _iteration(loop: For, trip: int) -> Block:
    """One iteration, with private variables of its own so that each is still assigned once."""
    values: dict[Variable, Expr] = {loop.counter: constant(trip)}
    values |= {own: replace(own) for own in assigned(loop.body) if own not in loop.carried}

    def fold(expr: Expr) -> Expr:
        if isinstance(expr, Apply) and expr.op in ("add", "subtract", "multiply"):
            return apply(expr.op, *expr.args)
        return expr

    return rewrite_expressions(rename(loop.body, values), fold)


def unswitch_loops(block: Block, settings: set[Variable]) -> Block:
    """Tests `settings`, which hold for a whole call, outside innermost loops."""

    def visit(loop: Stmt) -> Block:
        if isinstance(loop, For) and loop.stop != ONE and is_innermost(loop):
            return (_unswitch(loop, settings, _MAX_SWITCHES),)
        return (loop,)

    return rewrite(block, visit)


def _unswitch(loop: For, settings: set[Variable], budget: int) -> Stmt:
    conditions = [
        statement.condition
        for statement in statements(loop.body)
        if isinstance(statement, If) and not _only_fails(statement)
    ]
    conditions += [
        expr.args[0]
        for expr in all_expressions(loop.body)
        if isinstance(expr, Apply) and expr.op == "select"
    ]
    fixed = [
        condition
        for condition in conditions
        if not reads_memory(condition)
        and settings.issuperset(variables_in(condition) or [loop.counter])
    ]
    if not fixed or not budget:
        return loop
    arms = (
        (
            _unswitch(
                replace(loop, body=assume(loop.body, {fixed[0]: constant(truth)})),
                settings,
                budget - 1,
            ),
        )
        for truth in (True, False)
    )
    return If(fixed[0], *arms, span=loop.span)


def _only_fails(branch: If) -> bool:
    return all(isinstance(inner, If | Fail) for inner in statements((branch,)))


def assume(block: Block, values: Mapping[Expr, Expr]) -> Block:
    def fold(expr: Expr) -> Expr:
        if expr in values:
            return fold(values[expr])
        expr = map_operands(expr, fold)
        if isinstance(expr, Apply) and expr.op in ("select", "not", "and", "or"):
            return apply(expr.op, *expr.args)
        return expr

    def choose(statement: Stmt) -> Block:
        if isinstance(statement, If) and isinstance(statement.condition, Const):
            return statement.then if statement.condition.value else statement.otherwise
        return (statement,)

    return rewrite(block, lambda statement: choose(map_expressions(statement, fold)))
